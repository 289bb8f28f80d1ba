import { describe, expect, test } from "vitest";
import { limits } from "../../core/limits.js";
import { Bench, nodeSpec, ofType, placement } from "../leader.fixture.js";

function running(request, nodes = ["n1"]) {
  const bench = new Bench();
  for (const node of new Set(nodes)) bench.join(node, nodeSpec({ cpuMilli: 1e8, memoryMiB: 1e8 }));
  bench.submit("job", [{ id: "r", count: nodes.length, ...request }]);
  bench.place(placement("job", "r", nodes));
  return bench;
}

const types = ({ events }) => events.map(({ type }) => type);

describe("the end of a job's container", () => {
  test("costs one event if it completed", () => {
    expect(types(running({}, ["n1", "n1"]).end(1))).toEqual(["ContainerEnded"]);
  });

  test("is followed in the log by each retry and its back-off, and at last by the job's failure", () => {
    const bench = running({ retries: 2 });
    for (const [container, delayMs] of [
      [1, 1_000],
      [2, 2_000],
    ]) {
      expect(bench.end(container, "FAILED").events[1]).toMatchObject({
        type: "RetryScheduled",
        container,
        retry: { delayMs, failures: container, streak: container },
      });
      bench.failOver();
      expect(types(bench.pass(delayMs - 1))).toEqual([]);
      expect(types(bench.pass(1))).toEqual(["RequestRetried"]);
      bench.place(placement("job", "r", ["n1"]));
    }
    const last = bench.end(3, "FAILED");
    expect(types(last)).toEqual(["ContainerEnded", "RetryDeclined", "JobFailed", "ApplicationFinished"]);
    expect(last.events.at(-1)).toMatchObject({ outcome: "FAILED", exitCode: 1 });
  });

  test.each([false, true])("backs off when it is lost again and again, up to a cap (service: %s)", (service) => {
    const bench = running({ service });
    const delays = [];
    for (let container = 1; container <= limits.lostRuns; container++) {
      const [{ retry }] = ofType(bench.end(container, "NODE_LOST").events, "RetryScheduled");
      expect(retry).toMatchObject({ failures: 0, losses: container, failedOn: ["n1"] });
      delays.push(retry.delayMs);
      bench.pass(retry.delayMs);
      bench.place(placement("job", "r", ["n1"]));
    }
    expect(delays.slice(0, 9)).toEqual([0, 1_000, 2_000, 4_000, 8_000, 16_000, 32_000, 60_000, 60_000]);
    const { events } = bench.end(limits.lostRuns + 1, "NODE_LOST");
    expect(ofType(events, "RetryScheduled")).toHaveLength(service ? 1 : 0);
    expect(ofType(events, "ApplicationFinished").map(({ outcome }) => outcome)).toEqual(service ? [] : ["FAILED"]);
  });

  test("breaks its gang once, however many members the node had", () => {
    const bench = running({ gang: "g" }, ["n1", "n1", "n2"]);
    const { events, orders } = bench.admin({ type: "ForgetNode", node: "n1" });
    expect(ofType(events, "GangBroken")).toMatchObject([{ retry: { delayMs: 0, failures: 0 } }]);
    expect(orders).toMatchObject([{ node: "n2", orders: [{ type: "StopOrder", container: 3 }] }]);
    expect(types(bench.end(3, "KILLED"))).toEqual(["ContainerEnded", "GangRetried"]);
  });
});

test("a lost node's retries take as many batches as they need, and the next leader decides those that are left", () => {
  const [application, count] = ["j".repeat(limits.idLength), 4_000];
  const bench = new Bench();
  bench.join("n1", nodeSpec({ cpuMilli: 1e8, memoryMiB: 1e8 }));
  bench.submit(application, [{ id: "r", count }]);
  bench.place(placement(application, "r", Array(count).fill("n1")));
  const before = bench.log.length;
  bench.admin({ type: "ForgetNode", node: "n1" });
  expect(bench.log.length).toBeGreaterThan(before + 2);
  expect(Math.max(...bench.log.map(({ bytes }) => bytes.length))).toBeLessThan(limits.batchBytes);

  bench.log.length = before + 1;
  bench.failOver();
  bench.pass(0);
  const events = bench.log.flatMap(({ batch }) => batch.events);
  expect(ofType(events, "RetryScheduled")).toHaveLength(count);
  expect(bench.state.applications.get(application).requests.get("r").open).toBe(count);
});

test("a rejection fails the job in the same batch", () => {
  const bench = new Bench();
  bench.submit("job", [{ id: "r" }]);
  const rejection = { application: "job", request: "r", open: 1, reason: "COULD_NOT_PLACE_ON_NODE", message: "no" };
  bench.propose({ rejections: [rejection] });
  expect(bench.log.at(-1).batch.events).toMatchObject([
    { type: "RequestRejected" },
    { type: "JobFailed", message: "1 of r rejected: no" },
    { type: "ProposalAnswered" },
    { type: "ApplicationFinished", outcome: "FAILED" },
  ]);
});

test("a job for which a master registers runs its own requests again, not the master's, and ends with its own", () => {
  const bench = running({ retries: 1 });
  bench.register("job");
  bench.allocate("job", 1, { requests: [{ id: "task", count: 2, launch: { command: ["true"] } }] }, { attempt: 2 });
  bench.place(placement("job", "task", ["n1", "n1"]));
  bench.failOver();
  expect(bench.state.applications.get("job").kind.type).toBe("job-with-master");
  expect(types(bench.end(2, "FAILED"))).toEqual(["ContainerEnded"]);
  expect(types(bench.end(1, "FAILED"))).toEqual(["ContainerEnded", "RetryScheduled"]);
  bench.pass(1_000);
  bench.place(placement("job", "r", ["n1"]));
  expect(types(bench.end(4))).toEqual(["ContainerEnded", "ApplicationStopped"]);
  expect(bench.end(3, "KILLED").events.at(-1)).toMatchObject({ type: "ApplicationFinished", outcome: "SUCCEEDED" });
});
