import { unsupportedBy } from "../agent-version.js";
import { type Amounts, empty, lacking } from "../amounts.js";
import { satisfies } from "../expressions/where.js";
import type { RefusalReason } from "../messages.generated.js";
import type { Membership } from "../queues.js";
import type { Container, LiveRequest, Node, Spot, State } from "../state.js";
import { chooseDevices, devicesHaveRoom, namesDevices } from "../usage/devices.js";
import { atMaxPerNode, atMaxPerRack, disturbedBy, isSoft, keepsRule } from "./constraints.js";
import type { Taken } from "./held-room.js";
import { allows } from "./locality.js";

/**
 * Whether a container may go on a node. The committer and the allocators both ask here, and `heddle why` counts
 * the answers, so the three cannot disagree.
 */

export interface Misfit {
  readonly reason: RefusalReason;
  /** Completes "3 nodes …", or for a limit stands alone. */
  readonly text: string;
}

export type Filter = (state: State, request: LiveRequest, node: Node) => Misfit | null;

export const available: Filter = (_state, _request, node) => {
  if (node.lostSinceMs !== null) return { reason: "NODE_UNAVAILABLE", text: "are lost" };
  return node.drain === null ? null : { reason: "NODE_UNAVAILABLE", text: "are draining" };
};

export const matchesWhere: Filter = (_state, { where }, { attributes }) => {
  if (where === null || satisfies(where, attributes)) return null;
  const failed = where.type === "and" ? where.operands.find((part) => !satisfies(part, attributes)) : where;
  return { reason: "WRONG_NODE", text: `fail \`${failed?.text}\`` };
};

export const preferred: Filter = (state, { spec }, node) =>
  spec.prefer === null || allows(state, spec.prefer, node)
    ? null
    : { reason: "WRONG_NODE", text: "are not among the places it must have" };

export const notAvoided: Filter = (_state, { application: { avoided } }, node) =>
  avoided.size > 0 && avoided.has(node.name) ? { reason: "WRONG_NODE", text: "are avoided by its master" } : null;

export const agentUnderstands: Filter = (_state, { spec }, { orderFormat, version }) => {
  const lost = unsupportedBy(orderFormat, spec);
  return lost === null ? null : { reason: "WRONG_NODE", text: `run Heddle ${version}, which lacks \`${lost}\`` };
};

export const largeEnough: Filter = (_state, request, node) => {
  const resource = lacking(node.capacity, empty, request.size);
  return resource === null ? null : { reason: "NO_ROOM", text: `are too small in ${resource}` };
};

export const keepsOwnConstraints: Filter = (_state, request, node) => {
  if ((request.spread === null && request.rules.length === 0) || isSoft(request)) return null;
  if (atMaxPerNode(request, node)) return { reason: "CONSTRAINT", text: "are at its maxPerNode" };
  if (atMaxPerRack(request, node)) return { reason: "CONSTRAINT", text: "are in a rack at its maxPerRack" };
  const broken = request.rules.find((rule) => !keepsRule(rule, request, node));
  if (broken === undefined) return null;
  if (broken.type !== "range" || broken.max > 0) return { reason: "CONSTRAINT", text: `fail \`${broken.text}\`` };
  const tags = broken.targets.map(({ counter }) => `\`${counter.tag}\``).join(" or ");
  return { reason: "CONSTRAINT", text: broken.scope === "NODE" ? `hold ${tags}` : `share a rack with ${tags}` };
};

export const keepsOthersConstraints: Filter = (_state, request, node) => {
  const guard = request.opportunistic ? null : disturbedBy(request, node);
  return guard && { reason: "CONSTRAINT", text: `would break the constraint of ${nameOf(guard)}` };
};

/** What does not change while containers come and go. */
export const suitable: Filter = (state, request, node) =>
  available(state, request, node) ??
  matchesWhere(state, request, node) ??
  preferred(state, request, node) ??
  notAvoided(state, request, node) ??
  agentUnderstands(state, request, node) ??
  largeEnough(state, request, node);

export const keepsConstraints: Filter = (state, request, node) =>
  keepsOwnConstraints(state, request, node) ?? keepsOthersConstraints(state, request, node);

/** Whether the node has room on some of its devices, or with `gpus` on those. */
export function checkRoom(size: Amounts, node: Node, taken: Taken, gpus: readonly number[] | null): Misfit | null {
  const resource = lackingOn(node, node, size, gpus);
  if (resource !== null) return { reason: "NO_ROOM", text: `lack ${resource}` };
  if (taken === node || lackingOn(node, taken, size, gpus) === null) return null;
  return { reason: "RESERVED", text: "hold their room for other work" };
}

export function lackingOn(node: Node, taken: Taken, size: Amounts, gpus: readonly number[] | null): string | null {
  const resource = lacking(node.capacity, taken.used, size);
  if (resource !== null || size.gpuMilli === 0) return resource;
  if (gpus === null) return chooseDevices(taken.devices, size.gpuMilli) === null ? "gpu" : null;
  return devicesHaveRoom(taken.devices, gpus, size.gpuMilli) ? null : "gpu";
}

/** Every check that depends on the node. With `gpus` null, any of its devices will do. */
export function checkNode(
  state: State,
  request: LiveRequest,
  node: Node,
  taken: Taken,
  gpus: readonly number[] | null,
): Misfit | null {
  return (
    suitable(state, request, node) ??
    keepsConstraints(state, request, node) ??
    (request.opportunistic ? null : checkRoom(request.size, node, taken, gpus))
  );
}

/** The first queue, from the application's own upwards, whose max or userMax `size` more would pass. */
export function limitPassed(
  { application }: LiveRequest,
  size: Amounts,
  whenEmpty = false,
): { readonly membership: Membership; readonly limit: "max" | "userMax"; readonly resource: string } | null {
  for (const membership of application.memberships) {
    const { queue } = membership;
    let resource = queue.spec.max && lacking(queue.max, whenEmpty ? empty : queue.used, size);
    if (resource !== null) return { membership, limit: "max", resource };
    resource = queue.spec.userMax && lacking(queue.userMax, whenEmpty ? empty : membership.used, size);
    if (resource !== null) return { membership, limit: "userMax", resource };
  }
  return null;
}

export function checkQueueLimits(request: LiveRequest, size: Amounts, whenEmpty = false): Misfit | null {
  const passed = limitPassed(request, size, whenEmpty);
  if (passed === null) return null;
  const { membership, limit, resource } = passed;
  const whose = limit === "max" ? "" : `user ${membership.user} in `;
  return { reason: "LIMIT", text: `${whose}queue ${membership.queue.path} would pass its ${limit} in ${resource}` };
}

export function checkLimits(request: LiveRequest): Misfit | null {
  const { maxRunning } = request.spec;
  if (maxRunning !== null && request.occupied >= maxRunning) {
    return { reason: "LIMIT", text: `it is at its maxRunning of ${maxRunning}` };
  }
  return request.opportunistic ? null : checkQueueLimits(request, request.size);
}

/** Everything but the open count, which the caller keeps. The queues' shares must be fresh. */
export function checkPlacement(state: State, { request, node, gpus }: Spot, taken: Taken): Misfit | null {
  if (!namesDevices(node.devices, gpus, request.opportunistic ? 0 : request.size.gpuMilli)) return wrongDevices;
  return checkNode(state, request, node, taken, gpus) ?? checkLimits(request);
}

/** Whether an opportunistic container may become guaranteed where it is. One that runs keeps its devices. */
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
    available(state, request, node) ??
    checkRoom(request.size, node, taken, gpus) ??
    checkQueueLimits(request, request.size)
  );
}

const wrongDevices: Misfit = { reason: "MALFORMED", text: "do not have the devices named" };

export function nameOf(request: LiveRequest): string {
  return `${request.application.id}/${request.spec.id}`;
}
