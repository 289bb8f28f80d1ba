import { pino } from "pino";
import { describe, expect, test, vi } from "vitest";
import { limits } from "../../core/limits.js";
import { CallSchemas } from "../../platform/codec/call-schemas.js";
import { codecs } from "../../platform/codec/codecs.js";
import { releasedSchemas } from "../../platform/codec/releases.js";
import { Bench, nodeSpec, ofType, placement } from "../leader.fixture.js";

const requests = [{ id: "main", launch: { command: ["echo", "hi"] } }];
const hello = { application: "hello", user: "ada", body: { type: "Submit", requests } };

function send(bench, value, more = {}) {
  const bytes = Buffer.isBuffer(value) ? value : Buffer.from(typeof value === "string" ? value : JSON.stringify(value));
  const message = { ...bench.message("requests", bytes), key: Buffer.from("key"), appendedAtMs: bench.now.wallMs };
  return bench.deliver({ ...message, ...more });
}

const repliesIn = ({ messages }) => messages.filter(({ topic }) => topic === "replies").map(({ value }) => value);
const jsonIn = (result) => repliesIn(result).map((value) => JSON.parse(value));

describe("JSON", () => {
  test("a Submit gets its nonce and time from its record, and is answered in JSON after a failover too", () => {
    const bench = new Bench();
    bench.join("n1");
    const appendedAtMs = bench.now.wallMs - 3 * limits.repeatWindowMs;
    const [{ answers }] = jsonIn(send(bench, hello, { appendedAtMs }));
    expect(answers).toMatchObject([{ type: "Accepted", nonce: `record-0-0-${appendedAtMs}` }]);
    bench.failOver();
    const [{ notices }] = jsonIn(bench.place(placement("hello", "main", ["n1"])));
    expect(notices).toMatchObject([{ type: "Granted", containers: [{ node: "n1" }] }]);
  });

  test("each caller for one application is answered in its own framing", () => {
    const bench = new Bench();
    send(bench, hello);
    const taken = bench.submit("hello", [{ id: "r" }]);
    expect(taken.answers).toMatchObject([{ reason: "ID_TAKEN" }]);
    expect(taken.events).toMatchObject([{ type: "CallRefused", reason: "ID_TAKEN", user: "ann" }]);
    bench.submit("avro", [{ id: "r" }]);
    expect(jsonIn(send(bench, { ...hello, application: "avro" }))).toMatchObject([
      { answers: [{ reason: "ID_TAKEN" }] },
    ]);
  });

  test.each([
    ["a byte order mark and a carriage return", `\ufeff${JSON.stringify(hello)}\r`],
    ["indentation", `\n  ${JSON.stringify(hello, null, 2)}\n`],
  ])("takes %s", (_name, text) => {
    expect(jsonIn(send(new Bench(), text))).toMatchObject([{ answers: [{ type: "Accepted" }] }]);
  });

  test.each([
    [Buffer.from(`\ufeff${JSON.stringify(hello)}`, "utf16le"), "must be sent as UTF-8"],
    [Buffer.from('{"user": "Jos\xe9"}', "latin1"), "not UTF-8"],
    ["{", "put a call on one line"],
    ['  "user": "ada",', "send all of that on one line"],
    ['{"secret": hunter2}', /^the JSON has a syntax error( at position \d+)?$/],
    [{ ...hello, body: { type: "Allocate" } }, "body.attempt: is required"],
    [`{"a": [${"0,".repeat(limits.bodyValues)}0]}`, "JSON's limit is"],
    [Buffer.of(0, 0, 0, 0, 7, 1), "this is Confluent framing, and no registry is set"],
    ["", "has no value"],
  ])("names the cause of dead letter %#", (value, cause) => {
    const result = send(new Bench(), value);
    expect(result.deadLetters).toMatchObject([{ key: "key" }]);
    expect(result.deadLetters[0].cause).toMatch(cause);
    expect(repliesIn(result)).toEqual([]);
  });

  test("a Submit that does not fit the schema is refused in the log", () => {
    const result = send(new Bench(), { ...hello, body: { type: "Submit", nonce: "mine", requests: [{ id: 7 }] } });
    const message = "body.requests[0].id: expected a string, found 7";
    expect(result.events).toMatchObject([{ type: "CallRefused", application: "hello", user: "ada", message }]);
    expect(jsonIn(result)).toMatchObject([{ answers: [{ type: "Refused", reason: "INVALID", nonce: "mine" }] }]);
    expect(result.deadLetters).toMatchObject([{ cause: `the JSON is not a Call: ${message}` }]);
  });

  test("a call is as large as it is in Avro, with its defaults", () => {
    const many = Array.from({ length: 4_400 }, (_, at) => ({ id: `r${at}`, launch: { command: ["x".repeat(25)] } }));
    const call = { ...hello, body: { type: "Submit", requests: many } };
    expect(JSON.stringify(call).length).toBeLessThan(limits.messageBytes);
    expect(jsonIn(send(new Bench(), call))).toMatchObject([{ answers: [{ reason: "TOO_LARGE" }] }]);
  });

  test("the pages of a large application each fit a message", () => {
    const bench = new Bench();
    bench.join("n", nodeSpec({ cpuMilli: 100_000_000, memoryMiB: 100_000_000 }));
    bench.register("big");
    bench.allocate("big", 1, { requests: [{ id: "r", count: 12_000 }] });
    for (let part = 0; part < 3; part++) bench.place(placement("big", "r", Array(4_000).fill("n")));
    const body = { type: "Register", nonce: "again", sentAtMs: bench.now.wallMs };
    const result = send(bench, { application: "big", user: "ann", body });
    expect(Math.max(...repliesIn(result).map(({ length }) => length))).toBeLessThan(400_000);
    expect(jsonIn(result).flatMap(({ answers }) => answers.flatMap((page) => page.containers))).toHaveLength(12_000);
  });
});

describe("Confluent's framing", () => {
  const [[oldFingerprint, readOld]] = releasedSchemas("Call");
  const [[oldReply]] = releasedSchemas("Reply");
  /** As Java's tools write it. */
  const respelled = codecs.Call.schema
    .replaceAll('"type":"string"', '"type":{"type":"string","avro.java.string":"String"}')
    .replaceAll('"type":"ApplicationSettings"', '"type":"heddle.ApplicationSettings"');
  const texts = new Map([
    [1, codecs.Call.schema],
    [2, respelled],
    [3, JSON.stringify(readOld())],
    [4, codecs.Reply.schema],
  ]);

  /** A bench with a double of the registry, which answers only when `answer` is called. */
  function benchWithRegistry() {
    const waiting = [];
    const registry = {
      schemaText: (id) => new Promise((resolve) => waiting.push(() => resolve(texts.get(id) ?? null))),
      publishReplies: async () =>
        new Map([
          [oldReply, 10],
          [codecs.Reply.fingerprint, 11],
        ]),
    };
    const start = () => new CallSchemas({ registry, prefix: "heddle.", log: pino({ enabled: false }) });
    const bench = new Bench({}, start());
    const answer = async (id) => {
      for (const resolve of waiting.splice(0)) resolve();
      await vi.waitFor(() => expect(bench.callSchemas.get(id)).toBeDefined(), { interval: 1 });
      return bench.deliver();
    };
    const failOver = () => {
      bench.callSchemas = start();
      bench.failOver();
      bench.deliver();
    };
    const framed = (id, application, body, format = codecs.Call.fingerprint) => {
      const opening = body.attempt ? {} : { nonce: "n", sentAtMs: bench.now.wallMs };
      const call = codecs.Call.fromJson({ application, user: "ada", body: { ...opening, ...body } });
      return Buffer.concat([Buffer.of(0, 0, 0, 0, id), codecs.Call.encodeAs(format, call).subarray(10)]);
    };
    return { bench, answer, failOver, framed };
  }

  const unframe = (bytes, fingerprint = codecs.Reply.fingerprint) => ({
    id: bytes.readInt32BE(1),
    ...codecs.Reply.decode(Buffer.concat([Buffer.from(`c301${fingerprint}`, "hex"), bytes.subarray(5)])),
  });

  test("calls wait in the log, once each and in order, while others pass and the leader changes", async () => {
    const { bench, answer, failOver, framed } = benchWithRegistry();
    const calls = [framed(1, "a", { type: "Register" }), framed(1, "a", { type: "Allocate", attempt: 1, sequence: 1 })];
    const events = [...calls, ...calls].flatMap((call) => send(bench, call).events);
    expect(events.map(({ type }) => type)).toEqual(["CallHeld", "CallHeld"]);
    expect(bench.submit("other", [{ id: "r" }]).answers).toMatchObject([{ type: "Accepted" }]);
    failOver();
    const replies = repliesIn(await answer(1)).map((bytes) => unframe(bytes));
    expect(replies).toMatchObject([
      { id: 11, answers: [{ type: "Registered" }] },
      { id: 11, answers: [{ type: "Accepted", sequence: 1 }] },
    ]);
    expect([bench.state.heldCalls.size, bench.state.offsets.get("requests/0")]).toEqual([0, 5]);
  });

  test("knows a schema however it is spelled, and answers a release's callers in that release's", async () => {
    const { bench, answer, framed } = benchWithRegistry();
    send(bench, framed(2, "java", hello.body));
    expect(unframe(repliesIn(await answer(2))[0])).toMatchObject({ id: 11, answers: [{ type: "Accepted" }] });
    send(bench, framed(3, "old", hello.body, oldFingerprint));
    expect(unframe(repliesIn(await answer(3))[0], oldReply)).toMatchObject({ id: 10, answers: [{ type: "Accepted" }] });
  });

  test.each([
    [4, "is not the Call"],
    [5, "has no schema 5"],
  ])("the id %i is a dead letter", async (id, cause) => {
    const { bench, answer, framed } = benchWithRegistry();
    send(bench, framed(id, "a", hello.body));
    expect((await answer(id)).deadLetters).toMatchObject([
      { key: "key", offset: 0, cause: expect.stringContaining(cause) },
    ]);
  });

  test("a master does not time out while its calls are held", async () => {
    const { bench, answer, failOver, framed } = benchWithRegistry();
    send(bench, framed(1, "a", { type: "Register", timeoutMs: 10_000 }));
    await answer(1);
    failOver();
    send(bench, framed(1, "a", { type: "KeepAlive", attempt: 1, received: 0 }));
    expect(ofType(bench.probeFor(30_000), "ApplicationStopped")).toEqual([]);
    await answer(1);
    expect(ofType(bench.probeFor(15_000), "ApplicationStopped")).toHaveLength(1);
  });

  test("a Submit that was held for hours is still carried out", async () => {
    const { bench, answer, framed } = benchWithRegistry();
    bench.admin({ type: "Kill", application: "gone", asOwner: false });
    send(bench, framed(1, "a", hello.body));
    bench.pass(5 * limits.repeatWindowMs);
    expect(unframe(repliesIn(await answer(1))[0]).answers).toMatchObject([{ type: "Accepted" }]);
  });

  test("so many schemas may be waited for", () => {
    const { bench, framed } = benchWithRegistry();
    const ids = Array.from({ length: limits.heldSchemas + 1 }, (_, at) => at + 1);
    const letters = ids.flatMap((id) => send(bench, framed(id, "a", hello.body)).deadLetters);
    expect(letters).toMatchObject([{ offset: limits.heldSchemas, cause: expect.stringContaining("too many calls") }]);
  });
});
