/**
 * Nodes by lowest score, then by lowest rank. It is a binary heap in one flat array of numbers: each placement sinks a
 * node through every level, and among 50,000 nodes a heap of objects waits on memory four times a level.
 */

import { Heap, type HeapItem } from "../../core/collections/heap.js";
import type { Node } from "../../core/model/nodes.js";

/** What a place in the heap holds, as offsets. */
const [score, rank, slot, stride] = [0, 1, 2, 3];

export class Ranking {
  readonly #heap: number[] = [];
  /** A node keeps its slot while it moves in the heap. */
  readonly #slots = new Map<Node, number>();
  readonly #freeSlots: number[] = [];
  /** By slot. */
  readonly #nodes: Node[] = [];
  readonly #places: number[] = [];
  readonly #rankOf: (node: Node) => number;

  constructor(rankOf: (node: Node) => number) {
    this.#rankOf = rankOf;
  }

  get size(): number {
    return this.#slots.size;
  }

  get nodes(): Iterable<Node> {
    return this.#slots.keys();
  }

  /** Returns whether the node is new here. */
  set(node: Node, newScore: number): boolean {
    const known = this.#slots.get(node);
    if (known !== undefined) {
      const place = this.#places[known] as number;
      if (this.#read(place, score) !== newScore) this.#settle(place, newScore, this.#read(place, rank), known);
      return false;
    }
    const taken = this.#freeSlots.pop() ?? this.#nodes.length;
    this.#nodes[taken] = node;
    this.#places[taken] = this.size;
    this.#slots.set(node, taken);
    this.#heap.push(0, 0, 0);
    this.#settle(this.size - 1, newScore, this.#rankOf(node), taken);
    return true;
  }

  delete(node: Node): void {
    const freed = this.#slots.get(node);
    if (freed === undefined) return;
    this.#slots.delete(node);
    this.#freeSlots.push(freed);
    const [place, last] = [this.#places[freed] as number, this.size];
    if (place < last) this.#settle(place, this.#read(last, score), this.#read(last, rank), this.#read(last, slot));
    this.#heap.length = last * stride;
  }

  /** Visits the nodes in order until `visit` returns true, at a cost that follows the number visited. */
  walk(visit: (node: Node) => boolean): void {
    if (this.size === 0 || visit(this.#nodeAt(0))) return;
    const frontier = new Heap<HeapItem & { place: number }>((a, b) => this.#outranks(a.place, b.place));
    for (let place = 0; ; ) {
      for (let child = 2 * place + 1; child <= 2 * place + 2 && child < this.size; child++) {
        frontier.set({ place: child, position: -1 });
      }
      const next = frontier.first;
      if (next === undefined || visit(this.#nodeAt(next.place))) return;
      frontier.delete(next);
      place = next.place;
    }
  }

  /** Finds the place for an entry, starting from one that is vacant. */
  #settle(start: number, ownScore: number, ownRank: number, ownSlot: number): void {
    const { size } = this;
    let place = start;
    while (place > 0 && !this.#isBefore((place - 1) >> 1, ownScore, ownRank))
      place = this.#move((place - 1) >> 1, place);
    const rose = place !== start;
    for (let child = 2 * place + 1; !rose && child < size; child = 2 * place + 1) {
      if (child + 1 < size && this.#outranks(child + 1, child)) child++;
      if (!this.#isBefore(child, ownScore, ownRank)) break;
      place = this.#move(child, place);
    }
    this.#write(place, ownScore, ownRank, ownSlot);
  }

  #isBefore(place: number, otherScore: number, otherRank: number): boolean {
    const own = this.#read(place, score);
    return own === otherScore ? this.#read(place, rank) < otherRank : own < otherScore;
  }

  #outranks(place: number, other: number): boolean {
    return this.#isBefore(place, this.#read(other, score), this.#read(other, rank));
  }

  /** Returns the place that is left vacant. */
  #move(from: number, to: number): number {
    this.#write(to, this.#read(from, score), this.#read(from, rank), this.#read(from, slot));
    return from;
  }

  #nodeAt(place: number): Node {
    return this.#nodes[this.#read(place, slot)] as Node;
  }

  #read(place: number, field: number): number {
    return this.#heap[place * stride + field] as number;
  }

  #write(place: number, newScore: number, newRank: number, newSlot: number): void {
    const at = place * stride;
    this.#heap[at + score] = newScore;
    this.#heap[at + rank] = newRank;
    this.#heap[at + slot] = newSlot;
    this.#places[newSlot] = place;
  }
}
