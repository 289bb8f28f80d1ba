/**
 * Deals out the turns of one pass. It merges the backlog into the order of the units that are awake, by keeping the
 * first unit of each bucket in that order.
 */

import type { ApplicationAccount } from "../../core/queues/accounts.js";
import type { FairOrder } from "../../core/queues/fair-order.js";
import type { Backlog, Bucket } from "../demand/backlog.js";
import type { Unit } from "../demand/units.js";

/** A bucket that this pass has not yet found to be blocked. */
interface OpenBucket {
  /** Its units that are still worth a turn. */
  units: FairOrder<Unit>;
  /** The one of them that is in the pass's order. */
  head: Unit | undefined;
}

export class Turns {
  readonly #backlog: Backlog;
  readonly #order: FairOrder<Unit>;
  readonly #open = new Map<Bucket, OpenBucket>();
  readonly #buckets = new Map<Unit, Bucket>();
  /** Units from further back in their buckets, added to the order for one comparison to break ties in share. */
  readonly #tieBreakers: Unit[] = [];
  readonly #mayPlace: (bucket: Bucket, first: Unit) => boolean;
  /** The bucket whose unit has the present turn. */
  #serving: Bucket | undefined;

  constructor(backlog: Backlog, order: FairOrder<Unit>, mayPlace: (bucket: Bucket, first: Unit) => boolean) {
    this.#backlog = backlog;
    this.#order = order;
    this.#mayPlace = mayPlace;
    backlog.settle();
    for (const bucket of backlog.uncappedBuckets()) {
      this.#open.set(bucket, { units: bucket.order, head: undefined });
      this.#advance(bucket);
    }
  }

  /**
   * Whose turn it is. Where shares tie, the first of a bucket can belong to another user or application, and hide a unit
   * that should go before the present first. So before a turn that may place something, each bucket is also asked for
   * its first units of those.
   */
  next(): Unit | undefined {
    for (;;) {
      const { first } = this.#order;
      if (first === undefined) return undefined;
      this.#serving = this.#buckets.get(first);
      if (this.#serving !== undefined && !this.#mayPlace(this.#serving, first)) return first;
      const { account } = first.request;
      for (const bucket of this.#backlog.bucketsBeside(account)) this.#addTieBreakers(bucket, account);
      if (this.#order.first === first) return first;
    }
  }

  bucketOf(unit: Unit): Bucket | undefined {
    return this.#buckets.get(unit);
  }

  /** To be called after each turn, with the account of the application that was given something. */
  update(served: ApplicationAccount | null): void {
    while (this.#tieBreakers.length > 0) this.#withdraw(this.#tieBreakers.pop());
    if (this.#serving !== undefined) this.#advance(this.#serving);
    if (served === null) return;
    for (const bucket of this.#backlog.bucketsBeside(served)) {
      this.#open.get(bucket)?.units.touch(served);
      this.#advance(bucket);
    }
  }

  /** The bucket gets no more turns in this pass. */
  close(bucket: Bucket): void {
    this.#withdraw(this.#open.get(bucket)?.head);
    this.#open.delete(bucket);
  }

  /** Of its units that are still worth a turn, only these get one. */
  narrow(bucket: Bucket, units: readonly Unit[]): void {
    const open = this.#open.get(bucket);
    const left = units.filter((unit) => open?.units.has(unit));
    if (open === undefined || left.length === 0) this.close(bucket);
    else open.units = this.#backlog.orderOf(left);
  }

  /** The unit has left its bucket, and keeps its place in the order on its own. */
  release(unit: Unit): void {
    this.#buckets.delete(unit);
  }

  /** Puts the bucket's present first into the order, in place of its last. */
  #advance(bucket: Bucket): void {
    const open = this.#open.get(bucket);
    if (open === undefined) return;
    const { units } = open;
    while (units.first !== undefined && units.first.bucket !== bucket) units.delete(units.first);
    const { first } = units;
    if (first === open.head) return;
    this.#withdraw(open.head);
    open.head = first;
    if (first !== undefined) this.#enter(first, bucket);
  }

  #addTieBreakers(bucket: Bucket, account: ApplicationAccount): void {
    const open = this.#open.get(bucket);
    for (const unit of open?.units.firstsAround(account) ?? []) {
      if (unit === open?.head || this.#order.has(unit) || unit.bucket !== bucket) continue;
      this.#tieBreakers.push(unit);
      this.#enter(unit, bucket);
    }
  }

  #enter(unit: Unit, bucket: Bucket): void {
    this.#buckets.set(unit, bucket);
    this.#order.add(unit);
  }

  #withdraw(head: Unit | undefined): void {
    if (head !== undefined && this.#buckets.delete(head)) this.#order.delete(head);
  }
}
