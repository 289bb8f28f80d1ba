import { describe, expect, test } from "vitest";
import { plainQueueSpec } from "../core/queues/tree.js";
import {
  asks,
  ends,
  finishes,
  grants,
  hourMs,
  joins,
  launch,
  operator,
  Story,
  size,
  startMs,
  starts,
  submits,
} from "./story.fixture.js";

async function cluster() {
  const story = new Story();
  const audit = await story.follow();
  const queues = ["root.team", "root.team.web", "root.default"].map(plainQueueSpec);
  await story.tell([joins("n10"), joins("n1"), joins("n2", "r2"), { type: "QueuesApplied", author: "op", queues }]);
  return { story, audit };
}

const at = (hours) => new Date(startMs + hours * hourMs).toISOString();
const inWeb = { queue: "root.team.web" };
const waits = (message) => ({
  type: "RequestWaits",
  wait: { application: "a", request: "r", cause: "NO_ROOM", message },
});
const retries = (index) => ({ type: "RequestRetried", application: "a", request: "r", indexes: [index] });

describe("views", () => {
  test("show use and demand, now and at a past moment", async () => {
    const { story, audit } = await cluster();
    await story.pass(hourMs).tell([submits("a", { count: 3, size: size(6) }, inWeb), grants("a", 1, "n1")]);
    await story.pass(hourMs).tell([{ type: "NodeDrained", node: "n1", author: "op", deadlineMs: hourMs, message: "" }]);
    await story.pass(hourMs).tell([ends(1)]);

    const then = { at: "30m ago" };
    expect(await audit.cluster(then)).toMatchObject({ revision: 3, open: 2, containers: 1, used: { cpuMilli: 6000 } });
    expect(await audit.cluster()).toMatchObject({ capacity: { cpuMilli: 16_000 }, nodes: { alive: 2, drained: 1 } });
    expect((await audit.nodes({ ...then, state: "draining" })).items).toMatchObject([
      { name: "n1", containers: 1, drain: { author: "op", deadlineAtMs: startMs + 3 * hourMs } },
    ]);
    expect((await audit.queues(then)).queues).toMatchObject([
      { path: "root", usedPercent: 25 },
      { path: "root.team", guaranteePercent: 50, waiting: { cpuMilli: 12_000 } },
      { path: "root.team.web", depth: 2, leaf: true, applications: 1 },
      { path: "root.default", open: 0 },
    ]);
    expect((await audit.containers({ at: "2" })).items).toMatchObject([{ id: 1, node: "n1", phase: "STARTING" }]);
    expect(await audit.cluster({ at: at(-1) })).toMatchObject({ revision: 0, nodes: { alive: 0 } });
    await expect(audit.cluster({ at: "5" })).rejects.toThrow("the log ends at 4");
  });

  test("page through nodes in natural order", async () => {
    const { audit } = await cluster();
    const first = await audit.nodes({ limit: 2 });
    const second = await audit.nodes({ limit: 2, cursor: first.next });
    expect([...first.items, ...second.items].map(({ name }) => name)).toEqual(["n1", "n2", "n10"]);
    expect(second.next).toBeNull();
  });

  test("keep commands and variables from all but the owner and operators", async () => {
    const { story, audit } = await cluster();
    const secret = { ...launch, command: ["s3cret"], env: [{ name: "KEY", value: "s3cret" }] };
    await story.tell([
      submits("a", { launch: secret }, { timeoutMs: 9 }),
      asks("a", { id: "lease", launch: null }),
      grants("a", 1, "n1", { request: "lease" }),
      { type: "ContainerLaunched", container: 1, launch: secret },
    ]);
    const seen = async (viewer) => JSON.stringify([await audit.application("a", viewer), await audit.history(viewer)]);
    expect(await seen({ user: "bob", role: "user" })).not.toContain("s3cret");
    for (const viewer of [{ user: "ann", role: "viewer" }, operator]) {
      expect((await seen(viewer)).match(/s3cret/g)).toHaveLength(8);
    }
  });
});

describe("why", () => {
  test("gives the reason that held at the time", async () => {
    const { story, audit } = await cluster();
    await story
      .pass(hourMs)
      .tell([submits("a", { count: 5 }), grants("a", 1, "n1", { index: 0 }), grants("a", 2, "n1", { index: 1 })]);
    await story.tell([waits("of 3 nodes, 3 have too few free CPUs")]);
    await story
      .pass(hourMs)
      .tell([{ type: "ApplicationStopped", application: "a", author: "op", outcome: "KILLED", message: "" }]);
    await story.tell([ends(1, "KILLED"), ends(2, "KILLED"), finishes("a", "KILLED")]);

    expect((await audit.why("a", { at: "10m ago" })).reasons).toMatchObject([
      {
        request: "r",
        cause: "NO_ROOM",
        message:
          "3 of 5 waiting for 1 CPU and 1Gi of memory each. Of 3 nodes, 3 have too few free CPUs. It is next in line.",
        sinceAtMs: startMs + hourMs,
      },
    ]);
    expect((await audit.why("a", { at: "4" })).reasons).toMatchObject([{ cause: "STOPPING", count: 2 }]);
    expect(await audit.why("a")).toMatchObject({ state: "FINISHED", summary: "a finished as KILLED" });
    await expect(audit.why("a", { at: "1" })).rejects.toThrow("did not exist yet");
    expect(await audit.why("b")).toBeNull();
  });

  test("counts what waits on a node, for a retry or for room as waiting, and the rest as running", async () => {
    const { story, audit } = await cluster();
    const summary = async (events) => story.tell(events).then(async () => (await audit.why("a")).summary);
    const granted = [0, 1].map((index) => grants("a", index + 1, "n1", { index }));
    const job = submits("a", { count: 2, retries: 1, execution: "OPPORTUNISTIC" });
    expect(await summary(job)).toBe("a has 2 containers waiting");
    expect(await summary([granted, starts(1)])).toBe("a has 1 container running and 1 waiting");
    expect(await summary([starts(2)])).toBe("a is not waiting: it has 2 containers running");
    expect(await summary([ends(2, "FAILED", 1)])).toBe("a has 1 container running and 1 waiting");
  });

  const room = [{ application: "a", request: "r", nodes: ["n1"], gpus: [], overtakes: false }];
  const running = (changes) => [submits("a", changes), grants("a", 1, "n1", { index: 0 })];
  test.each([
    ["PENDING", "Waiting for 1 CPU and 1Gi of memory. The scheduler has not looked", [submits("a")]],
    ["LIMIT", "each. It has reached its maxRunning of 1.", running({ count: 2, maxRunning: 1 })],
    ["BACK_OFF", "will run again, the next within 1s", [...running({ retries: 1 }), ends(1, "FAILED", 1)]],
    ["QUEUED", "idle resources on n1", running({ execution: "OPPORTUNISTIC" })],
    ["NO_ROOM", "Room on n1 is reserved for it", [submits("a"), { type: "RoomReserved", room }]],
    ["EXPIRY_PAUSED", "fell silent", [...running({}), { type: "ExpiryPaused", silent: 3, nodes: 3 }]],
    [
      "PREEMPTING",
      "1 container of b will be preempted for it within 15s",
      [
        submits("a"),
        submits("b"),
        grants("b", 1, "n1"),
        { type: "PreemptionWarned", preemption: 99, room, victims: [1], warningMs: 15_000 },
      ],
    ],
  ])("names %s", async (cause, text, events) => {
    const { story, audit } = await cluster();
    await story.tell(events);
    expect((await audit.why("a")).reasons).toMatchObject([{ cause, message: expect.stringContaining(text) }]);
  });
});

describe("finished applications", () => {
  test("tell which indexes failed for good", async () => {
    const { story, audit } = await cluster();
    await story.tell([
      submits("a", { count: 3, retries: 1 }),
      grants("a", 1, "n1", { index: 0 }),
      grants("a", 2, "n1", { index: 1 }),
    ]);
    const reason = "COULD_NOT_PLACE_ON_NODE";
    const rejected = { type: "RequestRejected", application: "a", request: "r", count: 1, reason, message: "full" };
    const between = await story.tell([rejected, ends(1, "FAILED", 3), ends(2, "FAILED", 3)]);
    await story.tell([retries(0), retries(1), grants("a", 3, "n2", { index: 0 }), grants("a", 4, "n2", { index: 1 })]);
    await story.tell([ends(3), ends(4, "OUT_OF_MEMORY", 137), finishes("a", "FAILED", 137)]);

    expect(await audit.application("a", operator)).toMatchObject({
      state: "FINISHED",
      outcome: "FAILED",
      exitCode: 137,
      requests: [{ id: "r", count: 3, succeeded: 1, failed: 1, rejected: 1 }],
      rejections: [{ request: "r", count: 1, reason, message: "full" }],
    });
    expect(await audit.application("a", operator, { at: `${between}` })).toMatchObject({
      state: "WAITING",
      outcome: null,
      requests: [{ retrying: 2, succeeded: 0, failed: 0 }],
    });
    const ids = async (query) => (await audit.containers({ application: "a", ...query })).items.map(({ id }) => id);
    expect(await ids({ failed: true })).toEqual([1, 2, 4]);
    expect(await ids({ index: 0, request: "r" })).toEqual([1, 3]);
    expect(await ids({ lastRun: true, at: `${between}` })).toEqual([1, 2]);
    expect((await audit.containers({ application: "a", failed: true, lastRun: true })).items).toMatchObject([
      { id: 4, index: 1, run: 2, node: "n2", endReason: "OUT_OF_MEMORY", exitCode: 137, retried: false },
    ]);
  });

  test.each([
    ["before", false],
    ["after", true],
  ])("show a retry that is decided %s the end has been written down", async (_, readsBetween) => {
    const { story, audit } = await cluster();
    const about = { application: "a", request: "r" };
    const retried = async () => (await audit.containers({ application: "a" })).items.map((item) => item.retried);
    const granted = [grants("a", 1, "n1", { index: 0 }), grants("a", 2, "n1", { index: 1 })];
    await story.tell([submits("a", { count: 2 }), granted, ends(1, "FAILED"), ends(2, "FAILED")], { format: 2 });
    if (readsBetween) expect(await retried()).toEqual([false, false]);
    const scheduled = { type: "RetryScheduled", ...about, container: 1, retry: { delayMs: 5, failures: 1, streak: 1 } };
    await story.tell([scheduled, { type: "RetryDeclined", ...about, container: 2 }], { format: 2 });
    expect(await retried()).toEqual([true, false]);
  });

  test("are listed with the live ones, and an id can be used again", async () => {
    const { story, audit } = await cluster();
    await story.tell([submits("Émile", { count: 0 }, inWeb), finishes("Émile"), submits("b", {}, { user: "bob" })]);
    await story.pass(3 * hourMs).tell([submits("Émile", {}, { user: "bob" })]);
    const listed = async (query) => (await audit.applications(query)).items.map(({ id, user }) => `${id} ${user}`);
    expect(await listed({})).toEqual(["Émile bob", "b bob", "Émile ann"]);
    expect(await listed({ search: "éMi" })).toEqual(["Émile bob", "Émile ann"]);
    expect(await listed({ state: "waiting", user: "bob" })).toEqual(["Émile bob", "b bob"]);
    for (const query of [{ queue: "team" }, { queue: "team.web" }, { state: "succeeded" }, { user: "ann" }]) {
      expect(await listed(query)).toEqual(["Émile ann"]);
    }
    expect(await listed({ cursor: (await audit.applications({ limit: 2 })).next })).toEqual(["Émile ann"]);
    expect(await audit.summary("Émile")).toMatchObject({ user: "bob" });
    expect(await audit.summary("Émile", { at: "2" })).toMatchObject({ user: "ann", state: "FINISHED" });
  });
});

test("a follower of an application is woken by each change, and sees ends in their order", async () => {
  const { story, audit } = await cluster();
  const next = (cursor, limit) => audit.changes("a", { cursor, limit, waitMs: 60_000 });
  const early = next(0);
  await story.tell([submits("other")]);
  await story.tell([submits("a", { count: 2 }), grants("a", 1, "n1"), grants("a", 2, "n1")]);
  const granted = await early;
  expect(granted.containers.map(({ phase }) => phase)).toEqual(["STARTING", "STARTING"]);

  const waiting = next(granted.cursor, 1);
  await story.tell([starts(1), starts(2), ends(2), ends(1), finishes("a")]);
  const first = await waiting;
  expect(first).toMatchObject({ more: true, containers: [{ id: 2, phase: "ENDED", startedAtMs: startMs, run: 1 }] });
  expect(await next(first.cursor)).toMatchObject({
    more: false,
    containers: [{ id: 1 }],
    application: { state: "FINISHED" },
  });
  expect(await audit.changes("unknown", { waitMs: 1 })).toBeNull();
});

describe("history", () => {
  test("names who did what, and finds events that name only a container or a node", async () => {
    const { story, audit } = await cluster();
    await story.tell([
      submits("a", {}, inWeb),
      submits("b", {}, { user: "bob" }),
      grants("a", 1, "n1"),
      grants("b", 2, "n1"),
    ]);
    await story
      .pass(hourMs)
      .tell([starts(1), starts(2), { type: "CallAccepted", application: "a", user: "ann", sequence: 1 }]);
    await story.pass(hourMs).tell([{ type: "NodeLost", node: "n1", message: "silent for 30s" }]);
    await story.tell([{ type: "ApplicationStopped", application: "a", author: "op", outcome: "KILLED", message: "" }]);
    const texts = async (query) => (await audit.history(operator, query)).items.map(({ text }) => text);

    const ofA = [
      "ann submitted a in root.team.web",
      "a asked for 1 of r (1 cpu, 1Gi: work)",
      "a/r was granted 1 container: 1 (index 1) on n1",
      "container 1 of a on n1 started",
      "node n1 was lost, which ends containers of a, b: silent for 30s",
      "op killed a",
    ];
    expect(await texts({ application: "a" })).toEqual(ofA);
    expect(await texts({ user: "ann" })).toEqual(ofA);
    expect(await texts({ queue: "team", from: "2" })).toEqual(ofA);
    expect(await texts({ application: "a", last: 2 })).toEqual(ofA.slice(-2));
    expect(await texts({ application: "a", from: at(1), to: at(1.5) })).toEqual([ofA[3]]);
    expect(await texts({ user: "op", from: "2" })).toEqual(["op killed a"]);
    expect(await texts({ node: "n1", user: "bob", type: "containerstarted" })).toEqual([
      "container 2 of b on n1 started",
    ]);
    expect(await texts({ application: "a", type: "all" })).toHaveLength(ofA.length + 1);
    await expect(texts({ type: "Started" })).rejects.toThrow(/one of .*ContainerStarted/);
    await expect(texts({ from: at(2), to: at(1) })).rejects.toThrow("ends before it begins");
  });

  test("a time finds its revision although the clock was wrong for a while", async () => {
    const { story, audit } = await cluster();
    await story.pass(hourMs).tell([], { timeMs: startMs + 9000 * hourMs });
    await story.pass(hourMs).tell([], { timeMs: 0 });
    await story.pass(hourMs).tell([]);
    await story.pass(hourMs).tell([]);
    const revisions = await Promise.all(
      [0.5, 3.5, 4].map(async (hours) => (await audit.cluster({ at: at(hours) })).revision),
    );
    expect(revisions).toEqual([1, 4, 5]);
  });
});

describe("usage", () => {
  test("counts in part what straddles an edge or still runs", async () => {
    const { story, audit } = await cluster();
    await story.tell([submits("a", { size: size(2, 0.5) }, inWeb), grants("a", 1, "n1")]);
    await story.pass(2 * hourMs).tell([submits("b", { size: size(3) }, { user: "bob" }), grants("b", 2, "n1")]);
    await story.pass(2 * hourMs).tell([ends(1)]);
    story.pass(2 * hourMs);

    expect((await audit.usage({ from: at(1), to: at(3) })).rows).toEqual([
      { user: "ann", queue: "root.team.web", cpuHours: 4, memoryGiBHours: 4, gpuHours: 1 },
      { user: "bob", queue: "root.default", cpuHours: 3, memoryGiBHours: 3, gpuHours: 0 },
    ]);
    expect(await audit.usage({ to: at(100), by: "" })).toMatchObject({ toAtMs: story.nowMs, rows: [{ cpuHours: 20 }] });
    expect((await audit.usage({ from: at(5), by: "user" })).rows).toMatchObject([{ user: "bob", cpuHours: 3 }]);
    expect((await audit.usage({ from: at(50) })).rows).toEqual([]);
    expect((await audit.series({ to: at(6), points: 3 })).points).toMatchObject([
      { timeMs: startMs, used: { cpuMilli: 2000 }, grants: 1 },
      { used: { cpuMilli: 5000 }, capacity: { cpuMilli: 24_000 }, containers: 2, grants: 1 },
      { used: { cpuMilli: 3000 }, grants: 0 },
    ]);
  });

  test("counts an opportunistic container from its start, and as guaranteed once promoted", async () => {
    const { story, audit } = await cluster();
    await story.tell([submits("a", { execution: "OPPORTUNISTIC" }), grants("a", 1, "n1")]);
    await story.pass(hourMs).tell([starts(1)]);
    await story.pass(2 * hourMs).tell([{ type: "ContainerPromoted", container: 1, gpus: [] }]);
    await story.pass(4 * hourMs).tell([ends(1)]);
    expect((await audit.usage({ by: "execution" })).rows).toMatchObject([
      { execution: "GUARANTEED", cpuHours: 4 },
      { execution: "OPPORTUNISTIC", cpuHours: 2 },
    ]);
  });

  test("ignores a jump of the wall clock, and counts the time between leaders", async () => {
    const { story, audit } = await cluster();
    await story.tell([submits("a"), grants("a", 1, "n1")]);
    await story.pass(hourMs).tell([], { timeMs: startMs + 9000 * hourMs });
    await story.pass(hourMs).tell([]);
    story.nowMs += 3 * hourMs;
    await story.tell([ends(1)], { epoch: 2 });
    expect((await audit.usage()).rows).toMatchObject([{ cpuHours: 5 }]);
  });
});
