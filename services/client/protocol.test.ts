import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { localContainerId } from "../core/model/ids.js";
import { ClosedError, FencedError, HeddleError } from "./errors.js";
import { MasterProtocol } from "./protocol.js";
import { completeSettings } from "./requests.js";

const register = { type: "Register", nonce: "n", sentAtMs: 0, settings: completeSettings({}), timeoutMs: 60_000 };
const page = {
  type: "Registered",
  nonce: "n",
  attempt: 2,
  nextSequence: 1,
  acknowledged: 0,
  asOf: 0,
  page: 1,
  pages: 1,
};
const registered = (fields = {}) => ({ ...page, containers: [], requests: [], ...fields });
const accepted = (sequence) => ({ type: "Accepted", nonce: "", attempt: 2, sequence });
const refused = (sequence, reason, expectedSequence = null) => {
  return { ...accepted(sequence), type: "Refused", reason, message: reason, expectedSequence };
};
const held = (id) => ({ id, request: "r", role: "w", index: 0, node: "n1", gpus: [], phase: "RUNNING", ports: [] });
const granted = (...ids) => {
  const containers = ids.map((id, index) => ({ id, index, node: "n1", gpus: [] }));
  return { type: "Granted", request: "r", role: "w", opportunistic: false, containers, broke: [] };
};
const ended = (container) => ({ type: "Ended", container, request: "r", role: "w", index: 0, reason: "COMPLETED" });

function start(answer = registered()) {
  const seen = { sent: [], notices: [], outcomes: [], end: null, acknowledge: true };
  const protocol = new MasterProtocol(register, {
    send: (call) => seen.sent.push(call),
    registered: () => {},
    notice: (notice, number) => seen.notices.push(notice) && seen.acknowledge && protocol.handled(number),
    accepted: (sequence) => seen.outcomes.push([sequence, "accepted"]),
    refused: (sequence, error) => seen.outcomes.push([sequence, error.reason]),
    ended: (error) => Object.assign(seen, { end: error }),
  });
  const answers = (list, nowMs = 0) => protocol.receive({ answers: list, after: 0, notices: [] }, nowMs);
  const notices = (after, list, nowMs = 0) => protocol.receive({ answers: [], after, notices: list }, nowMs);
  const sequences = () => seen.sent.splice(0).flatMap((call) => (call.type === "Allocate" ? [call.sequence] : []));
  protocol.tick(0);
  if (answer) answers([answer]);
  return { protocol, seen, answers, notices, sequences };
}

describe("registering", () => {
  test("the same call is repeated until every page of one answer has come", () => {
    const { protocol, seen, answers } = start(null);
    answers([registered({ asOf: 3, pages: 2, containers: [held(1)] }), registered({ nonce: "another" })]);
    protocol.tick(2_000);
    expect(seen.sent).toEqual([register, register]);
    answers([registered({ asOf: 4, page: 2, pages: 2, containers: [held(3)] })]);
    expect(protocol.attempt).toBe(0);
    answers([registered({ asOf: 4, pages: 2, containers: [held(2)] })]);
    expect([...protocol.holdings.containers.values()]).toMatchObject([{ id: 2, role: "w", started: true }, { id: 3 }]);
  });

  test("what happened while no master was there is told, and is not applied to the holdings twice", () => {
    const { protocol, seen, notices } = start(registered({ acknowledged: 5, asOf: 7, containers: [held(2)] }));
    notices(5, [granted(1, 2), ended(1), granted(3)]);
    expect(seen.notices).toHaveLength(3);
    expect([...protocol.holdings.containers.values()]).toMatchObject([{ id: 2, started: true }, { id: 3 }]);
  });
});

describe("calls", () => {
  test("silence repeats only the oldest call, and the rest once that one is answered", () => {
    const { protocol, answers, sequences } = start();
    for (let i = 0; i < 3; i++) protocol.allocate({}, 0);
    expect(sequences()).toEqual([1, 2, 3]);
    protocol.tick(2_000);
    expect(sequences()).toEqual([1]);
    answers([accepted(1)], 2_100);
    protocol.tick(4_100);
    expect(sequences()).toEqual([2, 3]);
  });

  test("a lost call is sent again with those behind it, once for all their refusals", () => {
    const { protocol, answers, sequences } = start();
    for (let i = 0; i < 4; i++) protocol.allocate({}, 0);
    sequences();
    answers([accepted(1), refused(3, "OUT_OF_SEQUENCE", 2), refused(4, "OUT_OF_SEQUENCE", 2)]);
    expect(sequences()).toEqual([2, 3, 4]);
  });

  test("a call that cannot be sent is refused, and an empty one takes its number", () => {
    const { protocol, seen } = start();
    protocol.allocate({ release: [7] }, 0);
    protocol.unsendable(seen.sent.at(-1), new HeddleError("TOO_LARGE", ""));
    expect(seen.outcomes).toEqual([[1, "TOO_LARGE"]]);
    expect(seen.sent.at(-1)).toMatchObject({ sequence: 1, release: [] });
  });

  test("finish waits for the calls before it", () => {
    const { protocol, seen, answers } = start();
    protocol.allocate({}, 0);
    protocol.finish(false, "gave up", 0);
    expect(seen.sent.at(-1).type).toBe("Allocate");
    answers([accepted(1)]);
    expect(seen.sent.at(-1)).toEqual({ type: "Finish", attempt: 2, succeeded: false, message: "gave up" });
    answers([{ type: "Closed", outcome: "FAILED", message: "gave up" }]);
    expect(seen.end).toBeInstanceOf(ClosedError);
  });

  test("it is fenced only by a refusal of its own attempt", () => {
    const { seen, answers } = start();
    answers([{ ...refused(0, "FENCED"), attempt: 1 }]);
    expect(seen.end).toBeNull();
    answers([refused(0, "FENCED")]);
    expect(seen.end).toBeInstanceOf(FencedError);
  });

  test("only handled notices are acknowledged", () => {
    const { protocol, seen, notices } = start();
    seen.acknowledge = false;
    notices(0, [granted(1), granted(2)]);
    protocol.handled(1);
    protocol.tick(2_000);
    expect(seen.sent.at(-1)).toEqual({ type: "KeepAlive", attempt: 2, received: 1, resend: false });
  });
});

describe("local grants", () => {
  const id = localContainerId("a", 2, 1, "r", 0);
  const local = { localGrants: [granted(id)], notGranted: [] };
  const asked = () => {
    const started = start();
    started.protocol.allocate({ requests: [{ id: "r" }] }, 0);
    return started;
  };

  test("the master hears of one once, although the proxy repeats it and the log confirms it", () => {
    const { protocol, seen, notices } = asked();
    protocol.local(1, local);
    protocol.local(1, local);
    notices(0, [granted(id)]);
    expect(seen.notices).toEqual([granted(id)]);
    expect(protocol.received).toBe(1);
  });

  test("one that the log has overtaken does not bring an ended container back", () => {
    const { protocol, seen, notices } = asked();
    notices(0, [granted(id), ended(id)]);
    protocol.local(1, local);
    expect(seen.notices).toHaveLength(2);
    expect(protocol.holdings.containers.size).toBe(0);
  });

  test.each([
    ["refused", refused(1, "INVALID")],
    ["taken without it", accepted(1)],
  ])("it ends if its call is %s", (_, answer) => {
    const { protocol, seen, answers, notices } = asked();
    protocol.local(1, local);
    notices(0, []);
    expect(protocol.holdings.containers.size).toBe(1);
    answers([answer]);
    notices(0, []);
    expect(seen.notices.at(-1)).toMatchObject({ type: "Ended", container: id, reason: "KILLED" });
    expect(protocol.holdings.containers.size).toBe(0);
  });
});

test("over a line that loses, repeats and delays, each call is settled once and each notice comes once, in order", () => {
  const fates = fc.array(fc.constantFrom("pass", "pass", "lose", "repeat", "delay"), { maxLength: 300, size: "max" });
  const property = fc.property(fc.integer({ min: 1, max: 40 }), fates, (calls, plan) => {
    const { protocol, seen } = start();
    const delayed = [];
    const carry = (deliver) => {
      const fate = plan.pop() ?? "pass";
      if (fate === "pass" || fate === "repeat") deliver();
      if (fate === "delay" || fate === "repeat") delayed.push(deliver);
    };
    // A test double of the committer, which grants one container for each call.
    const log = [];
    const answer = (call) => {
      if (call.type === "KeepAlive") {
        const after = call.resend ? call.received : log.length;
        return { answers: [], after, notices: log.slice(after) };
      }
      const after = log.length;
      if (call.sequence > after + 1)
        return { answers: [refused(call.sequence, "OUT_OF_SEQUENCE", after + 1)], after: 0, notices: [] };
      if (call.sequence === after + 1) log.push(granted(call.sequence));
      return { answers: [accepted(call.sequence)], after, notices: log.slice(after) };
    };
    let nowMs = 0;
    const serve = (call) => {
      const reply = answer(call);
      carry(() => protocol.receive(reply, nowMs));
    };
    seen.sent.length = 0;
    for (let step = 0; step < 20_000 && (seen.notices.length < calls || seen.outcomes.length < calls); step++) {
      nowMs += 250;
      if (step < calls) protocol.allocate({}, nowMs);
      protocol.tick(nowMs);
      if (step % 3 === 0) for (const deliver of delayed.splice(0).reverse()) deliver();
      for (const call of seen.sent.splice(0)) carry(() => serve(call));
    }
    const numbers = Array.from({ length: calls }, (_, index) => index + 1);
    expect(seen.notices).toEqual(numbers.map((number) => granted(number)));
    expect(seen.outcomes.map(([sequence]) => sequence).sort((a, b) => a - b)).toEqual(numbers);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
