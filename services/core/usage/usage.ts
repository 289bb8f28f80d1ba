import { add } from "../amounts.js";
import { isSoft } from "../placement/constraints.js";
import type { Container, LiveRequest, Node, Spot } from "../state.js";
import { useDevices } from "./devices.js";
import { addTo, countTag, type Rule, rangesOf } from "./tags.js";

/**
 * Counts one container in every index, or with -1 takes it out. All of it is addition, so a caller can try a
 * placement and undo it, and an allocator can lay its unanswered proposals over the state while the log moves on.
 */
export function occupy(spot: Spot, opportunistic: boolean, times: 1 | -1): void {
  const { request, node } = spot;
  const { size, application, spread } = request;
  request.occupied += times;
  if (spread !== null) {
    addTo(spread.nodes, node, times);
    addTo(spread.racks, node.rack, times);
  }
  if (opportunistic) {
    add(node.opportunistic, size, times);
    return;
  }
  add(node.used, size, times);
  if (size.gpuMilli > 0) useDevices(node.devices, spot.gpus, size.gpuMilli, times);
  add(application.used, size, times);
  for (const membership of application.memberships) {
    add(membership.used, size, times);
    add(membership.queue.used, size, times);
  }
  for (const counter of request.counters) countTag(counter, node, times);
  if (request.rules.length > 0 && !isSoft(request)) guard(request, node, times);
}

export function occupyContainer(container: Container, times: 1 | -1): void {
  occupy(container, container.opportunistic, times);
  if (container.opportunistic && container.startedAtMs === null) container.node.queued += times;
}

/** A placement can break only an upper bound, so only those need guarding. */
function guard(request: LiveRequest, node: Node, times: number): void {
  const { onNode, onRack } = upperBoundsOf(request.rules);
  if (!onNode && !onRack) return;
  node.guards ??= new Map();
  addTo(node.guards, request, times);
  if (onRack) addTo(node.rack.guards, request, times);
}

const upperBounds = new WeakMap<readonly Rule[], { onNode: boolean; onRack: boolean }>();

function upperBoundsOf(rules: readonly Rule[]): { onNode: boolean; onRack: boolean } {
  let bounds = upperBounds.get(rules);
  if (bounds === undefined) {
    const scopes = rangesOf(rules).flatMap((range) => (range.max === Infinity ? [] : [range.scope]));
    bounds = { onNode: scopes.includes("NODE"), onRack: scopes.includes("RACK") };
    upperBounds.set(rules, bounds);
  }
  return bounds;
}
