import { expect, test } from "vitest";
import { completeRequest } from "../../client/requests.js";
import { countDemand, createPopularity, mostCommon, mostTallied } from "./popularity.js";

const asking = (cpuMilli: number, more = {}) => completeRequest({ id: "r", size: { cpuMilli }, ...more });

test("weighs shapes by containers, tells them apart by where, and leaves out opportunistic ones", () => {
  const popularity = createPopularity();
  countDemand(popularity, asking(1, { execution: "OPPORTUNISTIC" }), 50);
  countDemand(popularity, asking(1), -4);
  countDemand(popularity, asking(1), 1);
  countDemand(popularity, asking(1, { where: "ssd" }), 3);
  expect(popularity.common.map(({ where, weight }) => [where, weight])).toEqual([
    ["ssd", 0.75],
    [null, 0.25],
  ]);
});

test("a steady mix stops raising the version, and a new mix takes over", () => {
  const popularity = createPopularity();
  for (let i = 0; i < 50_000; i++) countDemand(popularity, asking(1 + (i % 20)), 1);
  expect(popularity.version).toBeLessThan(12);
  for (let i = 0; i < 25_000; i++) countDemand(popularity, asking(99), 1);
  expect(popularity.common[0]?.cpuMilli).toBe(99);
  expect(popularity.common[0]?.weight).toBeGreaterThan(0.8);
});

test("stays bounded among endless new shapes, and keeps the common one", () => {
  const popularity = createPopularity();
  for (let i = 0; i < 20_000; i++) countDemand(popularity, asking(i % 10 === 0 ? 5 : 100 + i), 1);
  expect(popularity.tally.size).toBeLessThanOrEqual(mostTallied);
  expect(popularity.common).toHaveLength(mostCommon);
  expect(popularity.common[0]?.cpuMilli).toBe(5);
});
