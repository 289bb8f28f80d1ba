import { pino } from "pino";
import { Registry } from "prom-client";
import { expect, test } from "vitest";
import { plainQueueSpec } from "../core/queues/tree.js";
import { Bench, nodeSpec, placement } from "./leader.fixture.js";
import { observeCommitter } from "./metrics.js";

test("a lease counts as preempted, though it ends in the event that stops it", async () => {
  const [bench, metrics] = [new Bench(), new Registry()];
  const watched = () => ({ now: bench.now, state: bench.state, leader: bench.leader });
  bench.onEvent = observeCommitter({ metrics, log: pino({ level: "silent" }) }, watched);
  bench.join("n1", nodeSpec());
  bench.admin({ type: "ApplyQueues", queues: ["root.default", "root.prod"].map(plainQueueSpec) });
  const size = { cpuMilli: 2_000 };
  bench.register("lent");
  bench.allocate("lent", 1, { requests: [{ id: "r", count: 2, size }] });
  bench.place(placement("lent", "r", ["n1", "n1"]));
  bench.submit("owed", [{ id: "r", size }], { settings: { queue: "prod" } });
  bench.propose({ preemptions: [{ room: [placement("owed", "r", ["n1"])], victims: [1] }] });
  bench.pass(15_000);
  expect([...bench.state.containers].map(({ id }) => id)).toEqual([2]);
  expect((await metrics.metrics()).match(/^heddle_queue_preemptions_total.*/gm)).toEqual([
    'heddle_queue_preemptions_total{queue="root.default",pool="default"} 1',
    'heddle_queue_preemptions_total{queue="root",pool="default"} 1',
  ]);
});
