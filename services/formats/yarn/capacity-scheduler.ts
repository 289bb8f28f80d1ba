/** Turns YARN's capacity-scheduler.xml into queues. */

import { limits } from "../../core/limits.js";
import type { QueueSpec, Share } from "../../core/messages.generated.js";
import { plainQueueSpec } from "../../core/queues/tree.js";
import { queuesProblem } from "../../core/validation/index.js";
import { refusal } from "../faults.js";
import { readProperties } from "./properties.js";
import { keyPrefix, type NotCarried, Settings } from "./settings.js";
import { type Capacity, readAcl, readBoolean, readCapacity, readDecimal, readList, readStopped } from "./values.js";

/** In percent of the whole cluster; null where an absolute size makes that depend on the cluster. */
export interface ClusterShare {
  readonly path: string;
  readonly guaranteedPercent: number | null;
  readonly maxPercent: number | null;
}

export interface ImportedQueues {
  readonly queues: QueueSpec[];
  readonly shares: ClusterShare[];
  readonly notCarried: NotCarried[];
  /** Where the queues behave differently although no setting was left out. */
  readonly notes: string[];
}

/** What a queue hands down. */
interface Parent extends ClusterShare {
  /** Who may submit in YARN, where a grant on any ancestor suffices. */
  readonly allowed: readonly string[];
  readonly stopped: boolean;
  /** What its children inherit here. */
  readonly submit: readonly string[];
}

interface Walk {
  readonly settings: Settings;
  readonly queues: QueueSpec[];
  readonly shares: ClusterShare[];
  readonly notes: Set<string>;
  /** Root has no entry in a queue file, so its settings go to each of its children. */
  readonly fromRoot: Inherited;
}

type Inherited = Pick<QueueSpec, "preemptible" | "maxTimeLimitMs" | "defaultTimeLimitMs">;

/** YARN lets sibling percentages miss 100 by this much. */
const slackPercent = 0.05;

export function importCapacityScheduler(text: string, fileName: string): ImportedQueues {
  const settings = new Settings(readProperties(text, fileName));
  const walk: Walk = { settings, queues: [], shares: [], notes: new Set(), fromRoot: inherited(settings, "root") };
  for (const name of ["capacity", "maximum-capacity"]) {
    if (settings.take("root", name, (value) => Number(value)) !== 100) {
      settings.decline("root", name, "root is always the whole cluster");
    }
  }
  const children = settings.take("root", "queues", readList) ?? [];
  addChildren(walk, children, {
    path: "root",
    guaranteedPercent: 100,
    maxPercent: 100,
    allowed: settings.take("root", "acl_submit_applications", readAcl) ?? ["*"],
    stopped: settings.take("root", "state", readStopped) ?? false,
    submit: ["*"],
  });
  if (children.length === 0) {
    settings.faults.push({ line: null, message: `there are no queues: ${keyPrefix}root.queues is not set` });
  }
  if (settings.faults.length === 0) checkTree(walk);
  if (settings.faults.length > 0) throw refusal(fileName, settings.faults);
  return {
    queues: walk.queues,
    shares: walk.shares,
    notCarried: settings.notCarried(new Set(walk.queues.map((queue) => queue.path))),
    notes: [...settings.overridden(), ...walk.notes],
  };
}

function addChildren(walk: Walk, names: readonly string[], parent: Parent): void {
  const { settings } = walk;
  const refuse = (message: string): void => settings.fault(parent.path, "queues", message);
  if (names.length === 0) return;
  if (new Set(names).size < names.length || names.some((name) => name.includes("."))) {
    refuse("each name must be listed once, and have no dot");
  } else if (walk.queues.length + names.length > limits.queues || parent.path.split(".").length > limits.queueDepth) {
    refuse(`the limit is ${limits.queues} queues, ${limits.queueDepth} deep`);
  } else {
    const paths = names.map((name) => `${parent.path}.${name}`);
    const siblings = paths.map((path) => ({ path, capacity: capacityOf(settings, path) }));
    const total = sum(siblings.map(({ capacity }) => (capacity.type === "Percent" ? capacity.percent : 0)));
    const weights = sum(siblings.map(({ capacity }) => (capacity.type === "Weight" ? capacity.weight : 0)));
    const hasAbsolute = siblings.some(({ capacity }) => capacity.type === "Absolute");
    if (total > 100 + slackPercent) refuse(`the capacities of these queues add up to ${tidy(total)}%`);
    for (const { path, capacity } of siblings) {
      if (capacity.type === "Percent") {
        const percent = total > 100 + 1e-9 ? Math.floor((capacity.percent / total) * 1e8) / 1e6 : capacity.percent;
        addQueue(walk, parent, path, { ...capacity, percent }, percent);
      } else if (capacity.type === "Weight" && !hasAbsolute) {
        addQueue(walk, parent, path, capacity, (Math.max(0, 100 - total) * capacity.weight) / weights);
      } else addQueue(walk, parent, path, capacity, null);
    }
  }
}

function capacityOf(settings: Settings, path: string): Capacity {
  const capacity = settings.take(path, "capacity", readCapacity) ?? { type: "Percent", percent: 0 };
  if (capacity.type !== "Mixed") return capacity;
  settings.decline(path, "capacity", "a share treats all resources alike; the queue has weight 1 instead");
  return { type: "Weight", weight: 1 };
}

function addQueue(walk: Walk, parent: Parent, path: string, capacity: Capacity, percentOfParent: number | null): void {
  const { settings } = walk;
  const children = settings.take(path, "queues", readList) ?? [];
  const guarantee = toShare(capacity);
  const max = maxOf(settings, path);
  const share = {
    path,
    guaranteedPercent: partOf(parent.guaranteedPercent, percentOfParent),
    maxPercent: partOf(parent.maxPercent, max ? max.percent : 100),
  };
  const access = accessOf(settings, path, parent);
  const own = inherited(settings, path);
  const above = parent.path === "root" ? walk.fromRoot : own;
  const isLeaf = children.length === 0;
  if (!isLeaf) settings.decline(path, "user-limit-factor", "YARN reads it only on a queue without children");
  walk.shares.push(share);
  walk.queues.push({
    ...plainQueueSpec(path),
    path,
    guarantee,
    weight: capacity.type === "Weight" ? capacity.weight : 1,
    max,
    userMax: isLeaf ? userMaxOf(walk, share, guarantee) : null,
    order: isLeaf ? orderOf(settings, path) : null,
    strategy: null,
    preemptible: own.preemptible ?? above.preemptible,
    maxTimeLimitMs: own.maxTimeLimitMs ?? above.maxTimeLimitMs,
    defaultTimeLimitMs: own.defaultTimeLimitMs ?? above.defaultTimeLimitMs,
    submit: access.submit.join() === parent.submit.join() ? null : access.submit,
  });
  if (own.maxTimeLimitMs ?? own.defaultTimeLimitMs ?? above.maxTimeLimitMs ?? above.defaultTimeLimitMs) {
    walk.notes.add("Application lifetimes became time limits, which hold for each container.");
  }
  addChildren(walk, children, { ...share, ...access });
}

function maxOf(settings: Settings, path: string): Share | null {
  const max = settings.take(path, "maximum-capacity", (value) => (Number(value) === -1 ? null : readCapacity(value)));
  const share = max && toShare(max);
  if (max && !share) settings.decline(path, "maximum-capacity", "a max is one percentage, or absolute");
  return share?.percent === 100 ? null : share;
}

function accessOf(settings: Settings, path: string, parent: Parent): Pick<Parent, "allowed" | "stopped" | "submit"> {
  const own = settings.take(path, "acl_submit_applications", readAcl);
  if (own && !own.includes("*") && parent.allowed.includes("*")) {
    settings.decline(path, "acl_submit_applications", "it has no effect in YARN, since a queue above lets everyone in");
  }
  const union = [...new Set([...parent.allowed, ...(own ?? [])])];
  const allowed = union.includes("*") ? ["*"] : union;
  const stopped = (settings.take(path, "state", readStopped) ?? false) || parent.stopped;
  return { allowed, stopped, submit: stopped ? [] : allowed };
}

function orderOf(settings: Settings, path: string): "FAIR" | "FIFO" {
  const policy = settings.take(path, "ordering-policy", (value) => value.trim().toLowerCase()) ?? "fifo";
  if (policy !== "fair" && policy !== "fifo") settings.decline(path, "ordering-policy", "the queue is fifo instead");
  return policy === "fair" ? "FAIR" : "FIFO";
}

/** YARN caps a user at a multiple of the guarantee; a userMax is a part of the max. */
function userMaxOf(walk: Walk, share: ClusterShare, guarantee: Share | null): Share | null {
  const factor = walk.settings.take(share.path, "user-limit-factor", readDecimal);
  if (factor === null && share.guaranteedPercent !== 100) {
    walk.notes.add(
      "Without a user-limit-factor, YARN holds one user to the queue's guarantee. Here that takes a userMax.",
    );
  }
  if (factor === null || factor < 0 || share.guaranteedPercent === 0) return null;
  if (guarantee?.percent === null) {
    const absolute = guarantee.absolute.map(({ name, amount }) => ({ name, amount: Math.floor(amount * factor) }));
    return { percent: null, absolute };
  }
  if (share.guaranteedPercent === null || !share.maxPercent) {
    walk.settings.decline(share.path, "user-limit-factor", "with absolute sizes, it depends on the cluster's size");
    return null;
  }
  const percent = Math.ceil(tidy((share.guaranteedPercent * factor * 10_000) / share.maxPercent)) / 100;
  return percent >= 100 ? null : { percent, absolute: [] };
}

function inherited(settings: Settings, path: string): Inherited {
  const disabled = settings.take(path, "disable_preemption", readBoolean);
  const lifetimeMs = (name: string): number | null => {
    const seconds = settings.take(path, name, readDecimal) ?? -1;
    return seconds > 0 ? Math.ceil(seconds * 1000) : null;
  };
  return {
    preemptible: disabled === null ? null : !disabled,
    maxTimeLimitMs: lifetimeMs("maximum-application-lifetime"),
    defaultTimeLimitMs: lifetimeMs("default-application-lifetime"),
  };
}

const settingByField = new Map([
  ["max", "maximum-capacity"],
  ["userMax", "user-limit-factor"],
  ["submit", "acl_submit_applications"],
  ["maxTimeLimitMs", "maximum-application-lifetime"],
  ["defaultTimeLimitMs", "default-application-lifetime"],
]);

/** What `queues apply` would refuse is refused here, at its line in the XML. */
function checkTree({ settings, queues }: Walk): void {
  const problem = queuesProblem(queues);
  if (!problem) return;
  const [index, field] = problem.path;
  const path = queues[Number(index)]?.path ?? "root";
  settings.fault(path, settingByField.get(String(field)) ?? "capacity", problem.message);
}

function toShare(capacity: Capacity): Share | null {
  if (capacity.type === "Percent") return { percent: capacity.percent, absolute: [] };
  return capacity.type === "Absolute" ? { percent: null, absolute: capacity.amounts } : null;
}

function partOf(whole: number | null, percent: number | null): number | null {
  return whole === null || percent === null ? null : tidy((whole * percent) / 100);
}

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** Without the noise of binary fractions. */
function tidy(value: number): number {
  return Number(value.toPrecision(12));
}
