import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { partitionOf } from "../../services/platform/bus/partition.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import { openBus } from "../bus/support.js";
import { startCluster, type TestCluster, until } from "../support/cluster.js";
import { startMaster, ways } from "./masters.fixture.js";

const nodes = 3;
const size = { cpuMilli: 100, memoryMiB: 32 };
const rival = { id: "rival", count: 2 * nodes, size, constraint: "NOTIN,NODE,not-self/rival" };

let cluster: TestCluster;
beforeAll(async () => {
  cluster = await startCluster({ allocators: 3, nodes, flags: { init: ["--partitions", "requests=3"] } });
});
afterAll(() => cluster?.close());

/** With three partitions, each of these applications has an allocator of its own. */
function oneForEachAllocator(round) {
  const ids = Array.from({ length: 100 }, (_, number) => `racer-${round}-${number}`);
  return [0, 1, 2].map((partition) => ids.find((id) => partitionOf(id, 3) === partition));
}

/** A service that is slow to answer gives NaN, which no later count would exceed. */
async function countOf(service, metric) {
  const [count] = await until(metric, async () => {
    const answer = await service.metric(metric);
    return !Number.isNaN(answer) && [answer];
  });
  return count;
}

test("anti-affine applications that ask three allocators at once never share a node", async () => {
  const connection = await ways.Kafka(cluster);
  onTestFinished(() => connection.close());
  const committer = cluster.service("committer-1");
  const allocators = cluster.all("allocator");
  const proposals = () => Promise.all(allocators.map((each) => countOf(each, "heddle_allocator_proposals_total")));

  for (let round = 0; round < 3; round++) {
    const racers = await Promise.all(
      oneForEachAllocator(round).map((application) => startMaster(connection, { application })),
    );
    // Each allocator sees all the demand and empty nodes at once, while the committer sees no proposal.
    const before = await proposals();
    for (const allocator of allocators) allocator.pause();
    await Promise.all(racers.map(({ master }) => master.ask(rival)));
    committer.pause();
    for (const allocator of allocators) allocator.resume();
    await until("a proposal", async () => (await proposals()).some((sent, at) => sent > before[at])).finally(() =>
      committer.resume(),
    );

    // Each leaves once it has had containers, so that the others get their turn.
    await Promise.all(
      racers.map(async ({ master }) => {
        await until("a racer's turn", () => master.containers.size > 0);
        await master.cancel(rival.id);
        await master.finish();
        // The answer came over Kafka, so the gateway can still be behind it.
        await cluster.client.wait(master.application);
      }),
    );
    const leases = (await Promise.all(racers.map(({ master }) => cluster.containers(master.application)))).flat();
    const clash = (one, other) =>
      one.node === other.node &&
      one.application !== other.application &&
      one.grantedAtMs < (other.endedAtMs ?? Infinity) &&
      other.grantedAtMs < (one.endedAtMs ?? Infinity);
    expect(new Set(leases.map(({ application }) => application)).size).toBe(3);
    expect(leases.filter((one) => leases.some((other) => clash(one, other)))).toEqual([]);
  }
});

// Allocators that have seen the same demand keep out of each other's way. This stands in for one that has not.
test("the committer refuses a stale proposal that would put rivals on one node", async () => {
  const connection = await ways.Kafka(cluster);
  onTestFinished(() => connection.close());
  const [first, second] = await Promise.all([startMaster(connection), startMaster(connection)]);
  await first.master.ask({ ...rival, count: nodes });
  await until("every node to be taken", () => first.master.containers.size === nodes);
  await second.master.ask({ ...rival, count: 1 });

  const refusals = () => countOf(cluster.service("committer-1"), "heddle_refusals_total");
  const before = await refusals();
  const { application } = second.master;
  const placements = [{ application, request: rival.id, nodes: ["node-1"], gpus: [], overtakes: false }];
  const proposal = { allocator: "stale", number: 1, revision: 1, placements, reservation: null };
  const nothingElse = { promotions: [], preemptions: [], rejections: [], waits: [], algorithms: [] };
  const value = codecs.Proposal.encode({ ...proposal, ...nothingElse });
  await (await openBus(cluster)).send([{ topic: "proposals", key: null, value }]);
  await until("the refusal", async () => (await refusals()) > before);

  await second.master.finish();
  await first.master.finish();
  expect(second.all("Granted")).toEqual([]);
});

test.each(Object.keys(ways))("a partial rejection reaches a master over %s", async (way) => {
  const connection = await ways[way](cluster);
  onTestFinished(() => connection.close());
  const { master, all, nth } = await startMaster(connection);

  await master.ask({ id: "apart", count: nodes + 2, size, constraint: "NOTIN,NODE,apart", algorithm: "strict" });
  expect(await nth("Rejected")).toMatchObject({ request: "apart", count: 2, reason: "COULD_NOT_PLACE_ON_NODE" });
  expect([...master.containers.values()].map(({ node }) => node).sort()).toEqual(["node-1", "node-2", "node-3"]);
  await master.finish();
  expect(all("Rejected")).toHaveLength(1);
});

test("a partial rejection reaches the user through run and status", async () => {
  const flags = ["--id", "partial", "--count", "5", "--max-per-node", "1", "--algorithm", "strict"];
  const run = await cluster.heddle(["run", ...flags, "--", "echo", "placed"]);
  expect(run.stdout).toBe("placed\n".repeat(nodes));
  expect(run.stderr).toMatch(/2 .*COULD_NOT_PLACE_ON_NODE/);
  expect(run.status).toBe(1);
  expect((await cluster.heddle(["status", "partial"])).stdout).toContain("COULD_NOT_PLACE_ON_NODE");
});
