/**
 * Plans how queues below their guarantee take it back. A claimant is a blocked request of such a queue, and a lender is
 * a queue above its own guarantee. For each claimant, in the fair order, it looks for the node where the least work of
 * lenders must end. All of it happens in trials, on the cluster as it will be once earlier preemptions are done.
 */

import {
  type Amounts,
  add,
  amountOf,
  copyOf,
  dominantShare,
  empty,
  lacking,
  tolerance,
} from "../../core/model/amounts.js";
import {
  type Container,
  type LiveRequest,
  type Node,
  preemptionsFor,
  type Spot,
  type State,
} from "../../core/model/state.js";
import { sizeOfGang } from "../../core/placement/explain.js";
import { checkLimits, checkNode, checkSuitable } from "../../core/placement/fit.js";
import {
  apartFrom,
  checkPreemption,
  keepsGuarantee,
  mayBeVictim,
  type Plan,
  takenTogether,
  tryPlan,
  withPreemptionsDone,
} from "../../core/placement/preemption.js";
import { lackingOn } from "../../core/placement/rules/room.js";
import { classOf, limitKeyOf, nodeFilterOf } from "../../core/placement/scheduling-class.js";
import { type QueueAccount, queueAccountOf } from "../../core/queues/accounts.js";
import { FairOrder } from "../../core/queues/fair-order.js";
import { sharesOf, useOfGuarantee } from "../../core/queues/shares.js";
import { chooseDevices } from "../../core/usage/devices.js";
import { addTo } from "../../core/usage/tags.js";
import { withTrial } from "../../core/usage/trial.js";
import { type Member, type Unit, wanted } from "../demand/units.js";
import { allowedLocality, allowsNode } from "../node-index/locality-levels.js";
import type { ProposalDraft } from "../proposal-draft.js";
import type { Reserver } from "../reserve/reserver.js";
import type { Workspace } from "../workspace.js";

/** A search ends when it has found this many nodes that would do, and takes the cheapest. */
const nodesCompared = 32;
/** After this many searches fewer nodes are compared, or taking back thousands of containers would take seconds. */
const carefulSearches = 64;
const nodesComparedInBulk = 3;

/** For one run. */
export class PreemptionPlanner {
  /** Whether any plan is this allocator's own. */
  proposed = false;
  readonly #workspace: Workspace;
  readonly #reserver: Reserver;
  /** The victims of the plans so far. */
  readonly #taken = new Set<Container>();
  /** How many plans each request has got so far. */
  readonly #planned = new Map<LiveRequest, number>();
  /** Sizes for which no victims were found, by all else that the search depends on. Larger ones would find none either. */
  readonly #futile = new Map<string, Amounts[]>();
  #nodes: Node[] = [];
  /** The node that the last search chose. The next starts there, to use any room that its victims leave over. */
  #cursor = 0;
  #searches = 0;

  constructor(workspace: Workspace, reserver: Reserver) {
    this.#reserver = reserver;
    this.#workspace = workspace;
  }

  /** Plans for the backlog, in the fair order. */
  run(draft: ProposalDraft): "needless" | "futile" | "planned" {
    const { state, demand } = this.#workspace;
    const lends = (account: QueueAccount): boolean =>
      account.queue.children.length === 0 && account.queue.preemptible && useOfGuarantee(state, account) > 1;
    if (![...state.pools.values()].some(({ accounts }) => [...accounts.values()].some(lends))) return "needless";
    const units = [...demand.backlog.buckets]
      .flatMap(({ units }) => [...units])
      .filter(({ request }) => useOfGuarantee(state, queueAccountOf(request)) < 1);
    this.#nodes = [...state.nodes.values()];
    withPreemptionsDone(state, (trial) => {
      const order = new FairOrder(state, units);
      for (let unit = order.first; unit !== undefined && !draft.full; unit = order.first) {
        const plan = this.#planUnit(unit);
        if (plan !== null) {
          tryPlan(trial, plan);
          for (const victim of plan.victims) this.#taken.add(victim);
          draft.preempt(
            plan.spots,
            [...plan.victims].map(({ id }) => id),
          );
          this.proposed = true;
        }
        if (plan === null) order.delete(unit);
        else for (const { request } of [...plan.spots.slice(0, 1), ...plan.victims]) order.touch(request.application);
      }
    });
    return this.#planned.size > 0 ? "planned" : "futile";
  }

  /** For one more container of the unit, or for its whole gang. */
  #planUnit(unit: Unit): Plan | null {
    const { state } = this.#workspace;
    const covered = (request: LiveRequest): number =>
      preemptionsFor(request).length + (this.#planned.get(request) ?? 0);
    const uncovered = (member: Member): boolean =>
      wanted(member) > 0 && member.request.open - member.pending > covered(member.request);
    const { gang } = unit.request;
    const request = gang ? unit.request : unit.members.find(uncovered)?.request;
    if (request === undefined || (gang !== null && covered(request) > 0)) return null;
    const queue = queueAccountOf(request);
    const size = gang ? sizeOfGang(gang.requests) : request.size;
    const interchangeable = gang === null && classOf(request).interchangeable;
    const kind = JSON.stringify([queue.queue.path, limitKeyOf(request), nodeFilterOf(request).key]);
    const futile = this.#futile.get(kind) ?? [];
    if (interchangeable && futile.some((smaller) => lacking(size, empty, smaller) === null)) return null;
    if (!hasRoomWithin(state, queue, size)) return null;

    const containers = gang
      ? unit.members.flatMap((member) => new Array<LiveRequest>(member.request.open).fill(member.request))
      : [request];
    const plan = this.#plan(containers, size);
    if (plan === null && interchangeable) this.#futile.set(kind, [...futile, size]);
    // With nothing to wait for, what blocks the unit is not something that preemption can mend.
    const waitsForVictims =
      plan?.victims.length ||
      plan?.spots.some(({ node }) => this.#isBeingFreed(node) || this.#isReservedBesideLent(node, request));
    if (plan === null || !waitsForVictims || checkPreemption(state, request, plan) !== null) return null;
    addTo(this.#planned, request, 1);
    return plan;
  }

  /**
   * A reservation may last for ever, and must not keep a queue from its guarantee. Where a borrower could be ended for
   * the request, it is given the reserved free room instead, and nobody loses work.
   */
  #isReservedBesideLent(node: Node, request: LiveRequest): boolean {
    const { state } = this.#workspace;
    if (this.#reserver.keptFrom(request, node) === null) return false;
    return node.containers
      .toArray()
      .some(
        (container) => mayBeVictim(container, request) && useOfGuarantee(state, queueAccountOf(container.request)) > 1,
      );
  }

  #isBeingFreed(node: Node): boolean {
    return node.containers.toArray().some((container) => container.warning !== null || this.#taken.has(container));
  }

  /** A spot for each of the containers, or null. */
  #plan(containers: readonly LiveRequest[], size: Amounts): { spots: Spot[]; victims: Container[] } | null {
    const { state } = this.#workspace;
    const claimant = queueAccountOf(containers[0] as LiveRequest);
    const lenders = new Set(
      [...claimant.pool.accounts.values()].filter(
        (lender) =>
          useOfGuarantee(state, lender) > 1 &&
          apartFrom(claimant, lender).every((queue) => hasRoomWithin(state, queue, size)),
      ),
    );
    const plan = { spots: [] as Spot[], victims: [] as Container[] };
    withTrial(state, (trial) => {
      for (const request of containers) {
        const found = this.#cheapest(request, lenders);
        if (found === null) break;
        for (const victim of found.victims) trial.evict(victim);
        const spot = {
          request,
          node: found.node,
          gpus: chooseDevices(found.node.devices, request.size.gpuMilli) ?? [],
        };
        trial.place(spot);
        plan.spots.push(spot);
        plan.victims.push(...found.victims);
        for (const victim of found.victims) this.#taken.add(victim);
      }
    });
    for (const victim of plan.victims) this.#taken.delete(victim);
    return plan.spots.length === containers.length ? plan : null;
  }

  #cheapest(request: LiveRequest, lenders: ReadonlySet<QueueAccount>): { node: Node; victims: Container[] } | null {
    const { state, clockMs, settings } = this.#workspace;
    const locality = allowedLocality(state, request, clockMs, settings.localityDelayMs);
    const start = this.#cursor;
    const compared = this.#searches++ < carefulSearches ? nodesCompared : nodesComparedInBulk;
    const mayTake = this.#victimTest(request, lenders);
    let best: { node: Node; victims: Container[]; cost: number } | null = null;
    for (let i = 0, found = 0; i < this.#nodes.length && found < compared && best?.cost !== 0; i++) {
      const index = (start + i) % this.#nodes.length;
      const node = this.#nodes[index] as Node;
      const victims =
        allowsNode(locality, node) && checkSuitable(state, request, node) === null
          ? this.#victimsOn(node, request, mayTake)
          : null;
      if (victims === null) continue;
      found++;
      const cost = this.#costOf(victims);
      const cheaper = best === null || cost < best.cost - tolerance;
      if (!cheaper && (cost > (best?.cost ?? 0) + tolerance || byLoss(victims[0], best?.victims[0]) >= 0)) continue;
      best = { node, victims, cost };
      this.#cursor = index;
    }
    return best;
  }

  /** Whether a container could be taken if it were the only victim. Near their guarantees, lenders can spare few. */
  #victimTest(claimant: LiveRequest, lenders: ReadonlySet<QueueAccount>): (container: Container) => boolean {
    const { state } = this.#workspace;
    const spare = new Map<LiveRequest, boolean>();
    return (container: Container): boolean => {
      const { request } = container;
      const queue = queueAccountOf(request);
      if (!lenders.has(queue) || !mayBeVictim(container, claimant) || this.#taken.has(container)) return false;
      if (!spare.has(request)) {
        const canSpare = withTrial(state, (trial) => {
          trial.evict(container);
          return keepsGuarantee(state, queue, queueAccountOf(claimant));
        });
        spare.set(request, canSpare);
      }
      return spare.get(request) === true;
    };
  }

  /** The least that makes room, and among equals those who lose least. */
  #victimsOn(node: Node, request: LiveRequest, mayTake: (container: Container) => boolean): Container[] | null {
    const candidates = node.containers.toArray().filter(mayTake);
    const staying = copyOf(node.used);
    for (const candidate of candidates) add(staying, candidate.request.size, -1);
    if (lacking(node.capacity, staying, request.size) !== null) return null;
    candidates.sort(byLoss);
    let best = this.#takeInOrder(candidates, node, request);
    if (best?.length === 0) return best;
    // The newest can be far larger than is needed, or use up what its queue can spare without being enough.
    const requests = new Map(candidates.map((candidate) => [candidate.request, candidate]));
    const costs = new Map([...requests].map(([key, candidate]) => [key, this.#costOf(takenTogether(candidate))]));
    if (new Set(costs.values()).size < 2) return best;
    const rising = (a: Container, b: Container): number => (costs.get(a.request) ?? 0) - (costs.get(b.request) ?? 0);
    for (const order of [candidates.toSorted(rising), candidates.toSorted((a, b) => rising(b, a))]) {
      const victims = this.#takeInOrder(order, node, request);
      if (victims !== null && (best === null || this.#costOf(victims) < this.#costOf(best) - tolerance)) best = victims;
    }
    return best;
  }

  #costOf(victims: readonly Container[]): number {
    return victims.reduce((sum, { request }) => sum + dominantShare(request.size, request.pool.total), 0);
  }

  /** Takes until there is room, then spares those that were not needed. */
  #takeInOrder(candidates: readonly Container[], node: Node, request: LiveRequest): Container[] | null {
    const { state } = this.#workspace;
    const fits = (): boolean => (checkNode(state, request, node, node, null) ?? checkLimits(state, request)) === null;
    return withTrial(state, (trial) => {
      const evict = (group: readonly Container[]): void => tryPlan(trial, { spots: [], victims: group });
      const spare = (group: readonly Container[]): void => tryPlan(trial, { spots: group, victims: [] });
      const groups: Container[][] = [];
      for (const candidate of candidates) {
        if (fits()) break;
        const short = lackingOn(node, node, request.size, null);
        if (short !== null && amountOf(candidate.request.size, short) === 0) continue;
        if (groups.some((group) => group.includes(candidate))) continue;
        const group = takenTogether(candidate);
        evict(group);
        if (keepsGuarantee(state, queueAccountOf(candidate.request), queueAccountOf(request))) groups.push(group);
        else spare(group);
      }
      if (!fits()) return null;
      const needed = groups.reverse().filter((group) => {
        spare(group);
        if (fits()) return false;
        evict(group);
        return true;
      });
      return needed.flat();
    });
  }
}

function hasRoomWithin(state: State, queue: QueueAccount, size: Amounts): boolean {
  const used = copyOf(queue.used);
  add(used, size, 1);
  return dominantShare(used, sharesOf(state, queue).guarantee) <= 1 + tolerance;
}

/** The lowest priority first, then the newest, which has done the least work. */
function byLoss(a: Container | undefined, b: Container | undefined): number {
  if (a === undefined || b === undefined) return 0;
  return (
    a.request.application.settings.priority - b.request.application.settings.priority ||
    a.request.spec.priority - b.request.spec.priority ||
    b.sinceMs - a.sinceMs ||
    b.id - a.id
  );
}
