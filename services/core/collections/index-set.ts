import { InputError } from "../errors.js";

/** From `from` up to, and without, `to`. */
export type IndexRange = readonly [from: number, to: number];

/** A set of a request's indexes. It is kept as ranges, so ten million in a row cost as little as one. */
export class IndexSet {
  /** The `from` and `to` of each range in turn, strictly ascending: ranges that touch are one. */
  readonly #bounds: number[] = [];
  #size = 0;

  static range(from: number, to: number): IndexSet {
    const set = new IndexSet();
    set.#fill(from, to, true);
    return set;
  }

  static of(ranges: Iterable<IndexRange>): IndexSet {
    const set = new IndexSet();
    for (const [from, to] of [...ranges].sort((a, b) => a[0] - b[0])) set.#fill(from, to, true);
    return set;
  }

  /** Reads `7,13-14`, where a range includes both its ends. The empty text is the empty set. */
  static parse(text: string): IndexSet {
    const parts = text.trim() === "" ? [] : text.split(",");
    return IndexSet.of(
      parts.map((part) => {
        const [, first, last = first] = /^\s*(\d{1,10})\s*(?:-\s*(\d{1,10})\s*)?$/.exec(part) ?? [];
        if (first === undefined) throw new InputError("expected indexes and ranges, such as 7,13-14");
        if (Number(last) < Number(first)) throw new InputError(`the range ${first}-${last} runs backwards`);
        return [Number(first), Number(last) + 1];
      }),
    );
  }

  get size(): number {
    return this.#size;
  }

  /** One more than the highest index, or 0. */
  get end(): number {
    return this.#bounds.at(-1) ?? 0;
  }

  has(index: number): boolean {
    return this.#boundsBelow(index + 1) % 2 === 1;
  }

  add(index: number): void {
    this.#fill(index, index + 1, true);
  }

  delete(index: number): void {
    this.#fill(index, index + 1, false);
  }

  addAll(other: IndexSet): void {
    for (const [from, to] of other.ranges()) this.#fill(from, to, true);
  }

  deleteAll(other: IndexSet): void {
    for (const [from, to] of other.ranges()) this.#fill(from, to, false);
  }

  /** Drops the highest indexes until at most `size` are left. */
  truncate(size: number): void {
    while (this.#size > size) {
      const from = this.#bounds.at(-2) as number;
      this.#fill(Math.max(from, this.end - (this.#size - size)), this.end, false);
    }
  }

  /** Takes time by this set's ranges and the result's, so call it on the smaller set. */
  intersection(other: IndexSet): IndexSet {
    const common = new IndexSet();
    const bounds = other.#bounds;
    for (const [from, to] of this.ranges()) {
      const below = other.#boundsBelow(from + 1);
      for (let i = below - (below % 2); (bounds[i] ?? to) < to; i += 2) {
        common.#fill(Math.max(from, bounds[i] as number), Math.min(to, bounds[i + 1] as number), true);
      }
    }
    return common;
  }

  /** Lowest first. */
  *ranges(): Generator<IndexRange> {
    for (let i = 0; i < this.#bounds.length; i += 2) yield [this.#bounds[i] as number, this.#bounds[i + 1] as number];
  }

  /** Lowest first. */
  *values(): Generator<number, undefined> {
    for (const [from, to] of this.ranges()) for (let index = from; index < to; index++) yield index;
  }

  /** As `parse` reads it. */
  toString(): string {
    return Array.from(this.ranges(), ([from, to]) => (to - from === 1 ? from : `${from}-${to - 1}`)).join();
  }

  /** Puts a whole range into the set, or takes it out. An odd number of bounds before a place means "inside". */
  #fill(from: number, to: number, inside: boolean): void {
    if (from >= to) return;
    const bounds = this.#bounds;
    const [first, last] = [this.#boundsBelow(from), this.#boundsBelow(to + 1)];
    let covered = last % 2 === 1 ? to : 0;
    if (first % 2 === 1) covered -= from;
    for (let i = first; i < last; i++) covered += (i % 2 === 1 ? 1 : -1) * (bounds[i] as number);
    this.#size += (inside ? to - from : 0) - covered;
    const edges: number[] = [];
    if ((first % 2 === 1) !== inside) edges.push(from);
    if ((last % 2 === 1) !== inside) edges.push(to);
    bounds.splice(first, last - first, ...edges);
  }

  #boundsBelow(value: number): number {
    let [low, high] = [0, this.#bounds.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#bounds[middle] as number) < value) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
