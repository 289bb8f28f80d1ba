import assert from "node:assert/strict";
import fc from "fast-check";
import { expect, test } from "vitest";
import { evolve } from "../evolve/evolve.js";
import { createState } from "../model/state.js";
import { applicationOpened, requestSpec } from "../snapshot/random-events.fixture.js";
import { checkNode } from "./fit.js";
import { histories, play, requestsOf } from "./random-cluster.fixture.js";
import { largeEnough } from "./rules/large-enough.js";
import { checkRoom } from "./rules/room.js";
import { classOf, nodeFilterOf, proxyKeepsRulesOf } from "./scheduling-class.js";

function accepted(fields) {
  const state = createState();
  evolve(state, applicationOpened("a"), {});
  evolve(state, { type: "RequestsAdded", application: "a", requests: [requestSpec("web", fields)] }, {});
  return { state, request: requestsOf(state)[0] };
}

const traitsOf = (request) => Object.keys(classOf(request)).filter((trait) => classOf(request)[trait] === true);
const prefer = { nodes: ["n"], racks: [], relax: "ANY" };

test.each([
  [{}, ["interchangeable", "unfitUntilNodesChange"]],
  [{ where: "ssd" }, ["interchangeable", "selective", "unfitUntilNodesChange"]],
  [{ maxRunning: 2 }, ["interchangeable", "countsOwnContainers", "unfitUntilNodesChange"]],
  [{ maxPerRack: 2 }, ["selective", "countsOwnContainers", "unfitUntilNodesChange"]],
  [{ prefer }, ["selective"]],
  [{ constraint: "IN,NODE,db" }, ["selective", "interactsByTags"]],
])("the class of a request with %j", (fields, traits) => {
  expect(traitsOf(accepted(fields).request)).toEqual(traits);
});

test("a rule that others put in force changes the class for as long as it binds", () => {
  const { state, request } = accepted({});
  const plain = classOf(request);
  evolve(state, { type: "AvoidanceChanged", application: "a", avoid: ["n"], unavoid: [] }, {});
  expect(traitsOf(request)).toEqual(["selective"]);
  evolve(state, { type: "AvoidanceChanged", application: "a", avoid: [], unavoid: ["n"] }, {});
  expect(classOf(request)).toBe(plain);
  const requests = [requestSpec("db", { constraint: "NOTIN,NODE,web" })];
  evolve(state, { type: "RequestsAdded", application: "a", requests }, {});
  expect(traitsOf(request)).toEqual(["selective", "interactsByTags"]);
});

test.each([
  [{ where: "ssd", prefer }, true],
  [{ execution: "GUARANTEED" }, false],
  [{ size: { cpuMilli: 1, memoryMiB: 1, gpuMilli: 0, named: [{ name: "seats", amount: 1 }] } }, false],
  [{ constraint: "IN,NODE,db" }, false],
  [{ maxPerNode: 1 }, false],
  [{ maxRunning: 1 }, false],
])("a master proxy keeps the rules of an opportunistic request with %j: %s", (fields, kept) => {
  expect(proxyKeepsRulesOf(requestSpec("r", { execution: "OPPORTUNISTIC", ...fields }))).toBe(kept);
});

test("an interchangeable request fits wherever its filter and its size allow, and no request fits elsewhere", () => {
  let interchangeable = 0;
  const property = fc.property(histories, (history) => {
    const state = createState();
    for (const _ of play(state, history)) {
      const nodes = [...state.nodes.values()].filter(
        ({ lostSinceMs, drain }) => lostSinceMs === null && drain === null,
      );
      for (const request of requestsOf(state)) {
        for (const node of nodes) {
          const bySize = request.opportunistic
            ? largeEnough.check(state, request, node)
            : checkRoom(request.size, node, node, null);
          const indexed = bySize === null && nodeFilterOf(request).accepts(state, node);
          const fits = checkNode(state, request, node, node, null) === null;
          assert.ok(classOf(request).interchangeable ? fits === indexed : indexed || !fits);
          if (classOf(request).interchangeable) interchangeable++;
        }
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
  expect(interchangeable).toBeGreaterThan(500);
});
