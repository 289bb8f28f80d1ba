/**
 * Deals out the turns of one pass. It merges the backlog into the order of the units that are awake, by keeping the
 * first unit of each bucket in that order.
 */

import type { Application } from "../../core/model/state.js";
import type { Backlog, Bucket } from "../demand/backlog.js";
import type { Unit } from "../demand/units.js";
import type { FairOrder } from "./fair-order.js";

export class Turns {
  readonly #order: FairOrder;
  /** The buckets that this pass has not yet found to be blocked, each with its unit that is in the order. */
  readonly #open = new Map<Bucket, Unit | undefined>();
  readonly #buckets = new Map<Unit, Bucket>();
  /** Units from further back in their buckets, added to the order for one comparison to break ties in share. */
  readonly #tieBreakers: Unit[] = [];

  constructor(backlog: Backlog, order: FairOrder) {
    this.#order = order;
    backlog.settle();
    for (const bucket of backlog.buckets) this.#open.set(bucket, undefined);
    this.update(null);
  }

  /**
   * Whose turn it is. Where shares tie, the first of a bucket can belong to another queue, user or application, and
   * hide a unit that should go before the present first. So each bucket is also asked for its first units of those.
   */
  next(): Unit | undefined {
    for (;;) {
      const { first } = this.#order;
      if (first === undefined) return undefined;
      for (const bucket of this.#open.keys()) this.#addTieBreakers(bucket, first.application);
      if (this.#order.first === first) return first;
    }
  }

  bucketOf(unit: Unit): Bucket | undefined {
    return this.#buckets.get(unit);
  }

  /** To be called after each turn, with the application that was given something. */
  update(served: Application | null): void {
    while (this.#tieBreakers.length > 0) this.#withdraw(this.#tieBreakers.pop());
    for (const [bucket, head] of this.#open) {
      if (served !== null) bucket.order.touch(served);
      const { first } = bucket.order;
      if (first === head) continue;
      this.#withdraw(head);
      this.#open.set(bucket, first);
      if (first === undefined) continue;
      this.#buckets.set(first, bucket);
      this.#order.add(first);
    }
  }

  /** The bucket gets no more turns in this pass. */
  close(bucket: Bucket): void {
    this.#withdraw(this.#open.get(bucket));
    this.#open.delete(bucket);
  }

  /** The unit has left its bucket, and keeps its place in the order on its own. */
  release(unit: Unit): void {
    this.#buckets.delete(unit);
  }

  #addTieBreakers(bucket: Bucket, application: Application): void {
    for (const unit of bucket.order.firstsAround(application)) {
      if (this.#order.has(unit)) continue;
      this.#tieBreakers.push(unit);
      this.#buckets.set(unit, bucket);
      this.#order.add(unit);
    }
  }

  #withdraw(head: Unit | undefined): void {
    if (head !== undefined && this.#buckets.delete(head)) this.#order.delete(head);
  }
}
