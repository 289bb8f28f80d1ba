const windowMs = 60_000;

/** Counts by key within each minute. The limit on all keys together also bounds its memory. */
export class RateLimit {
  readonly #mostPerKey: number;
  readonly #mostInAll: number;
  readonly #counts = new Map<string, number>();
  #total = 0;
  #windowEndsMs = 0;

  constructor(mostPerKey: number, mostInAll: number) {
    this.#mostPerKey = mostPerKey;
    this.#mostInAll = mostInAll;
  }

  /** Counts one more, unless that would pass a limit. */
  allows(key: string): boolean {
    if (performance.now() >= this.#windowEndsMs) {
      this.#windowEndsMs = performance.now() + windowMs;
      this.#counts.clear();
      this.#total = 0;
    }
    const count = this.#counts.get(key) ?? 0;
    if (count >= this.#mostPerKey || this.#total >= this.#mostInAll) return false;
    this.#counts.set(key, count + 1);
    this.#total++;
    return true;
  }
}
