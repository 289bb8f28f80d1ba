import { expect, test } from "vitest";
import { Cluster, percent } from "../cluster.fixture.js";
import { ProposalDraft } from "../proposal-draft.js";
import { defaultAllocatorSettings } from "../settings.js";
import { PreemptionPlanner } from "./planner.js";

const halves = { claimant: { guarantee: percent(50) }, lender: { guarantee: percent(50) } };
const lender = { queue: "lender" };

/** Plans for a request of the claimant's, and checks that planning leaves no trace in the usage. */
function plan(cluster, request) {
  const { state, demand } = cluster;
  cluster.block(cluster.ask("claimant", "r", { queue: "claimant", ...request }));
  const usage = () => JSON.stringify([...state.nodes.values(), ...state.queues.values()].map(({ used }) => used));
  const before = usage();
  const draft = new ProposalDraft(state);
  const workspace = { state, demand, clockMs: state.clockMs, settings: defaultAllocatorSettings };
  const outcome = new PreemptionPlanner(workspace, { keptFrom: () => null }).run(draft);
  expect(usage()).toBe(before);
  const { preemptions } = draft.finish("allocator", 1);
  return { outcome, victims: preemptions.map(({ victims }) => victims.toSorted()), preemptions };
}

test("takes the newest containers, and no more than bring the claimant to its guarantee", () => {
  const cluster = new Cluster({ n: 4 }, halves);
  cluster.run("lender", ["n", "n", "n", "n"], lender);
  expect(plan(cluster, { count: 4 })).toMatchObject({ outcome: "planned", victims: [[4], [3]] });
});

test("takes the lowest priority before the newest", () => {
  const cluster = new Cluster({ n: 2 }, halves);
  const [low] = cluster.run("lender", ["n"], lender);
  cluster.run("lender", ["n"], { priority: 1 });
  expect(plan(cluster, {}).victims).toEqual([[low]]);
});

test("chooses the node where the least work must end", () => {
  const cluster = new Cluster({ n1: 4, n2: 4 }, halves);
  const [small] = cluster.run("lender", ["n2"], lender);
  cluster.run("lender", ["n2"], { size: 3 });
  cluster.run("lender", ["n1"], { size: 4 });
  expect(plan(cluster, {}).preemptions).toMatchObject([{ room: [{ nodes: ["n2"] }], victims: [small] }]);
});

test("keeps to the nodes that the claimant's rules allow", () => {
  const cluster = new Cluster({ n1: 1, n2: 1 }, halves);
  const [first] = cluster.run("lender", ["n1", "n2"], lender);
  expect(plan(cluster, { where: "node=n1" }).victims).toEqual([[first]]);
});

test("takes a container that its queue could not run within its guarantee", () => {
  const cluster = new Cluster({ n: 4 }, halves);
  const large = cluster.run("lender", ["n"], { ...lender, size: 4 });
  expect(plan(cluster, {}).victims).toEqual([large]);
});

test("ends more work before it leaves a lender below its guarantee", () => {
  const queues = {
    claimant: { guarantee: percent(50) },
    near: { guarantee: percent(30) },
    far: { guarantee: percent(0) },
  };
  const cluster = new Cluster({ n1: 2, n2: 3 }, queues);
  const far = cluster.run("far", ["n2"], { queue: "far", size: 3 });
  cluster.run("near", ["n1"], { queue: "near", size: 2 });
  expect(plan(cluster, {}).victims).toEqual([far]);
});

test("takes nothing from a queue that is not preemptible", () => {
  const cluster = new Cluster({ n: 2 }, { ...halves, lender: { ...halves.lender, preemptible: false } });
  cluster.run("lender", ["n", "n"], lender);
  expect(plan(cluster, {})).toMatchObject({ outcome: "needless", victims: [] });
});

test("takes a gang whole, from all its nodes", () => {
  const cluster = new Cluster({ n1: 1, n2: 1, n3: 2 }, halves);
  cluster.run("lender", ["n3"], { ...lender, size: 2 });
  const members = cluster.run("lender", ["n1", "n2"], { gang: "g" });
  expect(plan(cluster, { where: "node=n1" }).victims).toEqual([members]);
});

test.each([
  ["node!=n9", [[3, 4]]],
  ["node=n1", []],
])("makes room for a whole gang with where %s, or for none of it", (where, victims) => {
  const cluster = new Cluster({ n1: 1, n2: 1, n3: 1, n4: 1 }, halves);
  cluster.run("lender", ["n1", "n2", "n3", "n4"], lender);
  expect(plan(cluster, { count: 2, gang: "g", where }).victims).toEqual(victims);
});
