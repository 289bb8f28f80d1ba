import assert from "node:assert/strict";
import fc from "fast-check";
import { expect, test } from "vitest";
import { createState } from "../model/state.js";
import { brokenBy, checkNode, checkPlacement } from "./fit.js";
import { breaksOwn, deviceChoices, objections, subsetsOf } from "./naive.fixture.js";
import { guaranteedOn, histories, play, requestsOf } from "./random-cluster.fixture.js";

const reasons = {
  unavailable: "NODE_UNAVAILABLE",
  where: "WRONG_NODE",
  prefer: "WRONG_NODE",
  avoid: "WRONG_NODE",
  room: "NO_ROOM",
  own: "CONSTRAINT",
  others: "CONSTRAINT",
};

/** Calls `check` for every request and node, after every step of every history. */
function forEveryPair(parameters, check) {
  const property = fc.property(histories, (history) => {
    const state = createState();
    for (const _ of play(state, history)) {
      for (const request of requestsOf(state)) {
        for (const node of state.nodes.values()) check(state, request, node, `${request.spec.id} on ${node.name}`);
      }
    }
  });
  fc.assert(property, parameters);
}

test("the indexed checks give the naive rules' verdict, and one of their reasons", () => {
  const deciding = new Set();
  forEveryPair({ seed: 1, numRuns: 150 }, (state, request, node, pair) => {
    const naive = objections(state, request, node);
    const misfit = checkNode(state, request, node, node, null);
    const agrees = misfit === null ? naive.length === 0 : naive.some((name) => reasons[name] === misfit.reason);
    if (!agrees) assert.fail(`${pair}: ${JSON.stringify({ misfit: misfit?.text, naive })}`);
    if (naive.length <= 1) deciding.add(naive[0] ?? "fits");
  });
  expect(deciding).toEqual(new Set(["fits", ...Object.keys(reasons)]));
});

test("a request is told that it breaks something exactly when it does, soft or not", () => {
  forEveryPair({ seed: 2, numRuns: 30 }, (state, request, node, pair) => {
    if (node.lostSinceMs !== null) return;
    assert.equal(brokenBy(request, node).length > 0, breaksOwn(request, node, [...state.containers]), pair);
  });
});

test("a placement stands on exactly those sets of devices that have room for it", () => {
  const named = [...subsetsOf([0, 1, 2, 3]), [0, 0], [-1]];
  let refusedForRoom = 0;
  forEveryPair({ seed: 3, numRuns: 60 }, (state, request, node, pair) => {
    const { gpuMilli } = request.spec.size;
    if (gpuMilli === 0 || request.opportunistic || objections(state, request, node).length > 0) return;
    const misfits = named.map((gpus) => checkPlacement(state, { request, node, gpus }, node));
    const accepted = named.filter((_, i) => misfits[i] === null);
    assert.deepEqual(accepted.sort(), deviceChoices(node, gpuMilli, guaranteedOn(node)).sort(), pair);
    if (misfits.some((misfit) => misfit?.reason === "NO_ROOM")) refusedForRoom++;
  });
  expect(refusedForRoom).toBeGreaterThan(50);
});

test("once all applications have finished, no index holds anything", () => {
  const finishAll = [0, 0, 0].map((i) => ({ type: "finish", i }));
  const property = fc.property(histories, ({ nodes, steps }) => {
    const state = createState();
    Array.from(play(state, { nodes, steps: [...steps, ...finishAll] }));
    expect([state.tagCounters.size, state.requestsByTag.size, state.pools.get("default").used.cpuMilli]).toEqual([
      0, 0, 0,
    ]);
    for (const { guards, rack, devices, used, opportunistic, queued } of state.nodes.values()) {
      const counts = [guards?.size, rack.guards.size, used.cpuMilli, used.named?.size, opportunistic.cpuMilli, queued];
      expect([...counts, ...devices].filter(Boolean)).toEqual([]);
    }
  });
  fc.assert(property, { seed: 4, numRuns: 30 });
});
