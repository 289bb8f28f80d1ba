import { expect, test } from "vitest";
import { plainQueueSpec } from "../core/queues/tree.js";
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

test("allocators of a full, busy cluster get back in step after one of them has restarted", async () => {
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
