/**
 * The room that an allocator keeps, and whom each part of it binds. Reservations are in one order, and a holder is bound
 * only by those before its own, so several can wait for one node without blocking one another for ever.
 */

import {
  type Amounts,
  add,
  amountOf,
  copyOf,
  lacking,
  nothing,
  resourceNames,
  setAmount,
} from "../../core/model/amounts.js";
import { firstOfGang, type LiveRequest, preemptionsFor } from "../../core/model/applications.js";
import type { Container } from "../../core/model/containers.js";
import type { Spot } from "../../core/model/kept-room.js";
import type { Node } from "../../core/model/nodes.js";
import { none } from "../../core/model/state.js";
import { type KeptRoom, sizeOfSpots, takenFrom } from "../../core/placement/held-room.js";
import { lackingOn } from "../../core/placement/rules/room.js";
import { latestEndMs, longestRunMs, type Occupant } from "../../core/reservations/outlook.js";
import { outranks, sizeOfTurn } from "../../core/reservations/precedence.js";
import { promisedBy, type RoomPlan } from "../../core/reservations/room-plan.js";
import type { Unit } from "../demand/units.js";
import type { Workspace } from "../workspace.js";
import type { Relay } from "./relay.js";

/** A reservation as its allocator has it, which is ahead of the log's. */
export interface Hold {
  readonly unit: Unit;
  /** The request, or the gang's first. */
  readonly request: LiveRequest;
  plan: RoomPlan;
  /** The most containers that it is for. */
  count: number;
  /** The nodes that it has a right to, or null for all. */
  readonly nodes: ReadonlySet<Node> | null;
  /** If it was made out of turn: it waits only for work that came later than this, on the cluster's clock. */
  readonly passedSinceMs?: number | undefined;
  /** How long it may keep others out while its start is not certain. */
  readonly patienceMs: number;
  /** Since when it has done so, on the cluster's clock. Room that nobody else wants costs no patience. */
  idleSinceMs: number | null;
  /**
   * What it was expected to wait for when it was made, or when an earlier reservation last started, last to end first.
   * Its room is lent only while that runs, so borrowers cannot keep it waiting by turns.
   */
  awaited: ExpectedEnd[];
  /** The request of an earlier reservation that has been placed, and is not yet in `awaited`. */
  precededBy: LiveRequest | null;
  /** When it was made, or an earlier reservation last started, on the cluster's clock. */
  collectingSinceMs: number;
  /** If it has the place of its user's last gang. */
  readonly relay?: Relay | undefined;
}

export interface ExpectedEnd {
  readonly container: Container;
  readonly endMs: number;
  /** After this, it has to be checked that the hold would still wait for it. */
  trustedUntilMs: number;
}

/** How short a run has to be to use kept room: by its time limit, or by its user's recent runs. Negative if none can. */
export interface BackfillWindow {
  readonly limitMs: number;
  readonly expectedMs: number;
}

export function spotsOf({ plan }: Hold): Spot[] {
  return [...plan.openings.values()].flatMap(({ spots }) => spots);
}

export class Holds {
  readonly #workspace: Workspace;
  #inOrder: Hold[] = [];
  readonly #byRequest = new Map<LiveRequest, Hold>();
  /** A cache, which `changed` empties. */
  #byNode: Map<Node, { readonly hold: Hold; room: KeptRoom | null }[]> | null = null;

  /** A cache for `leavesRoomFor`: the pool's use with the room of the holds that the key lists, as of `#usedAtCursor`. */
  readonly #usedWith = new Map<string, Amounts>();
  #usedAtCursor = -1;
  /** Rises whenever kept room may have been given up. */
  releases = 0;

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
  }

  /** The array stays as it is when holds come and go. */
  get all(): readonly Hold[] {
    return this.#inOrder;
  }

  of(request: LiveRequest): Hold | undefined {
    return this.#inOrder.length === 0 ? undefined : this.#byRequest.get(firstOfGang(request));
  }

  /** It goes last, or before the first that it outranks or that its relay is ahead of. */
  add(hold: Hold): void {
    this.#inOrder = this.#inOrder.toSpliced(this.#placeOf(hold.request, hold.relay), 0, hold);
    this.#byRequest.set(hold.request, hold);
    this.#workspace.demand.backlog.setApart(hold.unit, true);
    this.changed();
  }

  delete(hold: Hold): void {
    this.#inOrder = this.#inOrder.filter((other) => other !== hold);
    this.#byRequest.delete(hold.request);
    this.#workspace.demand.backlog.setApart(hold.unit, false);
    this.releases++;
    this.changed();
  }

  /** To be called after a plan has changed, or what runs on the nodes. */
  changed(): void {
    this.#byNode = null;
    this.#usedWith.clear();
  }

  /**
   * False if the pool as a whole has too little free room that is not kept from the request. That spares a gang its
   * search, which would place most of its members before it failed.
   */
  leavesRoomFor(request: LiveRequest): boolean {
    const { clockMs } = this.#workspace;
    const own = this.of(request);
    const endMs = clockMs + longestRunMs(request);
    const binding: Hold[] = [];
    let key = "";
    for (const [place, hold] of this.#inOrder.entries()) {
      if (hold === own) break;
      if (endMs <= hold.plan.lastStartMs || this.#yieldsTo(hold, request)) continue;
      binding.push(hold);
      key += ` ${place}`;
    }
    if (binding.length === 0 || preemptionsFor(request).length > 0) return true;
    if (lacking(request.pool.total, this.#usedBeside(binding, key), sizeOfTurn(request)) === null) return true;
    for (const hold of binding) if (!hold.plan.certain) hold.idleSinceMs ??= clockMs;
    return false;
  }

  /** What others will get on each node before the request does. */
  promisedBefore(request: LiveRequest, hopedEndMs: number, relay?: Relay): (node: Node) => readonly Occupant[] {
    const own = this.of(request);
    const before = this.#inOrder
      .slice(0, own ? this.#inOrder.indexOf(own) : this.#placeOf(request, relay))
      .filter((hold) => !outranks(this.#workspace.state, request, hold.request));
    const byNode = new Map<Node, Occupant[]>();
    for (const { plan } of before) {
      for (const node of plan.openings.keys())
        byNode.set(node, [...(byNode.get(node) ?? []), ...promisedBy(plan, node, hopedEndMs)]);
    }
    return (node) => byNode.get(node) ?? none;
  }

  /** The room on the node that the request may not use. Null if there is none. */
  keptFrom(request: LiveRequest, node: Node): KeptRoom[] | null {
    const onNode = this.#inOrder.length === 0 ? undefined : this.#index().get(node);
    if (onNode === undefined) return null;
    const { clockMs } = this.#workspace;
    const own = this.of(request);
    const ownPlace = own ? this.#inOrder.indexOf(own) : Infinity;
    const endMs = clockMs + longestRunMs(request);
    const kept: KeptRoom[] = [];
    for (const entry of onNode) {
      const { hold } = entry;
      if (own && this.#inOrder.indexOf(hold) >= ownPlace) break;
      if (endMs <= this.#neededFromMs(hold, node) || this.#yieldsTo(hold, request)) continue;
      entry.room ??= this.#roomOf(hold, node, entry === onNode[0]);
      kept.push(entry.room);
      if (hold.idleSinceMs !== null || hold.plan.certain) continue;
      if (lackingOn(node, takenFrom(node, request, kept), request.size, null) !== null) hold.idleSinceMs = clockMs;
    }
    return kept.length > 0 ? kept : null;
  }

  /** Of what still runs, the last that is expected to end before the hold's start. Undefined if that start is certain. */
  lastAwaited({ plan, awaited }: Hold): ExpectedEnd | undefined {
    const { containers } = this.#workspace.state;
    while (awaited[0] !== undefined && !containers.has(awaited[0].container.id)) awaited.shift();
    return plan.certain ? undefined : awaited[0];
  }

  /** The longest runs, of those shorter than the request's, that could backfill any kept room. */
  windowBelow(request: LiveRequest): BackfillWindow {
    const [runMs, expectedRunMs] = [longestRunMs(request), this.#workspace.runTimes.expectedRunMs(request)];
    let [limitMs, expectedMs] = [-1, -1];
    for (const hold of this.#inOrder) {
      const loanMs = this.#loanMs(hold);
      if (loanMs < expectedRunMs) expectedMs = Math.max(expectedMs, loanMs);
      for (const node of hold.plan.openings.keys()) {
        const windowMs = this.#neededFromMs(hold, node) - this.#workspace.clockMs;
        if (windowMs < runMs) limitMs = Math.max(limitMs, windowMs);
        if (hold.request.gang !== null) break;
      }
    }
    return { limitMs, expectedMs };
  }

  /** Whether the request may use the hold's room, whatever its time limit. */
  #yieldsTo(hold: Hold, request: LiveRequest): boolean {
    const { state, runTimes } = this.#workspace;
    return runTimes.expectedRunMs(request) <= this.#loanMs(hold) || outranks(state, request, hold.request);
  }

  /**
   * The longest run that the hold's room is lent to: one that is expected to end in time, or one so short beside the work
   * in the way that it adds little to the wait. Negative if the room is not lent.
   */
  #loanMs(hold: Hold): number {
    const { clockMs } = this.#workspace;
    const last = this.lastAwaited(hold);
    return last === undefined ? -1 : Math.max(last.endMs - clockMs, (clockMs - last.container.sinceMs) / 2);
  }

  /** What the pool uses, with the free room that these holds keep. */
  #usedBeside(holds: readonly Hold[], key: string): Amounts {
    const { cursor } = this.#workspace.nodeIndex;
    if (cursor !== this.#usedAtCursor) this.#usedWith.clear();
    this.#usedAtCursor = cursor;
    let used = this.#usedWith.get(key);
    if (used !== undefined) return used;
    used = copyOf((holds[0] as Hold).request.pool.used);
    for (const [node, entries] of this.#index()) {
      if (node.used.cpuMilli >= node.capacity.cpuMilli) continue;
      const kept = nothing();
      for (const entry of entries) {
        if (!holds.includes(entry.hold)) continue;
        entry.room ??= this.#roomOf(entry.hold, node, entry === entries[0]);
        add(kept, entry.room.used, 1);
      }
      used.cpuMilli += Math.min(kept.cpuMilli, node.capacity.cpuMilli - node.used.cpuMilli);
      used.memoryMiB += Math.min(kept.memoryMiB, node.capacity.memoryMiB - node.used.memoryMiB);
      used.gpuMilli += Math.min(kept.gpuMilli, node.capacity.gpuMilli - node.used.gpuMilli);
    }
    this.#usedWith.set(key, used);
    return used;
  }

  #placeOf(request: LiveRequest, relay: Relay | undefined): number {
    const outranked = this.#inOrder.findIndex(
      (hold) => relay?.later.has(hold) || outranks(this.#workspace.state, request, hold.request),
    );
    return outranked < 0 ? this.#inOrder.length : outranked;
  }

  #neededFromMs({ request, plan }: Hold, node: Node): number {
    return request.gang === null ? (plan.openings.get(node)?.dueMs ?? plan.startMs) : plan.startMs;
  }

  /** Room that is certain to come free in time need not be kept now. Only the first hold on a node can count on it. */
  #roomOf(hold: Hold, node: Node, first: boolean): KeptRoom {
    const spots = hold.plan.openings.get(node)?.spots ?? none;
    const used = sizeOfSpots(spots);
    if (!first || !hold.plan.certain) return { used, spots };
    const dueMs = this.#neededFromMs(hold, node);
    for (const container of node.containers) {
      const leaves = !container.opportunistic && latestEndMs(container, this.#workspace.clockMs) <= dueMs;
      if (leaves) add(used, container.request.size, -1);
    }
    for (const resource of resourceNames(used)) setAmount(used, resource, Math.max(0, amountOf(used, resource)));
    return { used, spots };
  }

  #index(): Map<Node, { readonly hold: Hold; room: KeptRoom | null }[]> {
    if (this.#byNode !== null) return this.#byNode;
    const byNode = new Map<Node, { readonly hold: Hold; room: KeptRoom | null }[]>();
    for (const hold of this.#inOrder) {
      for (const node of hold.plan.openings.keys())
        byNode.set(node, [...(byNode.get(node) ?? []), { hold, room: null }]);
    }
    this.#byNode = byNode;
    return byNode;
  }
}
