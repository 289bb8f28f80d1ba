import { setImmediate } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { patient } from "../allocator/algorithms/built-in.js";
import { jobOf, nodesOf } from "./cluster.fixture.js";
import { VirtualCluster } from "./virtual-cluster.js";

const ana = { user: "ana" };
const placed = (request, node) => ({ type: "placed", request, node });
const nodeNamed = (cluster, name) => [...cluster.nodes()].find((node) => node.name === name);

/** Two nodes of four cores. Application odd asks the plug-in for two containers, off n2, beside an ordinary job. */
function runWith(place, request = {}, allocators = 1) {
  const refusals = [];
  const afterBatch = ({ events }) => refusals.push(...events.flatMap((event) => event.refusals ?? []));
  const algorithms = [{ name: "custom", place }];
  const cluster = new VirtualCluster({ nodes: nodesOf(2, 4), algorithms, allocators, observer: { afterBatch } });
  cluster.submit("odd", ana, jobOf(2, null, { algorithm: "custom", where: "node=n1", ...request }));
  cluster.submit("plain", ana, jobOf(2, null));
  cluster.runUntil(1_000);
  const work = (id) => cluster.state.applications.get(id)?.requests.get("work");
  return { cluster, refusals, work };
}

/** A job takes all the room that the log shows as free, which it can only if the allocator's own counts are right. */
function expectUnharmed({ cluster, refusals, work }) {
  expect(work("plain").containers.size).toBe(2);
  cluster.submit("rest", ana, jobOf(8, null));
  cluster.runUntil(cluster.nowMs + 2_000);
  expect([...cluster.state.nodes.values()].map(({ containers }) => containers.size)).toEqual([4, 4]);
  expect(refusals).toEqual([]);
}

const throwing = (thrown) => () => {
  throw thrown;
};

/** Yields what `step` makes of the first request. */
const yielding = (step) =>
  function* ([request], cluster) {
    for (;;) yield step(request, cluster);
  };

describe("a faulty plug-in harms nothing, and its request waits with the fault as its reason", () => {
  test.each([
    ["throws", throwing(new Error("out of ideas")), "out of ideas"],
    ["throws null", throwing(null), "not an Error"],
    ["throws an error without a message", throwing(Object.assign(new Error(), { message: undefined })), "custom"],
    ["returns nothing", () => {}, "custom"],
    ["yields null", yielding(() => null), "custom"],
    ["names a node by its name", yielding((request) => placed(request, "n1")), "did not come from"],
    ["makes up a node", yielding((request) => placed(request, { name: "n9" })), "did not come from"],
    ["makes up a request", yielding((request, view) => placed({ id: "work" }, view.best(request))), "not given"],
    ["ignores where", yielding((request, view) => placed(request, nodeNamed(view, "n2"))), "do not match `node=n1`"],
    [
      "throws in a search",
      yielding((request, view) => view.best(request, { cost: throwing(new Error("no cost")) })),
      "no cost",
    ],
    ["sets the open count", yielding((request) => Object.assign(request, { open: 9 })), "open"],
    ["replaces a method of the view", yielding((_, view) => Object.assign(view, { best: () => null })), "best"],
  ])("one that %s", (_, place, fault) => {
    const run = runWith(place);
    expect(run.work("odd").containers.size).toBe(0);
    expect(run.work("odd").wait.message).toContain(fault);
    expectUnharmed(run);
  });

  test("one that is an async function and throws leaves no rejection unhandled", async () => {
    const run = runWith(async () => {
      throw new Error("later");
    });
    // The test runner fails on an unhandled rejection, as the allocator's process would.
    await setImmediate();
    expect(run.work("odd").wait.message).toContain("generator");
    expectUnharmed(run);
  });

  test("one that throws, with three allocators", () => {
    const run = runWith(throwing(new Error("out of ideas")), {}, 3);
    expect(run.work("odd").wait.message).toContain("out of ideas");
    expectUnharmed(run);
  });
});

const alwaysOnN1 = yielding((request, view) => placed(request, nodeNamed(view, "n1")));

test.each([
  ["the open count", {}, 2],
  ["maxRunning", { maxRunning: 1 }, 1],
  ["maxPerNode", { maxPerNode: 1 }, 1],
  ["its constraint", { constraint: "NOTIN,NODE,work" }, 1],
])("a plug-in that yields without end stops at %s", (_, request, granted) => {
  const run = runWith(alwaysOnN1, request);
  expect(run.work("odd").containers.size).toBe(granted);
  expectUnharmed(run);
});

test("a plug-in that yields without end stops when the node is full", () => {
  const run = runWith(alwaysOnN1, { count: 100 });
  expect(run.cluster.state.nodes.get("n1").containers.size).toBe(4);
  expectUnharmed(run);
});

test("a plug-in that rejects without end rejects once", () => {
  const rejected = [];
  const cluster = new VirtualCluster({
    nodes: nodesOf(1, 4),
    algorithms: [{ name: "custom", place: yielding((request) => ({ type: "rejected", request, reason: "MOOD" })) }],
    observer: { afterBatch: ({ events }) => rejected.push(...events.filter(({ type }) => type === "RequestRejected")) },
  });
  cluster.submit("odd", ana, jobOf(2, null, { algorithm: "custom" }));
  cluster.runUntil(20_000);
  expect(rejected).toMatchObject([{ count: 2, reason: "COULD_NOT_PLACE_ON_NODE" }]);
});

test("a gang whose plug-in throws half-way gets nothing, and holds no room", () => {
  const run = runWith(
    function* ([request], view) {
      yield placed(request, view.best(request));
      throw new Error("half-way");
    },
    { gang: "g" },
  );
  expect(run.work("odd").containers.size).toBe(0);
  expectUnharmed(run);
});

test("a plug-in cannot place a request that it kept from another application's turn", () => {
  let kept = null;
  const run = runWith(function* ([request], view) {
    kept ??= request;
    if (request !== kept) yield placed(kept, nodeNamed(view, "n1"));
  });
  run.cluster.submit("second", ana, jobOf(1, null, { algorithm: "custom" }));
  run.cluster.runUntil(2_000);
  expect(run.work("second").wait.message).toContain("earlier call");
  expect([run.work("odd").containers.size, run.work("second").containers.size]).toEqual([0, 0]);
});

test("what a plug-in changes in sizes and tags is a copy", () => {
  const run = runWith(function* (requests, view) {
    for (const { size, tags } of requests) {
      size.cpuMilli = 0;
      size.named.set("licences", 1);
      tags.length = 0;
    }
    for (const { used, capacity } of view.nodes()) {
      used.cpuMilli = 4_000;
      capacity.cpuMilli = 64_000;
    }
    yield* patient.place(requests, view);
  });
  expect(run.work("odd").containers.size).toBe(2);
  expectUnharmed(run);
});

test("a plug-in that has thrown is asked again after a rest, and not before", () => {
  let calls = 0;
  const run = runWith((requests, view) => {
    if (++calls === 1) throw new Error("not yet");
    return patient.place(requests, view);
  });
  run.cluster.runUntil(4_000);
  expect(calls).toBe(1);
  run.cluster.runUntil(6_000);
  expect(run.work("odd").containers.size).toBe(2);
});
