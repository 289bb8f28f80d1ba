import assert from "node:assert/strict";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Allocator } from "../allocator/allocator.js";
import { defaultAllocatorSettings } from "../allocator/settings.js";
import { Bench, nodeSpec, ofType } from "../committer/leader.fixture.js";
import { nameOf } from "../core/model/applications.js";
import { createState } from "../core/model/state.js";
import { checkLimits } from "../core/placement/fit.js";
import { objections } from "../core/placement/naive.fixture.js";
import { mostly, nodeSpecs, pick, placements, requestsOf, step } from "../core/placement/random-cluster.fixture.js";
import { plainQueueSpec } from "../core/queues/tree.js";

const oneOf = fc.constantFrom;
const percent = (...values) => oneOf(...values).map((value) => ({ percent: value, absolute: [] }));
const leaves = ["root.team.prod", "root.team.test", "root.batch"];
const queue = (path) =>
  fc
    .record({
      guarantee: mostly(null, percent(20, 45), 1),
      weight: oneOf(1, 3),
      max: mostly(null, percent(50, 80), 4),
      userMax: mostly(null, percent(50), 6),
      order: oneOf("FAIR", "FIFO"),
      strategy: oneOf("spread", "pack", "defragment"),
      preemptible: mostly(null, fc.constant(false), 9),
    })
    .map((settings) => ({ ...plainQueueSpec(path), ...settings }));
const queueTrees = fc.tuple(...["root.team", ...leaves].map(queue));

const requests = fc
  .record({
    placement: fc.oneof(
      placements,
      placements.map(({ size, role }) => ({ size, role })),
    ),
    count: oneOf(1, 2, 3, 8),
    priority: oneOf(0, 0, 1),
    timeLimitMs: mostly(null, oneOf(5_000, 30_000)),
    maxRunning: mostly(null, oneOf(1, 3), 7),
    retries: oneOf(0, 1),
  })
  .map(({ placement, ...rest }) => ({ ...placement, ...rest }));

const stories = fc.record({
  nodes: fc.array(nodeSpecs, { minLength: 2, maxLength: 4 }),
  queues: queueTrees,
  /** An allocator that looks after every step sees one change at a time. Otherwise they come in heaps. */
  steps: fc.array(
    fc.tuple(
      fc.oneof(
        step("submit", 12, {
          requests: fc.array(requests, { minLength: 1, maxLength: 3 }),
          gang: mostly(false, fc.constant(true)),
        }),
        step("wait", 6, { ms: oneOf(200, 1_100, 3_000, 16_000) }),
        step("end", 4, { reason: oneOf("COMPLETED", "FAILED") }),
        step("confirm", 3),
        step("change", 3, { change: oneOf("cancel", "adjust", "avoid", "demote") }),
        step("promote", 1),
        step("kill", 1),
        step("drain", 1),
        step("queues", 1, { queues: queueTrees }),
      ),
      mostly(true, fc.constant(false), 2),
    ),
    { maxLength: 40, size: "max" },
  ),
});

/** A committer and an allocator that take turns, so that every proposal is made at the head of the log. */
class LockStep {
  bench = new Bench();
  allocator = new Allocator({
    state: createState(),
    name: "allocator",
    seed: 1,
    partitionCount: 1,
    settings: defaultAllocatorSettings,
    algorithms: [],
  });
  #submitted = 0;

  constructor({ nodes, queues }) {
    for (const [i, spec] of nodes.entries()) this.bench.join(`n${i}`, spec);
    this.#accepted(this.bench.admin({ type: "ApplyQueues", queues }));
    this.allocator.own([0]);
  }

  /** Lets the allocator propose until it has nothing more to say. `judge` is to pass each proposal to the committer. */
  settle(judge) {
    const { allocator, bench } = this;
    const { elapsedMs } = bench.now;
    for (let turns = 0; ; turns++) {
      assert.ok(turns < 200, "the allocator comes to rest");
      for (const { batch, hash } of bench.log.slice(allocator.state.revision)) allocator.apply(batch, hash, elapsedMs);
      if (allocator.wakeAtMs > elapsedMs) return;
      const proposal = allocator.step(elapsedMs);
      if (proposal !== null) judge(proposal);
    }
  }

  act({ type, i, j, requests, gang, ms, reason, change, queues }) {
    const { bench } = this;
    const { state } = bench;
    const request = pick(requestsOf(state), i);
    const container = pick(state.containers, i);
    const node = pick(state.nodes.values(), j);
    if (type === "submit") this.#submit(requests, gang, i, j);
    if (type === "wait") bench.pass(ms);
    if (type === "end" && container) bench.end(container.id, reason);
    if (type === "confirm") {
      for (const { id, stopping } of [...state.containers]) if (stopping) bench.end(id, "KILLED");
    }
    if (type === "change" && request) {
      const { spec, containers } = request;
      const ids = [...containers].map(({ id }) => id);
      const values = { cancel: [spec.id], adjust: [{ request: spec.id, by: (j % 5) - 2 }], avoid: [node.name] };
      this.#change(request, { [change]: values[change] ?? ids });
    }
    if (type === "promote") {
      const opportunistic = pick(
        [...state.containers].filter((each) => each.opportunistic),
        i,
      );
      if (opportunistic) this.#change(opportunistic.request, { promote: [opportunistic.id] });
    }
    if (type === "kill" && request) bench.admin({ type: "Kill", application: request.application.id, asOwner: false });
    if (type === "drain") {
      bench.admin({ type: node.drain ? "Undrain" : "Drain", node: node.name, deadlineMs: i % 2 ? null : 2_000 });
    }
    if (type === "queues") this.#accepted(bench.admin({ type: "ApplyQueues", queues }));
  }

  #submit(requests, gang, i, j) {
    const [{ algorithm, execution }] = requests;
    const member = ({ count }) => ({ gang: "g", algorithm, execution, maxRunning: null, count: Math.min(count, 2) });
    const specs = requests.map((request, k) => ({ id: `q${k}`, ...request, ...(gang ? member(request) : {}) }));
    const settings = { queue: pick(leaves, i), tags: j % 3 === 0 ? ["blue"] : [] };
    this.#accepted(this.bench.submit(`a${this.#submitted++}`, specs, { settings, user: pick(["ann", "bob"], j) }));
  }

  #change({ application: { id, sequence, user } }, changes) {
    this.bench.allocate(id, sequence + 1, changes, { user });
  }

  #accepted({ answers }) {
    assert.equal(answers[0].type, "Accepted", answers[0].message);
  }
}

test("a proposal made at the head of the log is never refused, and keeps the naive rules", () => {
  const seen = {};
  const property = fc.property(stories, (story) => {
    const run = new LockStep(story);
    const { bench } = run;
    const judge = (proposal) => {
      assert.equal(proposal.revision, bench.state.revision);
      checkGrants(bench.state, proposal.placements);
      const { events, refusals } = bench.propose(proposal);
      assert.equal(ofType(events, "ProposalAnswered").length, 1);
      if (refusals.length > 0) assert.fail(JSON.stringify({ refusals, proposal }));
      for (const { type } of events) seen[type] = (seen[type] ?? 0) + 1;
    };
    for (const [action, looks] of story.steps) {
      run.act(action);
      if (looks) run.settle(judge);
    }
    run.settle(judge);
    // Time for preferences to relax, and for the reservation to be logged.
    for (const ms of [6_000, 1_000, 1_000]) {
      bench.pass(ms);
      run.settle(judge);
    }
    checkNothingFits(bench.state);
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
  for (const type of ["GangFormed", "PreemptionWarned", "ReservationChanged", "RequestRejected", "ContainerPromoted"]) {
    expect(seen[type], type).toBeGreaterThan(0);
  }
});

test("placements that depend on one another reach the committer in the order in which they were made", () => {
  const run = new LockStep({ nodes: [nodeSpec()], queues: [plainQueueSpec("root.default")] });
  const { bench } = run;
  bench.submit("a", [{ id: "x", count: 2, constraint: "OR(NOTIN,NODE,x:IN,NODE,all/y)" }]);
  bench.submit("b", [{ id: "y" }]);
  const order = [];
  run.settle((proposal) => {
    order.push(...proposal.placements.map(({ request }) => request));
    expect(bench.propose(proposal).refusals).toEqual([]);
  });
  expect(order).toEqual(["x", "y", "x"]);
});

/** A request that sleeps through its chance would wait here beside a node that takes it. */
function checkNothingFits(state) {
  const free = [...state.nodes.values()].filter(
    (node) => node.preemptions.length === 0 && [...state.reservations.values()].every(({ spots }) => !spots.has(node)),
  );
  for (const request of requestsOf(state)) {
    if (request.open === 0 || request.gang !== null || checkLimits(state, request) !== null) continue;
    const fitting = free.filter((node) => objections(state, request, node).length === 0).map(({ name }) => name);
    assert.deepEqual(fitting, [], `${nameOf(request)} waits`);
  }
}

function checkGrants(state, placements) {
  const containers = [...state.containers];
  for (const { application, request: id, nodes, gpus } of placements) {
    const request = state.applications.get(application).requests.get(id);
    for (const [i, name] of nodes.entries()) {
      const node = state.nodes.get(name);
      assert.deepEqual(objections(state, request, node, containers), [], `${application}/${id} on ${name}`);
      containers.push({ request, node, gpus: gpus[i] ?? [], opportunistic: request.opportunistic });
    }
  }
}
