import { present } from "../errors.js";
import type {
  ContainerStarted,
  ContainersGranted,
  EndReason,
  GangFormed,
  Grant,
  Launch,
} from "../messages.generated.js";
import type { LiveRequest } from "../model/applications.js";
import { type Container, timeLimitDueMs } from "../model/containers.js";
import { isLocalContainer } from "../model/ids.js";
import type { Node } from "../model/nodes.js";
import { none, type State } from "../model/state.js";
import { executionOrder, signalOrder, startOrder, stopOrder } from "../orders/orders.js";
import { chargePastUse } from "../queues/past-use.js";
import { countContainer, countStart, uncountContainer } from "../usage/usage.js";
import { recount } from "./cluster-size.js";
import type { Effects, Ending } from "./effects.js";
import { notify } from "./notices.js";
import { forgetVictim, takeHeldRoom } from "./preemptions.js";
import { noteIfIdle, requestOf, setOpen } from "./requests.js";
import { useReservation } from "./reservations.js";
import { endRun } from "./runs.js";

export function containerOf(state: State, id: number): Container {
  return present(state.containers.get(id), "an event's container");
}

/** A lease, not yet in any index. */
export function createContainer(state: State, request: LiveRequest, node: Node, grant: Omit<Grant, "node">): Container {
  return {
    id: grant.id,
    request,
    node,
    index: grant.index,
    gpus: grant.gpus.length === 0 ? none : grant.gpus,
    opportunistic: request.opportunistic,
    promoting: false,
    launch: null,
    grantedAtMs: state.timeMs,
    startedAtMs: null,
    sinceMs: state.clockMs,
    ports: none,
    startOrder: 0,
    executionOrder: 0,
    stopOrder: 0,
    stopping: null,
    warning: null,
    dismissed: false,
    pulling: false,
    healthySinceMs: null,
    signalled: null,
    olderInCluster: null,
    newerInCluster: null,
    olderOnNode: null,
    newerOnNode: null,
    olderOfRequest: null,
    newerOfRequest: null,
  };
}

export function indexContainer(state: State, container: Container): void {
  const { request, node } = container;
  state.containers.add(container);
  request.containers.add(container);
  node.containers.add(container);
  request.application.live++;
  countContainer(container);
}

export function grantContainers(state: State, event: ContainersGranted, effects: Effects): void {
  const request = requestOf(state, event);
  const { role, opportunistic, spec } = request;
  const containers = event.containers.map((grant) => {
    const container = createContainer(state, request, present(state.nodes.get(grant.node), "a grant's node"), grant);
    indexContainer(state, container);
    // A proxy grants from an older view, so it can put work on a node that has been drained and is empty.
    if (container.node.drain !== null) recount(state, container.node);
    if (!opportunistic) chargePastUse(state, container, 1);
    if (!isLocalContainer(grant.id)) state.nextContainer = grant.id + 1;
    if (grant.index >= request.nextIndex) request.nextIndex = grant.index + 1;
    else request.reopened?.delete(grant.index);
    if (request.ownPreemptions.length > 0) takeHeldRoom(state, container, effects);
    if (state.reservations.size > 0) useReservation(state, container);
    effects.granted?.(container);
    return container;
  });
  request.staleRejections = 0;
  request.lastGrantMs = state.clockMs;
  setOpen(state, request, request.open - containers.length, effects);
  const { broke } = event;
  notify(
    request.application,
    { type: "Granted", request: spec.id, role, opportunistic, containers: event.containers, broke },
    effects,
  );
  if (spec.launch === null || request.gang !== null) return;
  for (const container of containers) launchContainer(container, spec.launch, effects);
}

export function formGang(state: State, event: GangFormed, effects: Effects): void {
  const gang = present(requestOf(state, event).gang, "the gang");
  const members: Container[] = [];
  for (const { containers } of gang.requests) members.push(...containers);
  gang.rendezvous = { hosts: members.map(({ node }) => node.spec.host).join(","), port: event.port };
  for (const member of members) {
    const { launch } = member.request.spec;
    if (launch !== null) launchContainer(member, launch, effects);
  }
}

export function launchContainer(container: Container, launch: Launch, effects: Effects): void {
  container.launch = launch;
  container.startOrder = ++container.node.lastOrder;
  effects.order?.(container.node, startOrder(container));
  effects.changed?.(container);
}

export function startContainer(state: State, event: ContainerStarted, effects: Effects): void {
  const container = containerOf(state, event.container);
  if (container.opportunistic) {
    countStart(container);
    container.gpus = event.gpus;
  }
  container.pulling = false;
  container.startedAtMs = state.timeMs;
  // A lease has held its room since its grant, and backfill counted on its time limit running from then.
  if (container.opportunistic || container.request.spec.launch !== null) container.sinceMs = state.clockMs;
  container.ports = event.ports;
  const { host } = container.node.spec;
  notify(
    container.request.application,
    { type: "Started", container: container.id, host, ports: event.ports },
    effects,
  );
  effects.changed?.(container);
}

export function signalContainer(container: Container, reason: EndReason, effects: Effects): void {
  const { node, warning, signalled } = container;
  const order = ++node.lastOrder;
  container.signalled = {
    order,
    warningDueMs: (reason === "PREEMPTED" ? warning?.dueMs : signalled?.warningDueMs) ?? null,
    limitDueMs: reason === "TIME_LIMIT" ? timeLimitDueMs(container) : (signalled?.limitDueMs ?? null),
  };
  effects.order?.(node, signalOrder(container, order));
  effects.changed?.(container);
}

export function setExecution(
  state: State,
  container: Container,
  opportunistic: boolean,
  gpus: readonly number[],
  effects: Effects,
): void {
  container.promoting = false;
  if (container.opportunistic !== opportunistic) {
    if (opportunistic) {
      forgetVictim(state, container, effects);
      state.roomFreedRevision = state.revision;
    }
    uncountContainer(container);
    chargePastUse(state, container, opportunistic ? -1 : 1);
    container.opportunistic = opportunistic;
    container.gpus = gpus;
    countContainer(container);
    if (container.launch !== null) {
      container.executionOrder = ++container.node.lastOrder;
      effects.order?.(container.node, executionOrder(container));
    }
    notify(
      container.request.application,
      { type: "ExecutionChanged", container: container.id, opportunistic },
      effects,
    );
  }
  effects.changed?.(container);
}

/** Nothing runs in a lease, so it ends at once. Any other container keeps its room until its node confirms the end. */
export function stopContainer(
  state: State,
  container: Container,
  reason: EndReason,
  message: string,
  effects: Effects,
): void {
  if (container.stopping !== null || !state.containers.has(container.id)) return;
  if (container.launch === null) {
    endContainer(state, container, { reason, exitCode: null, message }, effects);
    return;
  }
  container.stopping = { reason, force: false, message };
  orderStop(container, effects);
}

/** Orders a container that is being stopped to end at once. */
export function skipGrace(container: Container, effects: Effects): void {
  container.stopping = { ...present(container.stopping, "the stop"), force: true };
  orderStop(container, effects);
}

function orderStop(container: Container, effects: Effects): void {
  container.stopOrder = ++container.node.lastOrder;
  effects.order?.(container.node, stopOrder(container));
  effects.changed?.(container);
}

export function endContainer(state: State, container: Container, ending: Ending, effects: Effects): void {
  const { id, request, node, index } = container;
  const { reason, exitCode, message } = ending;
  uncountContainer(container);
  if (!container.opportunistic) chargePastUse(state, container, -1);
  state.containers.delete(container);
  request.containers.delete(container);
  node.containers.delete(container);
  request.application.live--;
  state.roomFreedRevision = state.revision;
  if (reason === "SHED") request.shed = true;
  forgetVictim(state, container, effects);
  if (node.drain !== null) recount(state, node);
  notify(
    request.application,
    { type: "Ended", container: id, request: request.spec.id, role: request.role, index, reason, exitCode, message },
    effects,
  );
  effects.ended?.(container, ending);
  if (request.job === null) noteIfIdle(request, effects);
  else endRun(state, request.job, container, ending, effects);
}
