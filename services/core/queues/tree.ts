import { present } from "../errors.js";
import type { Launch, QueueOrder, QueueSpec, Request } from "../messages.generated.js";
import { defaultPool } from "./pools.js";

export interface Queue extends Inherited {
  readonly path: string;
  readonly name: string;
  readonly parent: Queue | null;
  children: Queue[];
  spec: QueueSpec;
  /** It is no longer in the configuration: it takes no submissions, has no guarantee, and goes when it is empty. */
  removed: boolean;
  /** The open ones, here and below. */
  applications: number;
}

/** The settings that a queue takes from its parent where its own are null. */
interface Inherited {
  order: QueueOrder;
  strategy: string;
  preemptible: boolean;
  maxTimeLimitMs: number | null;
  defaultTimeLimitMs: number | null;
  submit: readonly string[];
  pool: string;
  maxPriority: number | null;
  maxKillGraceMs: number;
}

const defaultMaxKillGraceMs = 5 * 60_000;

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
    pool: null,
    pools: [],
    halfLifeMs: null,
    maxPriority: null,
    maxKillGraceMs: null,
  };
}

/** The tree that a cluster starts with: root, and one queue named default. */
export function createRootQueue(queues: Map<string, Queue>): Queue {
  const root = createQueue(plainQueueSpec("root"), null);
  queues.set(root.path, root);
  applyQueues(queues, [plainQueueSpec("root.default")]);
  return root;
}

/** A queue that stays keeps its object, and with it its accounts. */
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
    if (queue.removed && queue.applications === 0) queues.delete(queue.path);
    else if (queue.removed) queue.parent?.children.push(queue);
  }
}

/** Counts one more application in the queue and its ancestors. */
export function joinQueue(leaf: Queue): void {
  for (let queue: Queue | null = leaf; queue !== null; queue = queue.parent) queue.applications++;
}

export function leaveQueue(queues: Map<string, Queue>, leaf: Queue): void {
  for (let queue: Queue | null = leaf; queue !== null; queue = queue.parent) {
    if (--queue.applications > 0 || !queue.removed || queue.parent === null) continue;
    queues.delete(queue.path);
    queue.parent.children = queue.parent.children.filter((child) => child !== queue);
  }
}

/** The request as it is logged, so that a later change of the queue does not alter it. */
export function withQueueDefaults({ defaultTimeLimitMs, pool }: Queue, request: Request): Request {
  if (defaultTimeLimitMs === null && pool === defaultPool) return request;
  return {
    ...request,
    timeLimitMs: request.timeLimitMs ?? defaultTimeLimitMs,
    pool: request.pool ?? (pool === defaultPool ? null : pool),
  };
}

/** The time from SIGTERM to SIGKILL that a node is told to give. */
export function killGraceOf({ maxKillGraceMs }: Pick<Queue, "maxKillGraceMs">, launch: Launch): number {
  return Math.min(launch.killGraceMs, maxKillGraceMs);
}

/** The launch as a node gets it. Every start order is made with this, by the committer or by a master proxy. */
export function withBoundedGrace(bound: Pick<Queue, "maxKillGraceMs">, launch: Launch): Launch {
  const killGraceMs = killGraceOf(bound, launch);
  return killGraceMs === launch.killGraceMs ? launch : { ...launch, killGraceMs };
}

/** What an application's priority counts as against the applications of other users. */
export function priorityBetweenUsers({ maxPriority }: Queue, priority: number): number {
  return maxPriority === null ? priority : Math.min(priority, maxPriority);
}

/** The queue with this path, with or without `root.`, or else all with this name. */
export function queuesNamed(queues: ReadonlyMap<string, Queue>, name: string): Queue[] {
  const exact = queues.get(name) ?? (name.includes(".") ? queues.get(`root.${name}`) : undefined);
  return exact ? [exact] : [...queues.values()].filter((queue) => queue.name === name);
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
    applications: 0,
  };
}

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
    pool: spec.pool ?? parent?.pool ?? defaultPool,
    maxPriority: spec.maxPriority ?? parent?.maxPriority ?? null,
    maxKillGraceMs: spec.maxKillGraceMs ?? parent?.maxKillGraceMs ?? defaultMaxKillGraceMs,
  };
}
