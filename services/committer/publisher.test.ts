import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { silent } from "../platform/log/log.fixture.js";
import { Publisher } from "./publisher.js";

/** Each message fills one slice, and four fill the window. The doubles of the bus and the clock are worked by hand. */
function publishing(...outputs) {
  const value = Buffer.alloc(900);
  const waiting = outputs.map((keys, i) => ({
    revision: i + 1,
    messages: [...keys].map((key) => ({ topic: "events", key, value })),
  }));
  const [sends, timers, published] = [[], [], []];
  const publisher = new Publisher({
    leader: { takeOutput: () => waiting.shift() ?? null, published: (revision) => published.push(revision) },
    bus: { send: (messages) => new Promise((resolve, reject) => sends.push({ messages, resolve, reject })) },
    clock: { after: (delayMs, fire) => timers.push({ delayMs, fire }) && { cancel() {} } },
    log: silent,
    windowBytes: 4_000,
    onProgress() {},
    onError: (error) => expect.fail(String(error)),
  });
  publisher.publish();
  const settle =
    (how) =>
    async (...keys) => {
      for (const key of keys) sends.findLast(({ messages }) => messages[0].key === key)[how](new Error("full"));
      await setImmediate();
    };
  return {
    publisher,
    published,
    timers,
    sent: () => sends.map(({ messages }) => messages.map(({ key }) => key).join("+")).join(""),
    acknowledge: settle("resolve"),
    fail: settle("reject"),
    async wake() {
      timers.at(-1).fire();
      await setImmediate();
    },
  };
}

test("sends no more than its window, and reports an output once its last slice is acknowledged", async () => {
  const { publisher, sent, published, acknowledge } = publishing("abcde", "f");
  expect([sent(), publisher.full]).toEqual(["abcd", true]);
  await acknowledge("b", "c", "d");
  expect(sent()).toBe("abcd");
  await acknowledge("a");
  expect([sent(), publisher.full, published]).toEqual(["abcdef", false, []]);
  await acknowledge("f", "e");
  expect(published).toEqual([1, 2]);
});

test("after a failed send, it sends that slice and all behind it again, in order", async () => {
  const { publisher, sent, published, timers, acknowledge, fail, wake } = publishing("a", "b", "c");
  await acknowledge("a");
  await fail("b");
  expect([publisher.full, timers]).toEqual([true, []]);
  await acknowledge("c");
  expect(published).toEqual([1]);
  await wake();
  expect(sent()).toBe("abcbc");
  await acknowledge("b", "c");
  expect(published).toEqual([1, 2, 3]);
});

test("it never gives up, and waits at most a second between tries", async () => {
  const { published, timers, acknowledge, fail, wake } = publishing("a");
  for (let tries = 0; tries < 40; tries++) await fail("a").then(wake);
  expect(Math.max(...timers.map(({ delayMs }) => delayMs))).toBe(1_000);
  await acknowledge("a");
  expect(published).toEqual([1]);
});

test("once stopped, it sends and reports nothing more", async () => {
  const { publisher, sent, published, acknowledge, fail } = publishing("a", "b");
  await fail("a");
  await acknowledge("b");
  publisher.stop();
  await publisher.flushed();
  expect([sent(), published]).toEqual(["ab", []]);
});
