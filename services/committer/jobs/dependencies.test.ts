import { expect, test } from "vitest";
import { limits } from "../../core/limits.js";
import { Checker } from "../../verify/checker.js";
import { Bench, ofType, placement } from "../leader.fixture.js";

function submitted(requests) {
  const bench = new Bench();
  bench.join("n1");
  expect(bench.submit("job", requests).answers).toMatchObject([{ type: "Accepted" }]);
  return bench;
}

test("afterEach releases the indexes that completed and skips the rest, whoever leads", () => {
  const bench = submitted([
    { id: "map", count: 3 },
    { id: "check", count: 3, afterEach: ["map"] },
  ]);
  expect(bench.place(placement("job", "check", ["n1"])).refusals).toHaveLength(1);
  bench.place(placement("job", "map", ["n1", "n1", "n1"]));
  expect(ofType(bench.end(3).events, "RequestReleased")).toMatchObject([{ request: "check", indexes: "2" }]);
  bench.end(2, "FAILED");
  bench.failOver();
  const { events } = bench.end(1);
  expect(ofType(events, "RequestSkipped")).toMatchObject([{ indexes: "1" }]);
  const [granted] = ofType(bench.place(placement("job", "check", ["n1", "n1"])).events, "ContainersGranted");
  expect(granted.containers.map(({ index }) => index)).toEqual([0, 2]);
  bench.end(4);
  expect(ofType(bench.end(5).events, "ApplicationFinished")).toMatchObject([{ outcome: "FAILED" }]);
});

test("a failure is passed down the longest chain that a call can hold", () => {
  const steps = Array.from({ length: limits.requestsPerCall - 1000 }, (_, i) => ({
    id: `s${i}`,
    after: i === 0 ? [] : [`s${i - 1}`],
    launch: { command: ["x"] },
  }));
  const bench = submitted(steps);
  bench.place(placement("job", "s0", ["n1"]));
  const { events } = bench.end(1, "FAILED");
  expect(ofType(events, "RequestSkipped")).toHaveLength(steps.length - 1);
  expect(bench.state.applications.size).toBe(0);
});

test("a job whose last step was killed finishes when the steps before it have ended", () => {
  const bench = submitted([{ id: "a" }, { id: "b", after: ["a"] }, { id: "c", afterAny: ["b"] }]);
  bench.place(placement("job", "a", ["n1"]));
  bench.admin({ type: "KillIndexes", application: "job", asOwner: false, request: "c", indexes: "0" });
  expect(bench.end(1, "FAILED").events.at(-1)).toMatchObject({ type: "ApplicationFinished", outcome: "FAILED" });
});

test("a job waits for the application that it named, and not for a later one with that id", () => {
  const bench = submitted([{ id: "r" }]);
  bench.submit("slow", [{ id: "r" }]);
  bench.submit("next", [{ id: "r" }], { settings: { after: ["job", "slow"] } });
  bench.place(placement("job", "r", ["n1"]), placement("slow", "r", ["n1"]));
  bench.end(1);
  bench.submit("job", [{ id: "r" }]);
  bench.admin({ type: "Kill", application: "job", asOwner: false });
  bench.failOver();
  expect(ofType(bench.end(2).events, "JobBegan")).toMatchObject([{ application: "next" }]);
});

test("a job can wait for one that the committer has forgotten, if it is told the outcome", () => {
  const upstream = [{ application: "old", succeeded: false }];
  const { events } = new Bench().submit("next", [{ id: "r" }], { settings: { after: ["old"] }, upstream });
  expect(events.at(-1)).toMatchObject({ outcome: "FAILED", message: "it was skipped, because old failed" });
});

test.each([
  [{ after: ["b"] }, { afterAny: ["a"] }, /cycle.*a.*b.*a/],
  [{ after: ["a"] }, {}, /cycle.*a.*a/],
  [{ id: "prepare" }, { after: ["prepar"] }, /no request "prepar".*did you mean prepare/],
  [{ count: 2 }, { count: 3, afterEach: ["a"] }, /needs equal counts/],
  [{ service: true }, { after: ["a"] }, /never completes/],
  [{ count: 3, indexes: "1,3" }, {}, /has index 3/],
])("%j with %j is refused", (a, b, cause) => {
  const { answers } = new Bench().submit("job", [
    { id: "a", ...a },
    { id: "b", ...b },
  ]);
  expect(answers).toMatchObject([{ reason: "INVALID", message: expect.stringMatching(cause) }]);
});

test.each([
  ["RequestReleased", /job\/b is granted before it is released/],
  ["JobBegan", /next\/r is granted before its job has begun/],
  ["ContainerEnded", /job\/b is released before a has ended/],
  ["ApplicationFinished", /next begins before job has ended/],
])("verify finds an early start in a log without %s", (missing, finding) => {
  const bench = submitted([{ id: "a" }, { id: "b", after: ["a"] }]);
  bench.submit("next", [{ id: "r" }], { settings: { after: ["job"] } });
  for (const [at, [application, request]] of [
    ["job", "a"],
    ["job", "b"],
    ["next", "r"],
  ].entries()) {
    bench.place(placement(application, request, ["n1"]));
    bench.end(at + 1);
  }
  const check = (without) => {
    const checker = new Checker();
    for (const { batch } of bench.log) {
      checker.checkBatch({ ...batch, events: batch.events.filter(({ type }) => type !== without) });
    }
  };
  check(null);
  expect(() => check(missing)).toThrow(finding);
});
