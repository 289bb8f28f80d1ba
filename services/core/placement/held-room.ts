/** Room that is free but spoken for: being freed by a preemption, or kept by a reservation. */

import { type Amounts, add, amountOf, copyOf, nothing, resourceNames, setAmount } from "../model/amounts.js";
import { firstOfGang, type LiveRequest } from "../model/applications.js";
import type { Preemption, Reservation, Spot } from "../model/kept-room.js";
import type { Node } from "../model/nodes.js";
import type { State } from "../model/state.js";
import { useDevices } from "../usage/devices.js";

/** What a request may not use of a node. A node is its own `Taken` when nothing is held on it. */
export interface Taken {
  readonly used: Amounts;
  readonly devices: readonly number[];
}

/** What a reservation keeps on one node: so much of its resources, and its spots' devices. */
export interface KeptRoom {
  readonly used: Amounts;
  readonly spots: readonly Spot[];
}

/**
 * What runs on the node, what preemptions hold there for other requests, and the room that is `kept` from this one.
 * With `request` null, for a request that nothing is held for.
 */
export function takenFrom(node: Node, request: LiveRequest | null, kept: readonly KeptRoom[] | null): Taken {
  if (kept === null && node.preemptions.length === 0) return node;
  const self = request && firstOfGang(request);
  const others = heldOn(node).filter((held) => held.request !== self);
  // Room that was freed for a request is its own, whoever has reserved the node since.
  const claimant = others.length < node.preemptions.length;
  const taken = { used: copyOf(node.used), devices: [...node.devices] };
  for (const { used, spots } of kept === null || claimant ? others : [...others, ...kept]) {
    add(taken.used, used, 1);
    for (const spot of spots) useDevices(taken.devices, spot.gpus, spot.request.size.gpuMilli, 1);
  }
  return taken;
}

/** All that the log's reservations keep on the node for other requests. Null if there is none. */
export function reservedOn(state: State, node: Node, request: LiveRequest): KeptRoom[] | null {
  let kept: KeptRoom[] | null = null;
  if (state.reservations.size === 0) return kept;
  for (const reservation of state.reservations.values()) {
    const spots = reservation.spots.get(node);
    if (spots === undefined || reservation.request === firstOfGang(request)) continue;
    kept = [...(kept ?? []), { used: sizeOfSpots(spots), spots }];
  }
  return kept;
}

export function sizeOfSpots(spots: readonly Spot[]): Amounts {
  const size = nothing();
  for (const { request } of spots) add(size, request.size, 1);
  return size;
}

export function reservationOf(request: LiveRequest, spots: readonly Spot[], patienceMs: number): Reservation {
  const byNode = new Map<Node, Spot[]>();
  for (const spot of spots) byNode.set(spot.node, [...(byNode.get(spot.node) ?? []), spot]);
  return { request: firstOfGang(request), spots: byNode, patienceMs };
}

/** What one preemption holds on one node: its spots' devices, and the part of the rest that no victim still fills. */
export interface HeldRoom extends KeptRoom {
  readonly request: LiveRequest;
}

function heldOn(node: Node): readonly HeldRoom[] {
  node.heldRoom ??= node.preemptions.map((preemption) => heldBy(preemption, node));
  return node.heldRoom;
}

function heldBy({ request, spots: all, victims }: Preemption, node: Node): HeldRoom {
  const spots = all.filter((spot) => spot.node === node);
  const used = sizeOfSpots(spots);
  for (const victim of victims) if (victim.node === node) add(used, victim.request.size, -1);
  for (const resource of resourceNames(used)) setAmount(used, resource, Math.max(0, amountOf(used, resource)));
  return { request, used, spots };
}
