import fc from "fast-check";
import { expect, test } from "vitest";
import { VirtualBus } from "./virtual-bus.js";
import { ResettableTimer, VirtualTimerQueue } from "./virtual-timer-queue.js";

test("actions happen by time, and then in the order in which they were scheduled", () => {
  fc.assert(
    fc.property(fc.array(fc.nat(20), { maxLength: 200, size: "max" }), (times) => {
      const timers = new VirtualTimerQueue(0);
      const seen = [];
      for (const [index, atMs] of times.entries()) timers.at(atMs, () => seen.push([index, timers.nowMs]));
      timers.runUntil(20);
      expect(seen).toEqual([...times.entries()].sort(([, a], [, b]) => a - b));
    }),
    { seed: 1 },
  );
});

test("a resettable timer fires once, at the time set last, and one that is off holds nothing up", () => {
  const timers = new VirtualTimerQueue(0);
  const firings = [];
  const timer = new ResettableTimer(timers, () => firings.push(timers.nowMs));
  for (const atMs of [50, 10, 30]) timer.set(atMs);
  timers.runUntil(40);
  timer.set(900);
  timer.set(Number.POSITIVE_INFINITY);
  while (timers.runNext(1_000));
  expect([firings, timers.nowMs]).toEqual([[30], 40]);
});

test("no message overtakes a delayed one on its way to the same reader", () => {
  const timers = new VirtualTimerQueue(0);
  const bus = new VirtualBus(timers, 2);
  const seen = [];
  bus.interference = ({ message }) => ({ slow: [10], lost: [], twice: [0, 1] })[message] ?? [0];
  for (const [peer, message] of [
    ["a", "slow"],
    ["a", "next"],
    ["b", "lost"],
    ["b", "twice"],
  ]) {
    bus.send("assignments", peer, message, () => seen.push(`${message} ${timers.nowMs}`));
  }
  timers.runUntil(99);
  expect(seen).toEqual(["twice 2", "twice 3", "slow 12", "next 12"]);
});
