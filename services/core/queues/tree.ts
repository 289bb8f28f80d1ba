import { present } from "../errors.js";
import type { QueueOrder, QueueSpec } from "../messages.generated.js";
import { type Amounts, nothing } from "../model/amounts.js";

export interface Queue {
  readonly path: string;
  readonly name: string;
  readonly parent: Queue | null;
  children: Queue[];
  spec: QueueSpec;
  /** It is no longer in the configuration: it takes no submissions, has no guarantee, and goes when it is empty. */
  removed: boolean;
  /** The settings that a queue takes from its parent where its own are null. */
  order: QueueOrder;
  strategy: string;
  preemptible: boolean;
  maxTimeLimitMs: number | null;
  defaultTimeLimitMs: number | null;
  submit: readonly string[];
  /** By guaranteed containers, here and below. */
  readonly used: Amounts;
  /** By user: those with applications here or below. */
  readonly members: Map<string, Membership>;
}

/** One user in one queue. */
export interface Membership {
  readonly queue: Queue;
  readonly user: string;
  readonly used: Amounts;
  applications: number;
}

export function plainQueueSpec(path: string): QueueSpec {
  return {
    path,
    guarantee: null,
    weight: 1,
    max: null,
    userMax: null,
    order: null,
    strategy: null,
    preemptible: null,
    maxTimeLimitMs: null,
    defaultTimeLimitMs: null,
    submit: null,
  };
}

/** The tree that a cluster starts with: root, and one queue named default. */
export function createRootQueue(queues: Map<string, Queue>): Queue {
  const root = createQueue(plainQueueSpec("root"), null);
  queues.set(root.path, root);
  applyQueues(queues, [plainQueueSpec("root.default")]);
  return root;
}

/** A queue that stays keeps its object, and with it its usage. */
export function applyQueues(queues: Map<string, Queue>, specs: readonly QueueSpec[]): void {
  for (const queue of queues.values()) {
    queue.removed = queue.parent !== null;
    queue.children = [];
  }
  for (const spec of specs) {
    const parent = present(queues.get(spec.path.slice(0, spec.path.lastIndexOf("."))), `the parent of ${spec.path}`);
    const queue = queues.get(spec.path) ?? createQueue(spec, parent);
    Object.assign(queue, inherit(spec, parent), { spec, removed: false });
    queues.set(spec.path, queue);
    parent.children.push(queue);
  }
  for (const queue of queues.values()) {
    if (queue.removed && queue.members.size === 0) queues.delete(queue.path);
    else if (queue.removed) queue.parent?.children.push(queue);
  }
}

/** Counts one more application of the user in the queue and its ancestors. */
export function joinQueue(leaf: Queue, user: string): Membership[] {
  const memberships: Membership[] = [];
  for (let queue: Queue | null = leaf; queue !== null; queue = queue.parent) {
    const membership = queue.members.get(user) ?? { queue, user, used: nothing(), applications: 0 };
    membership.applications++;
    queue.members.set(user, membership);
    memberships.push(membership);
  }
  return memberships;
}

export function leaveQueue(queues: Map<string, Queue>, memberships: readonly Membership[]): void {
  for (const membership of memberships) {
    const { queue, user } = membership;
    if (--membership.applications === 0) queue.members.delete(user);
    if (queue.removed && queue.members.size === 0 && queue.parent !== null) {
      queues.delete(queue.path);
      queue.parent.children = queue.parent.children.filter((child) => child !== queue);
    }
  }
}

export function takesSubmissions(queue: Queue): boolean {
  return !queue.removed && queue.parent !== null && queue.children.every((child) => child.removed);
}

export function maySubmit(queue: Queue, user: string, groups: readonly string[]): boolean {
  return queue.submit.some((entry) =>
    entry.startsWith("group:") ? groups.includes(entry.slice("group:".length)) : entry === "*" || entry === user,
  );
}

function createQueue(spec: QueueSpec, parent: Queue | null): Queue {
  return {
    path: spec.path,
    name: spec.path.slice(spec.path.lastIndexOf(".") + 1),
    parent,
    children: [],
    spec,
    removed: false,
    ...inherit(spec, parent),
    used: nothing(),
    members: new Map(),
  };
}

type Inherited = Pick<Queue, "order" | "strategy" | "preemptible" | "maxTimeLimitMs" | "defaultTimeLimitMs" | "submit">;

function inherit(spec: QueueSpec, parent: Queue | null): Inherited {
  const maxTimeLimitMs = spec.maxTimeLimitMs ?? parent?.maxTimeLimitMs ?? null;
  const defaultTimeLimitMs = spec.defaultTimeLimitMs ?? parent?.defaultTimeLimitMs ?? maxTimeLimitMs;
  return {
    order: spec.order ?? parent?.order ?? "FAIR",
    strategy: spec.strategy ?? parent?.strategy ?? "spread",
    preemptible: spec.preemptible ?? parent?.preemptible ?? true,
    maxTimeLimitMs,
    defaultTimeLimitMs: defaultTimeLimitMs && Math.min(defaultTimeLimitMs, maxTimeLimitMs ?? Infinity),
    submit: spec.submit ?? parent?.submit ?? ["*"],
  };
}
