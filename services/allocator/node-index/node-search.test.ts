import assert from "node:assert/strict";
import fc from "fast-check";
import { expect, test } from "vitest";
import { createState } from "../../core/model/state.js";
import { deviceChoices, localityOf, objections } from "../../core/placement/naive.fixture.js";
import { guaranteedOn, histories, play, requestsOf } from "../../core/placement/random-cluster.fixture.js";
import { defaultAllocatorSettings } from "../settings.js";
import { createStrategies, leastLoaded } from "../strategies/strategies.js";
import { NodeIndex } from "./node-index.js";
import { NodeSearch } from "./node-search.js";

/** The nodes that fit, at the best locality that has any and that the request has waited long enough for. */
function candidates(state, request, waitedMs) {
  const live = [...state.nodes.values()].filter(({ lostSinceMs, drain }) => lostSinceMs === null && drain === null);
  const { prefer } = request.spec;
  // A rack's step covers its named nodes too, so it counts as a step even where they are all that the rack has.
  const racks = prefer && { ...prefer, nodes: [], racks: [...prefer.racks, ...impliedRacks(state, prefer)] };
  const steps = [
    live.filter((node) => localityOf(state, prefer, node) === 0),
    live.filter((node) => localityOf(state, racks, node) === 1),
    prefer?.relax === "ANY" ? live : [],
  ].filter((nodes) => nodes.length > 0);
  const fitting = steps
    .slice(0, 1 + Math.floor(waitedMs / 3_000))
    .map((nodes) => nodes.filter((node) => objections(state, request, node).length === 0));
  return fitting.find((nodes) => nodes.length > 0) ?? [];
}

function impliedRacks(state, { nodes, relax }) {
  return relax === "NEVER" ? [] : nodes.map((name) => state.nodes.get(name)?.spec.rack);
}

test("a search takes the strategy's best of the nodes that a look at all of them finds", () => {
  const outcomes = { found: 0, none: 0 };
  const waits = fc.constantFrom(0, 2_999, 3_000, 6_000);
  const property = fc.property(histories, waits, fc.constantFrom("spread", "pack"), (history, clockMs, name) => {
    const state = createState();
    const nodeIndex = new NodeIndex(state, () => []);
    const strategies = createStrategies(state);
    const settings = defaultAllocatorSettings;
    const workspace = { state, clockMs, settings, nodeIndex, strategies, seed: 7, freedFor: new WeakMap() };
    const options = { inLine: false, strategy: strategies.get(name), keptFrom: () => null };
    const touch = ({ node }) => nodeIndex.touch(node);

    for (const events of play(state, history, { granted: touch, changed: touch, ended: touch })) {
      for (const { node } of events) if (node) nodeIndex.touch(state.nodes.get(node));
      for (const request of requestsOf(state)) {
        const search = new NodeSearch(workspace, request, options);
        const best = search.best();
        const naive = candidates(state, request, clockMs);
        outcomes[best ? "found" : "none"]++;
        const about = `${request.spec.id} got ${best?.name} of ${naive.map((node) => node.name)}`;
        assert.ok(best === null ? naive.length === 0 : naive.includes(best), about);
        if (best === null) continue;

        const score = (node) => (request.opportunistic ? leastLoaded : options.strategy).score(node, request.size);
        assert.equal(score(best), Math.min(...naive.map(score)), about);
        const choices = deviceChoices(best, request.opportunistic ? 0 : request.size.gpuMilli, guaranteedOn(best));
        assert.ok(choices.map(String).includes(String(search.spotOn(best).gpus)), about);
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 80 });
  expect(Math.min(outcomes.found, outcomes.none)).toBeGreaterThan(1_000);
});
