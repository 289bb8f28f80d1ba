import { assert } from "../core/errors.js";
import { Heap, type HeapItem } from "../core/heap.js";

interface Entry {
  readonly action: () => void;
  /** Whether it has lost its point, and is to be dropped without moving the clock. */
  readonly isVoid: (() => boolean) | undefined;
}

/** Most actions share their moment with many others, so the heap orders moments and not actions. */
interface Moment extends HeapItem {
  readonly atMs: number;
  /** In the order in which they were planned. */
  readonly entries: Entry[];
  taken: number;
}

/** Far above any real burst. Services that answer each other for ever over a bus without latency reach it. */
const mostActionsPerMoment = 10_000_000;

/** Virtual time: actions happen in the order of their times, and the time between them costs nothing. */
export class Agenda {
  readonly #heap = new Heap<Moment>((a, b) => a.atMs < b.atMs);
  readonly #moments = new Map<number, Moment>();
  #nowMs: number;

  constructor(startMs: number) {
    this.#nowMs = startMs;
  }

  get nowMs(): number {
    return this.#nowMs;
  }

  get isEmpty(): boolean {
    return this.#heap.size === 0;
  }

  /** A time in the past means now, after what is already due. */
  at(wantedMs: number, action: () => void, isVoid?: () => boolean): void {
    const atMs = Math.max(wantedMs, this.#nowMs);
    let moment = this.#moments.get(atMs);
    if (!moment) {
      moment = { atMs, entries: [], taken: 0, position: -1 };
      this.#moments.set(atMs, moment);
      this.#heap.set(moment);
    }
    moment.entries.push({ action, isVoid });
  }

  /** Takes one step if any is due by then, and says whether it did. */
  runNext(untilMs: number): boolean {
    const moment = this.#heap.first;
    if (!moment || moment.atMs > untilMs) return false;
    const entry = moment.entries[moment.taken++];
    assert(moment.taken < mostActionsPerMoment, "virtual time moves on");
    if (!entry) {
      this.#heap.delete(moment);
      this.#moments.delete(moment.atMs);
      // A moment that was planned long ago is in the old heap, and would keep its young entries from being collected.
      moment.entries.length = 0;
    } else if (!entry.isVoid?.()) {
      this.#nowMs = moment.atMs;
      entry.action();
    }
    return true;
  }

  /** Runs all that is due by then, and leaves the clock there. */
  runUntil(untilMs: number): void {
    while (this.runNext(untilMs));
    this.#nowMs = Math.max(this.#nowMs, untilMs);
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
