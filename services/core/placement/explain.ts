/** Turns the rules' answers for all nodes into one sentence, for `heddle why` and for the warning at submission. */

import { parseWhere } from "../expressions/where.js";
import type { Request } from "../messages.generated.js";
import { type Amounts, add, amountsOf, empty, lacking, nothing } from "../model/amounts.js";
import type { Node } from "../model/nodes.js";
import type { State } from "../model/state.js";
import { defaultPool, poolNameOf, poolsWithNodes } from "../queues/pools.js";
import { nounFor } from "./resource-words.js";
import type { Ask, Misfit } from "./rules/rule.js";
import { matchKeyOf, matchRulesOf } from "./scheduling-class.js";

export interface Census {
  /** How many live nodes the check passed. */
  readonly fitting: number;
  /** Such as "of 40 nodes, 30 have no GPU, 9 have too few free GPUs, and node7 is draining". */
  readonly text: string;
  /** The resource that the most nodes have too little of at present. */
  readonly scarcest: string | null;
}

const mostReasons = 6;

/** The nodes that give one answer. */
interface Group {
  readonly answer: Pick<Misfit, "text" | "resource">;
  readonly first: Node;
  count: number;
}

const fits = { text: "have room" };

/** Asks every live node of the pool, and counts the answers. */
export function takeCensus(state: State, pool: string, check: (node: Node) => Misfit | null): Census {
  const nodes = state.pools.get(pool)?.nodes;
  if (!nodes?.size) return { fitting: 0, text: describeEmptyPool(state, pool), scarcest: null };
  const groups = new Map<string, Group>();
  for (const node of nodes) {
    const answer = check(node) ?? fits;
    const group = groups.get(answer.text);
    if (group === undefined) groups.set(answer.text, { answer, first: node, count: 1 });
    else group.count++;
  }
  const fitting = groups.get(fits.text);
  const misfits = [...groups.values()].filter((group) => group !== fitting).sort((a, b) => b.count - a.count);
  const shown = misfits.slice(0, mostReasons);
  const [other, ...others] = misfits.slice(mostReasons);
  if (other !== undefined) {
    const count = others.reduce((sum, group) => sum + group.count, other.count);
    shown.push({ answer: { text: "do not fit for other reasons" }, first: other.first, count });
  }
  if (fitting !== undefined) shown.push(fitting);
  const parts = shown.map((group) => describeGroup(group, nodes.size));
  const list = parts.length > 1 ? `${parts.slice(0, -1).join(", ")}, and ${parts.at(-1)}` : parts.join();
  const where = pool === defaultPool && state.pools.size === 1 ? "" : ` in pool ${pool}`;
  return {
    fitting: fitting?.count ?? 0,
    text: `of ${nodes.size} ${nodes.size === 1 ? "node" : "nodes"}${where}, ${list}`,
    scarcest: misfits.find(({ answer }) => answer.resource)?.answer.resource ?? null,
  };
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
  return resource && `its gang needs more ${nounFor(resource)} than its pool has`;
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

/** A node that is alone in its answer is named. The rules' texts start with a verb in the plural. */
function describeGroup({ answer, first, count }: Group, all: number): string {
  const text = shorten(answer.text);
  if (count > 1 && count < all) return `${count} ${text}`;
  if (count > 1) return text.startsWith("have no ") ? text.replace("have no", "none has any") : `all ${text}`;
  const [verb = "", ...rest] = text.split(" ");
  const singular = { are: "is", have: "has", do: "does", would: "would" }[verb] ?? `${verb}s`;
  return [first.name, singular, ...rest].join(" ");
}

function shorten(text: string): string {
  return text.length > 200 ? `${text.slice(0, 200)}…` : text;
}
