import { describe, expect, test } from "vitest";
import { limits } from "../core/limits.js";
import { Bench, ofType, placement } from "./leader.fixture.js";

/** Application a is registered, and its first call has asked for two containers. */
function asked() {
  const bench = new Bench();
  bench.join("n1");
  bench.register("a", { nonce: "first" });
  bench.allocate("a", 1, { requests: [{ id: "r", role: "worker", count: 2 }] });
  return bench;
}

const openOf = (bench) => bench.state.applications.get("a").requests.get("r").open;
const oneMore = { adjust: [{ request: "r", by: 1 }] };
const refusal = (reason, more = {}) => [{ type: "Refused", reason, ...more }];

describe("sequence numbers", () => {
  test("a repeat changes nothing and gets the first outcome, under a new leader too", () => {
    const bench = asked();
    const accepted = bench.allocate("a", 2, oneMore).answers;
    const refused = bench.allocate("a", 3, { adjust: [{ request: "unknown", by: 1 }] }).answers;
    expect([accepted, refused]).toMatchObject([[{ type: "Accepted", sequence: 2 }], refusal("INVALID")]);
    bench.failOver();
    expect(bench.allocate("a", 2, oneMore)).toMatchObject({ answers: accepted, events: [] });
    expect(bench.allocate("a", 3, oneMore)).toMatchObject({ answers: refused, events: [] });
    expect(openOf(bench)).toBe(3);
  });

  test.each([3, 0, -1])("%i is refused with the one expected", (sequence) => {
    const outcome = asked().allocate("a", sequence, oneMore);
    expect(outcome).toMatchObject({ answers: refusal("OUT_OF_SEQUENCE", { expectedSequence: 2 }), events: [] });
  });

  test("a refused call uses up its number, and no part of it is applied", () => {
    const bench = asked();
    expect(bench.allocate("a", 2, { ...oneMore, requests: [{ id: "r" }] }).answers).toMatchObject(refusal("INVALID"));
    expect(openOf(bench)).toBe(2);
    expect(bench.allocate("a", 3, oneMore).answers).toMatchObject([{ type: "Accepted" }]);
  });

  test.each([{ cancel: ["r"] }, { adjust: [{ request: "r", by: -2 }] }])(
    "%j that races a grant leaves the master holding the container, and told so",
    (changes) => {
      const bench = asked();
      bench.place(placement("a", "r", ["n1"]));
      const { notices } = bench.allocate("a", 2, changes);
      expect(notices).toMatchObject([{ type: "Reduced", removed: 1, open: 0, held: 1 }]);
    },
  );
});

describe("attempts", () => {
  test("a repeated registration gets the same attempt", () => {
    const outcome = asked().register("a", { nonce: "first" });
    expect(outcome).toMatchObject({ answers: [{ type: "Registered", attempt: 1, nextSequence: 2 }], events: [] });
  });

  test("a new one learns what is held and open, and the notices that were not acknowledged", () => {
    const bench = asked();
    bench.place(placement("a", "r", ["n1", "n1"]));
    bench.allocate("a", 2, { release: [1], ...oneMore }, { received: 1 });
    const { answers, notices } = bench.register("a");
    const containers = [{ id: 2, request: "r", role: "worker", node: "n1" }];
    expect(answers).toMatchObject([{ attempt: 2, nextSequence: 1, containers, requests: [{ id: "r", open: 1 }] }]);
    expect(notices).toMatchObject([{ type: "Ended", container: 1, reason: "RELEASED" }]);
  });

  test("a new one fences every call of the old, its registration included", () => {
    const bench = asked();
    bench.register("a");
    const outcomes = [
      bench.allocate("a", 2, oneMore),
      bench.call("a", { type: "KeepAlive", attempt: 1, received: 0, resend: false }),
      bench.call("a", { type: "Finish", attempt: 1, succeeded: true, message: "" }),
      bench.register("a", { nonce: "first" }),
    ];
    expect(outcomes.map(({ answers }) => answers)).toMatchObject(outcomes.map(() => refusal("FENCED")));
    expect(bench.allocate("a", 1, oneMore, { attempt: 2 }).answers).toMatchObject([{ type: "Accepted" }]);
    expect(openOf(bench)).toBe(3);
  });

  test("another user can neither call nor take over", () => {
    const bench = asked();
    expect(bench.allocate("a", 2, oneMore, { user: "bob" })).toMatchObject({
      answers: refusal("FORBIDDEN"),
      events: [],
    });
    expect(bench.register("a", { user: "bob" })).toMatchObject({ answers: refusal("ID_TAKEN"), events: [] });
  });

  test("an application cannot release another's container", () => {
    const bench = asked();
    bench.place(placement("a", "r", ["n1"]));
    bench.register("b");
    expect(bench.allocate("b", 1, { release: [1] }).answers).toMatchObject(refusal("INVALID"));
    expect(bench.state.containers.has(1)).toBe(true);
  });
});

describe("tombstones", () => {
  function finished() {
    const bench = new Bench();
    bench.join("n1");
    const submission = bench.submission([{ id: "r" }]);
    bench.call("job", submission);
    expect(bench.call("job", submission)).toMatchObject({ answers: [{ type: "Accepted" }], events: [] });
    bench.place(placement("job", "r", ["n1"]));
    bench.end(1);
    return { bench, submission };
  }

  test("a finished job's repeat gets its outcome, and another user cannot have its id", () => {
    const { bench, submission } = finished();
    bench.failOver();
    expect(bench.call("job", submission)).toMatchObject({ answers: [{ outcome: "SUCCEEDED" }], events: [] });
    expect(bench.submit("job", [{ id: "r" }], { user: "bob" }).answers).toMatchObject([
      { reason: "ID_TAKEN", message: "job is taken by an application of ann that has ended, until 2025-01-01T02:00Z" },
    ]);
  });

  test("its owner uses a finished job's id again at once, and each submission still runs once", () => {
    const { bench, submission } = finished();
    const second = bench.submission([{ id: "r" }]);
    expect(bench.call("job", second).answers).toMatchObject([{ type: "Accepted", repeat: false }]);
    bench.failOver();
    expect(bench.call("job", second)).toMatchObject({ answers: [{ type: "Accepted", repeat: true }], events: [] });
    expect(bench.call("job", submission)).toMatchObject({ answers: [{ outcome: "SUCCEEDED" }], events: [] });
    expect(bench.submit("job", [{ id: "r" }]).answers).toMatchObject([
      { reason: "ID_TAKEN", message: "job is taken by an application of ann, until it ends" },
    ]);
  });

  test("once the tombstone has gone the repeat is too old, and the id is free", () => {
    const { bench, submission } = finished();
    bench.pass(2 * limits.repeatWindowMs + 60_000);
    bench.join("n2");
    expect(bench.call("job", submission).answers).toMatchObject(refusal("TOO_OLD"));
    expect(bench.submit("job", [{ id: "r" }]).answers).toMatchObject([{ type: "Accepted" }]);
  });

  test("a submission from beyond the window in the future is refused", () => {
    const bench = new Bench();
    const sentAtMs = bench.now.wallMs + limits.repeatWindowMs + 1;
    expect(bench.submit("job", [{ id: "r" }], { sentAtMs }).answers).toMatchObject(refusal("TOO_OLD"));
  });

  test.each([
    ["its owner", "ann", true, "Closed"],
    ["an operator", "operator", false, "Closed"],
    ["another user", "bob", true, "Accepted"],
  ])("a submission that was overtaken by a kill from %s", (_, author, asOwner, type) => {
    const bench = new Bench();
    bench.admin({ type: "Kill", application: "job", asOwner }, author);
    expect(bench.submit("job", [{ id: "r" }]).answers).toMatchObject([{ type }]);
    expect(bench.state.applications.has("job")).toBe(type === "Accepted");
  });
});

describe("a bad quantity is refused with its place", () => {
  test.each([
    [{ count: -1 }, "count"],
    [{ count: 2 ** 31 - 1 }, "count"],
    [{ size: { cpuMilli: -1 } }, "cpuMilli"],
    [{ size: { memoryMiB: 2_000_000_000 } }, "memoryMiB"],
    [{ size: { gpuMilli: 1_500 } }, "gpuMilli"],
    [{ size: { cpuMilli: 0, memoryMiB: 0 } }, "size"],
    [{ size: { named: [{ name: "licences", amount: -1 }] } }, "amount"],
    [{ timeLimitMs: -1 }, "timeLimitMs"],
    [{ maxPerNode: 0 }, "maxPerNode"],
    [{ algorithm: "unheard-of" }, "algorithm"],
  ])("in the request %j", (request, place) => {
    const bench = new Bench();
    const { answers, events } = bench.submit("job", [{ id: "r", ...request }]);
    expect(answers).toMatchObject(refusal("INVALID", { message: expect.stringContaining(place) }));
    expect(events).toMatchObject([{ type: "CallRefused", user: "ann" }]);
  });

  test("in an adjustment that takes the open count past the largest", () => {
    const adjust = [{ request: "r", by: limits.count - 1 }];
    const message = expect.stringContaining("containers open");
    expect(asked().allocate("a", 2, { adjust }).answers).toMatchObject(refusal("INVALID", { message }));
  });

  test.each([Number.NaN, Number.POSITIVE_INFINITY, -1, 101])("in a guarantee of %d percent", (percent) => {
    const bench = new Bench();
    const queue = { ...bench.state.queues.get("root.default").spec, guarantee: { percent, absolute: [] } };
    const { answers, events } = bench.admin({ type: "ApplyQueues", queues: [queue] });
    expect(answers).toMatchObject(refusal("INVALID", { message: expect.stringContaining("guarantee") }));
    expect(ofType(events, "QueuesApplied")).toEqual([]);
  });
});
