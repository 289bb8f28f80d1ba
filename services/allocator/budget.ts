/** Paces work that looks at the whole cluster, so that it takes a bounded part of an allocator's time. */
export class Budget {
  /** Until then it is spent. */
  paidUntilMs = -Infinity;
  readonly #looksPerMs: number;
  readonly #burstMs: number;

  /** It earns so many looks at a node or a container in each millisecond, and saves up for at most `burstMs`. */
  constructor(looksPerMs: number, burstMs: number) {
    this.#looksPerMs = looksPerMs;
    this.#burstMs = burstMs;
  }

  allows(nowMs: number): boolean {
    return this.paidUntilMs <= nowMs;
  }

  spend(looks: number, nowMs: number): void {
    this.paidUntilMs = Math.max(this.paidUntilMs, nowMs - this.#burstMs) + looks / this.#looksPerMs;
  }
}
