import { expect, test } from "vitest";
import { completeAllocate } from "../client/requests.js";
import { Bench, ofType, placement } from "./leader.fixture.js";

/** One node for each queue length. */
function withQueues(lengths) {
  const bench = new Bench();
  for (const [i, waiting] of lengths.entries()) {
    bench.join(`n${i}`);
    bench.heartbeat(`n${i}`, { waiting });
  }
  return bench;
}

test.each([
  [[0, 0], 10],
  [[8, 8, 8], 8],
  [[6, 12], 12],
  [[0, 0, 0, 12], 8],
  [[1, 0], 5],
  [[40, 40], 15],
])("queues of %j give a limit of %i: the mean plus a standard deviation, from 5 to 15", (lengths, limit) => {
  const bench = withQueues(lengths);
  bench.pass(1_000);
  expect(bench.state.queueLimit).toBe(limit);
});

test("the limit is logged at most once a second, and only when it changes", () => {
  const bench = withQueues([7]);
  expect(bench.pass(999).events).toEqual([]);
  bench.heartbeat("n0", { waiting: 20 });
  expect(bench.pass(1).events).toEqual([{ type: "QueueLimitSet", limit: 15 }]);
  bench.heartbeat("n0", { waiting: 30 });
  expect(bench.pass(1_000).events).toEqual([]);
});

test("a lost node's queue no longer counts", () => {
  const bench = withQueues([40, 0]);
  bench.pass(1_000);
  bench.admin({ type: "ForgetNode", node: "n0" });
  expect(bench.pass(1_000).events).toEqual([{ type: "QueueLimitSet", limit: 10 }]);
});

test("a node where containers wait is told of a new limit", () => {
  const bench = withQueues([7, 7]);
  bench.submit("a", [{ id: "r", execution: "OPPORTUNISTIC" }]);
  bench.place(placement("a", "r", ["n1"]));
  expect(bench.pass(1_000).orders).toMatchObject([{ node: "n1", queueLimit: 7 }]);
});

test("only a proxy gets the policy, with the least loaded nodes that take work", () => {
  const bench = withQueues(new Array(19).fill(0));
  bench.submit("busy", [{ id: "r", count: 5 }]);
  bench.place(placement("busy", "r", ["n0", "n0", "n1", "n1", "n2"]));
  bench.admin({ type: "Drain", node: "n3", deadlineMs: null });
  expect(bench.register("direct").policy).toBeNull();

  bench.register("a");
  const { policy } = bench.allocate("a", 1, { avoid: ["n4"] }, { proxy: "n0" });
  expect(policy).toMatchObject({ queueLimit: 10, cap: 1_000, held: 0, avoided: ["n4"], sequence: 1 });
  const idle = Array.from({ length: 15 }, (_, i) => [`n${i + 4}`, 0]);
  expect(policy.nodes.map(({ name, load }) => [name, load])).toEqual([...idle, ["n2", 0.25]]);
});

test("a draining node that was empty counts toward its pool again while a late local grant runs there", () => {
  const bench = withQueues([0, 0]);
  const cores = () => bench.state.pools.get("default").total.cpuMilli / 1_000;
  bench.register("a");
  bench.admin({ type: "Drain", node: "n1", deadlineMs: null });
  expect(cores()).toBe(4);

  const requests = [{ id: "r", execution: "OPPORTUNISTIC", launch: { command: ["true"] } }];
  const call = { ...completeAllocate({ requests }, 1, 1, 0), localGrants: [{ request: "r", nodes: ["n1"] }] };
  const [granted] = ofType(bench.call("a", call, { proxy: "n0" }).events, "ContainersGranted");
  expect(cores()).toBe(8);
  bench.end(granted.containers[0].id);
  expect(cores()).toBe(4);
});
