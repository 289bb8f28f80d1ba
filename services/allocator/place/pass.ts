/**
 * One pass gives turns, in the fair order, to the units that are awake and to the backlog, until all are placed or
 * blocked or the proposal is full.
 *
 * A unit that is in line places one container in a turn, after which the order is taken again. For any other there is
 * room in any order, so it is placed whole in one turn. `ownership.ts` says which is which.
 */

import { lacking } from "../../core/model/amounts.js";
import { gangOf, preemptionsFor } from "../../core/model/applications.js";
import type { Container } from "../../core/model/containers.js";
import type { Spot } from "../../core/model/kept-room.js";
import { sizeOfGang } from "../../core/placement/explain.js";
import { checkLimits, checkPromotion } from "../../core/placement/fit.js";
import { takenFrom } from "../../core/placement/held-room.js";
import { FairOrder } from "../../core/queues/fair-order.js";
import { chooseDevices } from "../../core/usage/devices.js";
import type { ClusterView } from "../algorithm.js";
import type { Bucket } from "../demand/backlog.js";
import { type Member, sharesBucket, type Unit, usesPlugIn, wanted } from "../demand/units.js";
import { keysAfterSearch, keysOfLimits, keysRaisedByPlacement, type WakeKey } from "../demand/wake-keys.js";
import type { WaitReasons } from "../explain/wait-reasons.js";
import type { NodeSearch } from "../node-index/node-search.js";
import { Turns } from "../order/turns.js";
import type { ProposalDraft } from "../proposal-draft.js";
import type { Reserver } from "../reserve/reserver.js";
import type { Workspace } from "../workspace.js";
import { Attempt, type Move } from "./attempt.js";
import { placeGang, type Variation } from "./gangs.js";
import type { TentativePlacement } from "./in-flight.js";

const placementsPerPass = 4_000;
/** How long a unit is left alone after its plug-in has failed. */
const restMs = 5_000;

export interface PassTools {
  readonly cluster: ClusterView;
  readonly reserver: Reserver;
  readonly reasons: WaitReasons;
  readonly draft: ProposalDraft;
}

export class Pass {
  readonly placements: TentativePlacement[] = [];
  /** Whether a unit has begun to wait for room. */
  starved = false;
  readonly #workspace: Workspace;
  readonly #tools: PassTools;
  readonly #attempts = new Map<Unit, Attempt>();
  readonly #openPlacements = new Map<Member, TentativePlacement>();
  #placed = 0;
  #woke = false;

  constructor(workspace: Workspace, tools: PassTools) {
    this.#workspace = workspace;
    this.#tools = tools;
  }

  /** Returns whether another pass is needed at once. */
  run(): boolean {
    const { state, demand, nodeIndex } = this.#workspace;
    const { draft } = this.#tools;
    if (demand.awake.size === 0 && !demand.backlog.hasAnyRoom(nodeIndex)) return false;
    const order = new FairOrder(
      state,
      [...demand.awake].filter((unit) => this.#admit(unit)),
    );
    const turns = new Turns(
      demand.backlog,
      order,
      (bucket, first) => demand.backlog.hasRoom(bucket, nodeIndex) && !this.#isKeptOut(first),
    );
    for (let unit = turns.next(); unit !== undefined; unit = turns.next()) {
      if (draft.full || this.#placed >= placementsPerPass) return true;
      const placed = this.#placed;
      const bucket = turns.bucketOf(unit);
      if (bucket !== undefined) this.#serveBucket(bucket, unit, turns);
      else if (!this.#serve(unit)) order.delete(unit);
      const served = this.#placed > placed ? unit.request.account : null;
      if (served !== null) order.touch(served);
      turns.update(served);
    }
    // A placement can wake a unit that waited to be beside it.
    return this.#woke;
  }

  /** If the first of a bucket is blocked, so is the rest of it, apart from those short enough to backfill. */
  #serveBucket(bucket: Bucket, first: Unit, turns: Turns): void {
    const { demand, nodeIndex, runTimes } = this.#workspace;
    const { reserver } = this.#tools;
    const narrow = (): void =>
      turns.narrow(bucket, demand.backlog.endingWithin(bucket, reserver.windowBelow(first.request), runTimes));
    if (bucket.candidates === null) {
      // These units are here only to reserve.
      if (!reserver.reserveFor(first)) turns.close(bucket);
    } else if (!sharesBucket(first)) {
      // A rule has come into force for it since it joined the bucket.
      demand.wakeUnit(first);
      turns.release(first);
    } else if (!demand.backlog.hasRoom(bucket, nodeIndex)) {
      if (!reserver.reserveFor(first)) turns.close(bucket);
    } else if (this.#isKeptOut(first)) {
      if (!reserver.reserveFor(first)) narrow();
    } else if (!this.#serve(first) && first.bucket === bucket) {
      narrow();
    }
  }

  /** Whether it is a gang for which reservations leave too little, wherever it might go. */
  #isKeptOut({ request }: Unit): boolean {
    return request.gang !== null && !this.#tools.reserver.leavesRoomFor(request);
  }

  /** Whether a unit that is awake takes part in this pass. */
  #admit(unit: Unit): boolean {
    return unit.members.some((member) => wanted(member) > 0) || this.#rest(unit);
  }

  /** Gives the unit its turn. Returns whether it stays in the order. */
  #serve(unit: Unit): boolean {
    if (unit.promotion !== null) return this.#promote(unit, unit.promotion);
    if (unit.request.gang !== null) return this.#serveGang(unit);
    const attempt = this.#attempts.get(unit) ?? this.#attempt(unit);
    if (attempt === null) return false;
    this.#attempts.set(unit, attempt);
    for (;;) {
      const move = attempt.next();
      if (move.type === "over" || move.type === "limited") return this.#block(unit, attempt);
      if (move.type === "rejected") {
        this.#reject(move, attempt);
        continue;
      }
      this.#take(move.member, move.spot);
      this.#propose(move.spot);
      if (unit.members.every((member) => wanted(member) === 0)) return this.#rest(unit);
      if (unit.inLine || this.#tools.draft.full || this.#placed >= placementsPerPass) return true;
    }
  }

  #serveGang(unit: Unit): false {
    const { request } = unit;
    const first = this.#attempt(unit);
    if (first === null) return false;
    const short = lacking(request.pool.total, request.pool.used, sizeOfGang(gangOf(request))) !== null;
    if (short && !request.opportunistic && request.spec.algorithm === "patient") return this.#block(unit, first);

    const again = (variation: Variation): Attempt | null => this.#attempt(unit, variation);
    const { placements, spots, last } = placeGang(this.#workspace, unit, first, again);
    if (placements === null) {
      if (last.type === "rejected") this.#reject(last, first);
      return this.#block(unit, first);
    }
    this.placements.push(...placements);
    this.#placed += spots.length;
    for (const spot of spots) this.#propose(spot);
    return this.#rest(unit);
  }

  #promote(unit: Unit, container: Container): false {
    const { state, demand } = this.#workspace;
    const { request, node } = container;
    const taken = takenFrom(node, request, this.#tools.reserver.keptFrom(request, node));
    const gpus =
      container.gpus.length > 0 ? container.gpus : (chooseDevices(taken.devices, request.size.gpuMilli) ?? []);
    if (checkPromotion(state, container, gpus, taken) === null) {
      this.#take(unit.members[0] as Member, { request, node, gpus });
      this.#tools.draft.promote(container.id, gpus);
    }
    demand.sleep(unit, ["order", "nodes"]);
    return false;
  }

  /** Null if the unit's algorithm is not here. */
  #attempt(unit: Unit, variation?: Variation): Attempt | null {
    const workspace = this.#workspace;
    const { cluster, reasons } = this.#tools;
    const algorithm = workspace.algorithms.get(unit.request.spec.algorithm);
    unit.fault = algorithm === undefined ? "the allocator that places it has not loaded it" : null;
    if (algorithm !== undefined) {
      return new Attempt(workspace, unit, algorithm, cluster, {
        inLine: unit.inLine,
        shard: workspace.ownership.shardIn(unit.request.pool),
        keptFrom: this.#tools.reserver.keptFrom,
        ...variation,
      });
    }
    workspace.demand.sleep(unit, []);
    reasons.noteBlocked(unit);
    return null;
  }

  #take(member: Member, spot: Spot): void {
    const { inFlight } = this.#workspace;
    let placement = this.#openPlacements.get(member);
    if (placement === undefined) {
      placement = inFlight.open(member);
      this.#openPlacements.set(member, placement);
      this.placements.push(placement);
    }
    inFlight.add(placement, spot);
    this.#placed++;
  }

  #propose(spot: Spot): void {
    this.#tools.draft.place(spot);
    this.#tools.reserver.placed(spot);
    const { demand } = this.#workspace;
    const awake = demand.awake.size;
    for (const key of keysRaisedByPlacement(spot.request)) demand.wake(key);
    this.#woke ||= demand.awake.size > awake;
  }

  /** A rejection waits until what was placed has been answered, so that there is only one, with the true count. */
  #reject({ member, reason, message }: Move & { type: "rejected" }, attempt: Attempt): void {
    const { request, unit } = member;
    if (member.pending > 0) return;
    const { application, spec, open } = request;
    const text = message ?? this.#tools.reasons.census(request, attempt.searches[unit.members.indexOf(member)]).text;
    this.#tools.draft.reject({ application: application.id, request: spec.id, open, reason, message: text });
  }

  /** Nothing of it can be placed until the log answers or, at its maxRunning, a container of its own ends. */
  #rest(unit: Unit): false {
    const limited =
      unit.promotion === null ? unit.members.filter(({ request, pending }) => request.open > pending) : [];
    this.#workspace.demand.sleep(
      unit,
      limited.map(({ request }) => request),
    );
    if (limited.length > 0) this.#tools.reasons.noteBlocked(unit);
    return false;
  }

  /** Puts a unit that could not be placed to sleep, and into the backlog if it waits for room. */
  #block(unit: Unit, { searches }: Attempt): false {
    const { state, demand, nodeIndex, nowMs } = this.#workspace;
    const { request } = unit;
    this.#tools.reasons.noteBlocked(unit);
    if (unit.fault !== null) {
      demand.sleep(unit, [], nowMs + restMs);
      return false;
    }
    const everFits = searches.every((search) => search.everFits);
    const { candidates } = searches[0] as NodeSearch;
    // A shared bucket is tried whenever it has candidate nodes, so its units need no key. But room that preemption
    // holds for a unit makes no node a candidate, so one that only a limit keeps from that room does need one.
    if (
      everFits &&
      sharesBucket(unit) &&
      (preemptionsFor(request).length === 0 || checkLimits(state, request) === null)
    )
      demand.sleep(unit, []);
    else demand.sleep(unit, this.#wakeKeys(unit, searches, everFits), this.#alarmMs(unit, searches));
    if (everFits && !request.opportunistic && request.spec.algorithm !== "strict") {
      demand.backlog.add(unit, nodeIndex.find({ ...candidates.shape, seed: 0 }));
      this.starved = true;
      this.#tools.reserver.reserveFor(unit);
    }
    return false;
  }

  #wakeKeys({ request }: Unit, searches: readonly NodeSearch[], everFits: boolean): WakeKey[] {
    const keys = searches.flatMap(keysAfterSearch);
    // What stopped a whole gang, or a plug-in, cannot be told from the searches.
    if (request.gang !== null || usesPlugIn(request)) return everFits ? [...keys, "anyRoom", "order"] : keys;
    return [...keys, ...keysOfLimits(this.#workspace.state, request)];
  }

  #alarmMs({ request }: Unit, searches: readonly NodeSearch[]): number {
    const { nowMs, clockMs } = this.#workspace;
    const relaxesMs = Math.min(...searches.map(({ locality }) => locality.relaxesMs));
    // A rejection can be lost with its proposal, and then nothing else would wake the unit.
    const retryMs = request.spec.algorithm === "strict" || usesPlugIn(request) ? restMs : Infinity;
    return nowMs + Math.min(relaxesMs - clockMs, retryMs);
  }
}
