import { type Amounts, add, amountOf, copyOf, dominantShare, empty, lacking, tolerance } from "../../core/amounts.js";
import { sizeOfGang } from "../../core/placement/explain.js";
import { checkLimits, checkNode, lackingOn, suitable } from "../../core/placement/fit.js";
import {
  afterPreemptions,
  apartFrom,
  applyPlan,
  checkPreemption,
  keepsGuarantee,
  mayBeVictim,
  type Plan,
  takenTogether,
} from "../../core/placement/preemption.js";
import { useOfGuarantee } from "../../core/queues/shares.js";
import type { Queue } from "../../core/queues.js";
import type { Container, LiveRequest, Node, Reservation, Spot } from "../../core/state.js";
import { chooseDevices } from "../../core/usage/devices.js";
import { addTo } from "../../core/usage/tags.js";
import { occupy } from "../../core/usage/usage.js";
import { limitedUser, type Member, type Unit, wanted } from "../demand/units.js";
import { reaches, reachOf } from "../node-index/locality-levels.js";
import { Line } from "../order/fair-order.js";
import type { ProposalDraft } from "../proposal-draft.js";
import type { Workspace } from "../workspace.js";

/** The cheapest of so many nodes that would do is taken. */
const nodesCompared = 32;
/** A queue that takes back thousands of containers would otherwise hold up all other work for seconds. */
const carefulSearches = 64;
const nodesComparedInBulk = 3;

/** One round of planning how queues below their guarantee take it back. */
export class Preemptor {
  /** Whether any plan is this allocator's own. */
  proposed = false;
  readonly #workspace: Workspace;
  readonly #reservation: Reservation | null;
  readonly #taken = new Set<Container>();
  readonly #planned = new Map<LiveRequest, number>();
  /** Sizes for which no victims were found, by all else that the search depends on. Larger ones would find none either. */
  readonly #futile = new Map<string, Amounts[]>();
  #nodes: Node[] = [];
  /** Where the last search ended. What its victims left over is there. */
  #cursor = 0;
  #searches = 0;

  constructor(workspace: Workspace, reservation: Reservation | null) {
    this.#reservation = reservation;
    this.#workspace = workspace;
  }

  /** Like a pass, it plans for every allocator's units in the line's order, and proposes its own. */
  run(draft: ProposalDraft): "needless" | "futile" | "planned" {
    const { state, demand } = this.#workspace;
    const lends = (queue: Queue): boolean =>
      queue.children.length === 0 && queue.preemptible && useOfGuarantee(queue) > 1;
    if (![...state.queues.values()].some(lends)) return "needless";
    const units = [...demand.backlog.lanes]
      .flatMap(({ units }) => [...units])
      .filter(({ application }) => useOfGuarantee(application.queue) < 1);
    this.#nodes = [...state.nodes.values()];
    afterPreemptions(state, (applied) => {
      const line = new Line(state, units);
      for (let unit = line.first; unit !== undefined && !draft.full; unit = line.first) {
        const plan = this.#planUnit(unit);
        if (plan !== null) {
          applyPlan(plan, 1);
          applied.push(plan);
          for (const victim of plan.victims) this.#taken.add(victim);
          if (this.#workspace.owns(unit)) {
            draft.preempt(
              plan.spots,
              [...plan.victims].map(({ id }) => id),
            );
            this.proposed = true;
          }
        }
        if (plan === null) line.delete(unit);
        else for (const { request } of [...plan.spots.slice(0, 1), ...plan.victims]) line.touch(request.application);
      }
    });
    return this.#planned.size > 0 ? "planned" : "futile";
  }

  #planUnit(unit: Unit): Plan | null {
    const covered = (request: LiveRequest): number => request.preemptions.length + (this.#planned.get(request) ?? 0);
    const uncovered = (member: Member): boolean =>
      wanted(member) > 0 && member.request.open - member.pending > covered(member.request);
    const { gang } = unit.request;
    const request = gang ? unit.request : unit.members.find(uncovered)?.request;
    if (request === undefined || (gang !== null && covered(request) > 0)) return null;
    const { queue, avoided } = request.application;
    const size = gang ? sizeOfGang(gang.requests) : request.size;
    const plain =
      !gang &&
      !request.spread &&
      !request.spec.prefer &&
      request.rules.length + request.counters.length + avoided.size === 0;
    const kind = JSON.stringify([queue.path, limitedUser(request.application), request.spec.where]);
    const futile = this.#futile.get(kind) ?? [];
    if (plain && futile.some((smaller) => lacking(size, empty, smaller) === null)) return null;
    if (!hasRoomWithin(queue, size)) return null;

    const containers = gang
      ? unit.members.flatMap((member) => new Array<LiveRequest>(member.request.open).fill(member.request))
      : [request];
    const plan = this.#plan(containers, size);
    if (plan === null && plain) this.#futile.set(kind, [...futile, size]);
    // With nothing to wait for, what blocks the unit is not something that preemption can mend.
    const waitsForVictims =
      plan?.victims.length ||
      plan?.spots.some(({ node }) => this.#isBeingFreed(node) || this.#isReservedBesideLent(node, request));
    if (plan === null || !waitsForVictims || checkPreemption(this.#workspace.state, request, plan) !== null)
      return null;
    addTo(this.#planned, request, 1);
    return plan;
  }

  /**
   * A reservation may last for ever, and must not keep a queue from its guarantee. Where a borrower could be ended for
   * the request, it is given the reserved free room instead, and nobody loses work.
   */
  #isReservedBesideLent(node: Node, request: LiveRequest): boolean {
    if (!this.#reservation?.spots.has(node) || this.#reservation.request === request) return false;
    return node.containers
      .toArray()
      .some((container) => mayBeVictim(container, request) && useOfGuarantee(container.request.application.queue) > 1);
  }

  #isBeingFreed(node: Node): boolean {
    return node.containers.toArray().some((container) => container.warning !== null || this.#taken.has(container));
  }

  /** A spot for each of the containers, or null. It leaves the state as it found it. */
  #plan(containers: readonly LiveRequest[], size: Amounts): { spots: Spot[]; victims: Container[] } | null {
    const claimant = (containers[0] as LiveRequest).application.queue;
    const lenders = new Set(
      [...this.#workspace.state.queues.values()].filter(
        (lender) =>
          useOfGuarantee(lender) > 1 && apartFrom(claimant, lender).every((queue) => hasRoomWithin(queue, size)),
      ),
    );
    const plan = { spots: [] as Spot[], victims: [] as Container[] };
    for (const request of containers) {
      const found = this.#cheapest(request, lenders);
      if (found === null) break;
      applyPlan({ spots: [], victims: found.victims }, 1);
      const spot = { request, node: found.node, gpus: chooseDevices(found.node.devices, request.size.gpuMilli) ?? [] };
      occupy(spot, false, 1);
      plan.spots.push(spot);
      plan.victims.push(...found.victims);
      for (const victim of found.victims) this.#taken.add(victim);
    }
    applyPlan(plan, -1);
    for (const victim of plan.victims) this.#taken.delete(victim);
    return plan.spots.length === containers.length ? plan : null;
  }

  #cheapest(request: LiveRequest, lenders: ReadonlySet<Queue>): { node: Node; victims: Container[] } | null {
    const { state, clockMs, settings } = this.#workspace;
    const reach = reachOf(state, request, clockMs, settings.localityDelayMs);
    const start = this.#cursor;
    const compared = this.#searches++ < carefulSearches ? nodesCompared : nodesComparedInBulk;
    const mayTake = this.#victimTest(request, lenders);
    let best: { node: Node; victims: Container[]; cost: number } | null = null;
    for (let i = 0, found = 0; i < this.#nodes.length && found < compared && best?.cost !== 0; i++) {
      const index = (start + i) % this.#nodes.length;
      const node = this.#nodes[index] as Node;
      const victims =
        reaches(reach, node) && suitable(state, request, node) === null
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
  #victimTest(claimant: LiveRequest, lenders: ReadonlySet<Queue>): (container: Container) => boolean {
    const spare = new Map<LiveRequest, boolean>();
    return (container: Container): boolean => {
      const { request } = container;
      const { queue } = request.application;
      if (!lenders.has(queue) || !mayBeVictim(container, claimant) || this.#taken.has(container)) return false;
      if (!spare.has(request)) {
        occupy(container, false, -1);
        spare.set(request, keepsGuarantee(queue, claimant.application.queue));
        occupy(container, false, 1);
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
    return victims.reduce((sum, { request }) => sum + dominantShare(request.size, this.#workspace.state.total), 0);
  }

  /** Takes until there is room, then spares those that were not needed. It leaves the state as it found it. */
  #takeInOrder(candidates: readonly Container[], node: Node, request: LiveRequest): Container[] | null {
    const { state } = this.#workspace;
    const fits = (): boolean => checkNode(state, request, node, node, null) === null && checkLimits(request) === null;
    const remove = (victims: readonly Container[], times: 1 | -1): void => applyPlan({ spots: [], victims }, times);
    let groups: Container[][] = [];
    for (const candidate of candidates) {
      if (fits()) break;
      const short = lackingOn(node, node, request.size, null);
      if (short !== null && amountOf(candidate.request.size, short) === 0) continue;
      if (groups.some((group) => group.includes(candidate))) continue;
      const group = takenTogether(candidate);
      remove(group, 1);
      if (keepsGuarantee(candidate.request.application.queue, request.application.queue)) groups.push(group);
      else remove(group, -1);
    }
    const enough = fits();
    if (enough) {
      groups = groups.reverse().filter((group) => {
        remove(group, -1);
        if (fits()) return false;
        remove(group, 1);
        return true;
      });
    }
    remove(groups.flat(), -1);
    return enough ? groups.flat() : null;
  }
}

function hasRoomWithin(queue: Queue, size: Amounts): boolean {
  const used = copyOf(queue.used);
  add(used, size, 1);
  return dominantShare(used, queue.guarantee) <= 1 + tolerance;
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
