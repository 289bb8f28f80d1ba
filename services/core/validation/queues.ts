import { limits } from "../limits.js";
import type { PoolShares, Quantity, QueueSpec, Share } from "../messages.generated.js";
import { settingsInPool } from "../queues/pool-settings.js";
import { defaultPool } from "../queues/pools.js";
import { at, listProblem, type Problem, problem, quote, repeatProblem } from "./problem.js";
import { builtInResources, nameOf } from "./resources.js";
import {
  durationProblem,
  idProblem,
  integerProblem,
  lengthProblem,
  nameProblem,
  optionalIdProblem,
  prefixedNameProblem,
  priorityProblem,
} from "./values.js";

const strategies = ["spread", "pack", "defragment"];

/** Percentages such as 33.3 + 33.3 + 33.4 do not add up exactly in binary. */
const roundingError = 1e-9;

/** A queue with what it inherits. */
interface Placed {
  readonly spec: QueueSpec;
  readonly parent: Placed | null;
  readonly pool: string;
  readonly order: QueueSpec["order"];
  readonly maxTimeLimitMs: number | null;
  isLeaf: boolean;
}

/** What a queue's children are checked against in one pool. */
interface Parent {
  readonly path: string;
  /** As percentages of the pool; null where that depends on the pool's size or on weights. */
  readonly guaranteePercent: number | null;
  readonly maxPercent: number | null;
  readonly absoluteGuarantee: readonly Quantity[];
  /** Whether its guarantee is in amounts of another pool. */
  readonly hasNoneHere: boolean;
  /** What the children so far are guaranteed. */
  childrenPercent: number;
  readonly childrenAmounts: Map<string, number>;
}

/** The path starts with the queue's index in the list. */
export function queuesProblem(queues: readonly QueueSpec[]): Problem | null {
  if (queues.length === 0) return problem("there must be at least one queue");
  const tree = new Map<string, Placed>();
  const found = listProblem(queues, limits.queues, (queue) => settingsProblem(queue) ?? placeInTree(queue, tree));
  if (found !== null) return found;
  const placed = [...tree.values()];
  const pools = new Set([defaultPool]);
  const poolsProblem = ({ pool, spec }: Placed): Problem | null => {
    for (const name of [pool, ...spec.pools.map((entry) => entry.pool)]) pools.add(name);
    if (pools.size <= limits.queuePools) return null;
    return problem(`brings the pools that the queues name to ${pools.size}, and the limit is ${limits.queuePools}`);
  };
  return (
    listProblem(placed, limits.queues, (queue) => poolsProblem(queue) ?? halfLifeProblem(queue)) ??
    [...pools].reduce<Problem | null>((first, pool) => first ?? divisionProblem(placed, pool), null)
  );
}

function settingsProblem(queue: QueueSpec): Problem | null {
  const { weight, strategy, submit, pools, maxPriority } = queue;
  return (
    at("path", pathProblem(queue.path)) ??
    at("guarantee", shareProblem(queue.guarantee)) ??
    (weight > 0 && weight <= limits.queueWeight
      ? null
      : problem(`must be above 0 and at most ${limits.queueWeight}, not ${weight}`, "weight")) ??
    at("max", shareProblem(queue.max)) ??
    at("userMax", shareProblem(queue.userMax)) ??
    (strategy === null || strategies.includes(strategy)
      ? null
      : problem(`must be one of ${strategies.join(", ")}, not ${quote(strategy)}`, "strategy")) ??
    at("maxTimeLimitMs", durationProblem(queue.maxTimeLimitMs, 1)) ??
    at("defaultTimeLimitMs", durationProblem(queue.defaultTimeLimitMs, 1)) ??
    at("submit", submit === null ? null : listProblem(submit, limits.queueSubmitters, submitterProblem)) ??
    at("pool", optionalIdProblem(queue.pool)) ??
    at("pools", listProblem(pools, limits.queuePools, poolSharesProblem) ?? repeatProblem(pools, ({ pool }) => pool)) ??
    at("halfLifeMs", durationProblem(queue.halfLifeMs, 1_000)) ??
    at("maxPriority", maxPriority === null ? null : priorityProblem(maxPriority)) ??
    at("maxKillGraceMs", durationProblem(queue.maxKillGraceMs, 0))
  );
}

function poolSharesProblem({ pool, guarantee, max, userMax }: PoolShares): Problem | null {
  return (
    idProblem(pool) ??
    at("guarantee", shareProblem(guarantee)) ??
    at("max", shareProblem(max)) ??
    at("userMax", shareProblem(userMax))
  );
}

function pathProblem(path: string): Problem | null {
  const [first, ...names] = path.split(".");
  if (first !== "root" || names.length === 0) return problem(`must be a full path like root.prod, not ${quote(path)}`);
  if (names.length > limits.queueDepth) {
    return problem(`is ${names.length} levels below root, and the limit is ${limits.queueDepth}`);
  }
  if (names.includes("")) return problem(`${quote(path)} has an empty name in it`);
  return lengthProblem(path, limits.nameLength) ?? names.map(idProblem).find((found) => found !== null) ?? null;
}

function shareProblem(share: Share | null): Problem | null {
  if (share === null) return null;
  const { percent, absolute } = share;
  if (percent !== null) {
    if (absolute.length > 0) return problem("must be a percentage or amounts, not both");
    return percent >= 0 && percent <= 100 ? null : problem(`must be from 0% to 100%, not ${percent}%`, "percent");
  }
  if (absolute.length === 0) return problem("needs a percentage or at least one amount");
  const most = limits.namedResources + builtInResources.length;
  return at("absolute", listProblem(absolute, most, amountProblem) ?? repeatProblem(absolute, nameOf));
}

function amountProblem({ name, amount }: Quantity): Problem | null {
  const lowered = name.toLowerCase();
  if (name !== lowered && builtInResources.includes(lowered)) return problem(`write it as ${lowered}`, "name");
  return at("name", prefixedNameProblem(name)) ?? at("amount", integerProblem(amount, 0));
}

function submitterProblem(entry: string): Problem | null {
  if (entry === "group:") return problem("needs a group's name after group:");
  return nameProblem(entry.replace(/^group:/, ""));
}

/** Checks the queue against its parent and its earlier siblings, and adds it to `tree`. */
function placeInTree(spec: QueueSpec, tree: Map<string, Placed>): Problem | null {
  const { path, defaultTimeLimitMs } = spec;
  if (tree.has(path)) return problem(`${quote(path)} appears more than once`, "path");
  const parentPath = path.slice(0, path.lastIndexOf("."));
  const parent = tree.get(parentPath) ?? null;
  if (parent !== null) parent.isLeaf = false;
  else if (parentPath !== "root") return problem(`its parent, ${quote(parentPath)}, must come before it`, "path");
  const pool = spec.pool ?? parent?.pool ?? defaultPool;
  const maxTimeLimitMs = spec.maxTimeLimitMs ?? parent?.maxTimeLimitMs ?? null;
  tree.set(path, { spec, parent, pool, order: spec.order ?? parent?.order ?? null, maxTimeLimitMs, isLeaf: true });
  if (defaultTimeLimitMs !== null && maxTimeLimitMs !== null && defaultTimeLimitMs > maxTimeLimitMs) {
    return problem(`is longer than the longest time limit that ${path} takes`, "defaultTimeLimitMs");
  }
  return null;
}

function halfLifeProblem({ spec, isLeaf, order }: Placed): Problem | null {
  if (spec.halfLifeMs === null || !isLeaf || order !== "FIFO") return null;
  return problem("would do nothing, because this queue's order is fifo", "halfLifeMs");
}

/** Whether the guarantees that hold in the pool fit their parents and their own limits. */
function divisionProblem(queues: readonly Placed[], pool: string): Problem | null {
  const whole = { path: "root", guaranteePercent: 100, maxPercent: 100, absoluteGuarantee: [], hasNoneHere: false };
  const root: Parent = { ...whole, childrenPercent: 0, childrenAmounts: new Map() };
  const parents = new Map<Placed | null, Parent>();
  return listProblem(queues, limits.queues, (queue) => {
    const { guarantee, max } = settingsInPool(queue, pool);
    const parent = parents.get(queue.parent) ?? root;
    const own: Parent = {
      path: queue.spec.path,
      guaranteePercent: percentOf(parent.guaranteePercent, guarantee?.percent ?? null),
      maxPercent: percentOf(parent.maxPercent, max === null ? 100 : max.percent),
      absoluteGuarantee: guarantee?.absolute ?? [],
      hasNoneHere: parent.hasNoneHere || (guarantee?.percent === 0 && queue.spec.guarantee?.percent === null),
      childrenPercent: 0,
      childrenAmounts: new Map(),
    };
    parents.set(queue, own);
    const found = guarantee && (takeFromParent(guarantee, parent) ?? aboveMaxProblem(own, max));
    if (found === null) return null;
    const entry = queue.spec.pools.findIndex((each) => each.pool === pool);
    const message = pool === defaultPool ? found.message : `in pool ${pool}, ${found.message}`;
    return entry < 0 ? problem(message, "guarantee") : problem(message, "pools", entry);
  });
}

function takeFromParent({ percent, absolute }: Share, parent: Parent): Problem | null {
  parent.childrenPercent += percent ?? 0;
  if (parent.childrenPercent > 100 + roundingError) {
    return problem(`brings the guarantees under ${parent.path} to ${rounded(parent.childrenPercent)}%, above 100%`);
  }
  for (const { name, amount } of absolute) {
    const total = (parent.childrenAmounts.get(name) ?? 0) + amount;
    parent.childrenAmounts.set(name, total);
    if (exceeds(parent.absoluteGuarantee, name, total) || (parent.hasNoneHere && total > 0)) {
      return problem(`brings the ${name} guaranteed under ${parent.path} above that queue's own guarantee`);
    }
  }
  return null;
}

function aboveMaxProblem(
  { guaranteePercent, maxPercent, absoluteGuarantee }: Parent,
  max: Share | null,
): Problem | null {
  if (guaranteePercent !== null && maxPercent !== null && guaranteePercent > maxPercent + roundingError) {
    return problem(`is ${rounded(guaranteePercent)}% of the cluster, above the queue's max of ${rounded(maxPercent)}%`);
  }
  const above = absoluteGuarantee.find(({ name, amount }) => exceeds(max?.absolute ?? [], name, amount));
  return above === undefined ? null : problem(`has more ${above.name} than the queue's max`);
}

function exceeds(bounds: readonly Quantity[], name: string, amount: number): boolean {
  return bounds.some((bound) => bound.name === name && amount > bound.amount);
}

function percentOf(whole: number | null, percent: number | null): number | null {
  return whole === null || percent === null ? null : (whole * percent) / 100;
}

function rounded(percent: number): number {
  return Number(percent.toPrecision(12));
}
