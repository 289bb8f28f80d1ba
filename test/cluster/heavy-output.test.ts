// Small calls that mean hundreds of megabytes of orders. FULL_SIZE=1 runs the largest gang, which means a gigabyte.
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { nodeSpec } from "../../services/committer/leader.fixture.js";
import { startCluster } from "../support/cluster.js";
import { startScriptedNodes } from "./scripted-nodes.fixture.js";

const members = process.env.FULL_SIZE ? 4_096 : 512;
const until = (condition) => vi.waitUntil(condition, { timeout: 150_000, interval: 20 });

let cluster: Awaited<ReturnType<typeof startCluster>>;
let scripted: Awaited<ReturnType<typeof startScriptedNodes>>;
let started = [];
let onFirstStart = () => {};

beforeAll(async () => {
  const flags = { committer: ["--session-timeout-ms", "3000"] };
  cluster = await startCluster({ committers: 2, allocators: 1, nodes: 1, flags });
  const nodes = Array.from({ length: members }, (_, i) => {
    const name = `${i}.`.padEnd(60, "x");
    return { name, spec: { ...nodeSpec(), rack: i < 2 ? "pair" : "rest", host: name } };
  });
  scripted = await startScriptedNodes(cluster, nodes, ({ container, launch, gang }) => {
    if (started.length === 0) onFirstStart();
    started.push({ container, bytes: gang?.hosts.length ?? launch.command[1].length });
  });
  await until(scripted.joined);
});

afterAll(async () => {
  await scripted?.close();
  await cluster?.close();
});

test.each([
  ["1,400 containers with an argument of 100 KB", 1_400, 100_000, ["--where", "rack = 'pair'"], ["x".repeat(100_000)]],
  ["a gang on long host names", members, 61 * members - 1, ["--gang", "--where", "rack != 'default'"], []],
])("%s start once each through a failover, and other work goes on", async (_, count, bytes, flags, words) => {
  started = [];
  const size = ["--count", `${count}`, "--cpu", "0.001", "--memory", "4Mi"];
  const leader = await cluster.leader();
  // No slice has been acknowledged by then, so most of the orders are left to the successor.
  const killed = new Promise((resolve) => {
    onFirstStart = () => resolve(leader.kill("SIGKILL"));
  });
  expect(await cluster.heddle(["run", "-d", ...size, ...flags, "--", "true", ...words])).toMatchObject({ status: 0 });
  await killed;

  await cluster.leader();
  const other = await cluster.heddle(["run", "--where", "rack = 'default'", "--", "echo", "at work"]);
  expect(other).toMatchObject({ status: 0, stdout: "at work\n" });
  await until(() => started.length >= count);
  expect(new Set(started.map(({ container }) => container)).size).toBe(started.length);
  expect(started.map((start) => start.bytes)).toEqual(Array(count).fill(bytes));
  await leader.start();
});
