import { expect, test } from "vitest";
import { assertVerified } from "../audit/verify/verify.js";
import { plainQueueSpec } from "../core/queues.js";
import { jobOf, nodesOf } from "./cluster.fixture.js";
import { VirtualCluster } from "./virtual-cluster.js";

const cores = 8;

/** Packing allocators on 600 nodes, of which twenty are partly used and so the best for all. */
function start() {
  let refused = 0;
  const beforeBatch = ({ events }) => {
    for (const { count } of events.flatMap((event) => event.refusals ?? [])) refused += count;
  };
  const queues = [{ ...plainQueueSpec("root.default"), strategy: "pack" }];
  const nodes = nodesOf(600, cores);
  const cluster = new VirtualCluster({ nodes, queues, allocators: 4, latencyMs: 20, observer: { beforeBatch } });
  cluster.submit("first", { user: "ana" }, jobOf(20, null, { maxPerNode: 1 }));
  cluster.runUntil(1_000);
  const nodesInUse = () => [...cluster.state.nodes.values()].filter(({ containers }) => containers.size > 0).length;
  return { cluster, nodesInUse, refused: () => refused };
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
