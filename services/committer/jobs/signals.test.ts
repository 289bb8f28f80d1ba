import { expect, test } from "vitest";
import { Bench, ofType, placement } from "../leader.fixture.js";

function running(request) {
  const bench = new Bench();
  bench.join("n1");
  bench.submit("job", [{ id: "r", ...request }]);
  bench.place(placement("job", "r", ["n1"]));
  bench.heartbeat("n1", { reports: [{ type: "ProcessStarted", container: 1, gpus: [], ports: [] }] });
  return bench;
}
const signals = ({ orders }) =>
  ofType(
    orders.flatMap((each) => each.orders),
    "SignalOrder",
  );

test("the signal before the time limit is sent once, through a failover, and repeated only to a node that missed it", () => {
  const bench = running({
    timeLimitMs: 60_000,
    launch: { command: ["x"], signal: { name: "USR1", beforeLimitMs: 20_000 } },
  });
  expect(signals(bench.pass(39_999))).toEqual([]);
  expect(signals(bench.pass(1))).toEqual([{ type: "SignalOrder", number: 2, container: 1 }]);
  expect(signals(bench.heartbeat("n1", { applied: 1, missedOrders: true }))).toHaveLength(1);
  bench.failOver();
  expect(bench.pass(19_999).events).toEqual([]);
  expect(bench.pass(1).events).toMatchObject([{ type: "ContainersStopped", reason: "TIME_LIMIT" }]);
});

test("a signal that would come at the start is refused", () => {
  const launch = { command: ["x"], signal: { name: "USR1", beforeLimitMs: 60_000 } };
  const { answers } = new Bench().submit("job", [{ id: "r", timeLimitMs: 60_000, launch }]);
  expect(answers[0].message).toContain("beforeLimitMs: must be shorter than the time limit");
});
