import { Heap, type HeapItem } from "../core/collections/heap.js";
import { assert } from "../core/errors.js";

interface Entry {
  readonly action: () => void;
  /** A cancelled entry is dropped without moving the clock. */
  readonly isCancelled: (() => boolean) | undefined;
}

/** The entries that are due at one time. Most share their time with many others, so the heap orders buckets. */
interface Bucket extends HeapItem {
  readonly atMs: number;
  /** In the order in which they were scheduled. */
  readonly entries: Entry[];
  taken: number;
}

/** Far above any real burst. Services that answer each other for ever over a bus without latency reach it. */
const mostActionsPerBucket = 10_000_000;

/**
 * The clock of a discrete-event simulation: it runs actions in the order of their times, and skips the time between.
 */
export class VirtualTimerQueue {
  readonly #heap = new Heap<Bucket>((a, b) => a.atMs < b.atMs);
  readonly #buckets = new Map<number, Bucket>();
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
  at(wantedMs: number, action: () => void, isCancelled?: () => boolean): void {
    const atMs = Math.max(wantedMs, this.#nowMs);
    let bucket = this.#buckets.get(atMs);
    if (!bucket) {
      bucket = { atMs, entries: [], taken: 0, position: -1 };
      this.#buckets.set(atMs, bucket);
      this.#heap.set(bucket);
    }
    bucket.entries.push({ action, isCancelled });
  }

  /** Runs or drops one entry if any is due by then, and says whether it did. */
  runNext(untilMs: number): boolean {
    const bucket = this.#heap.first;
    if (!bucket || bucket.atMs > untilMs) return false;
    const entry = bucket.entries[bucket.taken++];
    assert(bucket.taken < mostActionsPerBucket, "virtual time moves on");
    if (!entry) {
      this.#heap.delete(bucket);
      this.#buckets.delete(bucket.atMs);
      // A bucket that was made long ago is in V8's old generation, and would keep its young entries from being collected.
      bucket.entries.length = 0;
    } else if (!entry.isCancelled?.()) {
      this.#nowMs = bucket.atMs;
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

/** A timer that is cheap to set again and again, for a service whose next deadline keeps moving. */
export class ResettableTimer {
  readonly #timers: VirtualTimerQueue;
  readonly #action: () => void;
  #dueAtMs = Number.POSITIVE_INFINITY;
  /** The times of its entries in the queue, latest first. An entry cannot be removed, so it is reused. */
  readonly #entries: number[] = [];

  constructor(timers: VirtualTimerQueue, action: () => void) {
    this.#timers = timers;
    this.#action = action;
  }

  /** Replaces the time set before. Infinity turns it off. */
  set(atMs: number): void {
    this.#dueAtMs = Math.max(atMs, this.#timers.nowMs);
    if (this.#dueAtMs >= (this.#entries.at(-1) ?? Number.POSITIVE_INFINITY)) return;
    this.#entries.push(this.#dueAtMs);
    this.#timers.at(this.#dueAtMs, this.#fire, this.#isEarly);
  }

  /** Cancels the entry that has come due, and schedules another, if the deadline has moved since it was made. */
  readonly #isEarly = (): boolean => {
    if (this.#entries.pop() === this.#dueAtMs) return false;
    this.set(this.#dueAtMs);
    return true;
  };

  readonly #fire = (): void => {
    this.#dueAtMs = Number.POSITIVE_INFINITY;
    this.#action();
  };
}
