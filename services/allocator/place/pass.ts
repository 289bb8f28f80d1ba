import { lacking } from "../../core/amounts.js";
import { sizeOfGang } from "../../core/placement/explain.js";
import { checkLimits, checkPromotion, limitPassed } from "../../core/placement/fit.js";
import { takenFrom } from "../../core/placement/held-room.js";
import { type Container, gangOf, type Spot } from "../../core/state.js";
import { chooseDevices } from "../../core/usage/devices.js";
import type { ClusterView } from "../algorithm.js";
import { patient } from "../algorithms/built-in.js";
import type { Lane } from "../demand/backlog.js";
import { wakeOn } from "../demand/demand.js";
import { isPlain, type Member, type Unit, usesPlugIn, wanted } from "../demand/units.js";
import type { Reasons } from "../explain/wait-reasons.js";
import type { Finder } from "../node-index/node-search.js";
import { Line } from "../order/fair-order.js";
import { Heads } from "../order/turns.js";
import type { ProposalDraft } from "../proposal-draft.js";
import type { Reserver } from "../reserve/reserver.js";
import type { Workspace } from "../workspace.js";
import { Attempt, type Move } from "./attempt.js";
import { Contention } from "./contention.js";
import { placeGang, type Variation } from "./gangs.js";
import type { Hold } from "./in-flight.js";

/** Shadows count too, so that all allocators end a pass at the same place. */
const placementsPerPass = 4_000;
/** How long a unit is left alone after its plug-in has failed, or its owner has not taken what the line gave it. */
const restMs = 5_000;
const mostUnclaimed = 2;

export interface PassTools {
  readonly cluster: ClusterView;
  readonly reserver: Reserver;
  readonly reasons: Reasons;
  readonly draft: ProposalDraft;
}

/**
 * One walk along the line. While there is room for all who ask, order does not matter, and an allocator places its
 * own units and no others. Where it does matter, it places every unit in turn and proposes only its own.
 */
export class Pass {
  readonly own: Hold[] = [];
  readonly shadows: Hold[] = [];
  /** Whether a unit has begun to wait for room. */
  starved = false;
  readonly #workspace: Workspace;
  readonly #tools: PassTools;
  readonly #contention: Contention;
  readonly #attempts = new Map<Unit, Attempt>();
  readonly #holds = new Map<Member, Hold>();
  #placed = 0;
  #woke = false;

  constructor(workspace: Workspace, tools: PassTools) {
    this.#workspace = workspace;
    this.#tools = tools;
    this.#contention = new Contention(workspace);
  }

  get contended(): boolean {
    return this.#contention.contended;
  }

  /** Returns whether another pass is needed at once. */
  run(): boolean {
    const { state, demand } = this.#workspace;
    const { reserver, draft } = this.#tools;
    if (demand.awake.size === 0 && !this.#contention.backlogHasRoom) return false;
    const line = new Line(
      state,
      [...demand.awake].filter((unit) => this.#admit(unit)),
    );
    const heads = new Heads(demand.backlog, line);
    reserver.begin();
    for (let unit = heads.next(); unit !== undefined; unit = heads.next()) {
      if (draft.full || this.#placed >= placementsPerPass) return true;
      const placed = this.#placed;
      const lane = heads.laneOf(unit);
      if (lane !== undefined) this.#serveLane(lane, unit, heads);
      else if (!this.#serve(unit)) line.delete(unit);
      if (this.#placed > placed) line.touch(unit.application);
      heads.update(this.#placed > placed ? unit.application : null);
    }
    reserver.end();
    // A placement can wake a unit that waited to be beside it.
    return this.#woke;
  }

  /** What holds for the first of a lane holds for the rest of it. */
  #serveLane(lane: Lane, first: Unit, heads: Heads): void {
    const { demand, shapes } = this.#workspace;
    const { reserver } = this.#tools;
    if (lane.shape === null) {
      // Until it next wakes, one that cannot reserve need not be asked again.
      if (reserver.consider(first)) heads.close(lane);
      else lane.line.delete(first);
    } else if (!isPlain(first)) {
      demand.wakeUnit(first);
      heads.release(first);
    } else if (shapes.refresh(lane.shape).size === 0) {
      reserver.consider(first);
      heads.close(lane);
    } else if (!this.#serve(first) && first.lane !== null) {
      heads.close(lane);
    }
  }

  #admit(unit: Unit): boolean {
    const { demand, nowMs } = this.#workspace;
    if (unit.members.every((member) => wanted(member) === 0)) {
      this.#rest(unit);
      return false;
    }
    if (this.#workspace.owns(unit)) return true;
    if (unit.unclaimed < mostUnclaimed) return unit.promotion === null && this.#contention.isShared(unit);
    unit.unclaimed = 0;
    demand.sleep(unit, [], nowMs + restMs);
    return false;
  }

  /** Gives the unit its turn. Returns whether it stays in line. */
  #serve(unit: Unit): boolean {
    if (unit.promotion !== null) return this.#promote(unit, unit.promotion);
    if (unit.request.gang !== null) return this.#serveGang(unit);
    const shared = this.#contention.isShared(unit);
    const attempt = this.#attempts.get(unit) ?? this.#attempt(unit, shared);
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
      this.#propose(unit, move.spot);
      if (unit.members.every((member) => wanted(member) === 0)) return this.#rest(unit);
      if (shared || this.#tools.draft.full || this.#placed >= placementsPerPass) return true;
    }
  }

  #serveGang(unit: Unit): false {
    const { state } = this.#workspace;
    const { request } = unit;
    const shared = this.#contention.isShared(unit);
    const first = this.#attempt(unit, shared);
    if (first === null) return false;
    const short = lacking(state.total, state.root.used, sizeOfGang(gangOf(request))) !== null;
    if (short && !request.opportunistic && request.spec.algorithm === "patient") return this.#block(unit, first);

    const again = (variation: Variation): Attempt | null => this.#attempt(unit, shared, variation);
    const { holds, spots, last } = placeGang(this.#workspace, unit, first, again);
    if (holds === null) {
      if (last.type === "rejected") this.#reject(last, first);
      return this.#block(unit, first);
    }
    (this.#workspace.owns(unit) ? this.own : this.shadows).push(...holds);
    this.#placed += spots.length;
    for (const spot of spots) this.#propose(unit, spot);
    return this.#rest(unit);
  }

  #promote(unit: Unit, container: Container): false {
    const { state, demand } = this.#workspace;
    const { request, node } = container;
    const taken = takenFrom(node, request, this.#tools.reserver.binding(request));
    const gpus =
      container.gpus.length > 0 ? container.gpus : (chooseDevices(taken.devices, request.size.gpuMilli) ?? []);
    if (checkPromotion(state, container, gpus, taken) === null) {
      this.#take(unit.members[0] as Member, { request, node, gpus });
      this.#tools.draft.promote(container.id, gpus);
    }
    demand.sleep(unit, [wakeOn.line, wakeOn.nodes]);
    return false;
  }

  /** Null if the unit's algorithm is not here. Another allocator's plug-in is expected to want what `patient` would. */
  #attempt(unit: Unit, shared: boolean, variation?: Variation): Attempt | null {
    const workspace = this.#workspace;
    const { cluster, reserver, reasons } = this.#tools;
    const foreign = usesPlugIn(unit.request) && !workspace.owns(unit);
    const algorithm = foreign ? patient : workspace.algorithms.get(unit.request.spec.algorithm);
    unit.fault = algorithm === undefined ? "the allocator that owns the application has not loaded it" : null;
    if (algorithm !== undefined) {
      return new Attempt(workspace, unit, algorithm, cluster, {
        shared,
        territory: this.#contention.territory,
        reservationFor: reserver.binding,
        ...variation,
      });
    }
    workspace.demand.sleep(unit, []);
    reasons.noteBlocked(unit);
    return null;
  }

  #take(member: Member, spot: Spot): void {
    const { holds } = this.#workspace;
    let hold = this.#holds.get(member);
    if (hold === undefined) {
      hold = holds.open(member);
      this.#holds.set(member, hold);
      (this.#workspace.owns(member.unit) ? this.own : this.shadows).push(hold);
    }
    holds.add(hold, spot);
    this.#placed++;
  }

  #propose(unit: Unit, spot: Spot): void {
    if (this.#workspace.owns(unit)) this.#tools.draft.place(spot);
    const { demand } = this.#workspace;
    const awake = demand.awake.size;
    for (const counter of spot.request.counters) demand.wake(counter);
    this.#woke ||= demand.awake.size > awake;
  }

  /** It waits for the answer to what was placed, so that there is one rejection with the true count left over. */
  #reject({ member, reason, message }: Move & { type: "rejected" }, attempt: Attempt): void {
    const { request, unit } = member;
    if (!this.#workspace.owns(unit) || member.pending > 0) return;
    const { application, spec, open } = request;
    const text = message ?? this.#tools.reasons.census(request, attempt.finders[unit.members.indexOf(member)]).text;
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

  #block(unit: Unit, { finders }: Attempt): false {
    const { demand, shapes, nowMs } = this.#workspace;
    const { request } = unit;
    this.#tools.reasons.noteBlocked(unit);
    if (unit.fault !== null) {
      demand.sleep(unit, [], nowMs + restMs);
      return false;
    }
    const everFits = finders.every((finder) => finder.everFits);
    const { shape } = finders[0] as Finder;
    // The first of its lane is looked at whenever the shape has room, so a plain unit needs nothing to wake it.
    // Room that is held for it is not in the shape, and a limit may be all that keeps it from that.
    if (everFits && isPlain(unit) && (request.preemptions.length === 0 || checkLimits(request) === null))
      demand.sleep(unit, []);
    else demand.sleep(unit, this.#sleepKeys(unit, finders, everFits), this.#alarmMs(unit, finders));
    if (everFits && !request.opportunistic && request.spec.algorithm !== "strict") {
      demand.backlog.add(unit, shapes.find({ ...shape.spec, seed: 0 }));
      this.starved = true;
      this.#tools.reserver.consider(unit);
    }
    return false;
  }

  #sleepKeys({ request }: Unit, finders: readonly Finder[], everFits: boolean): object[] {
    const keys = finders.flatMap((finder) => finder.sleepKeys());
    if (request.gang !== null || usesPlugIn(request)) return everFits ? [...keys, wakeOn.freedRoom, wakeOn.line] : keys;
    const limit = request.opportunistic ? null : limitPassed(request, request.size);
    return limit === null ? keys : [...keys, limit.membership.queue];
  }

  #alarmMs({ request }: Unit, finders: readonly Finder[]): number {
    const { nowMs, clockMs } = this.#workspace;
    const relaxesMs = Math.min(...finders.map(({ reach }) => reach.relaxesMs));
    // A rejection can be lost with its proposal, and then nothing else would wake the unit.
    const retryMs = request.spec.algorithm === "strict" || usesPlugIn(request) ? restMs : Infinity;
    return nowMs + Math.min(relaxesMs - clockMs, retryMs);
  }
}
