/**
 * The backlog holds the units that wait for room, and so may reserve it or have it taken back for them. Units of one
 * queue that would all get the same answer from the nodes and limits share a bucket. A pass tries only the first of
 * each bucket, so a long backlog costs no more than a short one.
 */

import { Heap, type HeapItem } from "../../core/collections/heap.js";
import { type Amounts, lacking } from "../../core/model/amounts.js";
import { type Application, preemptionsFor, waitStartMs } from "../../core/model/applications.js";
import type { State } from "../../core/model/state.js";
import { limitPassed } from "../../core/placement/rules/queue-limits.js";
import { classOf, limitKeyOf } from "../../core/placement/scheduling-class.js";
import type { ApplicationAccount, QueueAccount, UserAccount } from "../../core/queues/accounts.js";
import { FairOrder } from "../../core/queues/fair-order.js";
import type { Pool } from "../../core/queues/pools.js";
import { longestRunMs } from "../../core/reservations/outlook.js";
import { sizeOfTurn } from "../../core/reservations/precedence.js";
import { addTo } from "../../core/usage/tags.js";
import type { CandidateSet, NodeIndex } from "../node-index/node-index.js";
import type { BackfillWindow } from "../reserve/holds.js";
import type { RunTimes } from "../reserve/run-times.js";
import { sharesBucket, type Unit } from "./units.js";

/** Blocked units, in the fair order. */
export interface Bucket {
  readonly key: string;
  /**
   * The nodes with room for any of its units. Null for units that no one try can stand for. Those are woken by keys, and
   * are here only so that room can be reserved or taken back for them.
   */
  readonly candidates: CandidateSet | null;
  readonly pool: Pool;
  /** Of one container, or of a whole gang. */
  readonly size: Amounts;
  readonly units: Set<Unit>;
  order: FairOrder<Unit>;
  /** Its units that have a time limit, shortest first. */
  readonly limited: Heap<Entry>;
  /** How many of its units each user has. */
  readonly users: Map<string, number>;
}

interface Entry extends HeapItem {
  readonly runMs: number;
  readonly candidates: CandidateSet;
  readonly wait: Wait;
  /** What it is filed under, since its application can move to another queue before it is taken out. */
  readonly user: UserAccount;
  readonly caps: ReturnType<typeof capsOf>;
}

interface Wait extends HeapItem {
  readonly unit: Unit;
  readonly startMs: number;
}

export class Backlog {
  readonly #state: State;
  readonly #buckets = new Map<string, Bucket>();
  /** Each bucket is in one of these two. A capped one waits, unseen by passes, until the account that caps it changes. */
  readonly #uncapped = new Set<Bucket>();
  readonly #capped = new Map<QueueAccount | UserAccount, Set<Bucket>>();
  readonly #entries = new Map<Unit, Entry>();
  /** How many units each user has in each bucket. */
  readonly #byUser = new Map<UserAccount, Map<Bucket, number>>();
  /** The units of each user in each pool, longest wait first. */
  readonly #waits = new Map<UserAccount, Heap<Wait>>();
  readonly #apart = new WeakSet<Unit>();
  readonly #touched = new Set<Application>();
  #sharesChanged = false;

  constructor(state: State) {
    this.#state = state;
  }

  get size(): number {
    return this.#entries.size;
  }

  get buckets(): Iterable<Bucket> {
    return this.#buckets.values();
  }

  /** Those that no `max` or `userMax` holds back. The others can neither be placed nor reserve. */
  *uncappedBuckets(): Generator<Bucket> {
    for (const bucket of this.#uncapped) {
      const [unit] = bucket.units;
      const passed = bucket.candidates && unit ? limitPassed(this.#state, unit.request, unit.request.size) : null;
      if (passed === null) {
        yield bucket;
        continue;
      }
      const account = passed.limit === "max" ? passed.account.queue : passed.account;
      this.#uncapped.delete(bucket);
      this.#capped.set(account, (this.#capped.get(account) ?? new Set<Bucket>()).add(bucket));
    }
  }

  /** The buckets that have units of the application's user, whose order therefore changes with its use. */
  bucketsBeside({ users }: ApplicationAccount): Iterable<Bucket> {
    return this.#byUser.get(users[0])?.keys() ?? [];
  }

  /** `candidates` are those of the unit's search. */
  add(unit: Unit, candidates: CandidateSet): void {
    const { request, application } = unit;
    const shares = sharesBucket(unit);
    const key = `${shares} ${candidates.key} ${this.#apart.has(unit) ? request.ordinal : circumstancesOf(unit)}`;
    const bucket = this.#buckets.get(key) ?? {
      key,
      candidates: shares ? candidates : null,
      pool: request.pool,
      size: sizeOfTurn(request),
      units: new Set(),
      order: new FairOrder<Unit>(this.#state, []),
      limited: new Heap<Entry>((a, b) => a.runMs < b.runMs),
      users: new Map<string, number>(),
    };
    const wait = { unit, startMs: waitStartMs(request), position: -1 };
    const [user] = request.account.users;
    const entry = {
      runMs: longestRunMs(request),
      candidates,
      wait,
      user,
      caps: capsOf(application),
      position: -1,
    };
    const waits = this.#waits.get(user) ?? new Heap(waitedLonger);
    waits.set(wait);
    this.#waits.set(user, waits);
    if (bucket.units.size === 0) this.#uncapped.add(bucket);
    this.#buckets.set(key, bucket);
    this.#entries.set(unit, entry);
    bucket.units.add(unit);
    bucket.order.add(unit);
    addTo(bucket.users, application.user, 1);
    if (entry.runMs < Infinity) bucket.limited.set(entry);
    unit.bucket = bucket;
    const buckets = this.#byUser.get(user) ?? new Map<Bucket, number>();
    addTo(buckets, bucket, 1);
    this.#byUser.set(user, buckets);
  }

  delete(unit: Unit): void {
    const { bucket } = unit;
    if (bucket === null) return;
    unit.bucket = null;
    const entry = this.#entries.get(unit) as Entry;
    const { user, caps } = entry;
    this.#waits.get(user)?.delete(entry.wait);
    if (this.#waits.get(user)?.size === 0) this.#waits.delete(user);
    bucket.limited.delete(entry);
    this.#entries.delete(unit);
    bucket.units.delete(unit);
    bucket.order.delete(unit);
    addTo(bucket.users, unit.application.user, -1);
    if (bucket.units.size === 0) {
      this.#buckets.delete(bucket.key);
      if (!this.#uncapped.delete(bucket)) for (const account of caps) this.#forgetCap(account, bucket);
    }
    const buckets = this.#byUser.get(user) as Map<Bucket, number>;
    addTo(buckets, bucket, -1);
    if (buckets.size === 0) this.#byUser.delete(user);
  }

  /** A unit that has a reservation can use room that its like cannot, so no other's try stands for it. */
  setApart(unit: Unit, apart: boolean): void {
    if (apart) this.#apart.add(unit);
    else this.#apart.delete(unit);
    const entry = this.#entries.get(unit);
    if (entry === undefined) return;
    this.delete(unit);
    this.add(unit, entry.candidates);
  }

  /** For each user of the pool, the unit that has waited longest, of those that `counts`. */
  longestWaiting(pool: Pool, counts: (unit: Unit) => boolean): Map<UserAccount, Unit> {
    const longest = new Map<UserAccount, Unit>();
    for (const user of this.#waits.keys()) {
      const unit = user.queue.pool === pool ? this.longestWaitingOf(user, counts) : undefined;
      if (unit !== undefined) longest.set(user, unit);
    }
    return longest;
  }

  longestWaitingOf(user: UserAccount, counts: (unit: Unit) => boolean): Unit | undefined {
    const waits = this.#waits.get(user);
    if (waits === undefined) return undefined;
    const passedOver: Wait[] = [];
    for (let first = waits.first; first !== undefined && !counts(first.unit); first = waits.first) {
      passedOver.push(first);
      waits.delete(first);
    }
    const unit = waits.first?.unit;
    for (const wait of passedOver) waits.set(wait);
    return unit;
  }

  /** Whether a try is worth making for the bucket's first, reservations apart. */
  hasRoom({ candidates, pool, size }: Bucket, nodeIndex: NodeIndex): boolean {
    if (candidates === null || lacking(pool.total, pool.used, size) !== null) return false;
    return !nodeIndex.refresh(candidates).isEmpty;
  }

  hasAnyRoom(nodeIndex: NodeIndex): boolean {
    for (const bucket of this.uncappedBuckets()) if (this.hasRoom(bucket, nodeIndex)) return true;
    return false;
  }

  /** The bucket's units whose containers are sure, or expected, to end within the window. */
  endingWithin(bucket: Bucket, { limitMs, expectedMs }: BackfillWindow, runTimes: RunTimes): Unit[] {
    const anyBorrows =
      expectedMs >= 0 && [...bucket.users.keys()].some((user) => runTimes.longestMsOf(user) <= expectedMs);
    if (!anyBorrows && (bucket.limited.first?.runMs ?? Infinity) > limitMs) return [];
    return [...bucket.units].filter(
      (unit) =>
        (this.#entries.get(unit) as Entry).runMs <= limitMs || runTimes.expectedRunMs(unit.request) <= expectedMs,
    );
  }

  orderOf(units: readonly Unit[]): FairOrder<Unit> {
    return new FairOrder(this.#state, units);
  }

  /** To be called when the application's use has changed. */
  touch(application: Application): void {
    if (this.#buckets.size > 0) this.#touched.add(application);
    if (this.#capped.size === 0) return;
    // This runs for every grant and every end, where building the list of `capsOf` would cost more than the rest.
    for (const { users } of application.accounts) {
      for (const user of users) {
        this.#uncap(user);
        this.#uncap(user.queue);
      }
    }
  }

  /** To be called when every share has changed. */
  touchAll(): void {
    this.#sharesChanged = true;
    for (const account of this.#capped.keys()) this.#uncap(account);
  }

  /** Brings the order in each bucket up to date. */
  settle(): void {
    if (this.#sharesChanged) {
      for (const bucket of this.#buckets.values()) bucket.order = new FairOrder(this.#state, bucket.units);
    } else {
      for (const { accounts } of this.#touched) {
        for (const account of accounts) for (const bucket of this.bucketsBeside(account)) bucket.order.touch(account);
      }
    }
    this.#touched.clear();
    this.#sharesChanged = false;
  }

  #uncap(account: QueueAccount | UserAccount): void {
    const buckets = this.#capped.get(account);
    if (buckets === undefined) return;
    for (const bucket of buckets) this.#uncapped.add(bucket);
    this.#capped.delete(account);
  }

  #forgetCap(account: QueueAccount | UserAccount, bucket: Bucket): void {
    const buckets = this.#capped.get(account);
    if (buckets?.delete(bucket) && buckets.size === 0) this.#capped.delete(account);
  }
}

/** The accounts whose limits can hold the application back. */
function capsOf({ accounts }: Application): (QueueAccount | UserAccount)[] {
  return accounts.flatMap(({ users }) => users.flatMap((user) => [user, user.queue]));
}

function waitedLonger(a: Wait, b: Wait): boolean {
  return (a.startMs - b.startMs || a.unit.request.ordinal - b.unit.request.ordinal) < 0;
}

/** All that decides, besides its candidate nodes and its time limit, whether such a unit can be placed or can reserve. */
function circumstancesOf({ request, application, members }: Unit): string {
  const coveredByPreemptions = preemptionsFor(request).length >= (request.gang ? 1 : request.open);
  const demands = members.map(({ request }) => [
    request.gang && [request.spec.count, request.spec.size],
    ...classOf(request).individualRules.flatMap(({ fields }) => fields.map((field) => request.spec[field])),
  ]);
  const avoids = application.avoided.size > 0 && application.id;
  return JSON.stringify([
    request.pool.name,
    application.queue.path,
    limitKeyOf(request),
    coveredByPreemptions,
    demands,
    avoids,
  ]);
}
