/** Finds where the least work of lenders must end for a container, or for each member of a gang. */

import { add, amountOf, copyOf, dominantShare, lacking, tolerance } from "../../core/model/amounts.js";
import { firstOfGang, type LiveRequest } from "../../core/model/applications.js";
import type { Container } from "../../core/model/containers.js";
import type { Spot } from "../../core/model/kept-room.js";
import type { Node } from "../../core/model/nodes.js";
import { checkLimits, checkNode, checkSuitable } from "../../core/placement/fit.js";
import { mayBeVictim, shortFor, takenTogether, tryPlan, victimsAmong } from "../../core/placement/preemption.js";
import { lackingOn } from "../../core/placement/rules/room.js";
import { type QueueAccount, queueAccountOf } from "../../core/queues/accounts.js";
import type { Claim, Victim } from "../../core/queues/claim.js";
import { chooseDevices } from "../../core/usage/devices.js";
import { withTrial } from "../../core/usage/trial.js";
import { allowedLocality, allowsNode } from "../node-index/locality-levels.js";
import type { Workspace } from "../workspace.js";

/** A search ends when it has found this many nodes that would do, and takes the cheapest. */
const nodesCompared = 32;
/** After this many searches fewer nodes are compared, or taking back thousands of containers would take seconds. */
const carefulSearches = 64;
const nodesComparedInBulk = 3;
/** Added to the cost of leaving a lender below its guarantee. No sum of shares comes near it. */
const belowGuaranteeCost = 1_000;

export interface FoundPlan {
  readonly spots: Spot[];
  readonly victims: Container[];
  cost: number;
}

export interface Claimant {
  readonly claim: Claim;
  readonly lenders: ReadonlySet<QueueAccount>;
  /** A request for each container, in the order in which they are placed. */
  readonly containers: readonly LiveRequest[];
  /** Whether the node's free room may be given to it with no victim there, although another request may have reserved it. */
  mayUseFreeRoom(node: Node): boolean;
}

/** A victim, with the resources that it is taken for. */
interface Taking {
  readonly victim: Victim;
  readonly short: ReadonlySet<string>;
}

interface Search extends Claimant {
  /** For the gang's earlier members, by request or gang. Each further victim must leave the right to these standing. */
  readonly takings: Map<LiveRequest, Taking>;
}

interface Choice {
  readonly node: Node;
  readonly victims: Container[];
  readonly short: ReadonlySet<string>;
  readonly cost: number;
}

/** For one run of the planner. */
export class VictimSearch {
  /** The victims of the plans so far. */
  readonly taken = new Set<Container>();
  readonly #workspace: Workspace;
  /** Where the last search ended. The next starts there, to use any room that its victims leave over. */
  readonly #cursors = new WeakMap<readonly Node[], number>();
  #searches = 0;

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
  }

  /** A spot for each of the containers, or null. */
  plan(claimant: Claimant, nodesFor: (request: LiveRequest) => readonly Node[]): FoundPlan | null {
    const plan: FoundPlan = { spots: [], victims: [], cost: 0 };
    const search: Search = { ...claimant, takings: new Map() };
    withTrial(this.#workspace.state, (trial) => {
      for (const request of claimant.containers) {
        const choice = this.#cheapest(search, request, nodesFor(request));
        if (choice === null) break;
        const { node, victims, short, cost } = choice;
        for (const victim of victims) {
          trial.evict(victim);
          this.taken.add(victim);
          plan.victims.push(victim);
        }
        for (const [key, victim] of victimsAmong(victims)) search.takings.set(key, { victim, short });
        const spot = { request, node, gpus: chooseDevices(node.devices, request.size.gpuMilli) ?? [] };
        trial.place(spot);
        plan.spots.push(spot);
        plan.cost += cost;
      }
    });
    for (const victim of plan.victims) this.taken.delete(victim);
    return plan.spots.length === claimant.containers.length ? plan : null;
  }

  #cheapest(search: Search, request: LiveRequest, nodes: readonly Node[]): Choice | null {
    const { state, clockMs, settings } = this.#workspace;
    const locality = allowedLocality(state, request, clockMs, settings.localityDelayMs);
    const start = this.#cursors.get(nodes) ?? 0;
    const compared = this.#searches++ < carefulSearches ? nodesCompared : nodesComparedInBulk;
    const mayTake = this.#victimTest(search, request);
    let best: Choice | null = null;
    for (let i = 0, found = 0; i < nodes.length && found < compared && best?.cost !== 0; i++) {
      const index = (start + i) % nodes.length;
      const node = nodes[index] as Node;
      if (!allowsNode(locality, node) || checkSuitable(state, request, node) !== null) continue;
      const choice = this.#cheapestOn(search, request, node, mayTake);
      if (choice === null) continue;
      if (choice.victims.length === 0 && !search.mayUseFreeRoom(node)) continue;
      found++;
      if (best !== null && !isBetter(choice, best)) continue;
      best = choice;
      this.#cursors.set(nodes, index);
    }
    return best;
  }

  /** Whether a container could be taken if it were the only victim. */
  #victimTest(
    { claim, lenders }: Search,
    claimant: LiveRequest,
  ): (container: Container, short: ReadonlySet<string>) => boolean {
    const known = new Map<string, boolean>();
    return (container, short) => {
      const { request } = container;
      if (!lenders.has(queueAccountOf(request)) || !mayBeVictim(container, claimant) || this.taken.has(container)) {
        return false;
      }
      const key = `${firstOfGang(request).ordinal} ${[...short]}`;
      const answer =
        known.get(key) ??
        withTrial(this.#workspace.state, (trial) => {
          const victims = takenTogether(container);
          tryPlan(trial, { spots: [], victims });
          return [...victimsAmong(victims).values()].every((victim) => claim.mayTake(victim, short));
        });
      known.set(key, answer);
      return answer;
    };
  }

  /** The least that makes room, and among equals those who lose least. */
  #cheapestOn(
    search: Search,
    request: LiveRequest,
    node: Node,
    mayTake: (container: Container, short: ReadonlySet<string>) => boolean,
  ): Choice | null {
    const short = shortFor(this.#workspace.state, [{ request, node }]);
    const candidates = node.containers.toArray().filter((container) => mayTake(container, short));
    const staying = copyOf(node.used);
    for (const candidate of candidates) add(staying, candidate.request.size, -1);
    if (lacking(node.capacity, staying, request.size) !== null) return null;
    candidates.sort(byLoss);
    const place = { request, node, short };
    return (
      this.#bestOfOrders(candidates, (order) => this.#takeInOrder(search, place, order, false)) ??
      this.#bestOfOrders(candidates, (order) => this.#takeInOrder(search, place, order, true))
    );
  }

  #bestOfOrders(candidates: readonly Container[], take: (order: readonly Container[]) => Choice | null): Choice | null {
    let best = take(candidates);
    if (best?.cost === 0) return best;
    // The newest can be far larger than is needed, or use up what its queue can spare without being enough.
    const requests = new Map(candidates.map((candidate) => [candidate.request, candidate]));
    const costs = new Map([...requests].map(([key, candidate]) => [key, costOf(takenTogether(candidate))]));
    if (new Set(costs.values()).size < 2) return best;
    const rising = (a: Container, b: Container): number => (costs.get(a.request) ?? 0) - (costs.get(b.request) ?? 0);
    for (const order of [candidates.toSorted(rising), candidates.toSorted((a, b) => rising(b, a))]) {
      const choice = take(order);
      if (choice !== null && (best === null || choice.cost < best.cost - tolerance)) best = choice;
    }
    return best;
  }

  /** Takes until there is room, then spares those that were not needed. */
  #takeInOrder(
    { claim, takings }: Search,
    { request, node, short }: Pick<Spot, "request" | "node"> & Pick<Choice, "short">,
    candidates: readonly Container[],
    belowGuarantee: boolean,
  ): Choice | null {
    const { state } = this.#workspace;
    const fits = (): boolean => (checkNode(state, request, node, node, null) ?? checkLimits(state, request)) === null;
    return withTrial(state, (trial) => {
      const evict = (group: readonly Container[]): void => tryPlan(trial, { spots: [], victims: group });
      const spare = (group: readonly Container[]): void => tryPlan(trial, { spots: group, victims: [] });
      const groups: Container[][] = [];
      for (const candidate of candidates) {
        if (fits()) break;
        const resource = lackingOn(node, node, request.size, null);
        if (resource !== null && amountOf(candidate.request.size, resource) === 0) continue;
        if (groups.some((group) => group.includes(candidate))) continue;
        const group = takenTogether(candidate);
        evict(group);
        const allowed =
          (belowGuarantee || !claim.isBelowGuarantee(queueAccountOf(candidate.request), short)) &&
          [...victimsAmong([...groups, group].flat()).values()].every((victim) => claim.mayTake(victim, short)) &&
          [...takings.values()].every((earlier) => claim.mayTake(earlier.victim, earlier.short));
        if (allowed) groups.push(group);
        else spare(group);
      }
      if (!fits()) return null;
      const needed = groups.reverse().filter((group) => {
        spare(group);
        if (fits()) return false;
        evict(group);
        return true;
      });
      const victims = needed.flat();
      return { node, victims, short, cost: costOf(victims) + (belowGuarantee ? belowGuaranteeCost : 0) };
    });
  }
}

function costOf(victims: readonly Container[]): number {
  return victims.reduce((sum, { request }) => sum + dominantShare(request.size, request.pool.total), 0);
}

function isBetter(a: Choice, b: Choice): boolean {
  return Math.abs(a.cost - b.cost) > tolerance ? a.cost < b.cost : byLoss(a.victims[0], b.victims[0]) < 0;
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
