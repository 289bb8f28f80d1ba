/**
 * Keeps room for the first unit in the fair order that does not fit, so that smaller requests cannot pass it for ever.
 * Others may backfill that room if their time limit ends them before it could start. There is one reservation in the
 * cluster, and each allocator works it out for itself in every pass.
 */

import { Heap } from "../../core/collections/heap.js";
import { add, lacking, milliPerDevice, nothing } from "../../core/model/amounts.js";
import {
  gangOf,
  type LiveRequest,
  type Node,
  preemptionsFor,
  type Reservation,
  type Spot,
  timeLimitDueMs,
} from "../../core/model/state.js";
import { sizeOfGang } from "../../core/placement/explain.js";
import { checkNeighbours, checkNode, checkSuitable } from "../../core/placement/fit.js";
import { reservationOf, takenFrom } from "../../core/placement/held-room.js";
import { checkQueueLimits } from "../../core/placement/rules/queue-limits.js";
import { classOf, nodeFilterOf } from "../../core/placement/scheduling-class.js";
import { chooseDevices, deviceCount, useDevices } from "../../core/usage/devices.js";
import { type Trial, withTrial } from "../../core/usage/trial.js";
import { type Unit, wanted } from "../demand/units.js";
import { allowedLocality, allowsNode } from "../node-index/locality-levels.js";
import { NodeSearch } from "../node-index/node-search.js";
import type { ProposalDraft } from "../proposal-draft.js";
import { spread } from "../strategies/strategies.js";
import type { Workspace } from "../workspace.js";

/** Besides one node per member, so many of the emptiest are compared. */
const nodesCompared = 64;
/** In a busy cluster the first in the fair order changes with every grant. Only a reservation that lasts is logged. */
const logAfterMs = 1_000;

interface Kept {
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

export class Reserver {
  readonly #workspace: Workspace;
  #held: Kept | null = null;
  /** When the reserved room will be free. It is worked out at most once in a pass. */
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

  beginPass(): void {
    this.#startMs = null;
  }

  /** A whole pass has found nobody to keep room for. */
  drop(): void {
    this.#held = null;
  }

  /** Keeps or plans a reservation for a unit that cannot be placed. Returns false if it can have none, or needs none. */
  reserveFor(unit: Unit): boolean {
    const { state, nowMs } = this.#workspace;
    const { nodesVersion } = state;
    const request = (unit.request.gang ? unit : unit.members.find((member) => wanted(member) > 0))?.request;
    if (request === undefined || unit.unfitAtNodesVersion === nodesVersion) return false;
    if (preemptionsFor(request).length >= (request.gang ? 1 : request.open) || this.#waitsOnlyForLimit(request))
      return false;
    const held = this.#held;
    const logged = state.reservation?.request === request ? state.reservation : null;
    const granted = request.nextIndex;
    const same = held?.unit === unit && held.nodesVersion === nodesVersion && held.granted === granted;
    const ended = held?.fromLog && state.reservation === null;
    const known = [logged, same && !ended ? held.reservation : null];
    const reservation = known.find((kept) => kept !== null && this.#stillServes(kept)) ?? this.#plan(unit, request);
    if (reservation === null) return false;
    if (reservation !== held?.reservation) {
      const fromLog = reservation === logged;
      this.#held = { unit, reservation, nodesVersion, sinceMs: nowMs, granted, fromLog, proposed: fromLog };
    }
    return true;
  }

  /** The reservation, for a request that comes after its holder. Null if the request may backfill it. */
  readonly binding = (request: LiveRequest): Reservation | null => {
    if (this.#held === null) return null;
    const { reservation } = this.#held;
    const { timeLimitMs } = request.spec;
    if (timeLimitMs === null) return reservation;
    this.#startMs ??= Math.max(...[...reservation.spots].map(([node, spots]) => roomDueMs(node, spots)));
    return this.#workspace.clockMs + timeLimitMs <= this.#startMs ? null : reservation;
  };

  /** Makes the log's reservation agree with this one, as far as it concerns this allocator's own units. */
  propose(draft: ProposalDraft): void {
    const { state, demand, nowMs } = this.#workspace;
    if (this.#held !== null && !demand.has(this.#held.unit)) this.#held = null;
    // While no node has room there is no pass, and so nothing else notices a node that is drained or avoided.
    if (this.#held !== null && nowMs >= this.logDueMs && !this.#stillSuits(this.#held.reservation)) this.#held = null;
    const held = this.#held;
    if (held !== null && nowMs >= this.logDueMs) {
      held.proposed = true;
      if (held.unit.owned) draft.reserve([...held.reservation.spots.values()].flat().sort(byRequest));
    } else if (held === null && state.reservation !== null && state.reservation !== this.#givenUp) {
      const unit = demand.memberOf(state.reservation.request)?.unit;
      this.#givenUp = state.reservation;
      if (unit?.owned) draft.reserve([]);
    }
  }

  /** A request that fits the free room needs none kept for it. */
  #waitsOnlyForLimit(request: LiveRequest): boolean {
    const { state } = this.#workspace;
    if (request.gang !== null) {
      const size = sizeOfGang(gangOf(request));
      return (
        checkQueueLimits(state, request, size) !== null && lacking(request.pool.total, request.pool.used, size) === null
      );
    }
    if (checkQueueLimits(state, request, request.size) === null) return false;
    return new NodeSearch(this.#workspace, request, { inLine: true, reservationFor: () => null }).best() !== null;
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
    return [...spots.values()].flat().every(({ request, node }) => checkSuitable(state, request, node) === null);
  }

  #plan(unit: Unit, request: LiveRequest): Reservation | null {
    const requests = request.gang ? unit.members.map((member) => member.request) : [request];
    const size = request.gang ? sizeOfGang(requests) : request.size;
    const { state } = this.#workspace;
    const spots: Spot[] = [];
    const byNode = new Map<Node, Spot[]>();
    const fits =
      checkQueueLimits(state, request, size, true) === null &&
      withTrial(state, (trial) =>
        requests.every((member) =>
          this.#planRequest(trial, member, member.gang ? member.spec.count : 1, spots, byNode),
        ),
      );
    if (fits) return reservationOf(request, spots);
    if (request.occupied === 0 && requests.every((member) => classOf(member).unfitUntilNodesChange)) {
      unit.unfitAtNodesVersion = state.nodesVersion;
    }
    return null;
  }

  /** Each spot is placed in the trial, past its node's capacity, so that constraints count it. */
  #planRequest(trial: Trial, request: LiveRequest, count: number, spots: Spot[], byNode: Map<Node, Spot[]>): boolean {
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
      if (checkNeighbours(state, request, spot.node) !== null) continue;
      trial.place(spot);
      spots.push(spot);
      byNode.set(spot.node, [...(byNode.get(spot.node) ?? []), spot]);
      offer(spot.node);
      planned++;
    }
    return true;
  }

  #candidates(request: LiveRequest, most: number): Node[] {
    const { state, nodeIndex, clockMs, settings } = this.#workspace;
    const shape = { size: request.size, filter: nodeFilterOf(request), racks: null, strategy: spread, seed: 0 };
    const locality = allowedLocality(state, request, clockMs, settings.localityDelayMs);
    const nodes: Node[] = [];
    nodeIndex.refresh(nodeIndex.find({ ...shape, needs: "size" })).walk((node) => {
      if (
        allowsNode(locality, node) &&
        (checkSuitable(state, request, node) ?? checkNeighbours(state, request, node)) === null
      )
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
