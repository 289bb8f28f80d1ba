/** Turns YARN's capacity-scheduler.xml into queues. */

import { limits } from "../../core/limits.js";
import type { QueueSpec } from "../../core/messages.generated.js";
import { plainQueueSpec } from "../../core/queues/tree.js";
import { queuesProblem } from "../../core/validation/index.js";
import { refusal } from "../faults.js";
import { divide, type Percentages, type Portion, takeRootCapacities, userMaxOf, wholePartition } from "./division.js";
import { withNodeLabels } from "./node-labels.js";
import { readProperties } from "./properties.js";
import { keyPrefix, type NotCarried, Settings } from "./settings.js";
import { readAcl, readBoolean, readDecimal, readList, readStopped } from "./values.js";

/** Of the nodes without a label. */
export interface ClusterShare extends Percentages {
  readonly path: string;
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

export function importCapacityScheduler(text: string, fileName: string): ImportedQueues {
  const settings = new Settings(readProperties(text, fileName));
  const walk: Walk = { settings, queues: [], shares: [], notes: new Set(), fromRoot: inherited(settings, "root") };
  takeRootCapacities(settings, "root");
  const children = settings.take("root", "queues", readList) ?? [];
  const submitters = settings.take("root", "acl_submit_applications", readAcl) ?? ["*"];
  if (!submitters.includes("*") && !settings.has("root", "acl_administer_queue")) {
    walk.notes.add(
      "Without an acl_administer_queue on root, YARN lets everyone administer, and so submit. Here the submit lists hold.",
    );
  }
  addChildren(walk, children, {
    path: "root",
    ...wholePartition,
    allowed: union(submitters, administratorsOf(settings, "root")),
    stopped: settings.take("root", "state", readStopped) ?? false,
    submit: ["*"],
  });
  if (children.length === 0) {
    settings.faults.push({ line: null, message: `there are no queues: ${keyPrefix}root.queues is not set` });
  }
  const { queues, labels } = withNodeLabels(settings, walk.queues);
  if (labels.length > 0) {
    walk.notes.add(
      `Node labels became the pools ${labels.join(", ")}. Start their nodes with heddle node --pool NAME.`,
    );
    walk.notes.add("A pool is like an exclusive partition: its idle nodes take no work that did not ask for it.");
  }
  if (settings.faults.length === 0) checkTree(settings, queues);
  if (settings.faults.length > 0) throw refusal(fileName, settings.faults);
  return {
    queues,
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
    for (const [i, portion] of divide(settings, paths, parent, refuse).entries()) {
      addQueue(walk, parent, paths[i] as string, portion);
    }
  }
}

function addQueue(walk: Walk, parent: Parent, path: string, portion: Portion): void {
  const { settings } = walk;
  const children = settings.take(path, "queues", readList) ?? [];
  const { capacity, guarantee, max, guaranteedPercent, maxPercent } = portion;
  const share = { path, guaranteedPercent, maxPercent };
  const access = accessOf(settings, path, parent);
  const own = inherited(settings, path);
  const above = parent.path === "root" ? walk.fromRoot : own;
  const isLeaf = children.length === 0;
  if (!isLeaf) settings.decline(path, "user-limit-factor", "YARN reads it only on a queue without children");
  else if (guaranteedPercent !== 100 && !settings.has(path, "user-limit-factor")) {
    walk.notes.add(
      "Without a user-limit-factor, YARN holds one user to the queue's guarantee. Here that takes a userMax.",
    );
  }
  walk.shares.push(share);
  walk.queues.push({
    ...plainQueueSpec(path),
    path,
    guarantee,
    weight: capacity.type === "Weight" ? capacity.weight : 1,
    max,
    userMax: isLeaf ? userMaxOf(settings, path, portion) : null,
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

function accessOf(settings: Settings, path: string, parent: Parent): Pick<Parent, "allowed" | "stopped" | "submit"> {
  const own = settings.take(path, "acl_submit_applications", readAcl);
  if (own && !own.includes("*") && parent.allowed.includes("*")) {
    settings.decline(path, "acl_submit_applications", "it has no effect in YARN, since a queue above lets everyone in");
  }
  const allowed = union(parent.allowed, own ?? [], administratorsOf(settings, path));
  const stopped = (settings.take(path, "state", readStopped) ?? false) || parent.stopped;
  return { allowed, stopped, submit: stopped ? [] : allowed };
}

/** YARN lets a queue's administrators submit to it, and to all below it. */
function administratorsOf(settings: Settings, path: string): string[] {
  const administrators = settings.take(path, "acl_administer_queue", readAcl) ?? [];
  if (administrators.length > 0) {
    settings.decline(
      path,
      "acl_administer_queue",
      "these may submit, but only an application's owner and operators may kill it",
    );
  }
  return administrators;
}

function union(...lists: (readonly string[])[]): string[] {
  const all = new Set(lists.flat());
  return all.has("*") ? ["*"] : [...all];
}

function orderOf(settings: Settings, path: string): "FAIR" | "FIFO" {
  const policy = settings.take(path, "ordering-policy", (value) => value.trim().toLowerCase()) ?? "fifo";
  if (policy !== "fair" && policy !== "fifo") settings.decline(path, "ordering-policy", "the queue is fifo instead");
  return policy === "fair" ? "FAIR" : "FIFO";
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
  ["pool", "default-node-label-expression"],
  ["max", "maximum-capacity"],
  ["userMax", "user-limit-factor"],
  ["submit", "acl_submit_applications"],
  ["maxTimeLimitMs", "maximum-application-lifetime"],
  ["defaultTimeLimitMs", "default-application-lifetime"],
]);

/** What `queues apply` would refuse is refused here, at its line in the XML. */
function checkTree(settings: Settings, queues: readonly QueueSpec[]): void {
  const problem = queuesProblem(queues);
  if (!problem) return;
  const [index, field, entry] = problem.path;
  const queue = queues[Number(index)];
  const label = field === "pools" ? queue?.pools[Number(entry)]?.pool : undefined;
  const path = `${queue?.path ?? "root"}${label === undefined ? "" : `.accessible-node-labels.${label}`}`;
  settings.fault(path, settingByField.get(String(field)) ?? "capacity", problem.message);
}
