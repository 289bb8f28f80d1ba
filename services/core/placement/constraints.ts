import { satisfies } from "../expressions/where.js";
import type { LiveRequest, Node } from "../state.js";
import { type BoundTarget, countersRead, type Range, type Rule, type TagCounter } from "../usage/tags.js";

/** Whether the request's constraint, `maxPerNode` and `maxPerRack` may be broken. */
export function isSoft(request: LiveRequest): boolean {
  return request.spec.algorithm === "soft";
}

/** Whether one more container of the request would keep this rule of its own on the node. */
export function keepsRule(rule: Rule, request: LiveRequest, node: Node): boolean {
  return holds(rule, { request, node, counted: false, newcomer: null });
}

/** What one more container on the node would break of the request's own settings, as the user wrote them. */
export function brokenBy(request: LiveRequest, node: Node): string[] {
  const broken = request.rules.filter((rule) => !keepsRule(rule, request, node)).map((rule) => rule.text);
  if (atMaxPerNode(request, node)) broken.push(`maxPerNode: ${request.spec.maxPerNode}`);
  if (atMaxPerRack(request, node)) broken.push(`maxPerRack: ${request.spec.maxPerRack}`);
  return broken;
}

export function atMaxPerNode({ spec, spread }: LiveRequest, node: Node): boolean {
  return spec.maxPerNode !== null && (spread?.nodes.get(node) ?? 0) >= spec.maxPerNode;
}

export function atMaxPerRack({ spec, spread }: LiveRequest, node: Node): boolean {
  return spec.maxPerRack !== null && (spread?.racks.get(node.rack) ?? 0) >= spec.maxPerRack;
}

/** A request with a running container whose hard constraint this placement would turn from true to false. */
export function disturbedBy(request: LiveRequest, node: Node): LiveRequest | null {
  if (request.counters.length === 0) return null;
  const newcomer = { request, node };
  const flips = (guard: LiveRequest, at: Node): boolean =>
    !guard.rules.every((rule) => holds(rule, { request: guard, node: at, counted: true, newcomer })) &&
    guard.rules.every((rule) => holds(rule, { request: guard, node: at, counted: true, newcomer: null }));
  for (const guard of node.guards?.keys() ?? []) {
    if (request.counters.some(({ readers }) => readers.has(guard.application)) && flips(guard, node)) return guard;
  }
  for (const guard of node.rack.guards.keys()) {
    if (!countersRead(guard.rules).some((counter) => request.counters.includes(counter))) continue;
    for (const at of node.rack.nodes) if (at.guards?.has(guard) && flips(guard, at)) return guard;
  }
  return null;
}

/** Whether the target's lower bound is waived: the container carries the tag itself, and no other does yet. */
export function startsAffinity(target: BoundTarget, request: LiveRequest, counted: boolean): boolean {
  if (!carries(request, target)) return false;
  return target.counter.total - (target.except?.total ?? 0) === (counted ? 1 : 0);
}

/** A container whose constraint is being judged. */
interface Subject {
  readonly request: LiveRequest;
  readonly node: Node;
  /** Whether the counters already include it. */
  readonly counted: boolean;
  /** Another container, which they do not include. */
  readonly newcomer: { readonly request: LiveRequest; readonly node: Node } | null;
}

function holds(rule: Rule, subject: Subject): boolean {
  switch (rule.type) {
    case "and":
      return rule.operands.every((operand) => holds(operand, subject));
    case "or":
      return rule.operands.some((operand) => holds(operand, subject));
    case "attribute":
      return satisfies(rule.expression, subject.node.attributes);
    case "range":
      return rule.targets.every((target) => inRange(rule, target, subject));
  }
}

function inRange(range: Range, target: BoundTarget, { request, node, counted, newcomer }: Subject): boolean {
  let others = countAt(target.counter, range, node) - (target.except ? countAt(target.except, range, node) : 0);
  if (counted && carries(request, target)) others--;
  if (newcomer !== null && carries(newcomer.request, target)) {
    if (range.scope === "NODE" ? newcomer.node === node : newcomer.node.rack === node.rack) others++;
  }
  return others <= range.max && (others >= range.min || startsAffinity(target, request, counted));
}

function countAt(counter: TagCounter, range: Range, node: Node): number {
  return (range.scope === "NODE" ? counter.nodes.get(node) : counter.racks.get(node.rack)) ?? 0;
}

function carries(request: LiveRequest, { counter, except }: BoundTarget): boolean {
  return request.counters.includes(counter) && (except === null || !request.counters.includes(except));
}
