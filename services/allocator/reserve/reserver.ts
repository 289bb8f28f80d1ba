import { add, lacking, milliPerDevice, nothing } from "../../core/amounts.js";
import { Heap } from "../../core/heap.js";
import { sizeOfGang } from "../../core/placement/explain.js";
import { checkNode, checkQueueLimits, keepsConstraints, suitable } from "../../core/placement/fit.js";
import { reservationOf, takenFrom } from "../../core/placement/held-room.js";
import { gangOf, type LiveRequest, type Node, type Reservation, type Spot, timeLimitDueMs } from "../../core/state.js";
import { chooseDevices, deviceCount, useDevices } from "../../core/usage/devices.js";
import { occupy } from "../../core/usage/usage.js";
import { type Unit, wanted } from "../demand/units.js";
import { reaches, reachOf } from "../node-index/locality-levels.js";
import { Finder } from "../node-index/node-search.js";
import type { ProposalDraft } from "../proposal-draft.js";
import { spread } from "../strategies/strategies.js";
import type { Workspace } from "../workspace.js";

/** Besides one node per member, so many of the emptiest are compared. */
const nodesCompared = 64;
/** In a busy cluster the first in line changes with every grant. Only a reservation that lasts is logged. */
const logAfterMs = 1_000;

interface Held {
  readonly unit: Unit;
  readonly reservation: Reservation;
  readonly nodesVersion: number;
  readonly sinceMs: number;
  /** The request's `nextIndex`: a grant ends a reservation. */
  readonly granted: number;
  /** Whether it was taken from the log. Then it ends with the log's, which sees the grants of retries too. */
  readonly fromLog: boolean;
  proposed: boolean;
}

/** Keeps room for the first in line that does not fit. Each allocator works it out for itself in every pass. */
export class Reserver {
  readonly #workspace: Workspace;
  #held: Held | null = null;
  /** Whether this pass has come past the holder, so that the rest are behind it. */
  #passed = false;
  #startMs: number | null = null;
  /** The logged reservation that this allocator has last asked to give up. */
  #givenUp: Reservation | null = null;

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
  }

  get current(): Reservation | null {
    return this.#held?.reservation ?? null;
  }

  get logDueMs(): number {
    const held = this.#held;
    return held !== null && !held.proposed ? held.sinceMs + logAfterMs : Infinity;
  }

  begin(): void {
    this.#passed = false;
    this.#startMs = null;
  }

  end(): void {
    if (!this.#passed) this.#held = null;
  }

  /** The line has come to a unit that cannot be placed. Returns whether the reservation is settled for this pass. */
  consider(unit: Unit): boolean {
    this.#passed ||= this.#reserveFor(unit);
    return this.#passed;
  }

  #reserveFor(unit: Unit): boolean {
    const { state, nowMs } = this.#workspace;
    const { nodesVersion } = state;
    const request = (unit.request.gang ? unit : unit.members.find((member) => wanted(member) > 0))?.request;
    if (request === undefined || unit.hopelessAt === nodesVersion) return false;
    if (request.preemptions.length >= (request.gang ? 1 : request.open) || this.#waitsOnlyForLimit(request))
      return false;
    const held = this.#held;
    const logged = state.reservation?.request === request ? state.reservation : null;
    const granted = request.nextIndex;
    const same = held?.unit === unit && held.nodesVersion === nodesVersion && held.granted === granted;
    const ended = held?.fromLog && state.reservation === null;
    // Its owner would be logging it by now. It may have come to another answer, which a new plan finds too.
    const overdue = nowMs >= this.logDueMs && !this.#workspace.owns(unit);
    const known = [logged, same && !ended && !overdue ? held.reservation : null];
    const reservation = known.find((kept) => kept !== null && this.#stillServes(kept)) ?? this.#plan(unit, request);
    if (reservation === null) return false;
    if (reservation !== held?.reservation) {
      const fromLog = reservation === logged;
      this.#held = { unit, reservation, nodesVersion, sinceMs: nowMs, granted, fromLog, proposed: fromLog };
    }
    return true;
  }

  /** The reservation, if the request is behind it in line and would not end before it could start. */
  readonly binding = (request: LiveRequest): Reservation | null => {
    if (!this.#passed || this.#held === null) return null;
    const { reservation } = this.#held;
    const { timeLimitMs } = request.spec;
    if (timeLimitMs === null) return reservation;
    this.#startMs ??= Math.max(...[...reservation.spots].map(([node, spots]) => roomDueMs(node, spots)));
    return this.#workspace.clockMs + timeLimitMs <= this.#startMs ? null : reservation;
  };

  /** Brings the log's reservation in line with this one, as far as it concerns this allocator's own units. */
  propose(draft: ProposalDraft): void {
    const { state, demand, nowMs } = this.#workspace;
    if (this.#held !== null && !demand.has(this.#held.unit)) this.#held = null;
    // While no node has room there is no pass, and so nothing else notices a node that is drained or avoided.
    if (this.#held !== null && nowMs >= this.logDueMs && !this.#stillSuits(this.#held.reservation)) this.#held = null;
    const held = this.#held;
    if (held !== null && nowMs >= this.logDueMs) {
      held.proposed = true;
      if (this.#workspace.owns(held.unit)) draft.reserve([...held.reservation.spots.values()].flat().sort(byRequest));
    } else if (held === null && state.reservation !== null && state.reservation !== this.#givenUp) {
      const unit = demand.memberOf(state.reservation.request)?.unit;
      this.#givenUp = state.reservation;
      if (unit !== undefined && this.#workspace.owns(unit)) draft.reserve([]);
    }
  }

  /** A request that fits the free room needs none kept for it. */
  #waitsOnlyForLimit(request: LiveRequest): boolean {
    if (request.gang !== null) {
      const { state } = this.#workspace;
      const size = sizeOfGang(gangOf(request));
      return checkQueueLimits(request, size) !== null && lacking(state.total, state.root.used, size) === null;
    }
    if (checkQueueLimits(request, request.size) === null) return false;
    return new Finder(this.#workspace, request, { shared: true, reservationFor: () => null }).best() !== null;
  }

  /** A constraint, or its master, can have come to rule out a node since it was reserved. */
  #stillServes(reservation: Reservation): boolean {
    const { state } = this.#workspace;
    const { request, spots } = reservation;
    if (request.gang !== null) return this.#stillSuits(reservation);
    return [...spots.keys()].every(
      (node) => checkNode(state, request, node, takenFrom(node, request, null), null)?.reason === "NO_ROOM",
    );
  }

  #stillSuits({ spots }: Reservation): boolean {
    const { state } = this.#workspace;
    return [...spots.values()].flat().every(({ request, node }) => suitable(state, request, node) === null);
  }

  #plan(unit: Unit, request: LiveRequest): Reservation | null {
    const requests = request.gang ? unit.members.map((member) => member.request) : [request];
    const size = request.gang ? sizeOfGang(requests) : request.size;
    const spots: Spot[] = [];
    const byNode = new Map<Node, Spot[]>();
    const fits =
      checkQueueLimits(request, size, true) === null &&
      requests.every((member) => this.#planRequest(member, member.gang ? member.spec.count : 1, spots, byNode));
    for (const spot of spots) occupy(spot, false, -1);
    if (fits) return reservationOf(request, spots);
    // Constraints and preferences change with time. Sizes change only with the nodes.
    if (
      requests.every(({ rules, counters, spec }) => rules.length + counters.length === 0 && !spec.prefer) &&
      request.occupied === 0
    ) {
      unit.hopelessAt = this.#workspace.state.nodesVersion;
    }
    return null;
  }

  /** Each spot stays occupied, past its node's capacity, so that constraints count it. The caller undoes that. */
  #planRequest(request: LiveRequest, count: number, spots: Spot[], byNode: Map<Node, Spot[]>): boolean {
    const { state } = this.#workspace;
    type Option = { readonly spot: Spot; readonly dueMs: number; readonly score: number; position: number };
    const options = new Heap<Option>((a, b) => {
      if (a.dueMs !== b.dueMs) return a.dueMs < b.dueMs;
      return (a.score - b.score || a.spot.node.ordinal - b.spot.node.ordinal) < 0;
    });
    const offer = (node: Node): void => {
      const reserved = byNode.get(node) ?? [];
      const spot = spotBeside(reserved, request, node);
      if (spot === null) return;
      options.set({
        spot,
        dueMs: roomDueMs(node, [...reserved, spot]),
        score: spread.score(node, request.size),
        position: -1,
      });
    };
    for (const node of this.#candidates(request, count + spots.length + nodesCompared)) offer(node);
    for (let planned = 0; planned < count; ) {
      const best = options.first;
      if (best === undefined) return false;
      options.delete(best);
      const { spot } = best;
      if (keepsConstraints(state, request, spot.node) !== null) continue;
      occupy(spot, false, 1);
      spots.push(spot);
      byNode.set(spot.node, [...(byNode.get(spot.node) ?? []), spot]);
      offer(spot.node);
      planned++;
    }
    return true;
  }

  #candidates(request: LiveRequest, most: number): Node[] {
    const { state, shapes, clockMs, settings } = this.#workspace;
    const { size, where } = request;
    const reach = reachOf(state, request, clockMs, settings.localityDelayMs);
    const nodes: Node[] = [];
    shapes.refresh(shapes.find({ size, where, racks: null, needs: "size", strategy: spread, seed: 0 })).walk((node) => {
      if (reaches(reach, node) && (suitable(state, request, node) ?? keepsConstraints(state, request, node)) === null)
        nodes.push(node);
      return nodes.length >= most;
    });
    return nodes;
  }
}

/** A spot that the empty node would have beside those already reserved, on the devices that are least in use. */
function spotBeside(reserved: readonly Spot[], request: LiveRequest, node: Node): Spot | null {
  const { size } = request;
  const used = nothing();
  const devices = node.devices.map(() => 0);
  for (const spot of reserved) {
    add(used, spot.request.size, 1);
    useDevices(devices, spot.gpus, spot.request.size.gpuMilli, 1);
  }
  const gpus = [...devices.keys()]
    .filter((gpu) => (devices[gpu] ?? 0) + Math.min(size.gpuMilli, milliPerDevice) <= milliPerDevice)
    .sort((a, b) => (node.devices[a] ?? 0) - (node.devices[b] ?? 0))
    .slice(0, deviceCount(size.gpuMilli));
  return lacking(node.capacity, used, size) === null && gpus.length === deviceCount(size.gpuMilli)
    ? { request, node, gpus }
    : null;
}

/** When the node will have room for these spots, going by time limits. A container without one never ends. */
function roomDueMs(node: Node, spots: readonly Spot[]): number {
  const needed = nothing();
  const used = nothing();
  const devices = node.devices.map(() => 0);
  for (const { request } of spots) add(needed, request.size, 1);
  const count = ({ request, gpus }: Spot, times: number): void => {
    add(used, request.size, times);
    useDevices(devices, gpus, request.size.gpuMilli, times);
  };
  const hasRoom = (): boolean =>
    lacking(node.capacity, used, needed) === null && (needed.gpuMilli === 0 || devicesTake(devices, spots));
  const ending: { readonly container: Spot; readonly dueMs: number }[] = [];
  for (const container of node.containers) {
    if (container.opportunistic) continue;
    count(container, 1);
    const dueMs = container.stopping === null ? timeLimitDueMs(container) : 0;
    if (dueMs < Infinity) ending.push({ container, dueMs });
  }
  let atMs = 0;
  for (const { container, dueMs } of ending.sort((a, b) => a.dueMs - b.dueMs)) {
    if (hasRoom()) break;
    count(container, -1);
    atMs = dueMs;
  }
  return hasRoom() ? atMs : Infinity;
}

function devicesTake(devices: readonly number[], spots: readonly Spot[]): boolean {
  const filled = [...devices];
  return spots.every(({ request: { size } }) => {
    const gpus = chooseDevices(filled, size.gpuMilli);
    if (gpus !== null) useDevices(filled, gpus, size.gpuMilli, 1);
    return gpus !== null;
  });
}

function byRequest(a: Spot, b: Spot): number {
  return a.request.ordinal - b.request.ordinal;
}
