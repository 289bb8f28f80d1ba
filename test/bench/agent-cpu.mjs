// A real agent's CPU beside 5,000 simulated nodes on the default partitions: with the cluster idle, and then with STARTS
// (1,000) processes starting and ending on it each second. The agent is given its share of them, or AGENT_STARTS a second.
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connectBus } from "../../dist/client/bus-connection.js";
import { Master } from "../../dist/client/master.js";
import { connectKafka } from "../../dist/platform/bus/kafka/connect.js";
import { LocalCluster } from "../../infra/cluster/cluster.mjs";
import { startKafka } from "../../infra/kafka/cluster.mjs";
import { cpuMs, rounded } from "./figures.mjs";

const nodes = 5_000;
const startsPerSecond = Number(process.env.STARTS || 1_000);
const agentStartsPerSecond = Number(process.env.AGENT_STARTS || startsPerSecond / nodes);
const targetPercent = 2;
const runSeconds = 2;
// An agent runs for months, but in its first minute a third of its CPU goes to the compiler.
const [warmUpMs, measuredMs] = [60_000, 30_000];

const folder = await mkdtemp(join(tmpdir(), "heddle-bench-"));
const kafka = await startKafka({ jvm: "benchmark" });
const place = { brokers: kafka.brokers, prefix: "heddle." };
const flags = { node: ["--name", "real", "--cpu", "32", "--memory", "128GiB"] };
const cluster = new LocalCluster({ ...place, folder, allocators: 1, nodes: 1, gateways: 0, flags });
let others;
try {
  await cluster.start();
  const settings = { ...place, keyFile: cluster.keyFile, count: nodes, heartbeatMs: 1_000, runMs: runSeconds * 1_000 };
  others = fork(new URL("speed/nodes.mjs", import.meta.url), [JSON.stringify(settings)]);
  await once(others, "message");
  const bus = await connectKafka(place);
  const connection = connectBus(bus, { user: "bench", allPartitions: true });
  const masters = await Promise.all(
    Array.from({ length: 100 }, (_, i) => Master.register({ application: `app-${i}`, connection })),
  );
  let completed = 0;
  for (const master of masters) {
    master.onNotice((notice) => {
      if (notice.type === "Ended" && notice.reason === "COMPLETED") completed++;
    });
  }

  // Left to the allocator, the agent would get anything from none to several times its share.
  await Promise.all(masters.map((master) => master.avoid("real")));
  const ownMaster = await Master.register({ application: "own", connection });
  let completedOnAgent = 0;
  ownMaster.onNotice((notice) => {
    if (notice.type === "Ended" && notice.reason === "COMPLETED") completedOnAgent++;
  });

  const { pid } = cluster.service("node-1");
  const sample = async (ms) => {
    const before = { cpuMs: cpuMs(pid), completed, completedOnAgent, atMs: performance.now() };
    await sleep(ms);
    const tookMs = performance.now() - before.atMs;
    return {
      "processes a second": Math.round((1_000 * (completed - before.completed)) / tookMs),
      "on the agent": rounded((1_000 * (completedOnAgent - before.completedOnAgent)) / tookMs),
      "agent, % of a core": rounded((100 * (cpuMs(pid) - before.cpuMs)) / tookMs),
    };
  };
  const idle = await sample(measuredMs / 2);

  const request = {
    role: "worker",
    size: { cpuMilli: 1_000, memoryMiB: 4_096 },
    launch: { command: ["sleep", `${runSeconds}`] },
  };
  const startMs = performance.now();
  let [calls, asked] = [0, 0];
  const asking = setInterval(() => {
    const count = Math.floor(((performance.now() - startMs) * startsPerSecond) / 1_000) - asked;
    asked += count;
    if (count > 0) void masters[calls % masters.length].ask({ ...request, id: `r${calls++}`, count });
  }, 10);
  const prefer = { nodes: ["real"], racks: [], relax: "NEVER" };
  const askingForAgent = setInterval(
    () => ownMaster.ask({ ...request, id: `r${calls++}`, prefer }),
    1_000 / agentStartsPerSecond,
  );
  await sleep(warmUpMs);
  const atWork = await sample(measuredMs);
  clearInterval(asking);
  clearInterval(askingForAgent);
  console.table({ idle, "at work": atWork });

  if (atWork["processes a second"] < 0.9 * startsPerSecond) {
    console.error(`This machine has not kept up with ${startsPerSecond} starts a second. Set STARTS lower.`);
    process.exitCode = 1;
  } else if (atWork["on the agent"] < 0.7 * agentStartsPerSecond) {
    console.error("The agent has not run its own processes.");
    process.exitCode = 1;
  } else if (atWork["agent, % of a core"] >= targetPercent) {
    console.error(`The agent takes more than ${targetPercent}% of a core.`);
    process.exitCode = 1;
  }
} finally {
  others?.kill();
  await cluster.stop();
  await kafka.stop();
  await rm(folder, { recursive: true });
}
process.exit();
