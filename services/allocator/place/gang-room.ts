/**
 * An upper bound on how much of a waiting gang the free room could take, kept up to date from the nodes that change.
 * While it says no, the gang is not searched for, however busy the cluster is. Its yes promises nothing.
 */

import { type Amounts, amountOf, copyOf, dominantShare, resourceNames, setAmount } from "../../core/model/amounts.js";
import type { LiveRequest } from "../../core/model/applications.js";
import { type Node, type Rack, takesWork } from "../../core/model/nodes.js";
import type { State } from "../../core/model/state.js";
import { isSoft } from "../../core/placement/constraints.js";
import type { NodeFilter } from "../../core/placement/rules/rule.js";
import { nodeFilterOf } from "../../core/placement/scheduling-class.js";
import { addTo, type Range, type TagCounter } from "../../core/usage/tags.js";
import type { NodeIndex } from "../node-index/node-index.js";

type Scope = Range["scope"];

export class GangRoom {
  readonly #state: State;
  readonly #nodeIndex: NodeIndex;
  readonly #together: Together | null;
  readonly #tallies: readonly Tally[];
  #cursor = -1;

  /** `requests` are a guaranteed gang's. */
  constructor(state: State, nodeIndex: NodeIndex, requests: readonly LiveRequest[]) {
    this.#state = state;
    this.#nodeIndex = nodeIndex;
    this.#together = togetherIn(requests);
    const counted = this.#together?.requests ?? requests;
    const weight = ({ size, spec, pool }: LiveRequest): number => spec.count * dominantShare(size, pool.total);
    const heaviest = counted.reduce((a, b) => (weight(b) > weight(a) ? b : a));
    // A tally counts each container as its smallest, so one small member would hide many large ones.
    const groups = counted.length > 1 ? [counted, [heaviest]] : [counted];
    this.#tallies = groups.map((group) => new Tally(group, this.#together?.scope ?? "RACK"));
  }

  get mayFit(): boolean {
    const changed = this.#nodeIndex.changedSince(this.#cursor);
    this.#cursor = this.#nodeIndex.cursor;
    for (const tally of this.#tallies) {
      if (changed === null) tally.clear();
      for (const node of changed ?? this.#state.nodes.values()) tally.review(this.#state, node);
    }
    if (!this.#keepsTogether) return this.#tallies.every((tally) => tally.fitsInAll);
    return [...(this.#tallies[0] as Tally).places].some((place) => this.#tallies.every((tally) => tally.fitsIn(place)));
  }

  /** Whether the gang may fit with a container of `request` on the node, as of the last `mayFit`. */
  mayStart(request: LiveRequest, node: Node): boolean {
    if (!this.#keepsTogether || !this.#together?.requests.includes(request)) return true;
    return this.#tallies.every((tally) => tally.fitsIn(tally.placeOf(node)));
  }

  /** Once containers outside the gang carry the tag, its members can each join another of those. */
  get #keepsTogether(): boolean {
    return this.#together?.counter.total === 0;
  }
}

/** Counts how many containers of some requests each node or rack has room for. */
class Tally {
  readonly #scope: Scope;
  readonly #needed: number;
  readonly #size: Amounts;
  /** Null if the requests have different ones. */
  readonly #filter: NodeFilter | null;
  readonly #first: LiveRequest;
  readonly #mostPerNode: number;
  readonly #mostPerPlace: number;
  /** Neither has a zero. */
  readonly #byNode = new Map<Node, { readonly place: Node | Rack; readonly count: number }>();
  readonly #byPlace = new Map<Node | Rack, number>();

  constructor(requests: readonly LiveRequest[], scope: Scope) {
    this.#first = requests[0] as LiveRequest;
    this.#scope = scope;
    this.#needed = requests.reduce((sum, { spec }) => sum + spec.count, 0);
    this.#size = smallestOf(requests.map(({ size }) => size));
    const filter = nodeFilterOf(this.#first);
    this.#filter = requests.every((request) => nodeFilterOf(request).key === filter.key) ? filter : null;
    this.#mostPerNode = mostPer("NODE", requests);
    this.#mostPerPlace = mostPer(scope, requests);
  }

  get places(): Iterable<Node | Rack> {
    return this.#byPlace.keys();
  }

  get fitsInAll(): boolean {
    let room = 0;
    for (const count of this.#byPlace.values()) room += Math.min(count, this.#mostPerPlace);
    return room >= this.#needed;
  }

  fitsIn(place: Node | Rack): boolean {
    return Math.min(this.#byPlace.get(place) ?? 0, this.#mostPerPlace) >= this.#needed;
  }

  placeOf(node: Node): Node | Rack {
    return this.#scope === "NODE" ? node : node.rack;
  }

  clear(): void {
    this.#byNode.clear();
    this.#byPlace.clear();
  }

  review(state: State, node: Node): void {
    const before = this.#byNode.get(node);
    if (before !== undefined) addTo(this.#byPlace, before.place, -before.count);
    this.#byNode.delete(node);
    if (!takesWork(node) || node.pool !== this.#first.pool || this.#filter?.accepts(state, node) === false) return;
    const count = Math.min(timesFitting(this.#size, node), this.#mostPerNode, this.#needed);
    if (count <= 0) return;
    const place = this.placeOf(node);
    this.#byNode.set(node, { place, count });
    addTo(this.#byPlace, place, count);
  }
}

/** Requests that an affinity to one tag forces into one node or rack, as long as nothing else carries that tag. */
interface Together {
  readonly scope: Scope;
  readonly counter: TagCounter;
  readonly requests: readonly LiveRequest[];
}

function togetherIn(requests: readonly LiveRequest[]): Together | null {
  for (const scope of ["NODE", "RACK"] as const) {
    for (const [counter, bound] of boundByCounter(requests, scope, ({ min }) => min > 0)) {
      const carriers = requests.filter(({ counters }) => counters.includes(counter));
      const oneCarrier = carriers.length === 1 && carriers[0]?.spec.count === 1;
      if (oneCarrier || carriers.every((carrier) => bound.has(carrier))) {
        return { scope, counter, requests: [...new Set([...carriers, ...bound.keys()])] };
      }
    }
  }
  return null;
}

/** The most containers of these requests that their own settings allow on one node, or in one rack. */
function mostPer(scope: Scope, requests: readonly LiveRequest[]): number {
  const ownLimit = (request: LiveRequest): number =>
    (isSoft(request) ? null : request.spec[scope === "NODE" ? "maxPerNode" : "maxPerRack"]) ?? Infinity;
  let most = requests.reduce((sum, request) => sum + ownLimit(request), 0);
  for (const [counter, bound] of boundByCounter(requests, scope, ({ max }) => max < Infinity)) {
    if (!requests.every((request) => bound.has(request) && request.counters.includes(counter))) continue;
    // A range counts the other containers.
    most = Math.min(most, 1 + Math.max(...Array.from(bound.values(), ({ max }) => max)));
  }
  return most;
}

/** By the tag that it reads, the requests that must keep such a range. */
function boundByCounter(
  requests: readonly LiveRequest[],
  scope: Scope,
  matches: (range: Range) => boolean,
): Map<TagCounter, Map<LiveRequest, Range>> {
  const bound = new Map<TagCounter, Map<LiveRequest, Range>>();
  for (const request of requests) {
    for (const part of isSoft(request) ? [] : request.constraints) {
      if (part.type !== "range" || part.scope !== scope || !matches(part)) continue;
      for (const { counter, except } of part.targets) {
        if (except === null) bound.set(counter, (bound.get(counter) ?? new Map()).set(request, part));
      }
    }
  }
  return bound;
}

/** The least of each resource. */
function smallestOf(sizes: readonly Amounts[]): Amounts {
  const smallest = copyOf(sizes[0] as Amounts);
  for (const resource of resourceNames(smallest)) {
    setAmount(smallest, resource, Math.min(...sizes.map((size) => amountOf(size, resource))));
  }
  return smallest;
}

function timesFitting(size: Amounts, { capacity, used }: Node): number {
  let times = Infinity;
  for (const resource of resourceNames(size)) {
    const each = amountOf(size, resource);
    if (each > 0) times = Math.min(times, Math.floor((amountOf(capacity, resource) - amountOf(used, resource)) / each));
  }
  return times;
}
