import { type Amounts, add, amountOf, copyOf, nothing, resourceNames, setAmount } from "./amounts.js";
import { useDevices } from "./devices.js";
import { firstOfGang, type LiveRequest, type Node, type Preemption, type Reservation, type Spot } from "./state.js";

/** What a request may not use of a node. A node is its own `Taken` when nothing is held on it. */
export interface Taken {
  readonly used: Amounts;
  readonly devices: readonly number[];
}

/** What runs on the node, and what preemptions and the reservation hold there for other requests. */
export function takenFrom(node: Node, request: LiveRequest, reservation: Reservation | null): Taken {
  const reserved = reservation?.spots.get(node);
  if (reserved === undefined && node.preemptions.length === 0) return node;
  const self = firstOfGang(request);
  const taken = { used: copyOf(node.used), devices: [...node.devices] };
  const holdDevices = (spots: readonly Spot[]): void => {
    for (const spot of spots) useDevices(taken.devices, spot.gpus, spot.request.size.gpuMilli, 1);
  };
  for (const preemption of node.preemptions) {
    if (preemption.request === self) continue;
    const spots = preemption.spots.filter((spot) => spot.node === node);
    add(taken.used, freeRoomHeld(preemption, node, spots), 1);
    holdDevices(spots);
  }
  // Room that was freed for a request is its own, whoever has reserved the node since.
  const claimant = node.preemptions.some((preemption) => preemption.request === self);
  if (reserved !== undefined && reservation?.request !== self && !claimant) {
    for (const spot of reserved) add(taken.used, spot.request.size, 1);
    holdDevices(reserved);
  }
  return taken;
}

export function reservationOf(request: LiveRequest, spots: readonly Spot[]): Reservation {
  const byNode = new Map<Node, Spot[]>();
  for (const spot of spots) byNode.set(spot.node, [...(byNode.get(spot.node) ?? []), spot]);
  return { request: firstOfGang(request), spots: byNode };
}

/** The part of a preemption's room that its victims do not still fill. */
function freeRoomHeld(preemption: Preemption, node: Node, spots: readonly Spot[]): Amounts {
  const held = nothing();
  for (const spot of spots) add(held, spot.request.size, 1);
  for (const victim of preemption.victims) if (victim.node === node) add(held, victim.request.size, -1);
  for (const resource of resourceNames(held)) setAmount(held, resource, Math.max(0, amountOf(held, resource)));
  return held;
}
