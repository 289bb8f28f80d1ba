import { expect, test } from "vitest";
import { assertVerified } from "../../verify/verify.js";
import { seededRandom } from "../random.js";
import { drawOffers, packPods } from "./experiment.js";
import { gpuNode, pod } from "./pods.fixture.js";

const nodes = Array.from({ length: 24 }, (_, i) => gpuNode(`n${i}`, i % 3 ? 8 : 2, i % 3 ? 64 : 96));
const pods = [
  pod(1000, 12),
  pod(1000, 4),
  pod(1000, 8),
  pod(700, 3),
  pod(300, 4),
  pod(450, 8),
  pod(0, 12),
  pod(4000, 32),
];

test("a short list is offered whole and drawn from until the next would pass the target", () => {
  const list = Array.from({ length: 30 }, () => pod(500));
  const offers = drawOffers(list, 20_400, seededRandom(1, "test"));
  expect(offers).toHaveLength(40);
  expect(new Set(offers.slice(0, 30)).size).toBe(30);
  expect(offers.findIndex((offer, i) => offer !== list[i])).toBeLessThan(30);
});

test("a long list loses pods, and repeats none", () => {
  const offers = drawOffers(
    Array.from({ length: 30 }, () => pod(500)),
    5_200,
    seededRandom(1, "test"),
  );
  expect([offers.length, new Set(offers).size]).toEqual([10, 10]);
});

test.each(["defragment", "random"])("%s drops a pod only when no device has room for it", async (strategy) => {
  const { report, cluster } = packPods([pod(600)], {
    nodes: [gpuNode("a", 2), gpuNode("b", 3)],
    demandPercent: 130,
    seed: 1,
    strategy,
  });
  expect(report).toMatchObject({ gpuAllocatedPercent: 60, offered: 10, placed: 5, dropped: 5 });
  await assertVerified(cluster.store);
});

test("defragment allocates more than the others, and a seed gives one result", () => {
  const run = (strategy: string) =>
    packPods(pods, { nodes, demandPercent: 130, seed: 7, strategy }).report.gpuAllocatedPercent;
  const best = run("defragment");
  expect(run("defragment")).toBe(best);
  for (const other of ["random", "spread", "pack"]) expect(best).toBeGreaterThan(run(other));
});

test("without GPUs on either side it says so", () => {
  const options = { nodes, demandPercent: 130, seed: 1, strategy: "pack" };
  expect(() => packPods([pod(0)], options)).toThrow("no pod asks for a GPU");
  expect(() => packPods(pods, { ...options, nodes: [gpuNode("a", 0)] })).toThrow("no node has a GPU");
});
