import { probeIntervalMs } from "./settings.js";

/**
 * Measures silence on one topic with a clock of its own, which advances only while markers keep coming back through
 * every partition. So an outage of the broker, a backlog, a pause or a failover makes nobody look silent.
 */
export class Liveness<Party> {
  #flowedMs = 0;
  readonly #heardMs = new Map<Party, number>();
  #round = 0;
  #lastReturned = 0;
  #sentMs = -Infinity;
  #creditMs = 0;
  #missing = new Set<number>();

  get flowedMs(): number {
    return this.#flowedMs;
  }

  get roundsBehind(): number {
    return Math.max(0, this.#round - this.#lastReturned - 1);
  }

  get size(): number {
    return this.#heardMs.size;
  }

  heard(party: Party): void {
    this.#heardMs.set(party, this.#flowedMs);
  }

  /** Starts to measure its silence, unless that has begun. */
  watch(party: Party): void {
    if (!this.#heardMs.has(party)) this.heard(party);
  }

  forget(party: Party): void {
    this.#heardMs.delete(party);
  }

  silenceMs(party: Party): number {
    return this.#flowedMs - (this.#heardMs.get(party) ?? this.#flowedMs);
  }

  silentLongerThan(limitMs: (party: Party) => number): Party[] {
    const silent: Party[] = [];
    for (const [party, heardMs] of this.#heardMs) if (this.#flowedMs - heardMs > limitMs(party)) silent.push(party);
    return silent;
  }

  /** Returns the number for its markers. The time since the last round counts only if both rounds come back. */
  startRound(partitions: number, nowMs: number): number {
    const gapMs = nowMs - this.#sentMs;
    this.#creditMs = this.#missing.size === 0 && gapMs <= 2 * probeIntervalMs ? gapMs : 0;
    this.#sentMs = nowMs;
    this.#missing = new Set(Array.from({ length: partitions }, (_, partition) => partition));
    return ++this.#round;
  }

  /** Returns whether this marker completes its round. */
  markerReturned(round: number, partition: number): boolean {
    this.#lastReturned = round;
    if (round !== this.#round || !this.#missing.delete(partition) || this.#missing.size > 0) return false;
    this.#flowedMs += this.#creditMs;
    return true;
  }
}
