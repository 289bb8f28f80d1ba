import { isDeepStrictEqual } from "node:util";
import type { Ending } from "../../core/evolve/effects.js";
import { limits } from "../../core/limits.js";
import type { Described, Heartbeat, Instruction, LocalStartTaken, Report } from "../../core/messages.generated.js";
import type { Container } from "../../core/model/containers.js";
import { addToDigest } from "../../core/model/ids.js";
import type { Node } from "../../core/model/nodes.js";
import { unsupportedBy } from "../../core/orders/agent-version.js";
import { DecodeError } from "../../platform/codec/codecs.js";
import { decideCheck } from "../jobs/health.js";
import { orderTimeoutMs } from "../order-backlog.js";
import type { OrdersDraft } from "../outputs.js";
import { type Context, clip, type NodeWatch } from "./context.js";
import { decidePin, imageAnswers } from "./images.js";

/** Heartbeats are not events: only what they change is logged, and any difference from the log is repaired. */

/**
 * A proxy's call is on the bus before its containers start. So if `requests` has been read for this long without the
 * call, the local start is treated as surplus.
 */
const callWaitMs = 5_000;

export function decideHeartbeat(context: Context, heartbeat: Heartbeat): void {
  const node = identify(context, heartbeat);
  if (node === null) return;
  const { draft } = context;
  const { reports, acknowledged } = heartbeat;
  context.nodeLiveness.heard(node);
  if (node.silent) context.emit({ type: "NodeHeard", node: node.name });
  context.orders.heard(node, heartbeat.applied);
  context.localGrantPolicy.noteQueue(node, heartbeat.waiting, draft.clockMs);
  const watch = watchOf(context, node);

  let taken = 0;
  if (reports.length > 0) {
    const settled = settleReports(context, node, heartbeat);
    taken = settled.reports;
    for (const report of reports.slice(Math.max(0, watch.reported - acknowledged), taken)) {
      applyReport(context, node, report);
      draft.boundary();
    }
    watch.reported = Math.max(watch.reported, acknowledged + taken);
    // The strays travel with the acknowledgement, so the node cannot get the second without the first.
    const orders = context.orders.tell(node);
    orders.acknowledged = Math.max(orders.acknowledged, acknowledged + taken);
    addStrays(orders, settled.strays);
    // So do the digests that containers wait for.
    const images = imageAnswers(context.state, node, reports.slice(0, taken));
    if (images.length > 0) orders.images = [...orders.images, ...images];
  }
  repeatOrders(context, node, watch, heartbeat);
  if (taken === reports.length && watch.reported <= acknowledged + taken) compareHoldings(context, node, heartbeat);
}

/** The node, if the heartbeat is from the incarnation that the log knows or from one that may join. */
function identify(context: Context, heartbeat: Heartbeat): Node | null {
  const { state, draft } = context;
  const { node: name, incarnation, applied, acknowledged, reports } = heartbeat;
  const instruct = (instruction: Instruction): null => {
    draft.outputs.tell(name, incarnation, applied, context.senderFormat).instruction = instruction;
    return null;
  };
  const node = state.nodes.get(name);
  const alive = node?.lostSinceMs === null;
  if (alive && node.incarnation === incarnation) {
    if (applied <= node.lastOrder) return node;
    context.emit({ type: "NodeLost", node: name, message: "it has applied orders that the log does not have" });
  }
  const first = acknowledged === 0 && applied === 0 ? reports[0] : undefined;
  const isOver = node?.incarnation === incarnation || state.nodeTombstones.get(name)?.incarnation === incarnation;
  if (first?.type !== "Described" || isOver) return instruct("REJOIN");
  if (node === undefined && state.nodes.size >= limits.nodes) makeRoomFor(context, name);
  if (alive) {
    // The former agent may be on another machine and only cut off, and then its containers run until the timeout.
    if (!node.silent || node.containers.size > 0) return instruct("NAME_TAKEN");
    context.emit({ type: "NodeLost", node: name, message: "a new agent has taken its name" });
  }
  const { spec, version } = first;
  context.emit({ type: "NodeJoined", node: name, incarnation, spec, version, orderFormat: context.senderFormat });
  const joined = state.nodes.get(name) as Node;
  // The verdict of an earlier agent's health check says nothing about this one.
  if (joined.drain?.author === null) context.emit({ type: "NodeUndrained", node: name, author: null });
  return joined;
}

/** At the limit, the node that has been lost the longest gives way. With none lost, the heartbeat is a dead letter. */
function makeRoomFor({ state, nodeLiveness, emit }: Context, name: string): void {
  let oldest: Node | undefined;
  for (const node of nodeLiveness.size < state.nodes.size ? state.nodes.values() : []) {
    if ((node.lostSinceMs ?? Infinity) < (oldest?.lostSinceMs ?? Infinity)) oldest = node;
  }
  if (oldest === undefined) {
    throw new DecodeError(`node ${name} cannot join: the cluster has ${limits.nodes} live nodes, which is the limit`);
  }
  emit({ type: "NodeForgotten", node: oldest.name, author: null });
}

function watchOf({ watches, orders }: Context, node: Node): NodeWatch {
  const known = watches.get(node);
  if (known?.incarnation === node.incarnation) return known;
  const watch = { incarnation: node.incarnation, reported: 0, behind: null };
  watches.set(node, watch);
  // This leader may have another node timeout than the last.
  if (node.lastOrder > 0) orders.tell(node);
  return watch;
}

/**
 * Logs the reports that leave no trace in the state, and so must be known by their number when they are repeated. Returns
 * how many reports come before the first local start that still waits for its call, and which starts are not in the log.
 */
function settleReports(context: Context, node: Node, heartbeat: Heartbeat): { reports: number; strays: number[] } {
  const strays: number[] = [];
  let through = node.settledReports;
  let reports = 0;
  for (const report of heartbeat.reports) {
    const number = heartbeat.acknowledged + reports + 1;
    if (report.type === "LocalStartTaken") {
      const { application, container } = report;
      const logged = context.state.containers.get(container)?.node === node;
      if (number > through) {
        if (!logged && awaitsCall(context, node, report)) break;
        if (!logged) context.emit({ type: "SurplusStopped", application, container, node: node.name });
        context.awaitingCall.delete(node);
        through = number;
      }
      if (!logged) strays.push(container);
    } else if (report.type === "LostProcessEnded" && number > through) {
      context.emit({ ...report, type: "LostContainerReported", node: node.name });
      through = number;
    }
    reports++;
  }
  if (through > node.settledReports) context.emit({ type: "LocalReportsSettled", node: node.name, through });
  return { reports, strays };
}

function awaitsCall({ state, awaitingCall, masterLiveness }: Context, node: Node, report: LocalStartTaken): boolean {
  const application = state.applications.get(report.application);
  if (application?.stopping !== null) return false;
  if (application.attempt !== report.attempt || application.sequence >= report.sequence) return false;
  const sinceMs = awaitingCall.get(node) ?? masterLiveness.flowedMs;
  awaitingCall.set(node, sinceMs);
  return masterLiveness.flowedMs - sinceMs < callWaitMs;
}

function applyReport(context: Context, node: Node, report: Report): void {
  const { name } = node;
  switch (report.type) {
    case "Described":
      describe(context, node, report);
      break;
    case "HealthChanged":
      if (report.problem !== null && node.drain === null) {
        context.emit({ type: "NodeDrained", node: name, author: null, deadlineMs: null, message: report.problem });
      } else if (report.problem === null && node.drain?.author === null) {
        context.emit({ type: "NodeUndrained", node: name, author: null });
      }
      break;
    case "ProcessStarted": {
      const container = launchedOn(context, node, report.container);
      if (container?.startedAtMs !== null) break;
      const gpus = container.opportunistic ? report.gpus : [];
      context.emit({ type: "ContainerStarted", container: container.id, gpus, ports: report.ports });
      break;
    }
    case "ProcessEnded": {
      const container = launchedOn(context, node, report.container);
      if (container !== undefined) end(context, container, report);
      break;
    }
    case "ProcessChecked": {
      const container = launchedOn(context, node, report.container);
      const event = container && decideCheck(container, report.problem);
      if (event) context.emit(event);
      break;
    }
    case "TagResolved": {
      const container = launchedOn(context, node, report.container);
      const event = container && decidePin(container, report.digest);
      if (event) context.emit(event);
      break;
    }
    case "PullStarted": {
      const container = launchedOn(context, node, report.container);
      if (container?.launch?.image && container.startedAtMs === null && !container.pulling) {
        context.emit({ type: "ContainerPulling", container: container.id });
      }
      break;
    }
    case "LocalStartTaken":
    case "LostProcessEnded":
      break;
  }
}

/** An agent describes its node at each start, so this is where an upgrade shows, and again after it was cut off. */
function describe(context: Context, node: Node, { spec, version }: Described): void {
  // The acknowledgement lets paused containers run on. With a batch before it, a deposed leader cannot send it.
  context.draft.open();
  const orderFormat = context.senderFormat;
  const sameAgent = version === node.version && orderFormat === node.orderFormat;
  if (sameAgent && isDeepStrictEqual(spec, node.spec)) return;
  context.emit({ type: "NodeChanged", node: node.name, spec, version, orderFormat });
  if (sameAgent) return;
  // An older agent in place of a newer one must not run what it could read only in part.
  for (const container of node.containers.toArray()) {
    if (container.startedAtMs !== null || container.launch === null) continue;
    const lost = unsupportedBy(orderFormat, { ...container.request.spec, launch: container.launch });
    if (lost === null) continue;
    const message = `its node went back to Heddle ${version}, which lacks ${lost}`;
    end(context, container, { reason: "NODE_LOST", exitCode: null, message });
    context.draft.boundary();
  }
}

function launchedOn({ state }: Context, node: Node, id: number): Container | undefined {
  const container = state.containers.get(id);
  return container?.node === node && container.launch !== null ? container : undefined;
}

/** Once a container is being stopped, that is why it ended, unless it had finished its work before the order came. */
function end(context: Context, container: Container, report: Ending): void {
  const { id, stopping } = container;
  const { reason, message } = stopping === null || report.reason === "COMPLETED" ? report : stopping;
  const { exitCode } = report;
  context.emit({
    type: "ContainerEnded",
    container: id,
    reason,
    exitCode,
    message: clip(message, limits.messageLength),
    retriable: stopping !== null || reason !== "FAILED" || (report.retriable ?? true),
    cpuSeconds: plausible(2 ** 40, report.cpuSeconds),
    peakMemoryMiB: plausible(2 ** 31 - 1, report.peakMemoryMiB),
  });
  for (const event of context.failingNodes.decide(container, reason, context.draft.clockMs)) {
    context.draft.boundary();
    context.emit(event);
  }
}

/** Decoding lets through any number, and one that is negative or NaN would spoil every sum that has it. */
function plausible(most: number, figure: number | null = null): number | null {
  return figure !== null && figure >= 0 && figure <= most ? figure : null;
}

function repeatOrders(context: Context, node: Node, watch: NodeWatch, { applied, missedOrders }: Heartbeat): void {
  const { draft, orders } = context;
  if (watch.behind !== null && applied >= watch.behind.order) watch.behind = null;
  if (applied === orders.sentThrough(node)) return;
  const overdue = watch.behind !== null && draft.clockMs - watch.behind.sinceMs >= orderTimeoutMs;
  if (missedOrders || overdue) orders.resend(node, applied);
  if (watch.behind === null || overdue) watch.behind = { order: applied + 1, sinceMs: draft.clockMs };
}

/** Judges only the orders that the heartbeat covers. */
function compareHoldings(context: Context, node: Node, { applied, digest, held }: Heartbeat): void {
  if (digest === null) return;
  const covered = (container: Container): boolean => container.startOrder > 0 && container.startOrder <= applied;
  let expected = 0;
  if (node.lastOrder > 0) {
    for (const container of node.containers) if (covered(container)) expected = addToDigest(expected, container.id);
  }
  if (expected === digest) return;
  if (held === null) {
    context.orders.tell(node).instruction = "LIST_HELD";
    return;
  }
  const present = new Set(held);
  for (const container of node.containers) {
    if (!covered(container) || present.has(container.id)) continue;
    end(context, container, { reason: "NODE_LOST", exitCode: null, message: "its node no longer holds it" });
    context.draft.boundary();
  }
  addStrays(
    context.orders.tell(node),
    held.filter((id) => context.state.containers.get(id)?.node !== node),
  );
}

function addStrays(orders: OrdersDraft, strays: readonly number[]): void {
  if (strays.length > 0) orders.strays = [...new Set([...orders.strays, ...strays])];
}
