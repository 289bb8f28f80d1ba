/**
 * The counts that constraints read: how many containers carry a tag, on each node and in each rack. A counter is made
 * when the first constraint that reads it arrives, so tags that nobody asks about cost nothing.
 */

import type { Constraint, NodeExpression, Target } from "../expressions/syntax.js";
import type { Application, LiveRequest } from "../model/applications.js";
import type { Node, Rack } from "../model/nodes.js";
import type { State } from "../model/state.js";
import { writable } from "./writable.js";

/** How many guaranteed containers of one namespace carry one tag, by place. */
export interface TagCounter {
  readonly tag: string;
  /** "all", "app-id/ID" or "app-tag/TAG". */
  readonly namespace: string;
  total: number;
  readonly nodes: Map<Node, number>;
  readonly racks: Map<Rack, number>;
  /** How many constraints of each application read it. */
  readonly readers: Map<Application, number>;
}

/** A target tag's count is that of `counter`, less that of `except`: not-self is all less self. */
export interface BoundTarget {
  readonly counter: TagCounter;
  readonly except: TagCounter | null;
}

/** A constraint bound to the counters that it reads. */
export type BoundConstraint = { readonly text: string } & (
  | { readonly type: "and" | "or"; readonly operands: readonly BoundConstraint[] }
  | { readonly type: "attribute"; readonly expression: NodeExpression }
  | Range
);

export interface Range {
  readonly type: "range";
  readonly text: string;
  readonly scope: "NODE" | "RACK";
  readonly targets: readonly BoundTarget[];
  readonly min: number;
  readonly max: number;
}

/** The parts of a constraint that must all hold. Their counters exist until `unbindConstraint`. */
export function bindConstraint(state: State, application: Application, constraint: Constraint): BoundConstraint[] {
  if (constraint.type === "and") return constraint.operands.flatMap((part) => bindConstraint(state, application, part));
  return [bind(state, application, constraint)];
}

export function unbindConstraint(
  state: State,
  application: Application,
  constraints: readonly BoundConstraint[],
): void {
  for (const counter of countersRead(constraints)) {
    addTo(counter.readers, application, -1);
    if (counter.readers.size > 0) continue;
    const counters = state.tagCounters.get(counter.tag);
    counters?.delete(counter.namespace);
    if (counters?.size === 0) state.tagCounters.delete(counter.tag);
    for (const request of state.requestsByTag.get(counter.tag) ?? []) {
      if (!request.counters.includes(counter)) continue;
      writable(request).counters = request.counters.filter((kept) => kept !== counter);
    }
  }
}

export function rangesOf(constraints: readonly BoundConstraint[]): Range[] {
  return constraints.flatMap((part) => {
    if (part.type === "range") return [part];
    return part.type === "attribute" ? [] : rangesOf(part.operands);
  });
}

export function countersRead(constraints: readonly BoundConstraint[]): TagCounter[] {
  return rangesOf(constraints).flatMap(({ targets }) =>
    targets.flatMap(({ counter, except }) => (except === null ? [counter] : [counter, except])),
  );
}

/** Makes a new request known to the counters of its tags, present and future. */
export function indexTags(state: State, request: LiveRequest): void {
  for (const tag of request.tags) {
    state.requestsByTag.set(tag, (state.requestsByTag.get(tag) ?? new Set<LiveRequest>()).add(request));
    const counters = state.tagCounters.get(tag);
    if (counters === undefined) continue;
    const counting = namespacesOf(request.application).flatMap((namespace) => counters.get(namespace) ?? []);
    writable(request).counters = [...request.counters, ...counting];
  }
}

export function unindexTags(state: State, request: LiveRequest): void {
  for (const tag of request.tags) {
    const requests = state.requestsByTag.get(tag);
    requests?.delete(request);
    if (requests?.size === 0) state.requestsByTag.delete(tag);
  }
}

/** @package */
export function countTag(counter: TagCounter, node: Node, times: number): void {
  counter.total += times;
  addTo(counter.nodes, node, times);
  addTo(counter.racks, node.rack, times);
}

/** Changes a count, and keeps no zeros. Returns the new count. */
export function addTo<Key>(counts: Map<Key, number>, key: Key, times: number): number {
  const count = (counts.get(key) ?? 0) + times;
  if (count === 0) counts.delete(key);
  else counts.set(key, count);
  return count;
}

function bind(state: State, application: Application, constraint: Constraint): BoundConstraint {
  if (constraint.type === "attribute") return constraint;
  if (constraint.type === "range") {
    return { ...constraint, targets: constraint.targets.map((target) => bindTarget(state, application, target)) };
  }
  return { ...constraint, operands: constraint.operands.map((operand) => bind(state, application, operand)) };
}

function bindTarget(state: State, application: Application, { namespace, tag }: Target): BoundTarget {
  const own = ownNamespace(application);
  const read = (name: string): TagCounter => readCounter(state, application, tag, name);
  switch (namespace.type) {
    case "self":
      return { counter: read(own), except: null };
    case "not-self":
      return { counter: read("all"), except: read(own) };
    case "all":
      return { counter: read("all"), except: null };
    case "app-id":
    case "app-tag":
      return { counter: read(`${namespace.type}/${namespace.name}`), except: null };
  }
}

function readCounter(state: State, reader: Application, tag: string, namespace: string): TagCounter {
  const counters = state.tagCounters.get(tag) ?? new Map<string, TagCounter>();
  const counter = counters.get(namespace) ?? createCounter(state, tag, namespace);
  state.tagCounters.set(tag, counters.set(namespace, counter));
  addTo(counter.readers, reader, 1);
  return counter;
}

function createCounter(state: State, tag: string, namespace: string): TagCounter {
  const counter: TagCounter = { tag, namespace, total: 0, nodes: new Map(), racks: new Map(), readers: new Map() };
  for (const request of state.requestsByTag.get(tag) ?? []) {
    if (!namespacesOf(request.application).includes(namespace)) continue;
    writable(request).counters = [...request.counters, counter];
    for (const container of request.containers) if (!container.opportunistic) countTag(counter, container.node, 1);
    for (const { node } of state.overlay?.guaranteedSpotsOf(request) ?? []) countTag(counter, node, 1);
  }
  return counter;
}

export function ownNamespace(application: Application): string {
  return `app-id/${application.id}`;
}

function namespacesOf(application: Application): string[] {
  return ["all", ownNamespace(application), ...new Set(application.settings.tags.map((tag) => `app-tag/${tag}`))];
}
