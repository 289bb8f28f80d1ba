import { present } from "../../services/core/errors.js";
import { seededRandom } from "../../services/simulator/random.js";

/** Seeded choices. */
export class Random {
  readonly #next: () => number;

  constructor(seed: number, purpose: string) {
    this.#next = seededRandom(seed, purpose);
  }

  chance(probability: number): boolean {
    return probability > 0 && this.#next() < probability;
  }

  /** Both ends included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.#next() * (most - least + 1));
  }

  pick<Item>(items: readonly Item[]): Item {
    return present(items[this.between(0, items.length - 1)], "something to pick");
  }

  sometimes<Value>(probability: number, value: Value): Value | null {
    return this.chance(probability) ? value : null;
  }

  some<Item>(probability: number, items: Iterable<Item>): Item[] {
    return [...items].filter(() => this.chance(probability));
  }
}
