/**
 * Whether a container may go on a node, by the rules in `rules/`. The committer and the allocators both ask here, and
 * `heddle why` counts the answers, so the three cannot disagree.
 */

import type { LiveRequest } from "../model/applications.js";
import type { Container } from "../model/containers.js";
import type { Spot } from "../model/kept-room.js";
import type { Node } from "../model/nodes.js";
import type { State } from "../model/state.js";
import { namesDevices } from "../usage/devices.js";
import { disturbedBy } from "./constraints.js";
import type { Taken } from "./held-room.js";
import { checkAvailable } from "./rules/available.js";
import { checkQueueLimits } from "./rules/queue-limits.js";
import { checkRoom } from "./rules/room.js";
import type { Misfit, NodeCheck } from "./rules/rule.js";
import { classOf } from "./scheduling-class.js";

/** Everything but the open count, which the caller keeps. */
export function checkPlacement(state: State, { request, node, gpus }: Spot, taken: Taken): Misfit | null {
  if (!namesDevices(node.devices, gpus, request.opportunistic ? 0 : request.size.gpuMilli)) return wrongDevices;
  return checkNode(state, request, node, taken, gpus) ?? checkLimits(state, request);
}

/** Every rule that depends on the node. With `gpus` null, any of its devices will do. */
export function checkNode(
  state: State,
  request: LiveRequest,
  node: Node,
  taken: Taken,
  gpus: readonly number[] | null,
): Misfit | null {
  return firstMisfit(classOf(request).nodeChecks, state, request, node, taken, gpus);
}

/** The rules whose answer does not change while containers come and go. */
export function checkSuitable(state: State, request: LiveRequest, node: Node): Misfit | null {
  return firstMisfit(classOf(request).suitabilityChecks, state, request, node, node, null);
}

/** The rules about which containers are on the node or in its rack. */
export function checkNeighbours(state: State, request: LiveRequest, node: Node): Misfit | null {
  return firstMisfit(classOf(request).neighbourChecks, state, request, node, node, null);
}

/** Whether one more container may run, on any node. */
export function checkLimits(state: State, request: LiveRequest): Misfit | null {
  for (const rule of classOf(request).limitRules) {
    const misfit = rule.check(state, request);
    if (misfit !== null) return misfit;
  }
  return null;
}

/** What one more container on the node would break of the request's own settings, as the user wrote them. */
export function brokenBy(request: LiveRequest, node: Node): string[] {
  return classOf(request).neighbourRules.flatMap((rule) => rule.broken?.(request, node) ?? []);
}

/**
 * Whether an opportunistic container may become guaranteed where it is. It already has its node, so only the rules
 * that it has been exempt from are asked. One that runs keeps its devices.
 */
export function checkPromotion(
  state: State,
  container: Container,
  gpus: readonly number[],
  taken: Taken,
): Misfit | null {
  const { request, node } = container;
  if (!container.promoting || container.stopping !== null) return { reason: "NO_DEMAND", text: "" };
  if (!namesDevices(node.devices, gpus, request.size.gpuMilli)) return wrongDevices;
  if (container.gpus.some((gpu) => !gpus.includes(gpu))) return wrongDevices;
  if (disturbedBy(request, node) !== null) return { reason: "CONSTRAINT", text: "would break another's constraint" };
  return (
    checkAvailable(node) ?? checkRoom(request.size, node, taken, gpus) ?? checkQueueLimits(state, request, request.size)
  );
}

const wrongDevices: Misfit = { reason: "MALFORMED", text: "do not have the devices named" };

function firstMisfit(
  checks: readonly NodeCheck[],
  state: State,
  request: LiveRequest,
  node: Node,
  taken: Taken,
  gpus: readonly number[] | null,
): Misfit | null {
  for (const check of checks) {
    const misfit = check(state, request, node, taken, gpus);
    if (misfit !== null) return misfit;
  }
  return null;
}
