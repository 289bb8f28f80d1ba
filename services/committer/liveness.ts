import { probeIntervalMs } from "./settings.js";

/**
 * The failure detector for the senders on one topic. It measures silence on a clock of its own, which advances only
 * while the committer's markers keep coming back through every partition. So an outage of the broker, a pause or a
 * failover makes nobody look silent. How late the markers are does not matter, as long as they keep coming.
 *
 * A marker's round is the time at which it was sent. All times are on the cluster's clock.
 */
export class Liveness<Party> {
  #flowedMs = 0;
  readonly #heardMs = new Map<Party, number>();
  #lastRound = -Infinity;
  /** For each partition, the latest round that has come back. */
  readonly #returned: number[] = [];
  /** The partitions that have returned no new marker since the clock last advanced. */
  readonly #awaited = new Set<number>();
  #advancedAtMs: number | null = null;
  /** The latest round that has come back through every partition, and how long that took. */
  #completed: { readonly round: number; readonly tookMs: number } | null = null;

  get flowedMs(): number {
    return this.#flowedMs;
  }

  get size(): number {
    return this.#heardMs.size;
  }

  /** How long a message waits to be read, in the slowest partition. It keeps growing while no marker comes back. */
  lagMs(nowMs: number): number {
    if (this.#completed === null || this.size === 0) return 0;
    const { round, tookMs } = this.#completed;
    return Math.max(tookMs, nowMs - (round + probeIntervalMs));
  }

  heard(party: Party): void {
    // No markers are sent while nobody is watched, and that time is not lag.
    if (this.size === 0) this.#completed = null;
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

  /** Returns the round to put in the markers. Rounds must be at least `probeIntervalMs` apart. */
  startRound(partitions: number, nowMs: number): number {
    while (this.#returned.length < partitions) this.#awaited.add(this.#returned.push(-Infinity) - 1);
    this.#completed ??= { round: nowMs, tookMs: 0 };
    this.#lastRound = nowMs;
    return nowMs;
  }

  /** Returns whether the clock has advanced, so that it is worth looking for silent parties. */
  markerReturned(round: number, partition: number, nowMs: number): boolean {
    if (round > this.#lastRound || round <= (this.#returned[partition] ?? Infinity)) return false;
    this.#returned[partition] = round;
    const slowest = Math.min(...this.#returned);
    if (slowest > (this.#completed?.round ?? Infinity)) this.#completed = { round: slowest, tookMs: nowMs - slowest };

    this.#awaited.delete(partition);
    if (this.#awaited.size > 0) return false;
    // One marker vouches for one probe interval, however long it took. And markers that an outage has held back arrive
    // together, ahead of the heartbeats that it held back too, so they vouch for no more time than has really passed.
    this.#flowedMs += Math.min(probeIntervalMs, nowMs - (this.#advancedAtMs ?? nowMs));
    this.#advancedAtMs = nowMs;
    for (const each of this.#returned.keys()) this.#awaited.add(each);
    return true;
  }
}
