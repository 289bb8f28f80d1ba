import fc from "fast-check";
import { expect, test } from "vitest";
import { Heap, TimerQueue } from "./heap.js";

/** Each gives one of a few things a new key, or with null takes it out. */
const changes = fc.array(fc.tuple(fc.nat(24), fc.option(fc.nat(15), { freq: 3 })), { maxLength: 80, size: "max" });

test("after any changes a heap gives its items in order", () => {
  const property = fc.property(changes, (list) => {
    const items = Array.from({ length: 25 }, () => ({ key: null, position: -1 }));
    const heap = new Heap((a, b) => a.key < b.key);
    for (const [index, key] of list) {
      const item = Object.assign(items[index], { key });
      if (key === null) heap.delete(item);
      else heap.set(item);
    }
    const sorted = items.flatMap(({ key }) => key ?? []).sort((a, b) => a - b);
    expect([heap.size, heap.first?.key]).toEqual([sorted.length, sorted[0]]);
    expect(items.filter(({ key, position }) => (key === null) !== (position === -1))).toEqual([]);
    const taken = [];
    for (; heap.first; heap.delete(heap.first)) taken.push(heap.first.key);
    expect(taken).toEqual(sorted);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a timer queue gives what is due, earliest first and then in the order of adding", () => {
  const property = fc.property(changes, fc.nat(15), (list, nowMs) => {
    const timers = new TimerQueue();
    const model = new Map();
    for (const [key, dueMs] of list) {
      timers.set(key, dueMs ?? Infinity);
      if (dueMs === null) model.delete(key);
      else model.set(key, dueMs);
    }
    const taken = [];
    for (let key = timers.take(nowMs); key !== undefined; key = timers.take(nowMs)) taken.push(key);
    const due = [...model].filter(([, dueMs]) => dueMs <= nowMs).sort(([, a], [, b]) => a - b);
    expect(taken).toEqual(due.map(([key]) => key));
    expect(timers.nextMs).toBe(Math.min(...[...model.values()].filter((dueMs) => dueMs > nowMs)));
  });
  fc.assert(property, { seed: 2, numRuns: 300 });
});
