import assert from "node:assert/strict";
import fc from "fast-check";
import { expect, test } from "vitest";
import { evolve } from "../evolve/evolve.js";
import { createState } from "../model/state.js";
import { guaranteedOn, histories, pick, play, requestsOf } from "../placement/random-cluster.fixture.js";
import { applicationOpened, nodeJoined, requestSpec } from "../snapshot/random-events.fixture.js";
import { Overlay } from "./overlay.js";
import { withTrial } from "./trial.js";

/** Every count that this folder keeps, in a form that compares across states. */
function usageOf(state) {
  const amounts = ({ named, ...rest }) => [rest, [...(named ?? [])].sort()];
  const tally = (counts) => [...(counts ?? [])].map(([key, count]) => `${key.name ?? key.ordinal} ${count}`).sort();
  const counters = [...state.tagCounters.values()].flatMap((byNamespace) => [...byNamespace.values()]);
  return {
    nodes: [...state.nodes.values()].map((node) => [
      [amounts(node.used), amounts(node.opportunistic), [...node.devices], node.queued],
      [tally(node.guards), tally(node.rack.guards)],
    ]),
    owners: [...state.applications.values()]
      .flatMap(({ accounts }) => accounts.flatMap((own) => [own, ...own.users.flatMap((user) => [user, user.queue])]))
      .map(({ used }) => amounts(used)),
    requests: requestsOf(state).map(({ occupied, byPlace }) => [
      occupied,
      tally(byPlace?.nodes),
      tally(byPlace?.racks),
    ]),
    tags: counters.map(({ tag, namespace, total, nodes, racks }) => [
      tag,
      namespace,
      total,
      tally(nodes),
      tally(racks),
    ]),
  };
}

function smallCluster() {
  const state = createState();
  const added = { type: "RequestsAdded", application: "a", requests: [requestSpec("web")] };
  for (const event of [nodeJoined("n"), applicationOpened("a"), added]) evolve(state, event, {});
  return { state, spot: { request: requestsOf(state)[0], node: state.nodes.get("n"), gpus: [] } };
}

test("a trial counts while it is open, and leaves no trace, even when it nests and throws", () => {
  let changed = 0;
  const property = fc.property(histories, (history) => {
    const state = createState();
    Array.from(play(state, history));
    const before = usageOf(state);
    const nodes = [...state.nodes.values()];
    const work = (outer) => {
      for (const container of nodes.flatMap(guaranteedOn)) outer.evict(container);
      assert.equal(state.pools.get("default").used.cpuMilli, 0);
      withTrial(state, (inner) => {
        for (const [i, request] of requestsOf(state).entries()) {
          inner.place({ request, node: pick(nodes, i), gpus: [0] }, request.opportunistic);
          changed++;
        }
        throw new Error("gave up");
      });
    };
    assert.throws(() => withTrial(state, work), /gave up/);
    assert.deepEqual(usageOf(state), before);
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
  expect(changed).toBeGreaterThan(100);
});

test("no event is applied during a trial, and a trial cannot be used after its scope", () => {
  const { state, spot } = smallCluster();
  expect(() => withTrial(state, () => evolve(state, nodeJoined("other"), {}))).toThrow(/during a trial/);
  const escaped = withTrial(state, (trial) => trial);
  expect(() => escaped.place(spot)).toThrow(/scope/);
  evolve(state, nodeJoined("other"), {});
  expect([state.nodes.size, spot.node.used.cpuMilli]).toEqual([2, 0]);
});

test("a tentative placement counts for a constraint that arrives later, and moves with its node's rack", () => {
  const { state, spot } = smallCluster();
  new Overlay(state).add({ request: spot.request, opportunistic: false, spots: [] }, spot);
  const requests = [requestSpec("db", { constraint: "NOTIN,RACK,all/web" })];
  evolve(state, { type: "RequestsAdded", application: "a", requests }, {});
  evolve(state, { ...nodeJoined("n", "r2"), type: "NodeChanged" }, {});
  expect(usageOf(state).tags).toEqual([["web", "all", 1, ["n 1"], ["r2 1"]]]);
});

test("whatever events pass under an overlay, without it the usage is the log's", () => {
  const property = fc.property(histories, (history) => {
    const [overlaid, plain] = [createState(), createState()];
    const overlay = new Overlay(overlaid);
    const placements = [];
    for (const events of play(plain, history)) {
      for (const event of events) evolve(overlaid, event, {});
      const request = pick(requestsOf(overlaid), placements.length);
      if (request === undefined) continue;
      placements.push({ request, opportunistic: request.opportunistic, spots: [] });
      overlay.add(placements.at(-1), { request, node: pick(overlaid.nodes.values(), placements.length), gpus: [0] });
    }
    for (const placement of placements) overlay.remove(placement);
    assert.deepEqual(usageOf(overlaid), usageOf(plain));
  });
  fc.assert(property, { seed: 2, numRuns: 100 });
});
