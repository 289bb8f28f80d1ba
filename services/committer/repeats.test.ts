import { describe, expect, test } from "vitest";
import { limits } from "../core/limits.js";
import { restoreState } from "../core/snapshot/restore.js";
import { saveState } from "../core/snapshot/save.js";
import { codecs } from "../platform/codec/codecs.js";
import { Bench, nodeSpec, ofType, placement } from "./leader.fixture.js";

const hourMs = 3_600_000;
const dayMs = 24 * hourMs;
const accepted = [{ type: "Accepted" }];
const tooOld = [{ type: "Refused", reason: "TOO_OLD" }];

function withNode() {
  const bench = new Bench();
  bench.join("n1");
  return bench;
}

/** Messages that the broker appends now, and that are delivered later. */
const appended = (bench, message) => ({ ...message, appendedAtMs: bench.now.wallMs });
const adminCall = (bench, id, body, sentAtMs = bench.now.wallMs) =>
  appended(bench, bench.message("admin", codecs.AdminCall.encode({ id, author: "operator", body, sentAtMs })));
const call = (bench, body) => appended(bench, bench.callMessage("job", body));

function nobodyLeadsFor(bench, ms) {
  bench.now = { wallMs: bench.now.wallMs + ms, elapsedMs: bench.now.elapsedMs + ms };
  bench.failOver();
}

describe("the first heartbeat of a node that has been forgotten since", () => {
  function withForgottenNode() {
    const bench = withNode();
    bench.admin({ type: "ForgetNode", node: "n1" });
    bench.failOver();
    return bench;
  }

  test("does not bring that incarnation back, whose orders would be numbered from 1 again", () => {
    const bench = withForgottenNode();
    expect(bench.join("n1")).toMatchObject({ events: [], orders: [{ incarnation: 1, instruction: "REJOIN" }] });
    const next = { incarnation: 2, acknowledged: 0, reports: [{ type: "Described", spec: nodeSpec() }] };
    expect(bench.heartbeat("n1", next).events).toMatchObject([{ type: "NodeJoined", incarnation: 2 }]);
  });

  test("is remembered for two hours", () => {
    const bench = withForgottenNode();
    bench.pass(2 * hourMs - 60_000);
    expect([...restoreState(saveState(bench.state)).nodeTombstones.keys()]).toEqual(["n1"]);
    bench.pass(60_000);
    expect(bench.state.nodeTombstones.size).toBe(0);
  });
});

describe("an admin call", () => {
  const drain = { type: "Drain", node: "n1", deadlineMs: null };

  test("takes effect once, also under the next leader", () => {
    const bench = withNode();
    bench.deliver(adminCall(bench, "first", drain));
    bench.admin({ type: "Undrain", node: "n1" });
    bench.failOver();
    expect(bench.deliver(adminCall(bench, "first", drain))).toMatchObject({ answers: accepted, events: [] });
    expect(bench.state.nodes.get("n1").drain).toBeNull();
  });

  test("stays refused when it is repeated after its cause has gone", () => {
    const bench = new Bench();
    const forget = () => bench.deliver(adminCall(bench, "first", { type: "ForgetNode", node: "n1" }));
    const { answers } = forget();
    bench.join("n1");
    expect(answers).toMatchObject([{ reason: "UNKNOWN_NODE" }]);
    expect(forget()).toMatchObject({ answers, events: [] });
  });

  test("is too old by the time that its id is forgotten", () => {
    const bench = withNode();
    const sentAtMs = bench.now.wallMs + limits.repeatWindowMs - 1;
    expect(bench.deliver(adminCall(bench, "first", drain, sentAtMs)).answers).toMatchObject(accepted);
    bench.pass(2 * limits.repeatWindowMs);
    expect(bench.state.adminTombstones.size).toBe(0);
    expect(bench.deliver(adminCall(bench, "first", drain, sentAtMs)).answers).toMatchObject(tooOld);
  });

  test.each([
    ["says when it was sent", undefined],
    ["does not say when it was sent", null],
  ])("that waited for days and %s does not apply", (_, sentAtMs) => {
    const bench = withNode();
    const waiting = adminCall(bench, "first", drain, sentAtMs);
    nobodyLeadsFor(bench, 3 * dayMs);
    expect(bench.deliver(waiting).answers).toMatchObject(tooOld);
    expect(bench.state.nodes.get("n1").drain).toBeNull();
  });
});

describe("a submission that waits in Kafka", () => {
  function runToItsEnd(bench) {
    bench.place(placement("job", "r", ["n1"]));
    bench.end(1);
  }

  test("runs after days without a leader, and once", () => {
    const bench = withNode();
    const submission = bench.submission([{ id: "r" }]);
    const [first, second] = [call(bench, submission), call(bench, submission)];
    nobodyLeadsFor(bench, 3 * dayMs);
    expect(bench.deliver(first).answers).toMatchObject(accepted);
    runToItsEnd(bench);
    nobodyLeadsFor(bench, 3 * dayMs);
    expect(bench.deliver(second).answers).toMatchObject([{ type: "Closed", outcome: "SUCCEEDED" }]);
  });

  test("does not run again if the leader forgot its tombstone before it could read the repeat", () => {
    const bench = withNode();
    const submission = bench.submission([{ id: "r" }]);
    const [first, second] = [call(bench, submission), call(bench, submission)];
    bench.deliver(first);
    runToItsEnd(bench);
    expect(ofType(bench.pass(3 * hourMs).events, "TombstonesForgotten")).toHaveLength(1);
    bench.failOver();
    expect(bench.deliver(second).answers).toMatchObject(tooOld);
  });

  test("runs although older tombstones are forgotten around it", () => {
    const bench = withNode();
    bench.admin({ type: "Kill", application: "other", asOwner: false });
    bench.pass(2 * limits.repeatWindowMs - 1);
    bench.join("n2");
    const waiting = call(bench, bench.submission([{ id: "r" }]));
    nobodyLeadsFor(bench, dayMs);
    expect(ofType(bench.pass(60_000).events, "TombstonesForgotten")).toHaveLength(1);
    expect(bench.deliver(waiting).answers).toMatchObject(accepted);
  });

  test("is withdrawn by a kill that waited with it", () => {
    const bench = withNode();
    const kill = adminCall(bench, "kill", { type: "Kill", application: "job", asOwner: false });
    const submit = call(bench, bench.submission([{ id: "r" }]));
    nobodyLeadsFor(bench, dayMs);
    expect(ofType(bench.deliver(submit, kill).events, "ApplicationFinished")).toMatchObject([{ outcome: "KILLED" }]);
  });

  test("is refused if it was already old when the broker got it", () => {
    const bench = withNode();
    const submission = bench.submission([{ id: "r" }], { sentAtMs: bench.now.wallMs - 2 * hourMs });
    expect(bench.deliver(call(bench, submission)).answers).toMatchObject(tooOld);
  });
});

test("a registration that waited for days opens its application", () => {
  const bench = new Bench();
  const { nonce, sentAtMs, settings } = bench.submission([]);
  const waiting = call(bench, { type: "Register", nonce, sentAtMs, settings, timeoutMs: 60_000 });
  nobodyLeadsFor(bench, 3 * dayMs);
  expect(bench.deliver(waiting).answers).toMatchObject([{ type: "Registered" }]);
});
