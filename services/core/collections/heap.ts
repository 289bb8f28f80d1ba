/** An item knows its own place, so that it can be moved or removed without a search. -1 is outside. */
export interface HeapItem {
  position: number;
}

/** A binary heap. `before` says whether its first argument comes out sooner. */
export class Heap<Item extends HeapItem> {
  readonly #items: Item[] = [];
  readonly #before: (a: Item, b: Item) => boolean;

  constructor(before: (a: Item, b: Item) => boolean) {
    this.#before = before;
  }

  get size(): number {
    return this.#items.length;
  }

  get first(): Item | undefined {
    return this.#items[0];
  }

  /** Adds the item, or moves it after its key has changed. */
  set(item: Item): void {
    if (item.position < 0) item.position = this.#items.push(item) - 1;
    this.#settle(item);
  }

  delete(item: Item): void {
    if (item.position < 0) return;
    const last = this.#items.pop();
    if (last !== undefined && last !== item) {
      last.position = item.position;
      this.#settle(last);
    }
    item.position = -1;
  }

  #settle(item: Item): void {
    const items = this.#items;
    let position = item.position;
    while (position > 0) {
      const parent = items[(position - 1) >> 1] as Item;
      if (!this.#before(item, parent)) break;
      position = this.#move(parent, position);
    }
    const rose = position !== item.position;
    while (!rose && 2 * position + 1 < items.length) {
      let child = items[2 * position + 1] as Item;
      const right = 2 * position + 2 < items.length ? (items[2 * position + 2] as Item) : child;
      if (right !== child && this.#before(right, child)) child = right;
      if (!this.#before(child, item)) break;
      position = this.#move(child, position);
    }
    this.#move(item, position);
  }

  /** Returns the place that the item left. */
  #move(item: Item, position: number): number {
    const left = item.position;
    this.#items[position] = item;
    item.position = position;
    return left;
  }
}

/** When each of some things is due. */
export class TimerQueue<Key> {
  readonly #entries = new Map<Key, HeapItem & { readonly key: Key; readonly order: number; dueMs: number }>();
  readonly #heap = new Heap<HeapItem & { readonly key: Key; readonly order: number; dueMs: number }>(
    (a, b) => (a.dueMs - b.dueMs || a.order - b.order) < 0,
  );
  #added = 0;

  get nextMs(): number {
    return this.#heap.first?.dueMs ?? Infinity;
  }

  /** Infinity takes it off. */
  set(key: Key, dueMs: number): void {
    const known = this.#entries.size === 0 ? undefined : this.#entries.get(key);
    if (dueMs === Infinity) {
      if (known === undefined) return;
      this.#heap.delete(known);
      this.#entries.delete(key);
      return;
    }
    const entry = known ?? { key, order: this.#added++, dueMs, position: -1 };
    entry.dueMs = dueMs;
    this.#entries.set(key, entry);
    this.#heap.set(entry);
  }

  /** Takes off all that is due, earliest first, with whatever becomes due in the meantime. */
  *takeDue(nowMs: number): Generator<Key> {
    for (let key = this.take(nowMs); key !== undefined; key = this.take(nowMs)) yield key;
  }

  /** Takes off the earliest thing that is due. */
  take(nowMs: number): Key | undefined {
    const first = this.#heap.first;
    if (first === undefined || first.dueMs > nowMs) return undefined;
    this.set(first.key, Infinity);
    return first.key;
  }
}
