import { containerOf } from "../../core/evolve/containers.js";
import { limits } from "../../core/limits.js";
import type { Allocate, LocalGrant } from "../../core/messages.generated.js";
import { type Application, gangOf } from "../../core/model/applications.js";
import type { Container } from "../../core/model/containers.js";
import { localContainerId } from "../../core/model/ids.js";
import { none, type State } from "../../core/model/state.js";
import { wantedOf } from "../../core/model/withholding.js";
import { unsupportedBy } from "../../core/orders/agent-version.js";
import { imageMisfit } from "../../core/placement/rules/image.js";
import { lackGateway } from "../../core/placement/rules/upload.js";
import { withQueueDefaults } from "../../core/queues/tree.js";
import { checkRequests } from "../../master-protocol/admission.js";
import { decisionBytes } from "../draft.js";
import type { Context, Refusal } from "./context.js";

/** The content of an Allocate, which is taken whole or refused whole. */

const highestIndex = 2 ** 31 - 1;

export function checkAllocate(state: State, application: Application, body: Allocate, bytes: number): Refusal | null {
  if (bytes + extraEventBytes(application, body) > decisionBytes) {
    return {
      reason: "TOO_LARGE",
      message: "the call has more changes than one batch can log; send them in several calls",
    };
  }
  if (application.avoided.size + body.avoid.length > limits.avoidedNodes) {
    return { reason: "TOO_LARGE", message: `an application avoids at most ${limits.avoidedNodes} nodes` };
  }
  if (application.settings.schedule !== "") {
    return { reason: "INVALID", message: `${application.id} is a schedule; call for one of its runs instead` };
  }
  const problem = adjustProblem(application, body) ?? containerProblem(state, application, body);
  if (problem !== null) return { reason: "INVALID", message: problem };
  return checkRequests(state, application.queue, application, body.requests);
}

export function applyAllocate(context: Context, application: Application, body: Allocate, proxy: string | null): void {
  const { state } = context;
  const { id, user, queue } = application;
  const { avoid, unavoid } = body;
  context.emit({ type: "CallAccepted", application: id, user, sequence: body.sequence });
  if (avoid.length + unavoid.length > 0) context.emit({ type: "AvoidanceChanged", application: id, avoid, unavoid });
  if (body.requests.length > 0) {
    context.emit({
      type: "RequestsAdded",
      application: id,
      requests: body.requests.map((request) => withQueueDefaults(queue, request)),
    });
  }
  for (const grant of body.localGrants) adoptLocalGrant(context, id, body, grant, proxy ?? "");

  for (const { request, by } of body.adjust) {
    const named = application.requests.get(request);
    if (named === undefined || by === 0) continue;
    const change = Math.max(by, 0 - wantedOf(named));
    context.emit({ type: "RequestAdjusted", application: id, request, by: change, cancelled: false });
  }
  for (const request of body.cancel) {
    const named = application.requests.get(request);
    for (const member of named === undefined ? none : gangOf(named)) {
      const { spec } = member;
      if (!application.requests.has(spec.id)) continue;
      const by = 0 - wantedOf(member);
      context.emit({ type: "RequestAdjusted", application: id, request: spec.id, by, cancelled: true });
    }
  }

  for (const { container, launch } of body.launch) {
    if (state.containers.has(container)) context.emit({ type: "ContainerLaunched", container, launch });
  }
  const released = standing(state, body.release).map((container) => container.id);
  if (released.length > 0)
    context.emit({ type: "ContainersStopped", containers: released, reason: "RELEASED", message: "" });
  for (const { id: container, opportunistic, promoting } of standing(state, body.promote)) {
    if (opportunistic && !promoting) context.emit({ type: "PromotionAsked", container });
  }
  for (const { id: container, opportunistic, promoting } of standing(state, body.demote)) {
    if (!opportunistic || promoting) context.emit({ type: "ContainerDemoted", container });
  }
}

/**
 * The call is the one way by which a local grant enters the log, so it enters once. The master may already know of
 * a container whose node has been lost since, so that one is granted too, and ended. So is one whose node or queue has
 * changed pools since the proxy's policy was made.
 */
function adoptLocalGrant(
  context: Context,
  application: string,
  body: Allocate,
  grant: LocalGrant,
  proxy: string,
): void {
  const { state } = context;
  const containers = grant.nodes.flatMap((node, index) => {
    const id = localContainerId(application, body.attempt, body.sequence, grant.request, index);
    return state.nodes.has(node) && !state.containers.has(id) ? { id, index, node, gpus: none } : [];
  });
  if (containers.length === 0) return;
  context.emit({ type: "ContainersGranted", application, request: grant.request, containers, broke: none, proxy });
  for (const { id } of containers) {
    const { node, request } = containerOf(state, id);
    if (node.lostSinceMs !== null) {
      const unknown = { exitCode: null, message: "", retriable: true, cpuSeconds: null, peakMemoryMiB: null };
      context.emit({ type: "ContainerEnded", container: id, reason: "NODE_LOST", ...unknown });
    } else if (node.pool !== request.pool) {
      const message = `${node.name} is not in pool ${request.pool.name}`;
      context.emit({ type: "ContainersStopped", containers: [id], reason: "DISPLACED", message });
    }
  }
}

/** A container that has ended in the meantime is no mistake: its Ended notice is on the way. */
function standing(state: State, ids: readonly number[]): readonly Container[] {
  if (ids.length === 0) return none;
  const containers: Container[] = [];
  for (const id of new Set(ids)) {
    const container = state.containers.get(id);
    if (container?.stopping === null) containers.push(container);
  }
  return containers;
}

function adjustProblem(application: Application, { adjust, requests }: Allocate): string | null {
  if (adjust.length === 0) return null;
  const added = new Map(requests.map((request) => [request.id, request]));
  const opens = new Map<string, number>();
  for (const { request: id, by } of adjust) {
    const request = application.requests.get(id);
    const spec = request?.spec ?? added.get(id);
    if (spec === undefined) {
      if (by > 0) return `there is no request ${id} to adjust`;
      continue;
    }
    if (spec.gang !== null) return `request ${id} is in a gang, whose size is fixed`;
    if (spec.afterEach.length > 0) return `request ${id} has afterEach, so its count is fixed`;
    const open = Math.max(0, (opens.get(id) ?? (request ? wantedOf(request) : spec.count)) + by);
    if (open > limits.count) return `request ${id} would have more than ${limits.count} containers open`;
    if (open + (request?.nextIndex ?? 0) > highestIndex) return `request ${id} has run out of indexes; make a new one`;
    opens.set(id, open);
  }
  return null;
}

function containerProblem(state: State, application: Application, body: Allocate): string | null {
  const launched = body.launch.map(({ container }) => container);
  for (const ids of [launched, body.release, body.promote, body.demote]) {
    const foreign = ids.find((id) => (state.containers.get(id)?.request.application ?? application) !== application);
    if (foreign !== undefined) return `container ${foreign} is another application's`;
  }
  if (launched.length === 0) return null;
  const seen = new Set<number>();
  for (const { container: id, launch } of body.launch) {
    const lease = state.containers.get(id);
    if (seen.has(id) || lease?.launch) return `container ${id} has already been launched`;
    seen.add(id);
    const lost = lease && unsupportedBy(lease.node.orderFormat, { ...lease.request.spec, launch });
    if (lost) return `container ${id} is on ${lease.node.name}, whose Heddle ${lease.node.version} lacks ${lost}`;
    const lacksGateway = launch.upload.length > 0 && lease?.node.spec.lacksGateway;
    const unable = lacksGateway
      ? lackGateway
      : lease && imageMisfit(lease.node.spec.images, launch, lease.request.spec.size);
    if (lease && unable) return `container ${id} is on ${lease.node.name}, one of the nodes that ${unable}`;
  }
  return null;
}

/** An upper bound on how much larger than the call its events are. */
function extraEventBytes(application: Application, body: Allocate): number {
  const gangMembers = (id: string): number => application.requests.get(id)?.gang?.requests.length ?? 0;
  const newGangMembers = body.cancel.length * body.requests.filter(({ gang }) => gang !== null).length;
  const members = body.cancel.reduce((sum, id) => sum + gangMembers(id), newGangMembers);
  return (
    (body.adjust.length + body.cancel.length + members) * (application.id.length + 10) +
    members * limits.idLength +
    body.localGrants.reduce((sum, { nodes }) => sum + 2 * limits.idLength + 30 * nodes.length, 0) +
    (body.launch.length + body.promote.length + body.demote.length) * 2 +
    body.requests.length * (10 + application.queue.pool.length)
  );
}
