/**
 * The backlog holds the units that wait for room, and so may reserve it or have it taken back for them. Units that
 * would all get the same answer from the nodes and limits share a bucket. A pass tries only the first of each bucket,
 * so a long backlog costs no more than a short one.
 */

import { type Application, preemptionsFor, type State } from "../../core/model/state.js";
import { limitKeyOf } from "../../core/placement/scheduling-class.js";
import type { CandidateSet } from "../node-index/node-index.js";
import { FairOrder } from "../order/fair-order.js";
import { sharesBucket, type Unit } from "./units.js";

/** Blocked units, in the fair order. */
export interface Bucket {
  readonly key: string;
  /**
   * The nodes with room for any of its units. Null in the one bucket for all units that cannot share one. Those are
   * woken by keys, and are here only so that room can be reserved or taken back for them.
   */
  readonly candidates: CandidateSet | null;
  readonly units: Set<Unit>;
  order: FairOrder;
}

export class Backlog {
  readonly #state: State;
  readonly #buckets = new Map<string, Bucket>();
  readonly #touched = new Set<Application>();
  #sharesChanged = false;
  size = 0;

  constructor(state: State) {
    this.#state = state;
  }

  get buckets(): Iterable<Bucket> {
    return this.#buckets.values();
  }

  /** `candidates` are those of the unit's search. */
  add(unit: Unit, candidates: CandidateSet): void {
    const shares = sharesBucket(unit);
    const key = shares ? `${candidates.key} ${circumstancesOf(unit)}` : "";
    const bucket = this.#buckets.get(key) ?? {
      key,
      candidates: shares ? candidates : null,
      units: new Set(),
      order: new FairOrder(this.#state, []),
    };
    this.#buckets.set(key, bucket);
    bucket.units.add(unit);
    bucket.order.add(unit);
    unit.bucket = bucket;
    this.size++;
  }

  delete(unit: Unit): void {
    const { bucket } = unit;
    if (bucket === null) return;
    unit.bucket = null;
    this.size--;
    bucket.units.delete(unit);
    bucket.order.delete(unit);
    if (bucket.units.size === 0) this.#buckets.delete(bucket.key);
  }

  /** To be called when the application's use has changed. */
  touch(application: Application): void {
    if (this.#buckets.size > 0) this.#touched.add(application);
  }

  /** To be called when every share has changed. */
  touchAll(): void {
    this.#sharesChanged = true;
  }

  /** Brings the order in each bucket up to date. */
  settle(): void {
    for (const bucket of this.#buckets.values()) {
      if (this.#sharesChanged) bucket.order = new FairOrder(this.#state, bucket.units);
      else for (const application of this.#touched) bucket.order.touch(application);
    }
    this.#touched.clear();
    this.#sharesChanged = false;
  }
}

/** All that decides, besides its candidate nodes, whether such a unit can be placed and whether it can reserve. */
function circumstancesOf({ request }: Unit): string {
  const coveredByPreemptions = preemptionsFor(request).length >= request.open;
  // The time limit decides whether it may backfill reserved room.
  return JSON.stringify([limitKeyOf(request), request.spec.timeLimitMs, coveredByPreemptions]);
}
