import fc from "fast-check";
import { evolve } from "../evolve/evolve.js";
import { applicationOpened, requestSpec } from "../snapshot/random-events.fixture.js";
import { deviceChoices, objections, wheres } from "./naive.fixture.js";

/** Small clusters with few names, so that requests often meet one another's tags and run out of room. */

export const applicationTags = { a0: [], a1: ["blue"], a2: ["blue", "green"] };

const oneOf = fc.constantFrom;
/** Mostly `usual`, and else one of `rare`. */
export const mostly = (usual, rare, weight = 3) =>
  fc.oneof({ arbitrary: fc.constant(usual), weight }, { arbitrary: rare, weight: 1 });

const someNodes = fc.subarray(["n0", "n1", "n2", "n3", "n4"], { maxLength: 2 });
const racks = ["r1", "r2", "r3"];
const licences = (most) => fc.integer({ min: 1, max: most }).map((amount) => [{ name: "licences", amount }]);
const attribute = (name, ...values) => oneOf([], ...values.map((value) => [{ name, value }]));

export const nodeSpecs = fc.record({
  rack: oneOf(...racks),
  pool: fc.constant("default"),
  host: fc.constant("host"),
  url: fc.constant(null),
  capacity: fc.record({
    cpuMilli: oneOf(4_000, 8_000),
    memoryMiB: oneOf(4_096, 8_192),
    gpuMilli: oneOf(0, 1_000, 2_000, 3_000),
    named: mostly([], licences(3), 1),
  }),
  attributes: fc.tuple(attribute("ssd", "true", "false"), attribute("zone", "a", "b")).map((lists) => lists.flat()),
});

const tags = ["x", "y"];
const targets = fc
  .array(fc.tuple(oneOf("", "self/", "not-self/", "all/", "app-id/a1/", "app-tag/blue/"), oneOf(...tags)), {
    minLength: 1,
    maxLength: 2,
  })
  .map((list) => list.map((target) => target.join("")).join());
const scope = oneOf("NODE", "RACK");
const term = fc.oneof(
  fc.tuple(oneOf("IN", "NOTIN", "NOTIN"), scope, targets).map((parts) => parts.join()),
  fc
    .tuple(fc.constant("CARDINALITY"), scope, targets, oneOf("0,1", "0,2", "1,1", "1,3", "2,3"))
    .map((parts) => parts.join()),
);
const combined = (operand) =>
  fc
    .tuple(oneOf("AND", "OR"), operand, fc.oneof(term, term, oneOf("zone=a", "zone!=a,b")))
    .map(([keyword, first, second]) => `${keyword}(${first}:${second})`);

/** The fields of a request that say where it may go. */
export const placements = fc.record({
  role: oneOf(null, ...tags),
  tags: fc.subarray(tags),
  size: fc.record({
    cpuMilli: oneOf(500, 1_000, 2_000, 4_000),
    memoryMiB: oneOf(512, 1_024, 3_072),
    gpuMilli: mostly(0, oneOf(300, 500, 700, 1_000, 2_000), 1),
    named: mostly([], licences(2), 7),
  }),
  where: mostly(null, oneOf(...Object.keys(wheres))),
  constraint: fc.oneof(fc.constant(null), term, term, combined(term), combined(combined(term))),
  maxPerNode: mostly(null, oneOf(1, 2)),
  maxPerRack: mostly(null, oneOf(1, 2, 3)),
  prefer: mostly(
    null,
    fc
      .record({ nodes: someNodes, racks: fc.subarray(racks, { maxLength: 1 }), relax: oneOf("ANY", "RACK", "NEVER") })
      .filter((prefer) => prefer.nodes.length + prefer.racks.length > 0),
  ),
  algorithm: mostly("patient", oneOf("soft", "strict")),
  execution: mostly("GUARANTEED", fc.constant("OPPORTUNISTIC"), 7),
});

/** A step with these fields, and two numbers with which it picks among what there is by then. */
export const step = (type, weight, fields = {}) => ({
  weight,
  arbitrary: fc.record({ type: fc.constant(type), i: fc.nat(999), j: fc.nat(999), ...fields }),
});

export const pick = (items, index) => {
  const list = [...items];
  return list[index % list.length];
};

export const histories = fc.record({
  nodes: fc.array(nodeSpecs, { minLength: 2, maxLength: 6 }),
  steps: fc.array(
    fc.oneof(
      step("ask", 6, { placement: placements }),
      step("grant", 16),
      step("end", 2),
      step("convert", 1),
      step("finish", 1),
      step("avoid", 1, { nodes: someNodes }),
      step("move", 1, { spec: nodeSpecs }),
      step("drain", 1),
      step("lose", 1),
    ),
    { maxLength: 70, size: "max" },
  ),
});

/** Applies a history to the state, and yields the events of each step. Grants go where the naive rules allow. */
export function* play(state, { nodes, steps }, effects = {}) {
  const emit = (events) => {
    for (const event of events) evolve(state, event, effects);
    return events;
  };
  yield emit([
    ...nodes.map((spec, i) => ({ type: "NodeJoined", node: `n${i}`, incarnation: 1, spec })),
    ...Object.keys(applicationTags).map(opened),
  ]);
  for (const each of steps) yield emit(eventsOf(state, each));
}

export function requestsOf(state) {
  return [...state.applications.values()].flatMap(({ requests }) => [...requests.values()]);
}

export function guaranteedOn(node) {
  return [...node.containers].filter(({ opportunistic }) => !opportunistic);
}

function opened(id) {
  const event = applicationOpened(id, { timeoutMs: 60_000 });
  return { ...event, settings: { ...event.settings, tags: applicationTags[id] } };
}

function eventsOf(state, { type, i, j, placement, nodes, spec }) {
  const { id: application, avoided } = pick(state.applications.values(), i);
  const node = pick(state.nodes.values(), i);
  const about = { node: node.name, author: "operator", message: "" };
  const container = pick(state.containers, i);
  switch (type) {
    case "ask": {
      const request = requestSpec(`q${state.nextOrdinal}`, { ...placement, count: 100, launch: null });
      return [{ type: "RequestsAdded", application, requests: [request] }];
    }
    case "grant":
      return grant(state, pick(requestsOf(state), i), j);
    case "end":
      return container ? [{ type: "ContainersStopped", containers: [container.id], reason: "RELEASED", ...about }] : [];
    case "convert":
      return container ? convert(container, j) : [];
    case "finish": {
      const ending = { application, author: null, outcome: "KILLED", exitCode: null, message: "" };
      return [
        { type: "ApplicationStopped", ...ending },
        { type: "ApplicationFinished", ...ending },
        opened(application),
      ];
    }
    case "avoid":
      return [{ type: "AvoidanceChanged", application, avoid: nodes, unavoid: [...avoided] }];
    case "move": {
      const moved = { ...spec, capacity: node.spec.capacity };
      return node.lostSinceMs === null ? [{ type: "NodeChanged", ...about, spec: moved }] : [];
    }
    case "drain":
      return [{ type: node.drain ? "NodeUndrained" : "NodeDrained", ...about, deadlineMs: null }];
    case "lose":
      return [
        { type: node.lostSinceMs === null ? "NodeLost" : "NodeJoined", ...about, incarnation: 2, spec: node.spec },
      ];
  }
}

function grant(state, request, choice) {
  const fitting = [...state.nodes.values()].filter((node) => request && objections(state, request, node).length === 0);
  const node = pick(fitting, choice);
  if (node === undefined) return [];
  const { application, spec, nextIndex, opportunistic } = request;
  const gpus = pick(deviceChoices(node, opportunistic ? 0 : spec.size.gpuMilli, guaranteedOn(node)), choice >> 3);
  const containers = [{ id: state.nextContainer, index: nextIndex, node: node.name, gpus }];
  return [{ type: "ContainersGranted", application: application.id, request: spec.id, containers, broke: [] }];
}

function convert({ id, opportunistic, node, request }, choice) {
  if (!opportunistic) return [{ type: "ContainerDemoted", container: id }];
  const gpus = pick(deviceChoices(node, request.spec.size.gpuMilli, guaranteedOn(node)), choice);
  return gpus ? [{ type: "ContainerPromoted", container: id, gpus }] : [];
}
