import { dominantShare } from "../core/amounts.js";
import { Heap } from "../core/heap.js";
import type { Membership, Queue } from "../core/queues.js";
import { useOfGuarantee } from "../core/shares.js";
import type { Application, State } from "../core/state.js";
import type { Unit } from "./units.js";

/**
 * Who is served next. It is a tree of heaps: queues, level by level, then users, applications and units. It depends
 * on nothing but the state, so every allocator computes the same line.
 */

interface Branch {
  readonly parent: Branch | null;
  /** Null for a unit. */
  readonly children: Heap<Branch> | null;
  /** Sets `priority` and `share`, given the child that is first. */
  readonly rate: (branch: Branch, first: Branch) => void;
  position: number;
  priority: number;
  share: number;
  /** The first unit below. */
  unit: Unit;
}

/** Queues without a guarantee come after all others. */
const withoutGuarantee = 1e6;

export class Line {
  readonly #state: State;
  readonly #branches = new Map<object, Branch>();
  readonly #top: Heap<Branch> = new Heap(before);

  constructor(state: State, units: Iterable<Unit>) {
    this.#state = state;
    for (const unit of units) {
      const parent = this.#applicationBranch(unit.application, unit);
      const leaf = { parent, children: null, rate: () => {}, position: -1, priority: unit.priority, share: 0, unit };
      parent.children?.set(leaf);
      this.#settle(parent);
    }
  }

  get first(): Unit | undefined {
    return this.#top.first?.unit;
  }

  /** The first unit has been given something, or with `done` leaves the line. */
  served(done: boolean): void {
    const application = this.first && this.#branches.get(this.first.application);
    const leaf = application?.children?.first;
    if (application === undefined || leaf === undefined) return;
    if (done) application.children?.delete(leaf);
    this.#settle(application);
  }

  #settle(from: Branch): void {
    for (let branch: Branch | null = from; branch !== null; branch = branch.parent) {
      const siblings = branch.parent?.children ?? this.#top;
      const first = branch.children?.first;
      if (first === undefined) {
        siblings.delete(branch);
        continue;
      }
      branch.unit = first.unit;
      branch.rate(branch, first);
      siblings.set(branch);
    }
  }

  #applicationBranch(application: Application, unit: Unit): Branch {
    const known = this.#branches.get(application);
    if (known !== undefined) return known;
    const user = this.#userBranch(application.memberships[0] as Membership, unit);
    return this.#add(application, user, unit, new Heap((a, b) => unitBefore(a.unit, b.unit)), (branch) => {
      branch.priority = application.settings.priority;
      branch.share = applicationShare(this.#state, application);
    });
  }

  #userBranch(membership: Membership, unit: Unit): Branch {
    const { queue, used } = membership;
    return (
      this.#branches.get(membership) ??
      this.#add(membership, this.#usersBranch(queue, unit), unit, new Heap(before), (branch, first) => {
        branch.priority = first.priority;
        branch.share = queue.order === "FIFO" ? first.share : dominantShare(used, this.#state.total);
      })
    );
  }

  /** A queue has both children and applications of its own while one or the other drains. */
  #usersBranch(queue: Queue, unit: Unit): Branch {
    const branch = this.#queueBranch(queue, unit);
    if (queue.children.length === 0) return branch;
    return this.#branches.get(queue.members) ?? this.#add(queue.members, branch, unit, new Heap(before), branch.rate);
  }

  #queueBranch(queue: Queue, unit: Unit): Branch {
    const known = this.#branches.get(queue);
    if (known !== undefined) return known;
    const parent = queue.parent?.parent ? this.#queueBranch(queue.parent, unit) : null;
    return this.#add(queue, parent, unit, new Heap(before), (branch) => {
      const use = useOfGuarantee(queue);
      const unguaranteed = (): number => dominantShare(queue.used, this.#state.total) / (queue.spec.weight || 1);
      branch.share = use < withoutGuarantee ? use : withoutGuarantee + unguaranteed();
    });
  }

  #add(key: object, parent: Branch | null, unit: Unit, children: Heap<Branch>, rate: Branch["rate"]): Branch {
    const branch = { parent, children, rate, position: -1, priority: 0, share: 0, unit };
    this.#branches.set(key, branch);
    return branch;
  }
}

/** The line's order for two units of one user in one queue. */
export function aheadOf(state: State, a: Unit, b: Unit): boolean {
  if (a.application === b.application) return unitBefore(a, b);
  const priority = b.application.settings.priority - a.application.settings.priority;
  return (
    (priority || applicationShare(state, a.application) - applicationShare(state, b.application) || waitOrder(a, b)) < 0
  );
}

function applicationShare(state: State, { queue, ordinal, used }: Application): number {
  return queue.order === "FIFO" ? ordinal : dominantShare(used, state.total);
}

function before(a: Branch, b: Branch): boolean {
  return (b.priority - a.priority || a.share - b.share || waitOrder(a.unit, b.unit)) < 0;
}

function waitOrder({ request: a }: Unit, { request: b }: Unit): number {
  return a.waitingSinceMs - b.waitingSinceMs || a.ordinal - b.ordinal;
}

function unitBefore(a: Unit, b: Unit): boolean {
  const order =
    b.priority - a.priority ||
    a.request.sentWith - b.request.sentWith ||
    a.depth - b.depth ||
    a.request.ordinal - b.request.ordinal ||
    (a.promotion?.id ?? Infinity) - (b.promotion?.id ?? Infinity);
  return order < 0;
}
