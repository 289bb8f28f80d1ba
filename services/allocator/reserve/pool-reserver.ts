/**
 * Keeps room in one pool for blocked requests, so that smaller ones cannot pass them for ever. A reservation is made at its unit's
 * turn (`rights.ts`) or when the unit is overdue (`overdue.ts`), and moves to wherever room will come free soonest.
 *
 * Behind work of unknown end, kept room could idle for days. So such a reservation lasts only for its patience. Its unit
 * then stands aside until that work has ended, and reserves again with enough patience for work that runs as long.
 * Meanwhile the room is lent to work that is expected to be short enough (`run-times.ts`).
 */

import { limits } from "../../core/limits.js";
import { add, copyOf, dominantShare } from "../../core/model/amounts.js";
import { type LiveRequest, preemptionsFor } from "../../core/model/applications.js";
import type { Container } from "../../core/model/containers.js";
import type { Reservation, Spot } from "../../core/model/kept-room.js";
import type { Node } from "../../core/model/nodes.js";
import { checkSuitable } from "../../core/placement/fit.js";
import { bindingLimit } from "../../core/placement/rules/queue-limits.js";
import { classOf } from "../../core/placement/scheduling-class.js";
import type { Pool } from "../../core/queues/pools.js";
import { countWithinLimits } from "../../core/reservations/obstacles.js";
import { type Assumptions, latestEndMs, neverEnds } from "../../core/reservations/outlook.js";
import { sizeOfTurn } from "../../core/reservations/precedence.js";
import { type RoomPlan, RoomPlanner } from "../../core/reservations/room-plan.js";
import { Budget } from "../budget.js";
import { type Unit, wanted } from "../demand/units.js";
import { allowedLocality, allowsNode } from "../node-index/locality-levels.js";
import type { ProposalDraft } from "../proposal-draft.js";
import type { Workspace } from "../workspace.js";
import { Deferred } from "./deferred.js";
import { type ExpectedEnd, type Hold, Holds, spotsOf } from "./holds.js";
import { Overdue } from "./overdue.js";
import { nextInRelay, type Relay, relayAfter } from "./relay.js";
import { ReservationLog } from "./reservation-log.js";
import { FairShares, Line, needsCollecting, Served } from "./rights.js";
import { firstPatienceMs, nextPatienceMs, Standings } from "./standings.js";

const looksPerMs = 100;
const burstMs = 2_000;
/** After a search that failed for a request with constraints, which any grant or end could help. */
const searchAgainMs = 5_000;

/** What a search may use, beside what its `Standing` says. */
type Terms = Pick<Hold, "count" | "nodes" | "patienceMs" | "idleSinceMs" | "passedSinceMs" | "relay"> &
  Pick<Assumptions, "expectedEndMs">;

export class PoolReserver {
  readonly holds: Holds;
  readonly #workspace: Workspace;
  readonly #pool: Pool;
  readonly #log: ReservationLog;
  readonly #line: Line;
  readonly #served = new Served();
  /** Units whose reservation grows to their fair share once they are no longer being served. */
  readonly #madeWhileServed = new WeakSet<Unit>();
  readonly #deferred: Deferred;
  readonly #overdue = new Overdue();
  readonly #standings: Standings;
  /** Apart, so that neither revisits nor new searches can crowd out the other. */
  readonly #searches = new Budget(looksPerMs, burstMs);
  readonly #revisits = new Budget(looksPerMs, burstMs);
  /** Of the gangs that the last pass placed. */
  #relays: Relay[] = [];
  #shares: FairShares | null = null;
  /** `#mark` at the last revisit. */
  #revisited = -1;
  #reviewedCursor = -1;
  /** A count of the whole cluster's, as of this pool's last change. */
  #grantsAndEnds = 0;

  constructor(workspace: Workspace, pool: Pool) {
    this.#pool = pool;
    this.#workspace = workspace;
    this.holds = new Holds(workspace);
    this.#log = new ReservationLog(workspace, pool, this.holds);
    this.#standings = new Standings(workspace);
    this.#deferred = new Deferred(workspace.demand.backlog, this.#standings);
    this.#line = new Line(workspace.state);
  }

  /** When it next has something to do, in elapsed time. */
  get nextMs(): number {
    const { nowMs, clockMs } = this.#workspace;
    const { all } = this.holds;
    if (all.length === 0) return this.#log.nextMs;
    const revisitMs = this.#revisited === this.#mark ? Infinity : this.#revisits.paidUntilMs;
    return Math.min(this.#log.nextMs, revisitMs, ...all.map((hold) => nowMs + lapseMsOf(hold) - clockMs));
  }

  /** Before each pass, so that room which has just come free is kept before anyone else takes it. */
  review(): void {
    const { state, demand, nodeIndex, nowMs, clockMs } = this.#workspace;
    this.#line.reset();
    this.#shares = null;
    const cursor = nodeIndex.cursorIn(this.#pool);
    if (this.#reviewedCursor !== cursor) {
      this.#reviewedCursor = cursor;
      this.#grantsAndEnds = state.roomFreedRevision + state.nextContainer;
      this.holds.changed();
    }
    for (const reservation of state.reservations.values()) this.#adopt(reservation);
    for (const relay of this.#relays.splice(0).reverse()) this.#handOver(relay);
    const revisit = this.#revisited !== this.#mark && this.#revisits.allows(nowMs);
    if (revisit) this.#revisited = this.#mark;
    for (const hold of this.holds.all) {
      if (this.#requestToServe(hold.unit) !== hold.request) this.#drop(hold);
      else if (lapseMsOf(hold) <= clockMs) this.#lapseOrExtend(hold);
      else if (revisit || this.#hasLostNode(hold)) this.#revisit(hold);
    }
    const { canWait } = this.#standings;
    for (const { unit, sinceMs } of this.#overdue.candidates(demand.backlog, this.#pool, clockMs, canWait)) {
      const request = this.#requestToServe(unit);
      if (request === null || this.holds.of(request)) continue;
      // No newcomer has a smaller share than nothing, so the fair order serves it as soon as any container ends.
      if (dominantShare(request.account.users[0].used, this.#pool.total) === 0 && !needsCollecting(state, request))
        continue;
      if (this.#reserve(unit, request, 1, null, sinceMs)) this.#overdue.reserved(unit);
    }
  }

  /** The unit is blocked at its turn. Returns whether it has got a reservation by that. */
  reserveFor(unit: Unit): boolean {
    const { state, clockMs } = this.#workspace;
    const request = this.#requestToServe(unit);
    if (request === null) return false;
    const hold = this.holds.of(request);
    const served = this.#served.lately(request, clockMs);
    this.#shares ??= new FairShares(state, this.holds);
    if (hold !== undefined) {
      const turns = !served && this.#madeWhileServed.delete(unit) ? this.#shares.turnsLeft(request) : 0;
      if (turns > 0) Object.assign(hold, { count: turns, nodes: null });
      // Others may have taken its room in this very pass. If not, room is not what it lacks.
      if (turns > 0 || isFree(hold.plan)) this.#revisit(hold);
      if (isFree(hold.plan)) this.#drop(hold);
      else this.#line.claim(request);
      return false;
    }
    if (this.#standings.isFutile(this.#standings.get(unit)?.futile)) {
      this.#claimUnlessHopeless(unit, request);
      return false;
    }
    const turns = served ? 0 : this.#shares.turnsLeft(request);
    const first = turns > 0 ? null : this.#line.nodesFor(request);
    if (first?.size === 0) return false;
    const isOverShare = this.#shares.isExceededBy(request.account.users[0]);
    if ((isOverShare && this.#deferred.defer(unit)) || !needsCollecting(state, request)) {
      this.#line.claim(request);
      return false;
    }
    const reserved = this.#reserve(unit, request, Math.max(1, turns), request.gang ? null : first);
    if (reserved && served) this.#madeWhileServed.add(unit);
    else this.#madeWhileServed.delete(unit);
    this.#claimUnlessHopeless(unit, request);
    return reserved;
  }

  /** A container has been placed, which uses up a spot of its reservation: the one there, or else the last to come free. */
  placed({ request, node }: Spot): void {
    this.#served.note(request, this.#workspace.clockMs);
    this.#deferred.granted(request);
    const hold = this.holds.of(request);
    if (hold === undefined) return;
    const { clockMs } = this.#workspace;
    const later = this.holds.all.slice(this.holds.all.indexOf(hold) + 1);
    const relay = relayAfter(hold, later, clockMs);
    if (relay !== null) this.#relays.push(relay);
    for (const other of later) Object.assign(other, { precededBy: request, collectingSinceMs: clockMs });
    const openings = new Map(request.gang ? [] : hold.plan.openings);
    const [at, opening] = [...openings].find(([other]) => other === node) ?? [...openings].at(-1) ?? [];
    if (at && opening && opening.spots.length > 1) openings.set(at, { ...opening, spots: opening.spots.slice(1) });
    else if (at) openings.delete(at);
    const size = copyOf(hold.plan.size);
    add(size, request.size, -1);
    hold.plan = { ...hold.plan, openings, size };
    hold.count--;
    hold.idleSinceMs = null;
    if (openings.size === 0) this.holds.delete(hold);
    else this.holds.changed();
  }

  /** Whether the unit has given its room up until work of unknown end has ended. */
  standsAside(unit: Unit): boolean {
    return this.#standings.get(unit)?.asideSinceMs != null;
  }

  propose(draft: ProposalDraft): void {
    this.#log.propose(draft);
  }

  /** One that stands aside stays first in line. If the next could reserve instead, its room would idle all the same. */
  #claimUnlessHopeless(unit: Unit, request: LiveRequest): void {
    if (!this.#standings.isHopeless(unit)) this.#line.claim(request);
  }

  /** Rises with every grant and every end in the pool, and every change of the nodes. */
  get #mark(): number {
    return this.#grantsAndEnds + this.#workspace.state.nodesVersion;
  }

  /** The request that room would be kept for. Null if more room would not help the unit, or is being freed for it. */
  #requestToServe(unit: Unit): LiveRequest | null {
    const { state, demand } = this.#workspace;
    const member = unit.members.find((each) => wanted(each) > 0);
    if (member === undefined || !demand.has(unit)) return null;
    const request = unit.request.gang ? unit.request : member.request;
    if (preemptionsFor(request).length >= (request.gang ? 1 : request.open)) return null;
    return bindingLimit(state, request, sizeOfTurn(request)) === null ? request : null;
  }

  /** Takes over a reservation that another allocator made. It is revisited like any other. */
  #adopt({ request, patienceMs, spots }: Reservation): void {
    const unit = request.pool === this.#pool ? this.#workspace.demand.memberOf(request)?.unit : undefined;
    // What this allocator has itself given up is still in the log for a moment.
    if (unit === undefined || this.#standings.get(unit) || this.#requestToServe(unit) !== request) return;
    const count = [...spots.values()].flat().length;
    const terms = { count, nodes: null, patienceMs: Math.max(patienceMs, firstPatienceMs), idleSinceMs: null };
    this.#standings.of(unit).patienceMs = terms.patienceMs;
    const plan = this.#search(unit, request, terms, this.#revisits, spots).plan;
    if (plan !== null) this.#add(unit, request, plan, terms);
  }

  #hasLostNode(hold: Hold): boolean {
    const { state, demand } = this.#workspace;
    if (!demand.awake.has(hold.unit) && this.#revisited === this.#mark) return false;
    return spotsOf(hold).some(({ request, node }) => checkSuitable(state, request, node) !== null);
  }

  #reserve(unit: Unit, request: LiveRequest, turns: number, nodes: Hold["nodes"], passedSinceMs?: number): boolean {
    const { state, nowMs, clockMs } = this.#workspace;
    const standing = this.#standings.of(unit);
    const cache = passedSinceMs === undefined ? "futile" : "futileOutOfTurn";
    if (this.#standings.isFutile(standing[cache])) return false;
    if (this.holds.all.length >= limits.reservations || !this.#searches.allows(nowMs)) return false;
    const patienceMs = nextPatienceMs(standing, passedSinceMs !== undefined, clockMs);
    const terms = { count: this.#countFor(unit, request, turns), nodes, patienceMs, idleSinceMs: null, passedSinceMs };
    const { plan, planner } = this.#search(unit, request, terms, this.#searches);
    const lasting = unit.members.every((member) => classOf(member.request).unfitUntilNodesChange);
    const untilMs = lasting ? Infinity : nowMs + searchAgainMs;
    const { nodesVersion } = state;
    standing[cache] =
      plan === null && nodes === null ? { untilMs, nodesVersion, staying: onePerGang(planner.staying) } : null;
    // With nothing in the way, something other than room stops it.
    if (plan === null || isFree(plan)) return false;
    Object.assign(standing, { patienceMs, asideSinceMs: null });
    this.#add(unit, request, plan, terms);
    return true;
  }

  #handOver(relay: Relay): void {
    const { demand, nowMs } = this.#workspace;
    const canReserve = (unit: Unit): boolean => !this.holds.of(unit.request) && this.#requestToServe(unit) !== null;
    const unit = this.#searches.allows(nowMs) ? nextInRelay(relay, demand.backlog, canReserve) : null;
    if (unit === null) return;
    const standing = this.#standings.of(unit);
    const terms = { count: 1, nodes: null, patienceMs: firstPatienceMs, idleSinceMs: null, relay };
    const { plan } = this.#search(unit, unit.request, terms, this.#searches);
    if (plan === null) return;
    standing.asideSinceMs = null;
    this.#add(unit, unit.request, plan, terms);
    this.#revisited = -1;
  }

  #add(unit: Unit, request: LiveRequest, plan: RoomPlan, terms: Terms): void {
    const awaited = plan.certain ? [] : this.#awaitedBy(unit, request, terms);
    const collectingSinceMs = this.#workspace.clockMs;
    this.holds.add({ unit, request, plan, ...terms, awaited, precededBy: null, collectingSinceMs });
  }

  /** What has to end before the unit can start, if everything ends when it is expected to. Last first. */
  #awaitedBy(unit: Unit, request: LiveRequest, terms: Terms): ExpectedEnd[] {
    const { runTimes, clockMs } = this.#workspace;
    const expectedEndMs = (container: Container): number => {
      const latestMs = latestEndMs(container, clockMs);
      return latestMs < Infinity ? latestMs : runTimes.expectedEndMs(container, clockMs);
    };
    const { plan } = this.#search(unit, request, { ...terms, expectedEndMs }, this.#searches);
    if (plan === null) return [];
    return onePerGang([...plan.openings.keys()].flatMap((node) => [...node.containers]))
      .map((container) => {
        const endMs = expectedEndMs(container);
        return { container, endMs, trustedUntilMs: endMs };
      })
      .filter(({ container, endMs }) => endMs <= plan.startMs && !container.opportunistic && !neverEnds(container))
      .sort((a, b) => b.endMs - a.endMs);
  }

  /** As many of the turns as are open, and as its limits allow. */
  #countFor(unit: Unit, request: LiveRequest, turns: number): number {
    const member = unit.members.find((each) => each.request === request);
    const uncovered = (member ? wanted(member) : 1) - preemptionsFor(request).length;
    return countWithinLimits(this.#workspace.state, request, Math.min(turns, uncovered, limits.reservedContainers));
  }

  #revisit(hold: Hold): void {
    const { unit, request } = hold;
    hold.count = this.#countFor(unit, request, hold.count);
    const { plan } = this.#search(unit, request, hold, this.#revisits, hold.plan.openings);
    if (plan === null) {
      this.#drop(hold);
      return;
    }
    hold.plan = plan;
    if (plan.certain) hold.idleSinceMs = null;
    if (hold.precededBy?.occupied) {
      hold.precededBy = null;
      hold.awaited = plan.certain ? [] : this.#awaitedBy(unit, request, hold);
    }
    const last = this.holds.lastAwaited(hold);
    if (last !== undefined && last.trustedUntilMs <= this.#workspace.clockMs) {
      // It has outlasted its guess. If other room would now come free sooner, it is no reason to lend any more.
      const again = this.#awaitedBy(unit, request, hold).find(({ container }) => container === last.container);
      if (again === undefined) hold.awaited.shift();
      else last.trustedUntilMs = again.endMs;
    }
    this.holds.changed();
    this.holds.releases++;
    this.#workspace.demand.wake("order");
  }

  #lapseOrExtend(hold: Hold): void {
    const running = [...hold.plan.openings.keys()].flatMap((node) => [...node.containers]);
    const oldestMs = running.reduce((oldest, { sinceMs }) => Math.min(oldest, sinceMs), hold.collectingSinceMs);
    // Work that came with an earlier reservation gets the whole patience too, if nothing older is in the way.
    if (oldestMs + hold.patienceMs > this.#workspace.clockMs) {
      hold.idleSinceMs = oldestMs;
      return;
    }
    const lapse = { lapsedMs: this.#workspace.clockMs, asideSinceMs: hold.collectingSinceMs };
    Object.assign(this.#standings.of(hold.unit), lapse);
    this.#drop(hold);
  }

  #drop(hold: Hold): void {
    this.holds.delete(hold);
    this.#workspace.demand.wake("order");
  }

  #search(
    unit: Unit,
    request: LiveRequest,
    { count, nodes, patienceMs, idleSinceMs, passedSinceMs = -Infinity, expectedEndMs, relay }: Terms,
    budget: Budget,
    favoured?: { has(node: Node): boolean },
  ): { plan: RoomPlan | null; planner: RoomPlanner } {
    const { state, settings, nowMs, clockMs } = this.#workspace;
    const { lapsedMs } = this.#standings.of(unit);
    const hopedEndMs = (idleSinceMs ?? clockMs) + patienceMs;
    const members = request.gang ? unit.members.map(({ request }) => ({ request, count: request.spec.count })) : null;
    const localities = new Map(
      unit.members.map(({ request }) => [request, allowedLocality(state, request, clockMs, settings.localityDelayMs)]),
    );
    const planner = new RoomPlanner(state, members ?? [{ request, count }], {
      nowMs: clockMs,
      hopedEndMs,
      expectedEndMs,
      stays: (container) =>
        neverEnds(container) ||
        container.sinceMs <= passedSinceMs ||
        // Its own containers start just after its wait does, and have not passed it.
        (passedSinceMs > -Infinity && container.request === request) ||
        (container.sinceMs < lapsedMs && latestEndMs(container, clockMs) === Infinity),
      promised: this.holds.promisedBefore(request, hopedEndMs, relay),
      allows: (member, node) => {
        const locality = localities.get(member);
        return nodes?.has(node) !== false && (locality === undefined || allowsNode(locality, node));
      },
      favoured,
    });
    const plan = planner.plan();
    budget.spend(planner.cost, nowMs);
    return { plan, planner };
  }
}

/** When its patience runs out, on the cluster's clock. */
function lapseMsOf({ plan, idleSinceMs, patienceMs }: Hold): number {
  return plan.certain || idleSinceMs === null ? Infinity : idleSinceMs + patienceMs;
}

/** A gang's members end together, so one stands for all. */
function onePerGang(containers: readonly Container[]): Container[] {
  return [...new Map(containers.map((container) => [container.request.gang ?? container, container])).values()];
}

function isFree({ openings }: RoomPlan): boolean {
  return [...openings.values()].every(({ left }) => left === 0);
}
