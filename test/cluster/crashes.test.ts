import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { partitionOf } from "../../services/platform/bus/partition.js";
import { startCluster, until } from "../support/cluster.js";

const count = 200;
const id = "survivor";

/** The allocator that last said it owns the job. */
function owner(cluster) {
  const share = (allocator) => JSON.parse(allocator.log().match(/"partitions":(\[.*?\])(?![\s\S]*"partitions":)/)[1]);
  const partitions = cluster.all("allocator").flatMap(share).length;
  return cluster.all("allocator").find((allocator) => share(allocator).includes(partitionOf(id, partitions)));
}

test("kill -9 of the committer, an allocator and an agent in mid-job loses nothing and runs no index twice", async () => {
  const cluster = await startCluster();
  onTestFinished(() => cluster.close());
  const runs = join(cluster.folder, "runs");
  writeFileSync(runs, "");
  const started = () => readFileSync(runs, "utf8").split("\n").filter(Boolean).map(Number);
  // Each quarter of the job waits for its gate, so the job cannot outrun a kill on any machine. 16 run at once.
  const script = `echo $HEDDLE_INDEX >> runs
    until test -e gate-$((HEDDLE_INDEX / 50)); do sleep 0.2; done
    echo $HEDDLE_INDEX`;
  const open = (gate) => writeFileSync(join(cluster.folder, `gate-${gate}`), "");
  const flags = ["--id", id, "--count", String(count), "--cpu", "0.5", "--memory", "32Mi", "--cwd", cluster.folder];
  const run = cluster.heddle(["run", ...flags, "--", "sh", "-c", script]);

  const crashes = [
    () => cluster.service("committer-1").restart(),
    // It stays down, so the other allocator has to take the job over.
    () => owner(cluster).kill(),
    () => cluster.service("node-1").restart(),
  ];
  for (const [gate, crash] of crashes.entries()) {
    open(gate);
    await until(`quarter ${gate} to be under way`, () => started().length >= 50 * gate + 25);
    await crash();
  }
  expect(started().length).toBeLessThan(count);
  open(3);

  const { status, stdout, stderr } = await run;
  const indexes = Array.from({ length: count }, (_, index) => index);
  const sorted = (numbers) => numbers.sort((a, b) => a - b);
  expect(status, stderr).toBe(0);
  expect(sorted(started())).toEqual(indexes);
  expect(sorted(stdout.trim().split("\n").map(Number))).toEqual(indexes);

  // An agent that dies between an order and its start reports that container lost, and the job asks for another.
  const containers = (await cluster.containers(id)).filter(
    (each) => each.endReason !== "NODE_LOST" || each.startedAtMs,
  );
  expect(sorted(containers.map(({ index }) => index))).toEqual(indexes);
  expect(new Set(containers.map(({ endReason }) => endReason))).toEqual(new Set(["COMPLETED"]));
  expect(new Set(containers.map(({ node }) => node))).toEqual(new Set(["node-1", "node-2"]));
  expect(await cluster.client.cluster()).toMatchObject({ epoch: 2, containers: 0, open: 0, nodes: { alive: 2 } });
});
