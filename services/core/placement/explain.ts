/** Turns the rules' answers for all nodes into one sentence, for `heddle why` and for the warning at submission. */

import { parseWhere } from "../expressions/where.js";
import type { Request } from "../messages.generated.js";
import { type Amounts, add, amountsOf, empty, lacking, nothing } from "../model/amounts.js";
import type { Node } from "../model/nodes.js";
import type { State } from "../model/state.js";
import { defaultPool, poolNameOf, poolsWithNodes } from "../queues/pools.js";
import { addTo } from "../usage/tags.js";
import type { Ask, Misfit } from "./rules/rule.js";
import { matchKeyOf, matchRulesOf } from "./scheduling-class.js";

export interface Census {
  /** How many live nodes the check passed. */
  readonly fitting: number;
  /** Such as "of 40 nodes, 28 fail `ssd`, 9 hold `storm`, 3 lack memory". */
  readonly text: string;
}

const mostReasons = 6;

/** Asks every live node of the pool, and counts the answers. */
export function takeCensus(state: State, pool: string, check: (node: Node) => Misfit | null): Census {
  const nodes = state.pools.get(pool)?.nodes;
  if (!nodes?.size) return { fitting: 0, text: describeEmptyPool(state, pool) };
  const counts = new Map<string, number>();
  let fitting = 0;
  for (const node of nodes) {
    const misfit = check(node);
    if (misfit === null) fitting++;
    else addTo(counts, misfit.text, 1);
  }
  const sorted = [...counts].sort((a, b) => b[1] - a[1]);
  const parts = sorted.slice(0, mostReasons).map(([text, count]) => counted(count, shorten(text)));
  const rest = sorted.slice(mostReasons).reduce((sum, [, count]) => sum + count, 0);
  if (rest > 0) parts.push(counted(rest, "fail for other reasons"));
  if (fitting > 0) parts.push(counted(fitting, "have room"));
  const where = pool === defaultPool && state.pools.size === 1 ? "" : ` in pool ${pool}`;
  return { fitting, text: `of ${nodes.size} ${nodes.size === 1 ? "node" : "nodes"}${where}, ${parts.join(", ")}` };
}

function describeEmptyPool(state: State, pool: string): string {
  const others = poolsWithNodes(state).flatMap(({ name, nodes }) => (nodes.size > 0 ? name : []));
  if (others.length === 0 && pool === defaultPool) return "the cluster has no live node";
  return `no live node is in pool ${pool}${others.length > 0 ? `; the pools are ${shorten(others.join(", "))}` : ""}`;
}

/**
 * Why no live node could hold a container of the request even if it were empty, or null if one could.
 * The request must have its queue's defaults.
 */
export function whyNeverFits(state: State, spec: Request): string | null {
  const ask = { spec, size: amountsOf(spec.size), where: spec.where === null ? null : parseWhere(spec.where) };
  const rules = matchRulesOf(spec);
  const { fitting, text } = takeCensus(state, poolNameOf(spec), (node) =>
    rules.reduce<Misfit | null>((misfit, rule) => misfit ?? rule.check(state, ask, node), null),
  );
  if (fitting === 0) return text;
  const total = state.pools.get(poolNameOf(spec))?.total ?? empty;
  const resource = spec.gang === null ? null : lacking(total, nothing(), sizeOfGang([ask]));
  return resource && `its gang needs more ${resource} than its pool has`;
}

/** Requests with one key get the same answer from `whyNeverFits`. */
export function neverFitsKey(spec: Request): string {
  return JSON.stringify([spec.size, matchKeyOf(matchRulesOf(spec), spec), spec.gang && spec.count]);
}

export function sizeOfGang(requests: readonly Ask[]): Amounts {
  const size = nothing();
  for (const request of requests) add(size, request.size, request.spec.count);
  return size;
}

/** The rules' texts start with a verb in the plural. */
function counted(count: number, text: string): string {
  if (count > 1) return `${count} ${text}`;
  const [verb = "", ...rest] = text.split(" ");
  const singular = { are: "is", have: "has", do: "does", would: "would" }[verb] ?? `${verb}s`;
  return ["1", singular, ...rest].join(" ").replace(" their ", " its ");
}

function shorten(text: string): string {
  return text.length > 200 ? `${text.slice(0, 200)}…` : text;
}
