import { setImmediate } from "node:timers/promises";
import { afterEach, expect, test, vi } from "vitest";
import { ParserPool } from "./parser-pool.js";

afterEach(() => vi.useRealTimers());

/** A pool of two test doubles, whose parses end when the test says so. A task is its name: a user's letter and a number. */
function start(...tasks) {
  const running = new Map();
  const outcomes = {};
  const double = { parse: (task) => new Promise((resolve, reject) => running.set(task, { resolve, reject })) };
  const pool = new ParserPool([double, double]);
  const add = (task) =>
    pool
      .parse(task[0], task)
      .catch((error) => error.reason)
      .then((outcome) => Object.assign(outcomes, { [task]: outcome }));
  tasks.forEach(add);
  const end = async (task, refusal) => {
    if (refusal) running.get(task).reject({ reason: refusal });
    else running.get(task).resolve("parsed");
    running.delete(task);
    await setImmediate();
  };
  return { add, end, outcomes, running: () => [...running.keys()] };
}

test("one user's bodies leave a parser free for another's", () => {
  expect(start("a1", "a2", "a3", "b1").running()).toEqual(["a1", "b1"]);
});

test("users take turns", async () => {
  const { end, running } = start("a1", "a2", "b1", "b2", "c1");
  await end("a1");
  expect(running()).toEqual(["b1", "c1"]);
  await end("b1");
  expect(running()).toEqual(["c1", "a2"]);
});

test("a body waits behind correct ones, and is turned away when it has waited behind a wrong one", async () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  const { add, end, outcomes, running } = start("a1", "a2", "a3", "b1", "b2");
  vi.advanceTimersByTime(1_000);
  await end("a1");
  add("a4");
  await end("a2", "INVALID");
  expect(outcomes).toEqual({ a1: "parsed", a2: "INVALID", a3: "UNAVAILABLE" });
  expect(running()).toEqual(["b1", "a4"]);
});
