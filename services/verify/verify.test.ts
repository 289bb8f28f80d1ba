import { describe, expect, test } from "vitest";
import { format1IdleRequests } from "../core/migrations/format-1.js";
import { plainQueueSpec } from "../core/queues/tree.js";
import { batchAfter, history, storeOf } from "../platform/log/log.fixture.js";
import { asks, ends, finishes, grants, joins, Story, size, submits } from "../read-model/story.fixture.js";
import { assertVerified, verify } from "./verify.js";

describe("the hash chain", () => {
  const problemOf = async (batches, options = {}) => (await verify(storeOf(batches), options)).problem;

  test("a sound log passes, and its head is told", async () => {
    const batches = history(3);
    const head = { revision: 3, hash: batches[2].hash.toString("hex") };
    expect(await verify(storeOf(batches))).toEqual({
      ok: true,
      checkpoint: 0,
      batches: 3,
      events: 3,
      grants: 0,
      redacted: 0,
      head,
      problem: null,
    });
    expect(await verify(storeOf([]))).toMatchObject({ ok: true, batches: 0 });
  });

  test("any changed byte is caught, in the head too", async () => {
    const batches = history(3);
    for (const [i, { bytes }] of batches.entries()) {
      for (let at = 0; at < bytes.length; at++) {
        bytes[at] ^= 1;
        expect(await problemOf(batches)).toMatchObject({ revision: i + 1, rule: "chain" });
        bytes[at] ^= 1;
      }
    }
  });

  test("a removed batch is caught, even if the later ones are renumbered", async () => {
    const [first, , third] = history(3);
    expect(await problemOf([first, third])).toMatchObject({ revision: 2, message: "the batch is missing" });
    expect(await problemOf([first, { ...third, revision: 2 }])).toMatchObject({ revision: 2, rule: "chain" });
  });

  test("a batch that is replaced together with its hash breaks the next link", async () => {
    const [first, , third] = history(3);
    await expect(assertVerified(storeOf([first, batchAfter(first), third]))).rejects.toThrow("at revision 3");
  });

  test("a head recorded elsewhere exposes a log that was rewritten or cut short", async () => {
    const batches = history(3);
    const options = { expect: `2:${batches[1].hash.toString("hex").toUpperCase()}` };
    expect(await problemOf(batches, options)).toBeNull();
    expect(await problemOf(history(3, "forger"), options)).toMatchObject({ revision: 2, rule: "expect" });
    expect(await problemOf(batches.slice(0, 1), options)).toMatchObject({ revision: 2, rule: "expect" });
    await expect(problemOf(batches, { expect: "2:abc" })).rejects.toThrow("REVISION:HASH");
  });
});

describe("a forgery with correct hashes", () => {
  const many = (changes = {}, settings = {}) => submits("a", { count: 9, ...changes }, settings);
  const master = { timeoutMs: 1000 };
  const on = (id, node, options = {}) => grants("a", id, node, options);
  const queue = (limit) => ({
    type: "QueuesApplied",
    author: "op",
    queues: [{ ...plainQueueSpec("root.team"), ...limit }, plainQueueSpec("root.team.x")],
  });
  const inTeam = { queue: "root.team.x" };
  const quarter = { percent: 25, absolute: [] };
  const drains = (node) => ({ type: "NodeDrained", node, author: "op", deadlineMs: null, message: "" });
  const stops = (id) => ({ type: "ContainersStopped", containers: [id], reason: "RELEASED", message: "" });
  const kill = { type: "ApplicationStopped", application: "a", author: "op", outcome: "KILLED", message: "" };
  const promotes = (container) => [
    { type: "PromotionAsked", container },
    { type: "ContainerPromoted", container, gpus: [] },
  ];
  const prefers = (relax) => many({ prefer: { nodes: ["n1"], racks: [], relax } });
  const spare = { execution: "OPPORTUNISTIC", size: size(5) };
  const big = many({ size: size(5) });
  const storm = submits("b", { count: 9, role: "storm" });
  const lease = (application) => [
    submits(application, { size: size(5), launch: null }, master),
    grants(application, 1, "n1"),
  ];

  // Each row has what came before, a batch that is allowed, and one that differs from it by the violation alone.
  test.each([
    ["capacity", "CPU", [big, on(1, "n1")], [on(2, "n2")], [on(2, "n1")]],
    [
      "capacity",
      "a process that is only told to stop",
      [big, on(1, "n1"), stops(1)],
      [ends(1), on(2, "n1")],
      [on(2, "n1")],
    ],
    ["capacity", "a lease not yet released", [big, ...lease("b")], [stops(1), on(2, "n1")], [on(2, "n1")]],
    [
      "capacity",
      "a lease of an application not yet killed",
      [storm, ...lease("a"), asks("b", { id: "big", size: size(5) })],
      [kill, grants("b", 2, "n1", { request: "big" })],
      [grants("b", 2, "n1", { request: "big" })],
    ],
    [
      "capacity",
      "a named resource",
      [
        joins("n4", "r1", size(8, 0, [{ name: "seats", amount: 1 }])),
        many({ size: size(1, 0, [{ name: "seats", amount: 1 }]) }),
      ],
      [on(1, "n4")],
      [on(1, "n4"), on(2, "n4")],
    ],
    ["capacity", "a promotion", [many(spare), on(1, "n1"), on(2, "n1")], promotes(1), [promotes(1), promotes(2)]],
    [
      "devices",
      "an overfull GPU",
      [many({ size: size(1, 0.6) }), on(1, "n1", { gpus: [0] })],
      [on(2, "n1", { gpus: [1] })],
      [on(2, "n1", { gpus: [0] })],
    ],
    [
      "devices",
      "a GPU that is not there",
      [many({ size: size(1, 1) })],
      [on(1, "n1", { gpus: [1] })],
      [on(1, "n1", { gpus: [2] })],
    ],
    [
      "devices",
      "one GPU as two",
      [many({ size: size(1, 2) })],
      [on(1, "n1", { gpus: [0, 1] })],
      [on(1, "n1", { gpus: [0, 0] })],
    ],
    ["demand", "more than was asked", [submits("a")], [on(1, "n1")], [on(1, "n1"), on(2, "n1")]],
    ["demand", "after a kill", [many()], [on(1, "n1"), kill], [kill, on(1, "n1")]],
    ["demand", "an index twice at once", [many(), on(1, "n1")], [on(2, "n1")], [on(2, "n1", { index: 1 })]],
    ["demand", "a promotion unasked", [many(spare), on(1, "n1")], promotes(1), [promotes(1)[1]]],
    [
      "demand",
      "local grants, which may go to a drained node",
      [submits("a", spare, master), drains("n1")],
      [on(1, "n1", { proxy: "n2" })],
      [on(1, "n1", { proxy: "n2" }), on(2, "n1", { proxy: "n2" })],
    ],
    ["gang", "a part of it", [many({ count: 2, gang: "g" })], [on(1, "n1"), on(2, "n2")], [on(1, "n1")]],
    [
      "max",
      "of a parent queue",
      [queue({ max: quarter }), many({ size: size(3) }, inTeam), on(1, "n1")],
      [on(2, "n2")],
      [on(2, "n2"), on(3, "n3")],
    ],
    [
      "max",
      "of a cluster that a drain has shrunk",
      [queue({ max: quarter }), many({ size: size(3) }, inTeam), on(1, "n1")],
      [drains("n1"), on(2, "n2")],
      [drains("n3"), on(2, "n2")],
    ],
    [
      "userMax",
      "of one user",
      [
        queue({ userMax: { percent: null, absolute: [{ name: "cpu", amount: 1000 }] } }),
        many({}, inTeam),
        submits("b", {}, { ...inTeam, user: "bob" }),
        on(1, "n1"),
      ],
      [grants("b", 2, "n1")],
      [on(2, "n1")],
    ],
    ["maxRunning", "at once", [many({ maxRunning: 1 }), on(1, "n1")], [ends(1), on(2, "n1")], [on(2, "n1")]],
    ["node", "drained", [many(), drains("n1")], [on(1, "n2")], [on(1, "n1")]],
    [
      "node",
      "lost",
      [many(), { type: "NodeLost", node: "n1", message: "" }],
      [joins("n1"), on(1, "n1")],
      [on(1, "n1")],
    ],
    [
      "pool",
      "a node of another",
      [{ ...joins("f1"), spec: { ...joins("f1").spec, pool: "fast" } }, many({ pool: "fast" })],
      [on(1, "f1")],
      [on(1, "n1")],
    ],
    ["where", "under soft too", [many({ where: "ssd && rack=r2", algorithm: "soft" })], [on(1, "n3")], [on(1, "n1")]],
    ["preference", "never relaxed", [prefers("NEVER")], [on(1, "n1")], [on(1, "n2")]],
    ["preference", "relaxed to the rack", [prefers("RACK")], [on(1, "n2")], [on(1, "n3")]],
    [
      "avoided",
      "node",
      [many(), { type: "AvoidanceChanged", application: "a", avoid: ["n1", "n2"], unavoid: ["n2"] }],
      [on(1, "n2")],
      [on(1, "n1")],
    ],
    ["constraint", "maxPerNode", [many({ maxPerNode: 1 }), on(1, "n1")], [on(2, "n2")], [on(2, "n1")]],
    ["constraint", "maxPerRack", [many({ maxPerRack: 1 }), on(1, "n1")], [on(2, "n3")], [on(2, "n2")]],
    [
      "constraint",
      "anti-affinity",
      [many({ constraint: "NOTIN,RACK,not-self/storm" }), storm, grants("b", 1, "n1")],
      [on(2, "n3")],
      [on(2, "n2")],
    ],
    [
      "constraint",
      "affinity to its own tag",
      [many({ constraint: "IN,NODE,r" }), on(1, "n1")],
      [on(2, "n1")],
      [on(2, "n2")],
    ],
    [
      "constraint",
      "cardinality",
      [many({ constraint: "CARDINALITY,NODE,r,0,1" }), on(1, "n1")],
      [on(2, "n1")],
      [on(2, "n1"), on(3, "n1")],
    ],
    [
      "constraint",
      "of a running container",
      [many({ constraint: "NOTIN,RACK,app-tag/nightly/storm" }), storm, on(1, "n1")],
      [grants("b", 2, "n3")],
      [grants("b", 2, "n2")],
    ],
    ["consistency", "a finish with live containers", [many(), on(1, "n1")], [ends(1), finishes("a")], [finishes("a")]],
    ["consistency", "an end of nothing", [many(), on(1, "n1")], [ends(1)], [ends(2)]],
  ])("%s: %s", async (rule, _name, before, allowed, forged) => {
    const verdictAfter = async (last) => {
      const story = new Story();
      await story.tell([joins("n1"), joins("n2"), joins("n3", "r2"), ...before]);
      await story.tell(last);
      await story.tell([]);
      return verify(story.store);
    };
    expect((await verdictAfter(allowed)).problem).toBeNull();
    expect(await verdictAfter(forged)).toMatchObject({ ok: false, batches: 1, problem: { revision: 2, rule } });
  });

  describe("a preemption", () => {
    const share = (percent) => ({ percent, absolute: [] });
    const tree = (changes = {}) => ({
      type: "QueuesApplied",
      author: "op",
      queues: [
        { ...plainQueueSpec("root.owner"), guarantee: share(50) },
        { ...plainQueueSpec("root.lender"), ...changes },
      ],
    });
    const [owner, lender] = [{ queue: "root.owner" }, { queue: "root.lender" }];
    const warns = (preemption, victims, { node = "n1", application = "claim" } = {}) => ({
      type: "PreemptionWarned",
      preemption,
      room: [{ application, request: "r", nodes: [node], gpus: [], broke: [] }],
      victims,
      warningMs: 0,
    });
    /** Containers 1 to 4 fill n1, which is all of the default pool unless n2 joins. */
    const lent = (changes = {}) => [
      ...submits("a", { count: 4, size: size(2), ...changes }, lender),
      ...[1, 2, 3, 4].map((id) => on(id, "n1", { gpus: changes.size?.gpuMilli ? [id % 2] : [] })),
    ];
    const claim = (wanted = size(2), settings = owner, id = "claim") =>
      submits(id, { count: 9, size: wanted }, settings);
    const preempts = (id) => ({ ...stops(id), reason: "PREEMPTED" });
    const lapses = [
      { type: "PreemptionLapsed", preemption: 1 },
      { type: "VictimsSettled", handovers: [] },
    ];
    const withdrawnBy = (change) => [{ application: "claim", author: "op", ...change }, lapses[1]];
    const holds = (held) => withdrawnBy({ type: "JobHeld", held });
    const moves = (queue) => withdrawnBy({ type: "ApplicationUpdated", queue, priority: 0 });
    const fast = { ...joins("f1"), spec: { ...joins("f1").spec, pool: "fast" } };
    const inFast = [fast, submits("f", { pool: "fast", size: size(8) }, lender), grants("f", 9, "f1")];
    const borrowsCores = [joins("n2", "r1", size(9)), submits("etl", { size: size(9) }, owner), grants("etl", 9, "n2")];
    const twice = [warns(1, [1]), warns(2, [2])];
    const gpuWork = lent({ size: size(2, 0.5) });

    test.each([
      ["past the guarantee in cpu", [lent(), claim()], twice, [...twice, warns(3, [3])]],
      ["past the guarantee in cpu", [lent(), claim(), ...twice], [...lapses, warns(3, [3])], [warns(3, [3])]],
      [
        "is warned already",
        [lent(), claim(), warns(1, [1])],
        [...holds(true), ...holds(false), warns(2, [1])],
        [warns(2, [1])],
      ],
      [
        "past the guarantee in cpu",
        [lent(), claim(), ...twice],
        [...moves("root.lender"), ...moves("root.owner"), warns(3, [3])],
        [...moves("root.owner"), warns(3, [3])],
      ],
      ["past the guarantee in cpu", [lent(), claim(), ...twice], [], [warns(3, [])]],
      ["whose cpu is within its queue's guarantee", [lent(), claim()], [warns(1, [1, 2])], [warns(1, [1, 2, 3])]],
      [
        "is of the same queue",
        [lent(), claim(), claim(size(2), lender, "own")],
        [warns(1, [1])],
        [warns(1, [1], { application: "own" })],
      ],
      ["not preemptible", [lent(), claim()], [warns(1, [1])], [tree({ preemptible: false }), warns(1, [1])]],
      ["is warned already", [lent(), claim()], twice, [warns(1, [1]), warns(2, [1])]],
      ["part of a gang", [lent({ gang: "g" }), claim()], [warns(1, [1, 2, 3, 4])], [warns(1, [1])]],
      ["is in another pool, fast", [lent(), claim(), ...inFast], [warns(1, [1])], [warns(1, [9])]],
      ["holds room on f1", [lent(), claim(), ...inFast], [warns(1, [1])], [warns(1, [1], { node: "f1" })]],
      ["preempted unwarned", [lent(), claim(), warns(1, [1])], [preempts(1)], [preempts(2)]],
      ["preempted unwarned", [lent(), claim(), warns(1, [1])], [preempts(1)], [...lapses, preempts(1)]],
      [
        "past the guarantee in cpu",
        [...borrowsCores, gpuWork, claim(size(1, 0.5)), claim(size(1), owner, "cores")],
        [warns(1, [1])],
        [warns(1, [1], { application: "cores" })],
      ],
    ])("%#: %s", async (message, before, allowed, forged) => {
      const problemAfter = async (last) => {
        const story = new Story();
        await story.tell([joins("n1"), tree(), ...before], { format: 2 });
        await story.tell(last, { format: 2 });
        return (await verify(story.store)).problem;
      };
      expect(await problemAfter(allowed)).toBeNull();
      expect(await problemAfter(forged)).toEqual({
        revision: 2,
        rule: "preemption",
        message: expect.stringContaining(message),
      });
    });
  });

  test("a soft container may break its own constraint, and binds nobody", async () => {
    const story = new Story();
    const soft = many({ algorithm: "soft", constraint: "NOTIN,NODE,all/storm", maxPerNode: 1 });
    await story.tell([joins("n1"), soft, storm, on(1, "n1"), grants("b", 2, "n1"), on(3, "n1")]);
    expect(await assertVerified(story.store)).toMatchObject({ grants: 3 });
  });

  test("a request cannot be forgotten while it is in use", async () => {
    const story = new Story();
    const forgets = { type: "RequestsForgotten", application: "a", requests: ["r"] };
    await story.tell([many({}, master), forgets], { format: 2 });
    expect((await verify(story.store)).problem.message).toBe("a/r is forgotten while it is in use");
  });

  test("in format 1, a master's request that the committer still remembers is not forgotten", async () => {
    const story = new Story();
    const count = 4 * format1IdleRequests + 2;
    const idle = Array.from({ length: count }, (_, i) => asks("a", { id: `r${i}`, count: 0 }));
    const request = `r${count - 2 * format1IdleRequests}`;
    const adjusts = { type: "RequestAdjusted", application: "a", request, by: 1, cancelled: false };
    await story.tell([joins("n1"), many({}, master), idle, adjusts, on(1, "n1", { request })]);
    expect(await assertVerified(story.store)).toMatchObject({ grants: 1 });
  });
});
