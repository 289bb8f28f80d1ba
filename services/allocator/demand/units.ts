/**
 * A unit is what takes a turn: one request, a gang, the requests sent together to one plug-in, or the promotion of an
 * opportunistic container.
 */

import { dominantShare } from "../../core/model/amounts.js";
import type { Application, LiveRequest } from "../../core/model/applications.js";
import type { Container } from "../../core/model/containers.js";
import { builtInAlgorithms, type State } from "../../core/model/state.js";
import { checkSuitable } from "../../core/placement/fit.js";
import { classOf, matchKeyOf, matchRulesOf } from "../../core/placement/scheduling-class.js";
import { rangesOf, type TagCounter } from "../../core/usage/tags.js";
import type { Bucket } from "./backlog.js";
import type { WakeKey } from "./wake-keys.js";

export interface Unit {
  readonly application: Application;
  /** In the order in which they are placed. */
  readonly members: Member[];
  /** The first that was sent, which stands for the unit in reservations and preemptions. */
  readonly request: LiveRequest;
  readonly promotion: Container | null;
  /** Its application's, of the `requests` topic. */
  readonly partition: number;
  /** Whether the pool's owner places it, one container in each turn. `place/ownership.ts` sets this and `owned`. */
  inLine: boolean;
  /** Whether this allocator places it. If not, it is never in the backlog. */
  owned: boolean;
  priority: number;
  /** How many steps of affinity to other requests of its call must be placed before it. */
  depth: number;
  /** What it sleeps on, or null while it is awake. */
  asleepOn: readonly WakeKey[] | null;
  /** Set while it is in the backlog. */
  bucket: Bucket | null;
  /** What its plug-in did wrong last time. */
  fault: string | null;
  /** When its reason for waiting was last worked out and last logged, and that reason without its numbers. */
  explained: { readonly gist: string; readonly atMs: number; readonly loggedMs: number } | null;
}

/** One request of a unit. */
export interface Member {
  readonly unit: Unit;
  readonly request: LiveRequest;
  /** This allocator's placements of it that the log has not answered. */
  pending: number;
  /** How many proposals in a row the committer has refused placements of. */
  conflicts: number;
}

export function createUnit(request: LiveRequest, partition: number, promotion: Container | null): Unit {
  return {
    application: request.application,
    members: [],
    request,
    promotion,
    partition,
    inLine: false,
    owned: false,
    priority: request.spec.priority,
    depth: 0,
    asleepOn: null,
    bucket: null,
    fault: null,
    explained: null,
  };
}

/** How many containers can be placed now. */
export function wanted({ request, pending, unit }: Member): number {
  if (unit.promotion !== null) return 1 - pending;
  const { maxRunning } = request.spec;
  return Math.max(0, Math.min(request.open - pending, maxRunning === null ? Infinity : maxRunning - request.occupied));
}

/**
 * Whether one try can stand for many such units, so that they share a bucket of the backlog. It must be one guaranteed,
 * interchangeable request, placed by the algorithm that simply waits.
 */
export function sharesBucket({ request, promotion, members }: Unit): boolean {
  if (promotion !== null || members.length > 1 || request.opportunistic) return false;
  return request.spec.algorithm === "patient" && classOf(request).interchangeable;
}

export function usesPlugIn(request: LiveRequest): boolean {
  return !builtInAlgorithms.includes(request.spec.algorithm);
}

/**
 * Orders members that have just arrived, so that the target of an affinity goes before what wants to join it, even
 * if its own priority is lower. Inside a gang the harder to fit go first: those that fewer nodes suit, then the larger.
 */
export function orderArrivals(state: State, arrivals: readonly Member[]): void {
  const depths = affinityDepths(arrivals);
  for (const member of arrivals) {
    const { unit } = member;
    unit.depth = Math.max(unit.depth, depths?.get(member) ?? 0);
    if (unit.members.length === 1 || member.request !== unit.request) continue;
    const size = ({ request }: Member): number => (request.gang ? dominantShare(request.size, request.pool.total) : 0);
    const choices = choicesOf(state, unit);
    unit.members.sort(
      (a, b) =>
        (depths?.get(a) ?? 0) - (depths?.get(b) ?? 0) ||
        (choices?.get(a) ?? 0) - (choices?.get(b) ?? 0) ||
        size(b) - size(a) ||
        b.request.spec.priority - a.request.spec.priority,
    );
  }
}

/** How many nodes suit each member of a gang. Null if sizes alone tell them apart. */
function choicesOf(state: State, { request: { gang }, members }: Unit): Map<Member, number> | null {
  if (gang === null || members.every(({ request }) => !classOf(request).selective)) return null;
  const nodes = [...state.nodes.values()];
  const counts = new Map<string, number>();
  const countFor = ({ request }: Member): number => {
    // The many members of a large gang are of few kinds.
    const key = `${matchKeyOf(matchRulesOf(request.spec), request.spec)} ${JSON.stringify(request.spec.size)}`;
    const count = counts.get(key) ?? nodes.filter((node) => checkSuitable(state, request, node) === null).length;
    counts.set(key, count);
    return count;
  };
  return new Map(members.map((member) => [member, countFor(member)]));
}

function affinityDepths(arrivals: readonly Member[]): Map<Member, number> | null {
  if (arrivals.length < 2 || arrivals.every(({ request }) => request.constraints.length === 0)) return null;
  const carriers = new Map<TagCounter, Set<Member>>();
  for (const member of arrivals) {
    for (const counter of member.request.counters)
      carriers.set(counter, (carriers.get(counter) ?? new Set<Member>()).add(member));
  }
  const targetsOf = ({ request }: Member): Member[] =>
    rangesOf(request.constraints)
      .flatMap(({ min, targets }) => (min > 0 ? targets : []))
      .filter(({ counter }) => !request.counters.includes(counter))
      .flatMap(({ counter }) => [...(carriers.get(counter) ?? [])])
      .filter((target) => target.request.sentWith === request.sentWith);

  // Breadth first from those that need nobody. A cycle can never start, so its order does not matter.
  const targets = new Map(arrivals.map((member) => [member, new Set(targetsOf(member))]));
  const depths = new Map<Member, number>();
  for (let depth = 0, progress = true; progress; depth++) {
    const ready = arrivals.filter(
      (member) => !depths.has(member) && [...(targets.get(member) ?? [])].every((target) => depths.has(target)),
    );
    for (const member of ready) depths.set(member, depth);
    progress = ready.length > 0;
  }
  for (const member of [...depths.keys()].reverse()) {
    for (const { unit } of targets.get(member) ?? []) unit.priority = Math.max(unit.priority, member.unit.priority);
  }
  return depths;
}
