import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startCluster, until } from "../support/cluster.js";
import { networkNamespace } from "./namespace.fixture.js";

test.runIf(process.getuid?.() === 0)("a node that is cut off never runs a job beside its second copy", async () => {
  const cluster = await startCluster({ allocators: 1, nodes: 1, flags: { committer: ["--node-timeout", "10s"] } });
  onTestFinished(() => cluster.close());
  const namespace = networkNamespace([...cluster.brokers.map((broker) => Number(broker.split(":")[1])), cluster.port]);
  onTestFinished(() => namespace.close());
  const { main, args } = cluster.service("node-1");
  namespace.runInside([main, ...args, "--name", "far", "--data", join(cluster.folder, "far")]);
  await until("the far node to join", () => cluster.client.node("far").catch(() => null));

  const fileOf = (id: string) => join(cluster.folder, id);
  /** The nodes in the order in which they wrote. */
  const turns = (id: string) =>
    readFileSync(fileOf(id), "utf8")
      .split("\n")
      .filter((node, index, all) => node !== "" && node !== all[index - 1]);
  const jobs = { job: [], once: ["--on-node-lost", "fail"], service: ["--retries", "always"] };
  for (const [id, flags] of Object.entries(jobs)) {
    writeFileSync(fileOf(id), "");
    const script = `while echo $HEDDLE_NODE >>${fileOf(id)}; do sleep 0.1; done`;
    await cluster.heddle(["run", "-d", "--id", id, "--prefer-nodes", "far", ...flags, "--", "sh", "-c", script]);
  }
  for (const id of Object.keys(jobs)) {
    await until(`${id} to run`, async () => (await cluster.containers(id))[0]?.phase === "RUNNING");
  }

  namespace.cut();
  await until("the job's second copy", () => turns("job").includes("node-1"));
  await until("the service to run twice", () => turns("service").length > 4);
  namespace.mend();
  const reported = /far returned, and says that container \d+ of job ended there as KILLED/;
  await until("the node's report", async () => reported.test((await cluster.heddle(["history", "job"])).stdout));

  expect(turns("job")).toEqual(["far", "node-1"]);
  expect(turns("once")).toEqual(["far"]);
  expect(await cluster.client.application("once")).toMatchObject({ outcome: "FAILED" });
  expect(await cluster.heddle(["kill", "--force", "--wait", "job", "service"])).toMatchObject({ status: 0 });
});
