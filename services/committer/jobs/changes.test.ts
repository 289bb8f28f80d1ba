import { expect, test } from "vitest";
import { plainQueueSpec } from "../../core/queues/tree.js";
import { Bench, ofType, placement } from "../leader.fixture.js";

const asOwner = { application: "job", asOwner: true };

function submitted(requests = [{ id: "r", count: 4, timeLimitMs: 60_000 }]) {
  const bench = new Bench();
  bench.join("n1");
  const queue = (name, more) => ({ ...plainQueueSpec(`root.${name}`), ...more });
  const queues = [
    queue("default", { maxTimeLimitMs: 600_000 }),
    queue("short", { maxTimeLimitMs: 30_000 }),
    queue("closed", { submit: ["bob"] }),
  ];
  bench.admin({ type: "ApplyQueues", queues });
  bench.submit("job", requests);
  const update = (values, author = "ann") => bench.admin({ type: "UpdateApplication", ...asOwner, ...values }, author);
  const apply = (more, author = "ann") => {
    const { settings, requests } = bench.submission(more);
    return bench.admin({ type: "ApplyJob", application: "job", settings, requests }, author);
  };
  return { bench, update, apply, request: (id = "r") => bench.state.applications.get("job").requests.get(id) };
}

test.each([
  [{ timeLimitMs: 600_001 }, "above 10m, the longest in queue root.default"],
  [{ queue: "short" }, "above 30s, the longest in queue root.short"],
  [{ queue: "closed" }, "closed to ann"],
  [{ queue: "none" }, 'no queue "none"'],
  [{ request: "x" }, 'no request "x"; it has: r'],
])("a change with %o changes nothing, not even its allowed part", (values, cause) => {
  const { update } = submitted();
  const { events, answers } = update({ priority: 5, count: 9, ...values });
  expect(answers[0].message).toContain(cause);
  expect(events.map(({ type }) => type)).toEqual(["AdminCallAnswered"]);
});

test("only the owner or an operator changes a job, and only the owner says what it runs", () => {
  const { update, apply } = submitted();
  expect(update({ priority: 5 }, "bob").answers[0].reason).toBe("FORBIDDEN");
  expect(update({ queue: "closed", asOwner: false }, "olga").answers[0].type).toBe("Accepted");
  expect(apply([{ id: "r" }], "olga").answers[0].reason).toBe("FORBIDDEN");
});

test("a job that moves keeps its wait and its indexes, and one with containers stays", () => {
  const { bench, update, request } = submitted([{ id: "r", count: 9, indexes: "3,7", timeLimitMs: 60_000 }]);
  bench.pass(5_000);
  update({ queue: "short", timeLimitMs: 20_000 });
  bench.failOver();
  expect(request()).toMatchObject({ open: 2, waitingSinceMs: 0 });
  expect(bench.place(placement("job", "r", ["n1"])).events[0].containers).toMatchObject([{ index: 3 }]);
  expect(request().account.users[0].queue).toMatchObject({ queue: { name: "short" }, used: { cpuMilli: 1_000 } });
  expect(update({ queue: "default" }).answers[0].message).toContain("has containers");
});

test("a running container gets the new time limit, but its owner cannot raise it on a reserved node", () => {
  const { bench, update } = submitted();
  bench.place(placement("job", "r", ["n1"]));
  update({ timeLimitMs: 90_000 });
  expect(bench.pass(89_000).events).toEqual([]);
  bench.submit("large", [{ id: "r", size: { cpuMilli: 4_000 } }], { user: "bob" });
  bench.reserve(placement("large", "r", ["n1"]));
  expect(update({ timeLimitMs: 120_000 }).answers[0].message).toContain("room is reserved");
  expect(bench.pass(1_000).events).toMatchObject([{ type: "ContainersStopped", reason: "TIME_LIMIT" }]);
});

test("a count cannot go below an index that has started", () => {
  const { bench, update, request } = submitted();
  bench.place(placement("job", "r", ["n1", "n1"]));
  expect(update({ count: 1 }).answers[0].message).toContain("has already started an index from 1 on");
  update({ count: 3 });
  expect(request().open).toBe(1);
  update({ count: 6 });
  expect(String(request().reopened)).toBe("2-5");
});

test("the owner cannot release an operator's hold, nor replace it with their own", () => {
  const { bench, request } = submitted();
  const hold = (held, author) => bench.admin({ type: "HoldJob", ...asOwner, asOwner: author === "ann", held }, author);
  hold(true, "olga");
  hold(true, "ann");
  expect(hold(false, "ann").answers[0].reason).toBe("FORBIDDEN");
  expect(request().open).toBe(0);
  hold(false, "olga");
  expect(request().open).toBe(4);
});

test("a killed index is not retried even if it was already being stopped, and its job fails", () => {
  const { bench } = submitted([{ id: "r", count: 2, retries: 3, timeLimitMs: 1_000 }]);
  bench.place(placement("job", "r", ["n1"]));
  bench.pass(1_000);
  bench.admin({ type: "KillIndexes", ...asOwner, indexes: "0-5" }, "ann");
  expect(ofType(bench.end(1, "KILLED").events, "ApplicationFinished")).toMatchObject([
    { outcome: "FAILED", message: "index 0-1 of r was killed by ann" },
  ]);
});

test("a file that says nothing new logs nothing, and one that changes a batch request's command is refused", () => {
  const { apply } = submitted();
  const same = { id: "r", count: 4, timeLimitMs: 60_000 };
  expect(apply([same]).events.map(({ type }) => type)).toEqual(["AdminCallAnswered"]);
  const { answers, events } = apply([{ id: "new" }, { ...same, launch: { command: ["other"] } }]);
  expect(answers[0].message).toContain("request r is not a service");
  expect(events).toHaveLength(1);
});

test("a file adds requests and removes them, and can bring one back", () => {
  const { apply, request } = submitted();
  apply([{ id: "other" }]);
  expect([request().open, request("other").open]).toEqual([0, 1]);
  apply([{ id: "other" }, { id: "r", count: 2 }]);
  expect(request().open).toBe(2);
});

test("a schedule takes any new requests, and skips its times while it is held", () => {
  const bench = new Bench();
  const schedule = { settings: { schedule: "0 * * * *" } };
  bench.submit("job", [{ id: "r" }, { id: "gone", after: ["r"] }], schedule);
  const { settings, requests } = bench.submission([{ id: "r", launch: { command: ["new"] } }], schedule);
  bench.admin({ type: "ApplyJob", application: "job", settings, requests }, "ann");
  expect(ofType(bench.pass(3_600_000).events, "RequestsAdded")).toMatchObject([
    { requests: [{ launch: { command: ["new"] } }] },
  ]);
  bench.admin({ type: "HoldJob", ...asOwner }, "ann");
  expect(ofType(bench.pass(3_600_000).events, "ScheduleFired")).toMatchObject([
    { run: null, message: "ann holds the schedule" },
  ]);
});
