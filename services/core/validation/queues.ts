import { limits } from "../limits.js";
import type { Quantity, QueueSpec, Share } from "../messages.generated.js";
import { at, listProblem, type Problem, problem, quote, repeatProblem } from "./problem.js";
import { builtInResources, nameOf } from "./resources.js";
import {
  durationProblem,
  idProblem,
  integerProblem,
  lengthProblem,
  nameProblem,
  prefixedNameProblem,
} from "./values.js";

const strategies = ["spread", "pack", "defragment"];

/** Percentages such as 33.3 + 33.3 + 33.4 do not add up exactly in binary. */
const roundingError = 1e-9;

/** What a queue's children are checked against. */
interface Parent {
  readonly path: string;
  /** As percentages of the cluster; null where that depends on the cluster's size or on weights. */
  readonly guaranteePercent: number | null;
  readonly maxPercent: number | null;
  readonly absoluteGuarantee: readonly Quantity[];
  readonly maxTimeLimitMs: number | null;
  /** What the children so far are guaranteed. */
  childrenPercent: number;
  readonly childrenAmounts: Map<string, number>;
}

/** The path starts with the queue's index in the list. */
export function queuesProblem(queues: readonly QueueSpec[]): Problem | null {
  if (queues.length === 0) return problem("there must be at least one queue");
  const root: Parent = {
    path: "root",
    guaranteePercent: 100,
    maxPercent: 100,
    absoluteGuarantee: [],
    maxTimeLimitMs: null,
    childrenPercent: 0,
    childrenAmounts: new Map(),
  };
  const seen = new Map([[root.path, root]]);
  return listProblem(queues, limits.queues, (queue) => settingsProblem(queue) ?? placeInTree(queue, seen));
}

function settingsProblem(queue: QueueSpec): Problem | null {
  const { weight, strategy, submit } = queue;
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
    at("submit", submit === null ? null : listProblem(submit, limits.queueSubmitters, submitterProblem))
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

/** Checks the queue against its parent and its earlier siblings, and adds it to `seen`. */
function placeInTree(queue: QueueSpec, seen: Map<string, Parent>): Problem | null {
  const { path, guarantee, max, defaultTimeLimitMs } = queue;
  if (seen.has(path)) return problem(`${quote(path)} appears more than once`, "path");
  const parentPath = path.slice(0, path.lastIndexOf("."));
  const parent = seen.get(parentPath);
  if (parent === undefined) return problem(`its parent, ${quote(parentPath)}, must come before it`, "path");

  const placed: Parent = {
    path,
    guaranteePercent: percentOf(parent.guaranteePercent, guarantee?.percent ?? null),
    maxPercent: percentOf(parent.maxPercent, max === null ? 100 : max.percent),
    absoluteGuarantee: guarantee?.absolute ?? [],
    maxTimeLimitMs: queue.maxTimeLimitMs ?? parent.maxTimeLimitMs,
    childrenPercent: 0,
    childrenAmounts: new Map(),
  };
  seen.set(path, placed);
  if (defaultTimeLimitMs !== null && placed.maxTimeLimitMs !== null && defaultTimeLimitMs > placed.maxTimeLimitMs) {
    return problem(`is longer than the longest time limit that ${path} takes`, "defaultTimeLimitMs");
  }
  return guarantee === null ? null : at("guarantee", takeFromParent(guarantee, parent) ?? aboveMaxProblem(placed, max));
}

function takeFromParent({ percent, absolute }: Share, parent: Parent): Problem | null {
  parent.childrenPercent += percent ?? 0;
  if (parent.childrenPercent > 100 + roundingError) {
    return problem(`brings the guarantees under ${parent.path} to ${rounded(parent.childrenPercent)}%, above 100%`);
  }
  for (const { name, amount } of absolute) {
    const total = (parent.childrenAmounts.get(name) ?? 0) + amount;
    parent.childrenAmounts.set(name, total);
    if (exceeds(parent.absoluteGuarantee, name, total)) {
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
