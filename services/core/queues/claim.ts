/**
 * The right to take back. A claim is one container, or one gang, that a queue wants under its guarantee. It is judged
 * in the resources that are short where it would run, so that borrowing idle cores does not forfeit a GPU guarantee.
 *
 * Two rules keep preemption from going round in circles:
 *
 * - A victim's queue would pass its guarantee by running the victim again, so it cannot take the same room back.
 * - A claim that borrows in some resource never takes GPUs or named resources that are within their holder's guarantee.
 *   Otherwise a queue that is short of cores and one that is short of GPUs could evict each other.
 */

import { type Amounts, amountOf, resourcesIn, tolerance } from "../model/amounts.js";
import type { State } from "../model/state.js";
import { apartFrom, type QueueAccount } from "./accounts.js";
import { sharesOf } from "./shares.js";

/** A container or a whole gang that is taken from its queue. */
export interface Victim {
  readonly lender: QueueAccount;
  readonly size: Amounts;
}

export class Claim {
  readonly #state: State;
  readonly #claimant: QueueAccount;
  readonly #size: Amounts;
  /** For the claimant and each queue above it, the resources in which the claim would take it past its guarantee. */
  readonly #borrowedBy = new Map<QueueAccount, string[]>();

  /** To be made while the claim does not count in its queue's use. */
  constructor(state: State, claimant: QueueAccount, size: Amounts) {
    this.#state = state;
    this.#claimant = claimant;
    this.#size = size;
    for (let queue: QueueAccount | null = claimant; queue !== null; queue = queue.parent) {
      const account = queue;
      const borrowed = resourcesIn(size).filter((resource) => this.#wouldPass(account, size, resource));
      this.#borrowedBy.set(account, borrowed);
    }
  }

  /** The resources in which it takes its own queue past the guarantee. */
  get borrowed(): readonly string[] {
    return this.#borrowedBy.get(this.#claimant) ?? [];
  }

  /** Whether it may be given room for which nobody has to end. The resource that it needs most of decides. */
  get mayHoldRoom(): boolean {
    const part = (resource: string): number =>
      amountOf(this.#size, resource) / amountOf(this.#claimant.pool.total, resource);
    const largest = Math.max(...resourcesIn(this.#size).map(part));
    return this.borrowed.every((resource) => part(resource) < largest);
  }

  /** False if no container of the lender could be taken, whatever is short. */
  mayTakeFrom(lender: QueueAccount): boolean {
    const borrowed = this.#borrowedAgainst(lender);
    return this.#hasUseFor(onLoanTo(this.#state, lender), borrowed);
  }

  /** The same for all lenders at once, given the resources that any of them has on loan. */
  mayTakeAny(onLoan: readonly string[]): boolean {
    return this.#hasUseFor(onLoan, this.borrowed);
  }

  /** To be asked while none of the plan's victims counts in its queue's use. */
  mayTake({ lender, size }: Victim, short: ReadonlySet<string>): boolean {
    const lenders = apartFrom(lender, this.#claimant);
    const isLent = (resource: string): boolean => lenders.every((queue) => this.#wouldPass(queue, size, resource));
    const held = resourcesIn(size);
    const contested = held.filter((resource) => short.has(resource));
    const borrowed = this.#borrowedAgainst(lender);
    // A victim that holds nothing short is in the way of a constraint.
    if (borrowed.length === 0) return (contested.length > 0 ? contested : held).some(isLent);

    const { guarantee } = sharesOf(this.#state, this.#claimant);
    if (contested.some((resource) => passes(amountOf(this.#size, resource), amountOf(guarantee, resource))))
      return false;
    // The cores and memory of a container go with its devices.
    const judged = contested.some(isDevice) ? contested.filter(isDevice) : contested;
    if (judged.some((resource) => borrowed.includes(resource))) return false;
    return judged.some(isLent) && held.filter(isDevice).every(isLent);
  }

  /** Whether the lender has less than its guarantee of all that is short. */
  isBelowGuarantee(lender: QueueAccount, short: ReadonlySet<string>): boolean {
    const { guarantee } = sharesOf(this.#state, lender);
    const isBelow = (resource: string): boolean =>
      passes(amountOf(guarantee, resource), amountOf(lender.used, resource));
    return short.size > 0 && [...short].every(isBelow);
  }

  #hasUseFor(onLoan: readonly string[], borrowed: readonly string[]): boolean {
    const isOwed = (resource: string): boolean => amountOf(this.#size, resource) > 0 && !borrowed.includes(resource);
    return onLoan.some((resource) => borrowed.length === 0 || isOwed(resource));
  }

  /** A queue's guarantee counts against another's only as far as that of each queue between them does. */
  #borrowedAgainst(lender: QueueAccount): string[] {
    return [this.#claimant, ...apartFrom(this.#claimant, lender)].flatMap((queue) => this.#borrowedBy.get(queue) ?? []);
  }

  #wouldPass(queue: QueueAccount, size: Amounts, resource: string): boolean {
    const { guarantee } = sharesOf(this.#state, queue);
    return passes(amountOf(queue.used, resource) + amountOf(size, resource), amountOf(guarantee, resource));
  }
}

/** The resources of which the queue holds more than its guarantee. */
export function onLoanTo(state: State, queue: QueueAccount): string[] {
  const { guarantee } = sharesOf(state, queue);
  return resourcesIn(queue.used).filter((resource) =>
    passes(amountOf(queue.used, resource), amountOf(guarantee, resource)),
  );
}

function passes(amount: number, bound: number): boolean {
  return amount > bound * (1 + tolerance);
}

/** GPUs and named resources, which only some nodes have. */
function isDevice(resource: string): boolean {
  return resource !== "cpu" && resource !== "memory";
}
