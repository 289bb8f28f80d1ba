/**
 * Who goes next: a priority queue of units. It is a tree of heaps, and the first unit is found by taking the first
 * child at each level:
 *
 * 1. Queues, level by level: the lowest use relative to its guarantee.
 * 2. Users: the highest application priority, then the lowest dominant share. A priority above the queue's
 *    `maxPriority` counts as that.
 * 3. That user's applications: likewise. In a FIFO queue, age takes the place of share at both levels.
 * 4. That application's units: the highest priority, then the first sent.
 *
 * Under a queue with a `halfLife`, past use takes the place of present use among its children or its users.
 * In 1 to 3 a tie goes to the request that has waited longest. The order depends on nothing but the state, so every
 * allocator computes the same one. Shares are of one pool, so the units of each pool keep their order whichever others
 * are among them.
 */

import { Heap } from "../collections/heap.js";
import { dominantShare } from "../model/amounts.js";
import { type LiveRequest, waitStartMs } from "../model/applications.js";
import type { Container } from "../model/containers.js";
import type { State } from "../model/state.js";
import type { ApplicationAccount, QueueAccount } from "./accounts.js";
import { weighedUse } from "./past-use.js";
import { useOfGuarantee } from "./shares.js";
import { priorityBetweenUsers } from "./tree.js";

/** What takes a turn. An allocator's units have more to them. */
export interface Contender {
  readonly request: LiveRequest;
  readonly priority: number;
  readonly depth: number;
  readonly promotion: Container | null;
}

interface Branch {
  /** The account or unit that it stands for. */
  readonly key: object;
  readonly parent: Branch | null;
  /** Null for a unit. */
  readonly children: Heap<Branch> | null;
  /** Sets `priority` and `share`, given the child that is first. */
  readonly rate: (branch: Branch, first: Branch) => void;
  position: number;
  /** Among siblings the higher `priority` goes first, then the lower `share`, then the longer wait. */
  priority: number;
  share: number;
  /** The first unit below. */
  unit: Contender;
}

/** Queues without a guarantee come after all others. */
const withoutGuarantee = 1e6;

export class FairOrder<Unit extends Contender> {
  readonly #state: State;
  readonly #branches = new Map<object, Branch>();
  readonly #top: Heap<Branch> = new Heap(before);

  constructor(state: State, units: Iterable<Unit>) {
    this.#state = state;
    for (const unit of units) this.add(unit);
  }

  get first(): Unit | undefined {
    return this.#top.first?.unit as Unit | undefined;
  }

  /** The first unit of the application, of its user in its queue, and of each queue above it. */
  firstsAround(account: ApplicationAccount): Unit[] {
    const firsts: Unit[] = [];
    for (let branch = this.#nearest(account); branch !== null; branch = branch.parent) {
      if (branch.unit !== firsts.at(-1)) firsts.push(branch.unit as Unit);
    }
    return firsts;
  }

  has(unit: Unit): boolean {
    return this.#branches.has(unit);
  }

  add(unit: Unit): void {
    const parent = this.#applicationBranch(unit);
    parent.children?.set(this.#create(unit, parent, unit, null, unrated));
    this.#settle(parent);
  }

  delete(unit: Unit): void {
    const leaf = this.#branches.get(unit);
    if (leaf?.parent == null) return;
    this.#branches.delete(unit);
    leaf.parent.children?.delete(leaf);
    this.#settle(leaf.parent);
  }

  /** To be called after the application's use has changed, and with it that of its user and its queues. */
  touch(account: ApplicationAccount): void {
    this.#settle(this.#nearest(account));
  }

  /** The lowest branch whose use includes the account's. */
  #nearest(account: ApplicationAccount): Branch | null {
    let branch = this.#branches.get(account) ?? this.#branches.get(account.users[0]);
    for (const { queue } of account.users) branch ??= this.#branches.get(queue.users) ?? this.#branches.get(queue);
    return branch ?? null;
  }

  /**
   * Rates the branch and each one above it again, and drops those that are empty. One without siblings is compared with
   * nothing, and so is rated only when it gets one, or when its parent is.
   */
  #settle(from: Branch | null): void {
    for (let branch = from; branch !== null; branch = branch.parent) {
      const siblings = branch.parent?.children ?? this.#top;
      const first = branch.children?.first;
      if (first === undefined) {
        siblings.delete(branch);
        this.#branches.delete(branch.key);
        continue;
      }
      branch.unit = first.unit;
      const isNew = branch.position < 0;
      if (siblings.size === 1 && !isNew) continue;
      if (siblings.size === 1) rate(siblings.first as Branch);
      if (siblings.size > 0) rate(branch);
      siblings.set(branch);
    }
  }

  #applicationBranch(unit: Unit): Branch {
    const { account } = unit.request;
    return (
      this.#branches.get(account) ??
      this.#create(account, this.#userBranch(unit), unit, new Heap(unitBefore), (branch) => {
        const { queue, ordinal, settings } = account.application;
        branch.priority = settings.priority;
        branch.share = queue.order === "FIFO" ? ordinal : dominantShare(account.used, account.pool.total);
      })
    );
  }

  #userBranch(unit: Unit): Branch {
    const [user] = unit.request.account.users;
    const { queue, pool } = user.queue;
    return (
      this.#branches.get(user) ??
      this.#create(user, this.#usersBranch(user.queue, unit), unit, new Heap(before), (branch, first) => {
        branch.priority = priorityBetweenUsers(queue, first.priority);
        const used = queue.spec.halfLifeMs === null ? user.used : weighedUse(this.#state, user);
        branch.share = queue.order === "FIFO" ? first.share : dominantShare(used, pool.total);
      })
    );
  }

  /** A queue has both children and applications of its own while one or the other drains. */
  #usersBranch(account: QueueAccount, unit: Unit): Branch {
    const branch = this.#queueBranch(account, unit);
    if (account.queue.children.length === 0) return branch;
    return (
      this.#branches.get(account.users) ?? this.#create(account.users, branch, unit, new Heap(before), branch.rate)
    );
  }

  #queueBranch(account: QueueAccount, unit: Unit): Branch {
    const known = this.#branches.get(account);
    if (known !== undefined) return known;
    const { queue, pool } = account;
    const parent = account.parent?.parent ? this.#queueBranch(account.parent, unit) : null;
    return this.#create(account, parent, unit, new Heap(before), (branch) => {
      let { used } = account;
      if (queue.parent?.spec.halfLifeMs != null) {
        // A queue that could take its guarantee back goes first, or work would be started only to be preempted.
        const isOwed =
          useOfGuarantee(this.#state, account) < 1 &&
          queue.parent.children.some((sibling) => sibling !== queue && sibling.preemptible);
        branch.priority = Number(isOwed);
        used = weighedUse(this.#state, account);
      }
      branch.share = useOfGuarantee(this.#state, account, used);
      if (branch.share < withoutGuarantee) return;
      branch.share = withoutGuarantee + dominantShare(used, pool.total) / (queue.spec.weight || 1);
    });
  }

  #create(key: object, parent: Branch | null, unit: Unit, children: Heap<Branch> | null, rate: Branch["rate"]): Branch {
    const branch = { key, parent, children, rate, position: -1, priority: 0, share: 0, unit };
    this.#branches.set(key, branch);
    return branch;
  }
}

function rate(branch: Branch): void {
  const first = branch.children?.first;
  if (first === undefined) return;
  if (branch.children?.size === 1) rate(first);
  branch.rate(branch, first);
}

function unrated(): void {}

function before(a: Branch, b: Branch): boolean {
  return (b.priority - a.priority || a.share - b.share || waitOrder(a.unit, b.unit)) < 0;
}

function waitOrder({ request: a }: Contender, { request: b }: Contender): number {
  return waitStartMs(a) - waitStartMs(b) || a.ordinal - b.ordinal;
}

/** Within one application. */
function unitBefore({ unit: a }: Branch, { unit: b }: Branch): boolean {
  const order =
    b.priority - a.priority ||
    a.request.sentWith - b.request.sentWith ||
    a.depth - b.depth ||
    a.request.ordinal - b.request.ordinal ||
    (a.promotion?.id ?? Infinity) - (b.promotion?.id ?? Infinity);
  return order < 0;
}
