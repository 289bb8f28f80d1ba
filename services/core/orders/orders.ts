import { present } from "../errors.js";
import { pinnedDigestOf } from "../images/pins.js";
import type {
  ExecutionOrder,
  OnCutOff,
  Order,
  Rendezvous,
  Request,
  SignalOrder,
  StartOrder,
  StopOrder,
} from "../messages.generated.js";
import type { Container } from "../model/containers.js";
import { isLocalContainer } from "../model/ids.js";
import type { Node } from "../model/nodes.js";
import { triesOf } from "../model/runs.js";
import { none, type State } from "../model/state.js";
import { wantedOf } from "../model/withholding.js";
import { withBoundedGrace } from "../queues/tree.js";

/** Orders are derived from the state, so that a lost one can be made again without having been kept. */

export function startOrder(container: Container): StartOrder {
  const { request, index } = container;
  const { application, spec } = request;
  return {
    type: "StartOrder",
    number: container.startOrder,
    container: container.id,
    application: application.id,
    user: application.user,
    openedAtMs: application.openedAtMs,
    userNumber: application.userNumber,
    request: spec.id,
    role: request.role,
    index,
    count: request.nextIndex + wantedOf(request) - (request.reopened?.size ?? 0),
    run: triesOf(request, index).runs + 1,
    size: spec.size,
    gpus: container.opportunistic ? none : container.gpus,
    execution: container.opportunistic ? "OPPORTUNISTIC" : "GUARANTEED",
    launch: withBoundedGrace(application.queue, present(container.launch, "the launch")),
    onCutOff: onCutOffOf(spec),
    imageDigest: pinnedDigestOf(container),
    gang: rendezvousOf(container),
  };
}

/** Two copies of a service do less harm than none, so only a service runs on by default. */
export function onCutOffOf({ onCutOff, service }: Request): OnCutOff {
  return onCutOff ?? (service ? "RUN" : "PAUSE");
}

export function stopOrder(container: Container): StopOrder {
  return {
    type: "StopOrder",
    number: container.stopOrder,
    container: container.id,
    force: container.stopping?.force ?? false,
  };
}

export function executionOrder(container: Container): ExecutionOrder {
  return {
    type: "ExecutionOrder",
    number: container.executionOrder,
    container: container.id,
    execution: container.opportunistic ? "OPPORTUNISTIC" : "GUARANTEED",
    gpus: container.gpus,
  };
}

export function signalOrder(container: Container, number: number): SignalOrder {
  return { type: "SignalOrder", number, container: container.id };
}

/** The orders after that number for the node's containers, by rising number. */
export function ordersAfter(node: Node, applied: number): Order[] {
  const orders: Order[] = [];
  for (const container of node.containers) {
    if (container.startOrder > applied) orders.push(startOrder(container));
    if (container.executionOrder > applied) orders.push(executionOrder(container));
    const { signalled } = container;
    if (signalled !== null && signalled.order > applied) orders.push(signalOrder(container, signalled.order));
    if (container.stopOrder > applied) orders.push(stopOrder(container));
  }
  return orders.sort((a, b) => a.number - b.number);
}

/**
 * Whether an order that is sent late is still of use. A container that is being stopped need not start, since a node
 * reports the end even of one that it never had. One that a proxy granted may be there already, and needs its number.
 */
export function stillMatters(state: State, order: Order): boolean {
  const container = state.containers.get(order.container);
  if (container === undefined) return false;
  return order.type !== "StartOrder" || container.stopping === null || isLocalContainer(container.id);
}

function rendezvousOf({ request, index }: Container): Rendezvous | null {
  if (!request.gang?.rendezvous) return null;
  const before = request.gang.requests.slice(0, request.gang.requests.indexOf(request));
  return { rank: before.reduce((sum, { spec }) => sum + spec.count, index), ...request.gang.rendezvous };
}
