import { assert } from "../core/errors.js";

interface Entry {
  readonly atMs: number;
  /** Breaks ties, so that what was planned first happens first. */
  readonly order: number;
  readonly action: () => void;
  /** Whether it has lost its point, and is to be dropped without moving the clock. */
  readonly isVoid: (() => boolean) | undefined;
}

/** Far above any real burst. Services that answer each other for ever over a bus without latency reach it. */
const mostActionsPerInstant = 20_000_000;

/** Virtual time: actions happen in the order of their times, and the time between them costs nothing. */
export class Agenda {
  /** A binary heap, earliest first. */
  readonly #heap: Entry[] = [];
  #nowMs: number;
  #planned = 0;
  #actionsNow = 0;

  constructor(startMs: number) {
    this.#nowMs = startMs;
  }

  get nowMs(): number {
    return this.#nowMs;
  }

  get isEmpty(): boolean {
    return this.#heap.length === 0;
  }

  /** A time in the past means now, after what is already due. */
  at(atMs: number, action: () => void, isVoid?: () => boolean): void {
    const entry = { atMs: Math.max(atMs, this.#nowMs), order: this.#planned++, action, isVoid };
    let index = this.#heap.length;
    while (index > 0) {
      const parent = this.#heap[(index - 1) >> 1];
      if (!parent || !isBefore(entry, parent)) break;
      this.#heap[index] = parent;
      index = (index - 1) >> 1;
    }
    this.#heap[index] = entry;
  }

  /** Runs the next action if it is due by then, and says whether it did. */
  runNext(untilMs: number): boolean {
    const first = this.#heap[0];
    if (!first || first.atMs > untilMs) return false;
    this.#removeFirst();
    if (first.isVoid?.()) return true;
    this.#actionsNow = first.atMs === this.#nowMs ? this.#actionsNow + 1 : 0;
    assert(this.#actionsNow < mostActionsPerInstant, "virtual time moves on");
    this.#nowMs = first.atMs;
    first.action();
    return true;
  }

  /** Runs all that is due by then, and leaves the clock there. */
  runUntil(untilMs: number): void {
    while (this.runNext(untilMs));
    this.#nowMs = Math.max(this.#nowMs, untilMs);
  }

  #removeFirst(): void {
    const last = this.#heap.pop();
    if (!last || this.#heap.length === 0) return;
    let index = 0;
    for (;;) {
      const left = this.#heap[2 * index + 1];
      const right = this.#heap[2 * index + 2];
      const child = left && right && isBefore(right, left) ? right : left;
      if (!child || !isBefore(child, last)) break;
      this.#heap[index] = child;
      index = 2 * index + (child === left ? 1 : 2);
    }
    this.#heap[index] = last;
  }
}

/** One pending wake-up, for a service whose next deadline keeps moving. */
export class Alarm {
  readonly #agenda: Agenda;
  readonly #ring: () => void;
  #dueAtMs = Number.POSITIVE_INFINITY;
  /** The times of this alarm's entries in the agenda, falling. An entry cannot be taken out, so it is reused. */
  readonly #entries: number[] = [];

  constructor(agenda: Agenda, ring: () => void) {
    this.#agenda = agenda;
    this.#ring = ring;
  }

  /** Replaces the time set before. Infinity turns the alarm off. */
  set(atMs: number): void {
    this.#dueAtMs = Math.max(atMs, this.#agenda.nowMs);
    if (this.#dueAtMs >= (this.#entries.at(-1) ?? Number.POSITIVE_INFINITY)) return;
    this.#entries.push(this.#dueAtMs);
    this.#agenda.at(this.#dueAtMs, this.#fire, this.#isEarly);
  }

  /** Takes the entry whose turn has come, and plans another if the alarm has been set later since. */
  readonly #isEarly = (): boolean => {
    if (this.#entries.pop() === this.#dueAtMs) return false;
    this.set(this.#dueAtMs);
    return true;
  };

  readonly #fire = (): void => {
    this.#dueAtMs = Number.POSITIVE_INFINITY;
    this.#ring();
  };
}

function isBefore(a: Entry, b: Entry): boolean {
  return a.atMs < b.atMs || (a.atMs === b.atMs && a.order < b.order);
}
