import fc from "fast-check";
import { expect, test } from "vitest";
import { Agenda, Alarm } from "./agenda.js";
import { VirtualBus } from "./virtual-bus.js";

test("actions happen by time, and then in the order in which they were planned", () => {
  fc.assert(
    fc.property(fc.array(fc.nat(20), { maxLength: 200, size: "max" }), (times) => {
      const agenda = new Agenda(0);
      const seen = [];
      for (const [index, atMs] of times.entries()) agenda.at(atMs, () => seen.push([index, agenda.nowMs]));
      agenda.runUntil(20);
      expect(seen).toEqual([...times.entries()].sort(([, a], [, b]) => a - b));
    }),
    { seed: 1 },
  );
});

test("an alarm rings once, at the time set last, and one that is off holds nothing up", () => {
  const agenda = new Agenda(0);
  const rings = [];
  const alarm = new Alarm(agenda, () => rings.push(agenda.nowMs));
  for (const atMs of [50, 10, 30]) alarm.set(atMs);
  agenda.runUntil(40);
  alarm.set(900);
  alarm.set(Number.POSITIVE_INFINITY);
  while (agenda.runNext(1_000));
  expect([rings, agenda.nowMs]).toEqual([[30], 40]);
});

test("no message overtakes a delayed one on its way to the same reader", () => {
  const agenda = new Agenda(0);
  const bus = new VirtualBus(agenda, 2);
  const seen = [];
  bus.interference = ({ message }) => ({ slow: [10], lost: [], twice: [0, 1] })[message] ?? [0];
  for (const [peer, message] of [
    ["a", "slow"],
    ["a", "next"],
    ["b", "lost"],
    ["b", "twice"],
  ]) {
    bus.send("assignments", peer, message, () => seen.push(`${message} ${agenda.nowMs}`));
  }
  agenda.runUntil(99);
  expect(seen).toEqual(["twice 2", "twice 3", "slow 12", "next 12"]);
});
