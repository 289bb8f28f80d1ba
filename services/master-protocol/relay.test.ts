import { pino } from "pino";
import { Registry } from "prom-client";
import { afterEach, expect, test, vi } from "vitest";
import { createInProcessBus } from "../platform/bus/in-process.js";
import { codecs } from "../platform/codec/codecs.js";
import { Relay } from "./relay.js";

const caller = { application: "a", user: "alice", groups: [] };
const stay = new AbortController().signal;
const callOf = (type, fields) => codecs.Call.fromJson({ ...caller, body: { type, ...fields } }).body;
const allocate = callOf("Allocate", { attempt: 1, sequence: 1 });
const accepted = { type: "Accepted", nonce: "", attempt: 1, sequence: 1, repeat: false };
const spared = (number) => ({ type: "Spared", containers: [number] });
const poll = (after, waitMs = 30_000) => ({ attempt: 1, after, received: after, waitMs });

let close = async () => {};
afterEach(() => close());

/** The test plays the committer: it sees the calls, and writes the replies. */
async function start(options = {}) {
  const bus = createInProcessBus();
  const calls = [];
  await bus.read([{ topic: "forwarded", partition: 0, from: "end" }], (messages) => {
    calls.push(...messages.map(({ value }) => codecs.Call.decode(value)));
  });
  const relay = new Relay({ bus, log: pino({ level: "silent" }), metrics: new Registry(), proxy: "n1", ...options });
  close = () => relay.close().then(() => bus.close());
  const reply = (fields, key = "a") => {
    const value = codecs.Reply.encode({
      application: key,
      answers: [],
      after: 0,
      notices: [],
      policy: null,
      ...fields,
    });
    return bus.send([{ topic: "replies", key, value }]);
  };
  const called = (count) => vi.waitUntil(() => calls.length >= count, { timeout: 30_000, interval: 5 });
  return { bus, relay, calls, reply, called };
}

test("a registration is repeated until it is answered, and its pages come joined", async () => {
  const { relay, calls, reply, called } = await start({ timeoutMs: 30_000 });
  const answer = relay.register(caller, callOf("Register", { nonce: "n", sentAtMs: 1 }));
  await called(2);
  const page = { type: "Registered", nonce: "n", attempt: 1, nextSequence: 1, acknowledged: 0, asOf: 0, pages: 2 };
  for (const number of [1, 2]) {
    await reply({
      answers: [{ ...page, page: number, containers: [], requests: [{ id: `r${number}`, role: "w", open: 1 }] }],
    });
  }
  expect(await answer).toMatchObject({ pages: 1, requests: [{ id: "r1" }, { id: "r2" }] });
  expect(calls[1]).toEqual(calls[0]);
  expect(calls[0]).toMatchObject({ user: "alice", proxy: "n1" });
});

test("a call that the bus has is Forwarded, and its answer comes with the next poll", async () => {
  const { relay, reply } = await start();
  expect(await relay.allocate(caller, allocate, 0)).toMatchObject({ type: "Forwarded", sequence: 1 });
  await reply({ answers: [accepted] });
  expect((await relay.notices(caller, poll(0), stay)).answers).toEqual([accepted]);
  expect((await relay.notices(caller, poll(0, 0), stay)).answers).toEqual([]);
});

test("notices after a gap are held back, and the missing ones are asked for", async () => {
  const { relay, calls, reply, called } = await start();
  const result = relay.notices(caller, poll(4), stay);
  await called(1);
  await reply({ after: 5, notices: [spared(6)] });
  await called(2);
  expect(calls[1].body).toEqual({ type: "KeepAlive", attempt: 1, received: 4, resend: true });
  await reply({ after: 3, notices: [spared(4), spared(5)] });
  expect(await result).toEqual({ answers: [], after: 4, notices: [spared(5), spared(6)] });
});

test("garbage and other applications' replies disturb no call", async () => {
  const onReply = vi.fn();
  const { bus, relay, reply, called } = await start({ onReply });
  const answer = relay.allocate(caller, allocate, 30_000);
  await called(1);
  await bus.send([{ topic: "replies", key: "a", value: Buffer.from("garbage") }]);
  await reply({ answers: [{ type: "Closed", outcome: "KILLED", message: "" }] }, "b");
  await reply({ answers: [accepted] });
  expect((await answer).type).toBe("Accepted");
  expect(onReply).toHaveBeenCalledOnce();
});

test("silence, an oversized call and a stop each give a typed failure", async () => {
  const { relay } = await start({ timeoutMs: 50 });
  await expect(relay.admin("root", { type: "Undrain", node: "n1" })).rejects.toMatchObject({ reason: "UNAVAILABLE" });
  const huge = { ...allocate, cancel: ["x".repeat(400_000)] };
  await expect(relay.allocate(caller, huge, 0)).rejects.toMatchObject({ reason: "TOO_LARGE" });
  const waiting = expect(relay.notices(caller, poll(0), stay)).rejects.toMatchObject({ reason: "UNAVAILABLE" });
  await relay.close();
  await waiting;
});
