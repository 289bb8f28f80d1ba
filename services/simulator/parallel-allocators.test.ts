import { expect, test } from "vitest";
import { plainQueueSpec } from "../core/queues/tree.js";
import { readJobValue } from "../formats/job-file.js";
import { codecs } from "../platform/codec/codecs.js";
import { assertVerified } from "../verify/verify.js";
import { jobOf, nodesOf } from "./cluster.fixture.js";
import { seededRandom } from "./random.js";
import { VirtualCluster } from "./virtual-cluster.js";

const cores = 8;

function startFour(options) {
  let refused = 0;
  const afterBatch = ({ events }) => {
    for (const { count } of events.flatMap((event) => event.refusals ?? [])) refused += count;
  };
  const cluster = new VirtualCluster({ ...options, allocators: 4, latencyMs: 20, observer: { afterBatch } });
  return { cluster, refused: () => refused };
}

/** Packing allocators on 600 nodes, of which twenty are partly used and so the best for all. */
function start() {
  const queues = [{ ...plainQueueSpec("root.default"), strategy: "pack" }];
  const { cluster, refused } = startFour({ nodes: nodesOf(600, cores), queues });
  cluster.submit("first", { user: "ana" }, jobOf(20, null, { maxPerNode: 1 }));
  cluster.runUntil(1_000);
  const nodesInUse = () => [...cluster.state.nodes.values()].filter(({ containers }) => containers.size > 0).length;
  return { cluster, nodesInUse, refused };
}

test("allocators that pack at the same time do not collide", async () => {
  const { cluster, nodesInUse, refused } = start();
  for (let i = 0; i < 20; i++) cluster.submit(`job${i}`, { user: "ana" }, jobOf(15, null));
  cluster.runUntil(2_000);
  expect(cluster.state.containers.size).toBe(320);
  expect(refused()).toBe(0);
  // Each may leave one node partly used.
  expect(nodesInUse()).toBeLessThanOrEqual(320 / cores + 4);
  await assertVerified(cluster.store);
});

test("an allocator that works alone packs the best nodes of all", () => {
  const { cluster, nodesInUse } = start();
  cluster.submit("alone", { user: "ana" }, jobOf(20 * (cores - 1), null));
  cluster.runUntil(2_000);
  expect([cluster.state.containers.size, nodesInUse()]).toEqual([20 * cores, 20]);
});

test("a full, busy cluster goes on without refusals after its owner has restarted", async () => {
  const random = seededRandom(1, "durations");
  const standIn = () => ({ durationMs: 200 + Math.floor(1_000 * random()), exitCode: 0 });
  const { cluster, refused } = startFour({ nodes: nodesOf(40, cores), standIn });
  for (let i = 0; i < 24; i++) cluster.submit(`job${i}`, { user: `u${i}` }, jobOf(1_000, null, { cpu: 1 + (i % 2) }));
  cluster.runUntil(1_000);
  cluster.allocators[0].crash();
  cluster.allocators[0].start();
  cluster.runUntil(2_500);

  const before = { refused: refused(), granted: cluster.state.nextContainer };
  cluster.runUntil(5_000);
  const granted = cluster.state.nextContainer - before.granted;
  expect(granted).toBeGreaterThan(500);
  expect(refused() - before.refused).toBeLessThan(0.02 * granted);
  await assertVerified(cluster.store);
});

/** Keeps each pool full with the short work of eight users in two queues, and says who held and who proposed what. */
function churn({ allocators, pools = ["default"], delaysMs = [] }) {
  const nodes = nodesOf(5 * pools.length, cores).map(({ name, spec }, i) => ({
    name,
    spec: { ...spec, pool: pools[i % pools.length] },
  }));
  const queues = [3, 1].map((weight, i) => ({ ...plainQueueSpec(`root.q${i}`), weight }));
  const standIn = ({ application, index }) => ({
    durationMs: 1_000 + Math.floor(2_000 * seededRandom(1, `${application} ${index}`)()),
    exitCode: 0,
  });
  const cluster = new VirtualCluster({ nodes, queues, allocators, standIn });
  const proposers = pools.map(() => new Set());
  cluster.interfere(({ topic, peer, message }, nowMs) => {
    if (topic === "proposals" && nowMs > 3_000) {
      for (const { request } of codecs.Proposal.decode(message).placements) proposers[pools.indexOf(request)].add(peer);
    }
    return [delaysMs[cluster.allocators.findIndex(({ name }) => name === peer)] ?? 0];
  });
  const users = Array.from({ length: 8 }, (_, i) => `u${i}`);
  for (const [i, user] of users.entries()) {
    const requests = pools.map((pool) => ({ id: pool, pool, count: 5_000, command: "work" }));
    cluster.submit(user, { user }, readJobValue({ queue: `q${i % 2}`, requests }));
  }
  const held = users.map(() => 0);
  for (let atMs = 5_000; atMs < 15_000; atMs += 100) {
    cluster.runUntil(atMs);
    for (const [i, user] of users.entries()) held[i] += cluster.state.applications.get(user).live;
  }
  const total = held.reduce((a, b) => a + b);
  return { cluster, percents: held.map((each) => (100 * each) / total), proposers };
}

test.each([
  [1, []],
  [4, []],
  [4, [0, 10, 50, 300]],
  [4, [60, 0, 0, 0]],
  [8, [5, 200, 0, 40, 0, 100, 20, 0]],
])("shares are the same with %d allocators that lag by %j ms", async (allocators, delaysMs) => {
  const { cluster, percents } = churn({ allocators, delaysMs });
  // Four users share three quarters, and four the rest.
  for (const [i, percent] of percents.entries()) expect(Math.abs(percent - [75, 25][i % 2] / 4)).toBeLessThan(1.5);
  await assertVerified(cluster.store);
});

test("each of four full pools has one of four allocators to itself", () => {
  const { proposers } = churn({ allocators: 4, pools: ["a", "b", "c", "d"] });
  expect(proposers.map((names) => [...names])).toEqual([1, 2, 3, 4].map((i) => [`allocator${i}`]));
});
