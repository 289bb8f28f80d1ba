import { describe, expect, test } from "vitest";
import { limits } from "../../core/limits.js";
import { readQueueFile } from "../../formats/queue-file.js";
import { codecs } from "../../platform/codec/codecs.js";
import { Checker } from "../../verify/checker.js";
import { Bench, ofType, placement } from "../leader.fixture.js";
import { probeIntervalMs } from "../settings.js";

const ml = { name: "ml", users: ["ann"], groups: ["lab"], queues: ["research"] };
const queues = "queues: [{name: default}, {name: research, queues: [{name: vision}]}, {name: research2}]";
const settings = { queue: "root.research.vision" };
const size = { cpuMilli: 100, memoryMiB: 64 };

class TeamBench extends Bench {
  #next = 0;

  constructor() {
    super();
    this.admin({ type: "ApplyQueues", queues: readQueueFile(queues, "queues") });
    this.setTeam();
  }

  setTeam(changes = {}, bus = "first") {
    return this.admin({ type: "SetTeam", team: { ...ml, ...changes }, bus, from: this.#next });
  }

  onTeamTopic(value) {
    const team = this.state.teams.get("ml");
    return { topic: "requests", partition: 0, offset: this.#next++, key: null, value, team };
  }

  teamCall(application, body, caller = {}) {
    return this.onTeamTopic(codecs.Call.encode({ application, user: "ann", groups: [], proxy: null, body, ...caller }));
  }

  teamJob(application, { queue = settings.queue, ...caller } = {}) {
    return this.teamCall(application, this.submission([{ id: "work", size }], { settings: { queue } }), caller);
  }

  teamMaster(application) {
    const { nonce, sentAtMs, settings: complete } = this.submission([], { settings });
    return this.teamCall(application, { type: "Register", nonce, sentAtMs, settings: complete, timeoutMs: 10_000 });
  }

  /** Time passes with probes, of which only the team's markers come back. */
  probeTeamFor(ms) {
    const events = [];
    for (let passedMs = 0; passedMs < ms; passedMs += probeIntervalMs) {
      this.pass(probeIntervalMs);
      this.leader.probe(this.now);
      const markers = this.commit().messages.filter(({ topic, team }) => topic === "requests" && team === "ml");
      events.push(...this.deliver(...markers.map(({ value }) => this.onTeamTopic(value))).events);
    }
    return events;
  }
}

const repliedTo = ({ messages }) => messages.filter(({ topic }) => topic === "replies").map(({ team }) => team ?? null);

describe("a call on a team's topic", () => {
  test.each([
    [{ user: "bob" }, /may not call as "bob"; its users are: ann/],
    [{ groups: ["lab", "wheel"] }, /may not name the group "wheel"/],
    [{ queue: "default" }, /may not use the queue root.default/],
    [{ queue: "research2" }, /may not use the queue root.research2/],
    [{ proxy: "n1" }, /may not call as a node's proxy/],
  ])("with %j is refused, in the log and to the team alone", (caller, message) => {
    const bench = new TeamBench();
    const result = bench.deliver(bench.teamJob("job", caller));
    expect(result.events).toMatchObject([{ type: "CallRefused", reason: "FORBIDDEN" }]);
    expect(result.answers).toMatchObject([{ type: "Refused", message: expect.stringMatching(message) }]);
    expect(repliedTo(result)).toEqual(["ml"]);
  });

  test("cannot take over its user's application in another queue", () => {
    const bench = new TeamBench();
    bench.register("private");
    expect(bench.deliver(bench.teamMaster("private")).answers).toMatchObject([{ reason: "FORBIDDEN" }]);
    expect(bench.state.applications.get("private")).toMatchObject({ attempt: 1, team: null });
  });

  test("takes effect once, and the next leader reads on after it", () => {
    const bench = new TeamBench();
    const call = bench.teamJob("job", { groups: ["lab"] });
    expect(ofType(bench.deliver(call).events, "ApplicationOpened")).toMatchObject([{ user: "ann", team: "ml" }]);
    bench.failOver();
    expect(bench.state.teams.get("ml").next).toBe(1);
    expect(bench.state.offsets.get("requests/0")).toBeUndefined();
    const repeat = bench.deliver(bench.onTeamTopic(call.value));
    expect([repeat.events, repeat.answers]).toMatchObject([[], [{ type: "Accepted" }]]);
  });

  test("brings notices to the team, until an attempt begins elsewhere", () => {
    const bench = new TeamBench();
    bench.join("n1");
    bench.deliver(bench.teamMaster("shop"));
    const grant = (id, attempt) => {
      expect(repliedTo(bench.allocate("shop", 1, { requests: [{ id, size }] }, { attempt }))).toEqual([null]);
      const placed = bench.place(placement("shop", id, ["n1"]));
      expect(placed.refusals).toEqual([]);
      return repliedTo(placed);
    };
    bench.failOver();
    expect(grant("a", 1)).toEqual(["ml"]);
    bench.register("shop", { settings });
    expect(grant("b", 2)).toEqual([null]);
  });

  test("that cannot be decoded is a dead letter that names the topic", () => {
    const bench = new TeamBench();
    const { deadLetters } = bench.deliver(bench.onTeamTopic(Buffer.from("hello")));
    expect(deadLetters).toMatchObject([{ topic: "teams.ml.requests", offset: 0 }]);
  });

  test("that waited while the team was removed is not decided", () => {
    const bench = new TeamBench();
    const [before, after] = [bench.teamJob("before"), bench.teamJob("after")];
    const removal = codecs.AdminCall.encode({ id: "x", author: "op", body: { type: "RemoveTeam", name: "ml" } });
    bench.deliver(before, bench.message("admin", removal), after);
    bench.failOver();
    expect([...bench.state.applications.keys()]).toEqual(["before"]);
  });
});

describe("a team's silent master", () => {
  test("expires by the markers on its own topic, which expire no other master", () => {
    const bench = new TeamBench();
    bench.deliver(bench.teamMaster("theirs"));
    bench.register("ours", { timeoutMs: 10_000 });
    expect(ofType(bench.probeTeamFor(15_000), "ApplicationStopped")).toMatchObject([{ application: "theirs" }]);
  });

  test("outlasts a topic that is held up, and expires once the team is removed", () => {
    const bench = new TeamBench();
    bench.deliver(bench.teamMaster("theirs"));
    bench.register("ours", { timeoutMs: 10_000 });
    const stopped = () => ofType(bench.probeFor(15_000, { flows: ({ team }) => !team }), "ApplicationStopped");
    expect(stopped()).toMatchObject([{ application: "ours" }]);
    bench.admin({ type: "RemoveTeam", name: "ml" });
    expect(stopped()).toMatchObject([{ application: "theirs" }]);
  });
});

test.each([
  [{ type: "SetTeam", team: { ...ml, users: ["bob"] }, bus: null, from: 0 }, 'may not call as "ann"'],
  [{ type: "RemoveTeam", name: "ml" }, 'there is no team "ml"'],
  [{ type: "RevokeTokens", tokenId: null, user: "ann", kill: false }, "the tokens of ann have been revoked"],
])("a team's schedule opens no run after %j", (body, cause) => {
  const bench = new TeamBench();
  const submit = bench.submission([{ id: "work", size }], { settings: { ...settings, schedule: "* * * * *" } });
  bench.deliver(bench.teamCall("cron", submit));
  const fire = () => ofType(bench.probeFor(60_000), "ScheduleFired");
  expect(fire()).toMatchObject([{ run: expect.stringMatching(/^cron-/) }]);
  bench.admin(body);
  expect(fire()).toMatchObject([{ run: null, message: expect.stringContaining(cause) }]);
});

describe("an operator", () => {
  test("changes the lists, and reading goes on where it was", () => {
    const bench = new TeamBench();
    bench.deliver(bench.teamJob("job"));
    bench.admin({ type: "SetTeam", team: { ...ml, users: ["bob"] }, bus: null, from: 0 });
    expect(bench.state.teams.get("ml")).toMatchObject({ bus: "first", next: 1 });
    expect(bench.deliver(bench.teamJob("next")).answers).toMatchObject([{ reason: "FORBIDDEN" }]);
  });

  test.each([
    [{ name: "M.L" }, "first", /lower-case/],
    [{ users: [] }, "first", /users: must not be empty/],
    [{ users: ["*"] }, "first", /no wildcard/],
    [{ queues: ["reserch"] }, "first", /no queue has the path "reserch"/],
    [{ name: "web" }, null, /there is no team "web"; there are: ml/],
  ])("is told what is wrong with %j", (changes, bus, message) => {
    expect(new TeamBench().setTeam(changes, bus).answers[0].message).toMatch(message);
  });

  test("cannot add a team beyond the limit", () => {
    const bench = new TeamBench();
    for (let count = 1; count < limits.teams; count++) bench.setTeam({ name: `t${count}` });
    expect(bench.setTeam({ name: "last" }).answers).toMatchObject([{ reason: "TOO_LARGE" }]);
    expect(bench.setTeam({ users: ["bob"] }).answers).toMatchObject([{ type: "Accepted" }]);
  });
});

test.each([
  [{}, null],
  [{ users: ["bob"] }, /called as ann/],
  [{ queues: ["root.research2"] }, /none of its queues/],
])("the verifier judges a log in which the team had %j", (changes, violation) => {
  const bench = new TeamBench();
  bench.deliver(bench.teamJob("job"));
  const checker = new Checker();
  const changed = (event) => (event.type === "TeamSet" ? { ...event, team: { ...event.team, ...changes } } : event);
  const check = () => {
    for (const { batch } of bench.log) {
      checker.checkBatch({ ...batch, events: batch.events.map(changed) });
    }
  };
  if (violation === null) expect(check).not.toThrow();
  else expect(check).toThrow(violation);
});
