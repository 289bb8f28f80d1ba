import { expect, test } from "vitest";
import { evolve } from "../evolve/evolve.js";
import { nothing } from "../model/amounts.js";
import { createState } from "../model/state.js";
import { applicationOpened, nodeJoined } from "../snapshot/random-events.fixture.js";
import { sharesOf, useOfGuarantee } from "./shares.js";
import { plainQueueSpec } from "./tree.js";

const percent = (value) => ({ percent: value, absolute: [] });
const absolute = (amounts) => ({
  percent: null,
  absolute: Object.entries(amounts).map(([name, amount]) => ({ name, amount })),
});

function apply(state, ...events) {
  for (const event of events) evolve(state, event, {});
  return state;
}

function queuesApplied(tree) {
  const queues = Object.entries(tree).map(([path, settings]) => ({ ...plainQueueSpec(`root.${path}`), ...settings }));
  return { type: "QueuesApplied", author: "operator", queues };
}

/** Two nodes, which together have 100 cores, 1,000 MiB and 10 licences. */
function clusterWith(tree) {
  const capacity = { cpuMilli: 50_000, memoryMiB: 500, gpuMilli: 0, named: [{ name: "licences", amount: 5 }] };
  const joins = ["n1", "n2"]
    .map((name) => nodeJoined(name))
    .map((join) => ({ ...join, spec: { ...join.spec, capacity } }));
  return apply(createState(), ...joins, queuesApplied(tree));
}

const inPool = (state, path, pool = "default") => ({ queue: state.queues.get(path), pool: state.pools.get(pool) });

/** In cores, for each queue below root. */
const coresOf = (state, share, pool) =>
  [...state.queues.keys()].slice(1).map((path) => sharesOf(state, inPool(state, path, pool))[share].cpuMilli / 1_000);

test.each([
  ["weights split what guarantees leave", { a: { guarantee: percent(40) }, b: { weight: 2 }, c: {} }, [40, 40, 20]],
  ["a percentage is of the parent's", { a: { guarantee: percent(50) }, "a.x": { guarantee: percent(20) } }, [50, 10]],
  ["no guarantee passes its max", { a: { max: percent(10) }, b: {} }, [10, 50]],
  [
    "absolute ones that outgrow the cluster shrink together",
    { a: { guarantee: absolute({ cpu: 150_000 }) }, b: { guarantee: absolute({ cpu: 50_000 }) }, c: {} },
    [75, 25, 0],
  ],
])("guarantees: %s", (_, tree, cores) => {
  expect(coresOf(clusterWith(tree), "guarantee")).toEqual(cores);
});

test("max is of the parent's max, and userMax of the queue's own", () => {
  const state = clusterWith({
    a: { guarantee: percent(10), max: percent(80) },
    "a.x": { max: percent(50), userMax: percent(25) },
    "a.y": { max: absolute({ cpu: 90_000 }) },
  });
  expect(coresOf(state, "max")).toEqual([80, 40, 80]);
  expect(coresOf(state, "userMax")).toEqual([80, 10, 80]);
});

test("a resource that is left out is guaranteed like the largest that is named, and not limited", () => {
  const share = absolute({ cpu: 10_000, memory: 200 });
  const state = clusterWith({ a: { guarantee: share, max: share } });
  const { guarantee, max } = sharesOf(state, inPool(state, "root.a"));
  expect(guarantee).toEqual({ cpuMilli: 10_000, memoryMiB: 200, gpuMilli: 0, named: new Map([["licences", 2]]) });
  expect(max.named).toEqual(new Map([["licences", 10]]));
});

test("percentages follow the cluster's size, and absolute sizes stay", () => {
  const state = clusterWith({ a: { guarantee: percent(50) }, b: { guarantee: absolute({ cpu: 20_000 }) }, c: {} });
  expect(coresOf(state, "guarantee")).toEqual([50, 20, 30]);
  apply(state, { type: "NodeLost", node: "n2", message: "" });
  expect(coresOf(state, "guarantee")).toEqual([25, 20, 5]);
});

test("a removed queue that still has work is guaranteed nothing", () => {
  const state = clusterWith({ a: {}, b: {} });
  apply(state, applicationOpened("job", { queue: "root.a" }), queuesApplied({ b: {} }));
  expect(coresOf(state, "guarantee")).toEqual([0, 100]);
  expect(useOfGuarantee(state, inPool(state, "root.a"), nothing())).toBe(Infinity);
});

test("the use of a guarantee goes by the dominant resource", () => {
  const state = clusterWith({ a: {}, b: {} });
  const queue = { ...inPool(state, "root.a"), used: nothing() };
  expect(useOfGuarantee(state, queue)).toBe(0);
  Object.assign(queue.used, { cpuMilli: 10_000, memoryMiB: 250 });
  expect(useOfGuarantee(state, queue)).toBe(0.5);
  queue.used.named = new Map([["licences", 10]]);
  expect(useOfGuarantee(state, queue)).toBe(2);
});

test("percentages hold in every pool and amounts in the queue's own, unless an entry says otherwise", () => {
  const entry = (guarantee, max) => [{ pool: "fast", guarantee, max, userMax: null }];
  const state = clusterWith({
    percent: { guarantee: percent(10), max: percent(50) },
    amounts: { guarantee: absolute({ cpu: 20_000 }), max: absolute({ cpu: 30_000 }) },
    there: { pool: "fast", guarantee: absolute({ cpu: 300_000 }) },
    entry: { guarantee: percent(5), max: percent(60), pools: entry(percent(40), null) },
    rest: {},
  });
  const join = nodeJoined("f1");
  apply(state, { ...join, spec: { ...join.spec, pool: "fast" } });
  expect(coresOf(state, "guarantee")).toEqual([10, 20, 0, 5, 65]);
  expect(coresOf(state, "max")).toEqual([50, 30, 100, 60, 100]);
  expect(coresOf(state, "guarantee", "fast")).toEqual([100, 0, 300, 400, 200]);
  expect(coresOf(state, "max", "fast")).toEqual([500, 1000, 1000, 600, 1000]);
});
