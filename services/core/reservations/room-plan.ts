/**
 * Finds where room for a request or a gang will come free soonest. Allocators reserve by it, and `heddle why` estimates
 * starts by it. Like placement it is greedy: each container in turn takes the best opening that is left.
 */

import { Heap } from "../collections/heap.js";
import { type Amounts, add, dominantShare, nothing } from "../model/amounts.js";
import type { LiveRequest } from "../model/applications.js";
import type { Container } from "../model/containers.js";
import type { Node } from "../model/nodes.js";
import type { State } from "../model/state.js";
import { checkNeighbours, checkSuitable } from "../placement/fit.js";
import { classOf } from "../placement/scheduling-class.js";
import { rangesOf } from "../usage/tags.js";
import { withTrial } from "../usage/trial.js";
import { type Assumptions, longestRunMs, type Occupant, type Opening, Outlook, runsForever } from "./outlook.js";

/** A gang's members, of which all must fit, or one request, of which as many as possible up to `count` should. */
export type Wanted = readonly { readonly request: LiveRequest; readonly count: number }[];

/** So many containers of the request, or its whole gang with the larger members first. */
export function wantedBy(request: LiveRequest, count: number): Wanted {
  if (request.gang === null) return [{ request, count }];
  const share = ({ size, pool }: LiveRequest): number => dominantShare(size, pool.total);
  const members = request.gang.requests.toSorted((a, b) => share(b) - share(a));
  return members.map((member) => ({ request: member, count: member.spec.count }));
}

export interface PlanOptions extends Assumptions {
  /** Narrows the nodes that suit the request. */
  allows?(request: LiveRequest, node: Node): boolean;
  /** Nodes that win a tie, so that a plan does not move for nothing. */
  readonly favoured?: { has(node: Node): boolean } | undefined;
}

export interface RoomPlan {
  readonly openings: ReadonlyMap<Node, Opening>;
  /** Of all its spots. */
  readonly size: Amounts;
  /** When the gang, or the first container, can start. */
  readonly startMs: number;
  /** When the last container can. */
  readonly lastStartMs: number;
  /** False if any of it waits for work of unknown end. */
  readonly certain: boolean;
}

interface Offer {
  readonly outlook: Outlook;
  readonly opening: Opening;
  /** The lowest wins. */
  readonly rank: number;
  position: number;
}

/** Ranks an opening, or with null rules it out. */
type Ranker = (outlook: Outlook, opening: Opening) => number | null;

const soonest: Ranker = (_, { dueMs }) => dueMs;

/** For one search. */
export class RoomPlanner {
  /** How many nodes and containers it has looked at. */
  cost = 0;
  /** Whether a running container's constraint has barred a node. */
  metGuard = false;
  readonly #state: State;
  readonly #wanted: Wanted;
  readonly #options: PlanOptions;
  readonly #isGang: boolean;
  readonly #outlooks = new Map<Node, Outlook>();

  constructor(state: State, wanted: Wanted, options: PlanOptions) {
    this.#state = state;
    this.#wanted = wanted;
    this.#options = options;
    this.#isGang = wanted.some(({ request }) => request.gang !== null);
  }

  /** After `plan`: the containers on suitable nodes that it did not wait for. */
  get staying(): Container[] {
    return [...this.#outlooks.values()].flatMap(({ staying }) => staying);
  }

  plan(): RoomPlan | null {
    let best: { plan: RoomPlan; nodes: readonly Node[] } | null = null;
    for (const nodes of this.#domains()) {
      const plan = this.#fill(nodes, soonest);
      if (plan !== null && (best === null || this.#compare(plan, best.plan) < 0)) best = { plan, nodes };
    }
    if (best === null) return null;
    const { startMs, certain } = best.plan;
    if (!this.#isGang || !certain || startMs <= this.#options.nowMs) return best.plan;
    // A gang starts when its last member can. Of the nodes that are free by then it takes those that come free last,
    // which leaves the most room to others meanwhile.
    const latest: Ranker = (outlook, opening) =>
      opening.certain && opening.dueMs <= startMs ? -Math.max(0, outlook.lastEndMs(startMs)) : null;
    return this.#fill(best.nodes, latest) ?? best.plan;
  }

  /** With an affinity the first member settles where the rest must go, so each rack or node is tried by itself too. */
  #domains(): (readonly Node[])[] {
    const all = [...(this.#wanted[0]?.request.pool.nodes ?? [])];
    const ranges = this.#isGang ? this.#wanted.flatMap(({ request }) => rangesOf(request.constraints)) : [];
    const scopes = new Set(ranges.filter(({ min }) => min > 0).map(({ scope }) => scope));
    return [
      all,
      ...(scopes.size > 0 ? [...this.#state.racks.values()].map(({ nodes }) => [...nodes]) : []),
      ...(scopes.has("NODE") ? all.map((node) => [node]) : []),
    ];
  }

  #compare(a: RoomPlan, b: RoomPlan): number {
    const sum = ({ openings }: RoomPlan, of: (node: Node, opening: Opening) => number): number =>
      [...openings].reduce((total, [node, opening]) => total + of(node, opening), 0);
    const missing = (plan: RoomPlan): number => sum(plan, (_, { shortfall }) => shortfall);
    const moved = (plan: RoomPlan): number => sum(plan, (node) => this.#moves(node));
    return a.startMs - b.startMs || missing(a) - missing(b) || moved(a) - moved(b);
  }

  #moves(node: Node): number {
    return this.#options.favoured?.has(node) ? 0 : 1;
  }

  #fill(nodes: readonly Node[], rank: Ranker): RoomPlan | null {
    const state = this.#state;
    const openings = new Map<Node, Opening>();
    let firstMs = Infinity;
    const counted = this.#wanted.some(({ request }) => classOf(request).neighbourChecks.length > 0);
    const whole = withTrial(state, (trial) =>
      this.#wanted.every(({ request, count }) => {
        const offers = new Heap<Offer>((a, b) => this.#compareOffers(a, b) < 0);
        const offer = (outlook: Outlook): void => {
          const opening = outlook.openingFor(request, openings.get(outlook.node) ?? outlook.present);
          const ranked = opening && rank(outlook, opening);
          if (opening !== null && ranked !== null) offers.set({ outlook, opening, rank: ranked, position: -1 });
        };
        for (const node of nodes) if (this.#suits(request, node)) offer(this.#outlookOf(request, node));
        this.cost += nodes.length + count;
        for (let planned = 0; planned < count; ) {
          const best = offers.first;
          if (best === undefined) return false;
          offers.delete(best);
          const { outlook, opening } = best;
          const misfit = counted ? checkNeighbours(state, request, outlook.node) : null;
          if (misfit?.guard && !this.#wanted.some(({ request }) => request === misfit.guard)) this.metGuard = true;
          if (misfit !== null) continue;
          // Past the node's capacity, so that constraints count it.
          if (counted) for (const spot of opening.spots.slice(-1)) trial.place(spot);
          openings.set(outlook.node, opening);
          firstMs = Math.min(firstMs, opening.dueMs);
          if (++planned < count) offer(outlook);
        }
        return true;
      }),
    );
    if (this.#isGang ? !whole : openings.size === 0) return null;
    let [lastStartMs, certain] = [firstMs, true];
    const size = nothing();
    for (const opening of openings.values()) {
      for (const { request } of opening.spots) add(size, request.size, 1);
      lastStartMs = Math.max(lastStartMs, opening.dueMs);
      certain &&= opening.certain;
    }
    return { openings, size, startMs: this.#isGang ? lastStartMs : firstMs, lastStartMs, certain };
  }

  /** Among equals the node that lacks least: it only gets better while it is kept, so the choice cannot go in circles. */
  #compareOffers(a: Offer, b: Offer): number {
    const [nodeA, nodeB] = [a.outlook.node, b.outlook.node];
    return (
      a.rank - b.rank ||
      a.opening.shortfall - b.opening.shortfall ||
      this.#moves(nodeA) - this.#moves(nodeB) ||
      nodeA.capacity.gpuMilli - nodeB.capacity.gpuMilli ||
      nodeA.ordinal - nodeB.ordinal
    );
  }

  #suits(request: LiveRequest, node: Node): boolean {
    return checkSuitable(this.#state, request, node) === null && this.#options.allows?.(request, node) !== false;
  }

  #outlookOf(request: LiveRequest, node: Node): Outlook {
    let outlook = this.#outlooks.get(node);
    if (outlook === undefined) {
      outlook = new Outlook(node, request, this.#options);
      this.#outlooks.set(node, outlook);
      this.cost += node.containers.size;
    }
    return outlook;
  }
}

/** The room of a plan, as later plans must allow for it: in use from now until its containers have run. */
export function promisedBy(plan: RoomPlan, node: Node, hopedEndMs: number): Occupant[] {
  const opening = plan.openings.get(node);
  if (opening === undefined) return [];
  return opening.spots.map(({ request, gpus }) => {
    const { dueMs, certain } = request.gang === null ? opening : { dueMs: plan.startMs, certain: plan.certain };
    const runMs = longestRunMs(request);
    const endMs = runMs < Infinity || runsForever(request) ? dueMs + runMs : Math.max(dueMs, hopedEndMs);
    return { size: request.size, gpus, endMs, certain: certain && runMs < Infinity };
  });
}
