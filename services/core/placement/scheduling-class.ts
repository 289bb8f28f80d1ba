/**
 * A request's scheduling class is the set of placement rules that bind it, and all that follows from that set. Code
 * that wants a fast path, a cache key or a wake-up asks here, and never looks at a request's fields to see whether it
 * is "simple". So a new rule is respected everywhere at once.
 *
 * A class is built once for each set of rules, and shared. A set is a bit mask over `placementRules`.
 */

import { assert } from "../errors.js";
import type { Request } from "../messages.generated.js";
import type { LiveRequest } from "../model/applications.js";
import type { Pool } from "../queues/pools.js";
import { placementRules } from "./rules/index.js";
import { largeEnough } from "./rules/large-enough.js";
import { pool } from "./rules/pool.js";
import type { Change, LimitRule, MatchRule, NodeCheck, NodeFilter, NodeRule, PlacementRule } from "./rules/rule.js";

export interface SchedulingClass {
  /** What can turn any of its rules' no into a yes. */
  readonly changesWith: ReadonlySet<Change>;
  /**
   * Only what the nodes are and how full they are decides where it fits. So all such requests of one size and one
   * `NodeFilter` get the same answer from every node, and one search can stand for them all.
   */
  readonly interchangeable: boolean;
  /** Some node of its pool that has room may still not do for it. */
  readonly selective: boolean;
  /** It and other requests can bar or open nodes for one another, so the order of their placements matters. */
  readonly interactsByTags: boolean;
  /** Its containers count against one another, so it means something else when it is split into several requests. */
  readonly countsOwnContainers: boolean;
  /** If it would not fit even the empty cluster, then only a change of the nodes or queues can alter that. */
  readonly unfitUntilNodesChange: boolean;

  /** Its checks of a node, in order: all of them, those that no container affects, and those of its neighbours. */
  readonly nodeChecks: readonly NodeCheck[];
  readonly suitabilityChecks: readonly NodeCheck[];
  readonly neighbourChecks: readonly NodeCheck[];
  readonly neighbourRules: readonly NodeRule[];
  readonly limitRules: readonly LimitRule[];
  /** The rules that make up its `NodeFilter`, of which the pool's is always one, and the filters that others add. */
  readonly filterRules: readonly MatchRule[];
  readonly accessFilters: readonly ((request: LiveRequest) => NodeFilter)[];
  /** The rules that keep it from being interchangeable. */
  readonly individualRules: readonly PlacementRule[];
}

const rules: readonly PlacementRule[] = placementRules;
assert(rules.length <= 30, "a set of rules fits a small integer");

const conditionalRules = rules.flatMap(({ inForce }, index) => (inForce ? [{ inForce, bit: 1 << index }] : []));
const classes = new Map<number, SchedulingClass>();
/** The filters of requests that accept any node of their pool, as most do. */
const poolFilters = new WeakMap<Pool, NodeFilter>();

/** The rules that apply to a request, for `LiveRequest.ruleSet`. */
export function ruleSetOf(spec: Request): number {
  let ruleSet = 0;
  for (let index = 0; index < rules.length; index++) if (rules[index]?.appliesTo(spec)) ruleSet |= 1 << index;
  return ruleSet;
}

/** It changes only when others put a rule in force or lift it: see `inForce`. */
export function classOf(request: LiveRequest): SchedulingClass {
  let { ruleSet } = request;
  for (const { inForce, bit } of conditionalRules) if (!inForce(request)) ruleSet &= ~bit;
  let known = classes.get(ruleSet);
  if (known === undefined) {
    known = createClass(rules.filter((_, index) => ruleSet & (1 << index)));
    classes.set(ruleSet, known);
  }
  return known;
}

export function nodeFilterOf(request: LiveRequest): NodeFilter {
  const { filterRules, accessFilters } = classOf(request);
  const matching = matchFilterOf(request, filterRules);
  return accessFilters.length === 0 ? matching : allOf([matching, ...accessFilters.map((filter) => filter(request))]);
}

function allOf(filters: readonly NodeFilter[]): NodeFilter {
  return {
    key: filters.map(({ key }) => key).join(" "),
    accepts: (state, node) => filters.every((filter) => filter.accepts(state, node)),
  };
}

function matchFilterOf(request: LiveRequest, filterRules: readonly MatchRule[]): NodeFilter {
  if (filterRules.length === 1) return poolFilterOf(request.pool);
  // A filter can outlive the request, and must not keep its application in memory.
  const ask = { spec: request.spec, size: request.size, where: request.where };
  return {
    key: matchKeyOf(filterRules, ask.spec),
    accepts: (state, node) => filterRules.every((rule) => rule.check(state, ask, node) === null),
  };
}

/** Requests of one size and one key are stopped by the same limits, apart from any on each request alone. */
export function limitKeyOf(request: LiveRequest): string {
  let key = "";
  for (const rule of classOf(request).limitRules) if (rule.key) key += `${rule.key(request)}\n`;
  return key;
}

/** About how many of the nodes that pass its filter it may have to pass over while `count` containers are placed. */
export function mostNodesRuledOut(request: LiveRequest, count: number): number {
  const bounds = classOf(request).individualRules.map((rule) => rule.mostNodesRuledOut?.(request, count) ?? Infinity);
  // Not their sum, because most of these rules exclude the same nodes: those that run the application's containers.
  return Math.max(0, ...bounds);
}

/** The rules that can be asked of a request before it is accepted. */
export function matchRulesOf(spec: Request): MatchRule[] {
  return rules.filter(isMatchRule).filter((rule) => rule.appliesTo(spec));
}

/** Requests of one size and one key get the same answers from these rules. */
export function matchKeyOf(matchRules: readonly MatchRule[], spec: Request): string {
  return JSON.stringify(matchRules.map((rule) => [rules.indexOf(rule), rule.key(spec)]));
}

/** Whether a node's master proxy keeps every rule that applies to the request. */
export function proxyKeepsRulesOf(spec: Request): boolean {
  return rules.every((rule) => !rule.appliesTo(spec) || rule.keptByProxy?.(spec) === true);
}

function poolFilterOf(of: Pool): NodeFilter {
  let filter = poolFilters.get(of);
  if (filter === undefined) {
    const { name } = of;
    filter = { key: name, accepts: (_state, node) => node.pool.name === name };
    poolFilters.set(of, filter);
  }
  return filter;
}

function createClass(binding: readonly PlacementRule[]): SchedulingClass {
  const nodeRules = binding.filter((rule) => rule.stage !== "limit");
  const neighbourRules = binding.filter((rule): rule is NodeRule => rule.stage === "neighbours");
  const individualRules = nodeRules.filter((rule) => !changesOnlyWith(rule, "nodes", "room"));
  // The index goes by size itself, so that requests of many sizes share one filter.
  const filterRules = binding
    .filter(isMatchRule)
    .filter((rule) => rule !== largeEnough && changesOnlyWith(rule, "nodes"));
  const accessFilters = binding.flatMap((rule) => (rule.stage === "access" && rule.filter ? [rule.filter] : []));
  const changesWith = new Set(binding.flatMap((rule) => rule.changesWith));
  return {
    changesWith,
    interchangeable: individualRules.length === 0,
    selective: individualRules.length + accessFilters.length > 0 || filterRules.some((rule) => rule !== pool),
    interactsByTags: changesWith.has("tags") || changesWith.has("guards"),
    countsOwnContainers: changesWith.has("ownContainers"),
    unfitUntilNodesChange: binding.every((rule) => changesOnlyWith(rule, "nodes", "room", "queueUse", "ownContainers")),
    nodeChecks: nodeRules.map(({ check }) => check),
    suitabilityChecks: nodeRules
      .filter(({ stage }) => stage === "match" || stage === "access")
      .map(({ check }) => check),
    neighbourChecks: neighbourRules.map(({ check }) => check),
    neighbourRules,
    limitRules: binding.filter((rule) => rule.stage === "limit"),
    filterRules,
    accessFilters,
    individualRules,
  };
}

function isMatchRule(rule: PlacementRule): rule is MatchRule {
  return rule.stage === "match";
}

function changesOnlyWith({ changesWith }: PlacementRule, ...changes: Change[]): boolean {
  return changesWith.every((change) => changes.includes(change));
}
