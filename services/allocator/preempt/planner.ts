/**
 * Plans how queues below their guarantee take it back. A claimant is a blocked request of such a queue, and a lender is
 * a queue above its own guarantee in some resource. For each claimant, in the fair order, it looks for where the least
 * work of lenders must end. All of it happens in trials, on the cluster as it will be once earlier preemptions are done.
 */

import { type Amounts, empty, lacking, resourcesIn } from "../../core/model/amounts.js";
import { type LiveRequest, preemptionsFor } from "../../core/model/applications.js";
import type { Node } from "../../core/model/nodes.js";
import { sizeOfGang } from "../../core/placement/explain.js";
import {
  checkPreemption,
  mayBeVictim,
  type Plan,
  tryPlan,
  withPreemptionsDone,
} from "../../core/placement/preemption.js";
import { classOf, limitKeyOf, nodeFilterOf } from "../../core/placement/scheduling-class.js";
import { type QueueAccount, queueAccountOf } from "../../core/queues/accounts.js";
import { Claim, onLoanTo } from "../../core/queues/claim.js";
import { FairOrder } from "../../core/queues/fair-order.js";
import type { Pool } from "../../core/queues/pools.js";
import { useOfGuarantee } from "../../core/queues/shares.js";
import { addTo } from "../../core/usage/tags.js";
import type { Bucket } from "../demand/backlog.js";
import { type Member, type Unit, wanted } from "../demand/units.js";
import type { ProposalDraft } from "../proposal-draft.js";
import type { Reserver } from "../reserve/reserver.js";
import type { Workspace } from "../workspace.js";
import { planGang } from "./gang-plans.js";
import { VictimSearch } from "./victim-search.js";

/** For one run. */
export class PreemptionPlanner {
  /** Whether any plan is this allocator's own. */
  proposed = false;
  readonly #workspace: Workspace;
  readonly #reserver: Reserver;
  /** How many plans each request has got so far. */
  readonly #planned = new Map<LiveRequest, number>();
  /** Sizes for which no victims were found, by all else that the search depends on. Larger ones would find none either. */
  readonly #futile = new Map<string, Amounts[]>();
  readonly #search: VictimSearch;
  /** Of each pool that has lenders, as the run begins. The nodes are in the order in which they joined. */
  readonly #pools = new Map<
    Pool,
    { readonly lenders: QueueAccount[]; readonly onLoan: string[]; readonly nodes: Node[] }
  >();

  constructor(workspace: Workspace, reserver: Reserver) {
    this.#reserver = reserver;
    this.#workspace = workspace;
    this.#search = new VictimSearch(workspace);
  }

  /** Plans for the backlog, in the fair order. */
  run(draft: ProposalDraft): "needless" | "futile" | "planned" {
    const { state, demand } = this.#workspace;
    const lends = (account: QueueAccount): boolean =>
      account.parent !== null && account.queue.preemptible && useOfGuarantee(state, account) > 1;
    for (const pool of state.pools.values()) {
      const lenders = [...pool.accounts.values()].filter(lends);
      const onLoan = [...new Set(lenders.flatMap((lender) => onLoanTo(state, lender)))];
      if (lenders.length > 0) this.#pools.set(pool, { lenders, onLoan, nodes: [] });
    }
    if (this.#pools.size === 0) return "needless";
    for (const node of state.nodes.values()) this.#pools.get(node.pool)?.nodes.push(node);
    const units = [...demand.backlog.buckets].flatMap((bucket) => (this.#mayClaim(bucket) ? [...bucket.units] : []));
    withPreemptionsDone(state, (trial) => {
      const order = new FairOrder(state, units);
      for (let unit = order.first; unit !== undefined && !draft.full; unit = order.first) {
        const plan = this.#planUnit(unit);
        if (plan !== null) {
          tryPlan(trial, plan);
          for (const victim of plan.victims) this.#search.taken.add(victim);
          draft.preempt(
            plan.spots,
            [...plan.victims].map(({ id }) => id),
          );
          this.proposed = true;
        }
        if (plan === null) order.delete(unit);
        else for (const { request } of [...plan.spots.slice(0, 1), ...plan.victims]) order.touch(request.account);
      }
    });
    return this.#planned.size > 0 ? "planned" : "futile";
  }

  /** Whether any lender has what it is owed. The units of a bucket are of one queue and size, so one stands for all. */
  #mayClaim({ pool, size, order }: Bucket): boolean {
    const lent = this.#pools.get(pool);
    if (lent === undefined || order.first === undefined) return false;
    return new Claim(this.#workspace.state, queueAccountOf(order.first.request), size).mayTakeAny(lent.onLoan);
  }

  #lendersTo(claim: Claim, request: LiveRequest): Set<QueueAccount> {
    const lenders = this.#pools.get(request.pool)?.lenders ?? [];
    return new Set(lenders.filter((lender) => lender !== queueAccountOf(request) && claim.mayTakeFrom(lender)));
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
    const claim = new Claim(state, queue, size);
    const kind = JSON.stringify([
      queue.queue.path,
      limitKeyOf(request),
      nodeFilterOf(request).key,
      resourcesIn(size),
      claim.borrowed,
    ]);
    const futile = this.#futile.get(kind) ?? [];
    if (interchangeable && futile.some((smaller) => lacking(size, empty, smaller) === null)) return null;
    const lenders = this.#lendersTo(claim, request);
    if (lenders.size === 0 && !claim.mayHoldRoom) return null;

    const containers = gang
      ? unit.members.flatMap((member) => new Array<LiveRequest>(member.request.open).fill(member.request))
      : [request];
    const mayUseFreeRoom = (node: Node): boolean =>
      !this.#isReserved(node, request) ||
      (claim.mayHoldRoom && (gang !== null || this.#isBeingFreed(node) || this.#isReservedBesideLent(node, request)));
    const claimant = { claim, lenders, containers, mayUseFreeRoom };
    const nodes = this.#pools.get(request.pool)?.nodes ?? [];
    const plan = gang ? planGang(this.#search, claimant, nodes) : this.#search.plan(claimant, () => nodes);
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
    if (!this.#isReserved(node, request)) return false;
    return node.containers
      .toArray()
      .some(
        (container) => mayBeVictim(container, request) && useOfGuarantee(state, queueAccountOf(container.request)) > 1,
      );
  }

  #isReserved(node: Node, request: LiveRequest): boolean {
    return this.#reserver.keptFrom(request, node) !== null;
  }

  #isBeingFreed(node: Node): boolean {
    return node.containers
      .toArray()
      .some((container) => container.warning !== null || this.#search.taken.has(container));
  }
}
