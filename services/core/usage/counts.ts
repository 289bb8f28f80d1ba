/** The arithmetic of usage. Only this folder imports it: see `usage.ts` for the ways in. */

import { add } from "../model/amounts.js";
import type { LiveRequest } from "../model/applications.js";
import type { Spot } from "../model/kept-room.js";
import type { Node } from "../model/nodes.js";
import { isSoft } from "../placement/constraints.js";
import { useDevices } from "./devices.js";
import { addTo, type BoundConstraint, countTag, rangesOf } from "./tags.js";
import { writable } from "./writable.js";

/**
 * Counts one container that has not started, or with -1 takes it out.
 * @package
 */
export function changeCount(spot: Spot, opportunistic: boolean, times: 1 | -1): void {
  const { request, node } = spot;
  const { size, account, byPlace } = request;
  writable(request).occupied += times;
  if (byPlace !== null) {
    addTo(byPlace.nodes, node, times);
    addTo(byPlace.racks, node.rack, times);
  }
  if (opportunistic) {
    add(node.opportunistic, size, times);
    writable(node).queued += times;
    return;
  }
  add(node.used, size, times);
  if (size.gpuMilli > 0) useDevices(node.devices as number[], spot.gpus, size.gpuMilli, times);
  add(account.used, size, times);
  for (const user of account.users) {
    add(user.used, size, times);
    add(user.queue.used, size, times);
  }
  for (const counter of request.counters) countTag(counter, node, times);
  if (request.constraints.length > 0 && !isSoft(request)) countGuard(request, node, times);
}

/** A later placement can break only an upper bound, so only containers with one are recorded as guards. */
function countGuard(request: LiveRequest, node: Node, times: number): void {
  const { onNode, onRack } = upperBoundsOf(request.constraints);
  if (!onNode && !onRack) return;
  const guards = node.guards ?? new Map<LiveRequest, number>();
  writable(node).guards = guards;
  addTo(guards, request, times);
  if (onRack) addTo(node.rack.guards, request, times);
}

/** A request's constraints never change, so neither does the answer. */
const upperBounds = new WeakMap<readonly BoundConstraint[], { onNode: boolean; onRack: boolean }>();

function upperBoundsOf(constraints: readonly BoundConstraint[]): { onNode: boolean; onRack: boolean } {
  let bounds = upperBounds.get(constraints);
  if (bounds === undefined) {
    const scopes = rangesOf(constraints).flatMap((range) => (range.max === Infinity ? [] : [range.scope]));
    bounds = { onNode: scopes.includes("NODE"), onRack: scopes.includes("RACK") };
    upperBounds.set(constraints, bounds);
  }
  return bounds;
}
