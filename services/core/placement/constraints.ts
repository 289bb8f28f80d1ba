/** Evaluates constraints against the tag counters: a request's own, and those of the containers that already run. */

import { satisfies } from "../expressions/where.js";
import type { LiveRequest } from "../model/applications.js";
import type { Node } from "../model/nodes.js";
import { type BoundConstraint, type BoundTarget, countersRead, type Range, type TagCounter } from "../usage/tags.js";

/** Whether the request's constraint, `maxPerNode` and `maxPerRack` may be broken. */
export function isSoft(request: LiveRequest): boolean {
  return request.spec.algorithm === "soft";
}

/** Whether one more container of the request would keep this part of its constraint on the node. */
export function keepsConstraint(part: BoundConstraint, request: LiveRequest, node: Node): boolean {
  return holds(part, { request, node, counted: false, newcomer: null });
}

/** A request with a running container whose hard constraint this placement would turn from true to false. */
export function disturbedBy(request: LiveRequest, node: Node): LiveRequest | null {
  if (request.counters.length === 0) return null;
  const newcomer = { request, node };
  const flips = (guard: LiveRequest, at: Node): boolean =>
    !guard.constraints.every((part) => holds(part, { request: guard, node: at, counted: true, newcomer })) &&
    guard.constraints.every((part) => holds(part, { request: guard, node: at, counted: true, newcomer: null }));
  for (const guard of node.guards?.keys() ?? []) {
    if (request.counters.some(({ readers }) => readers.has(guard.application)) && flips(guard, node)) return guard;
  }
  for (const guard of node.rack.guards.keys()) {
    if (!countersRead(guard.constraints).some((counter) => request.counters.includes(counter))) continue;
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

function holds(part: BoundConstraint, subject: Subject): boolean {
  switch (part.type) {
    case "and":
      return part.operands.every((operand) => holds(operand, subject));
    case "or":
      return part.operands.some((operand) => holds(operand, subject));
    case "attribute":
      return satisfies(part.expression, subject.node.attributes);
    case "range":
      return part.targets.every((target) => inRange(part, target, subject));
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
