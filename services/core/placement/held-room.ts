/** Room that is free but spoken for: being freed by a preemption, or kept by the reservation. */

import { type Amounts, add, amountOf, copyOf, nothing, resourceNames, setAmount } from "../model/amounts.js";
import {
  firstOfGang,
  type LiveRequest,
  type Node,
  type Preemption,
  type Reservation,
  type Spot,
} from "../model/state.js";
import { useDevices } from "../usage/devices.js";

/** What a request may not use of a node. A node is its own `Taken` when nothing is held on it. */
export interface Taken {
  readonly used: Amounts;
  readonly devices: readonly number[];
}

/**
 * What runs on the node, and what preemptions and the reservation hold there for other requests.
 * With `request` null, for a request that nothing is held for.
 */
export function takenFrom(node: Node, request: LiveRequest | null, reservation: Reservation | null): Taken {
  const reserved = reservation?.spots.get(node);
  if (reserved === undefined && node.preemptions.length === 0) return node;
  const self = request && firstOfGang(request);
  const taken = { used: copyOf(node.used), devices: [...node.devices] };
  let claimant = false;
  for (const { request, used, spots } of heldOn(node)) {
    claimant ||= request === self;
    if (request === self) continue;
    add(taken.used, used, 1);
    for (const spot of spots) useDevices(taken.devices, spot.gpus, spot.request.size.gpuMilli, 1);
  }
  // Room that was freed for a request is its own, whoever has reserved the node since.
  if (reserved === undefined || reservation?.request === self || claimant) return taken;
  for (const { request, gpus } of reserved) {
    add(taken.used, request.size, 1);
    useDevices(taken.devices, gpus, request.size.gpuMilli, 1);
  }
  return taken;
}

export function reservationOf(request: LiveRequest, spots: readonly Spot[]): Reservation {
  const byNode = new Map<Node, Spot[]>();
  for (const spot of spots) byNode.set(spot.node, [...(byNode.get(spot.node) ?? []), spot]);
  return { request: firstOfGang(request), spots: byNode };
}

/** What one preemption holds on one node: its spots' devices, and the part of the rest that no victim still fills. */
export interface HeldRoom {
  readonly request: LiveRequest;
  readonly used: Amounts;
  readonly spots: readonly Spot[];
}

function heldOn(node: Node): readonly HeldRoom[] {
  node.heldRoom ??= node.preemptions.map((preemption) => heldBy(preemption, node));
  return node.heldRoom;
}

function heldBy({ request, spots: all, victims }: Preemption, node: Node): HeldRoom {
  const spots = all.filter((spot) => spot.node === node);
  const used = nothing();
  for (const spot of spots) add(used, spot.request.size, 1);
  for (const victim of victims) if (victim.node === node) add(used, victim.request.size, -1);
  for (const resource of resourceNames(used)) setAmount(used, resource, Math.max(0, amountOf(used, resource)));
  return { request, used, spots };
}
