import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { builtMain } from "../../infra/cluster/service.mjs";
import { Load } from "../chaos/load.js";
import { installPython } from "../languages/toolchains.mjs";
import { startCluster, until } from "../support/cluster.js";
import { buildRelease, releases } from "./build.mjs";

/** How long the load runs on each mixture of versions. */
const soakMs = 3_000;

/** The release's example, which exits on a reply in any schema but its own. It keeps three containers running. */
async function startPythonMaster(release, cluster) {
  const [python] = await installPython();
  const script = join(release, "examples/python/master.py");
  const child = spawn(python, [script, cluster.brokers.join(","), "shop", "--prefix", cluster.prefix]);
  onTestFinished(() => void child.kill("SIGKILL"));
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  const closed = once(child, "close");
  return {
    output: () => output,
    granted: (count) =>
      until(`the Python master's grant number ${count}`, () => {
        if (child.exitCode !== null) throw new Error(`the Python master has ended:\n${output}`);
        return output.match(/^granted /gm)?.length === count;
      }),
    finish: () => child.kill("SIGINT") && closed.then(([status]) => status),
  };
}

test("a cluster of the last release is upgraded under load as docs/operation.md says", async () => {
  const release = await buildRelease(releases.at(-1));
  const cluster = await startCluster({
    main: join(release, "dist/cli/main.js"),
    committers: 2,
    gateways: 2,
    // As in production, an agent that stops leaves its containers running.
    flags: { node: ["--on-stop", "keep"] },
  });
  onTestFinished(async () => {
    // After a failure, agents that end their containers take over, so that none is left on the machine.
    for (const node of cluster.all("node").filter(({ running }) => running)) {
      node.args.push("--on-stop", "end");
      await node.restart().catch(console.error);
    }
    await cluster.stop();
  });
  console.log(`Release ${releases.at(-1)} runs. Logs: ${cluster.folder}/logs`);
  const load = new Load(cluster, await import(join(release, "dist/client/index.js")));
  onTestFinished(() => load.close());
  await load.start();
  const master = await startPythonMaster(release, cluster);
  await master.granted(3);

  const pidFile = join(cluster.folder, "pids");
  const script = 'echo $$ >> "$0"; while [ ! -e "$0.end" ]; do sleep 0.2; done; echo survived';
  const flags = "-d --id survivor --count 2 --max-per-node 1 --cpu 0.1".split(" ");
  await cluster.heddle(["run", ...flags, "--", "sh", "-c", script, pidFile]);
  await until("the survivors to start", async () => {
    return (await cluster.containers("survivor")).filter(({ startedAtMs }) => startedAtMs !== null).length === 2;
  });

  const upgrade = async (service) => {
    await service.stop();
    service.main = builtMain;
    await service.start();
    console.log(`${service.name} is upgraded`);
  };
  const workGoesOn = async () => {
    await load.nextGrant();
    await sleep(soakMs);
  };
  await workGoesOn();

  const backup = `sqlite:${join(cluster.folder, "backup.db")}`;
  expect(await cluster.heddle(["backup", "--store", cluster.store, "--to", backup])).toMatchObject({ status: 0 });
  const init = (...flags) => cluster.heddle(["init", ...cluster.kafkaFlags, ...flags], { main: builtMain });
  expect(await init("--key", cluster.keyFile)).toMatchObject({ status: 0 });
  const leader = await cluster.leader();
  await upgrade(cluster.all("committer").find((committer) => committer !== leader));
  await workGoesOn();

  // They stop by themselves at the first batch that they cannot read.
  const followers = [...cluster.all("allocator"), ...cluster.all("gateway")];
  for (const follower of followers) follower.expectsExit = true;
  await upgrade(leader);
  for (const follower of followers) await upgrade(follower);
  cluster.main = builtMain;
  await workGoesOn();

  for (const node of cluster.all("node")) {
    await upgrade(node);
    await workGoesOn();
  }

  // The nodes have keys of their own by now, and go on without the cluster's.
  for (const node of cluster.all("node")) {
    node.args.push("--key", join(cluster.folder, "deleted"));
    await node.restart();
  }
  await workGoesOn();

  // The master hears of ends and grants from a leader that has only the log to tell it the master's schema.
  await upgrade(await cluster.leader());
  const [{ node }] = await cluster.containers("shop");
  const pids = readFileSync(pidFile, "utf8");
  expect(await cluster.heddle(["run", "--", "touch", `${pidFile}.end`])).toMatchObject({ status: 0 });
  expect(await cluster.client.wait("survivor", AbortSignal.timeout(120_000))).toMatchObject({ outcome: "SUCCEEDED" });
  expect((await cluster.heddle(["logs", "survivor"])).stdout.match(/survived/g)).toHaveLength(2);
  expect(readFileSync(pidFile, "utf8")).toBe(pids);
  expect(pids.trim().split("\n")).toHaveLength(2);

  const { jobs, processes, leases } = await load.settle();
  const shop = await cluster.containers("shop");
  expect(shop.map(({ endReason }) => endReason)).toEqual([null, null, null]);
  expect(await cluster.heddle(["drain", node, "--deadline", "1s", "--wait"])).toMatchObject({ status: 0 });
  await master.granted(3 + shop.filter((container) => container.node === node).length);
  expect(await master.finish(), master.output()).toBe(0);
  expect(master.output()).toContain("closed SUCCEEDED");
  console.log(`${jobs} jobs, ${processes} processes and ${leases} leases: each once. No running container was lost.`);

  await cluster.heddle(["kill", "bystander"]);
  await cluster.client.wait("bystander", AbortSignal.timeout(120_000));
  await load.close();

  const newKey = join(cluster.folder, "new-key");
  expect(await init("--key", newKey, "--key-overlap", "0s")).toMatchObject({ status: 0 });
  for (const gateway of cluster.all("gateway")) {
    gateway.args.push("--key", newKey);
    await gateway.restart();
  }
  expect((await cluster.heddle(["nodes"])).stderr).toContain("whose key is not here");
  const token = (await cluster.heddle(["token", "issue", "--key", newKey, "--user", "ada"])).stdout.trim();
  const greeting = await cluster.heddle(["run", "--token", token, "--cpu", "0.1", "--", "echo", "hello"]);
  expect(greeting).toMatchObject({ status: 0, stdout: "hello\n" });
  await cluster.close();
});
