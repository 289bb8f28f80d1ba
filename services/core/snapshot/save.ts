import { present } from "../errors.js";
import type { Queue } from "../queues.js";
import { type Application, type Container, gangOf, type LiveRequest, type Spot, type State } from "../state.js";
import type { ContainerRow, ContainersRecord, QueueRecord, SnapshotRecord, SpotRecord, Unusual } from "./records.js";

const rowsPerRecord = 500;

/** Of a state between two batches, which must not change until the last record is taken. */
export function* saveState(state: State): Generator<SnapshotRecord> {
  yield { type: "queues", queues: [...state.queues.values()].map(saveQueue) };
  for (const whole of state.nodes.values()) {
    const {
      rack,
      attributes,
      capacity,
      used,
      devices,
      opportunistic,
      queued,
      containers,
      guards,
      preemptions,
      ...node
    } = whole;
    yield { type: "node", node: { ...node, drain: node.drain && { ...node.drain } } };
  }
  yield { type: "racks", racks: [...state.racks.values()].map((rack) => [...rack.nodes].map((node) => node.name)) };
  for (const application of state.applications.values()) yield* saveApplication(application);
  yield* saveRequests(state);
  yield* saveContainers(state);
  yield* saveHeldRoom(state);
  for (const [id, tombstone] of state.tombstones) yield { type: "tombstone", id, tombstone };
  yield saveCluster(state);
}

function saveQueue({ parent, children, guarantee, max, userMax, used, members, ...queue }: Queue): QueueRecord {
  return { queue, children: children.map((child) => child.path) };
}

function* saveApplication(whole: Application): Generator<SnapshotRecord> {
  const { queue, memberships, requests, waiting, retrying, idle, used, live, liveOpportunistic, ...own } = whole;
  const { refusals, avoided, outbox, ...application } = own;
  yield {
    type: "application",
    application: { ...application, nonces: [...application.nonces] },
    refusals: [...refusals],
    avoided: [...avoided],
    keepsNotices: outbox !== null,
  };
  for (const notice of outbox ?? []) yield { type: "notice", application: application.id, notice };
}

function* saveRequests(state: State): Generator<SnapshotRecord> {
  const all = new Set<LiveRequest>();
  for (const { requests } of state.applications.values()) {
    for (const request of requests.values()) {
      if (!all.has(request)) for (const member of gangOf(request)) all.add(member);
    }
  }
  // In the order of their arrival across applications, which is that of the index by tag.
  const inOrder = [...all].sort((a, b) => a.ordinal - b.ordinal);
  for (const request of inOrder) yield saveRequest(request);
  for (const request of inOrder) {
    if (request.gang?.requests[0] !== request) continue;
    const { requests, ...gang } = request.gang;
    yield { type: "gang", requests: ordinals(requests), gang };
  }
  for (const { id, waiting, retrying, idle } of state.applications.values()) {
    yield {
      type: "lines",
      application: id,
      waiting: ordinals(waiting),
      retrying: ordinals(retrying),
      idle: ordinals(idle),
    };
  }
}

function saveRequest(whole: LiveRequest): SnapshotRecord {
  const { role, tags, size, opportunistic, where, rules, gang, containers, preemptions, ...counted } = whole;
  const { occupied, spread, counters, tentative, application, reopened, retries, tries, ...request } = counted;
  return {
    type: "request",
    application: application.id,
    dropped: application.requests.get(request.spec.id) !== whole,
    request,
    reopened: reopened && [...reopened],
    retries: retries && [...retries],
    tries: tries && [...tries].map(([index, counts]) => [index, { ...counts }]),
  };
}

function* saveContainers(state: State): Generator<SnapshotRecord> {
  const all = state.containers.toArray();
  for (let from = 0; from < all.length; from += rowsPerRecord) {
    const run = all.slice(from, from + rowsPerRecord);
    const { id, grantedAtMs, sinceMs } = run[0] as Container;
    const origin = { id, grantedAtMs, sinceMs };
    yield {
      type: "containers",
      origin,
      rows: run.map((container, i) => saveContainer(container, run[i - 1] ?? origin)),
    };
  }
}

function saveContainer(container: Container, before: ContainersRecord["origin"]): ContainerRow {
  const { id, request, node, index, grantedAtMs, startedAtMs, sinceMs, startOrder } = container;
  const row: ContainerRow = [
    id - before.id,
    request.ordinal,
    node.ordinal,
    index,
    grantedAtMs - before.grantedAtMs,
    startedAtMs === null ? null : startedAtMs - grantedAtMs,
    sinceMs - before.sinceMs,
    startOrder,
  ];
  const unusual = unusualOf(container);
  if (Object.keys(unusual).length > 0) row.push(unusual);
  return row;
}

function unusualOf(container: Container): Unusual {
  const { request, gpus, opportunistic, promoting, launch, ports, executionOrder, stopOrder, stopping } = container;
  const unusual: Unusual = {};
  if (gpus.length > 0) unusual.gpus = gpus;
  if (opportunistic !== request.opportunistic) unusual.opportunistic = opportunistic;
  if (promoting) unusual.promoting = promoting;
  if (launch !== request.spec.launch) unusual.launch = launch;
  if (ports.length > 0) unusual.ports = ports;
  if (executionOrder > 0) unusual.executionOrder = executionOrder;
  if (stopOrder > 0) unusual.stopOrder = stopOrder;
  if (stopping !== null) unusual.stopping = stopping;
  return unusual;
}

function* saveHeldRoom({ preemptions, reservation }: State): Generator<SnapshotRecord> {
  for (const { request, spots, victims, ...preemption } of preemptions.values()) {
    yield {
      type: "preemption",
      ...preemption,
      request: request.ordinal,
      spots: spots.map(saveSpot),
      victims: [...victims].map(({ id, warning }) => ({ container: id, dueMs: present(warning, "a warning").dueMs })),
    };
  }
  if (reservation === null) return;
  const spots = [...reservation.spots.values()].flat().map(saveSpot);
  yield { type: "reservation", request: reservation.request.ordinal, spots };
}

function saveSpot({ request, node, gpus }: Spot): SpotRecord {
  return { request: request.ordinal, node: node.name, gpus };
}

function saveCluster(state: State): SnapshotRecord {
  const { nodes, racks, total, root, queues, sharesStale, applications, containers, tombstones, ...rest } = state;
  const { requestsByTag, tagCounters, preemptions, reservation, popularity: learned, ...own } = rest;
  const { tally, ...popularity } = learned;
  const { hash, offsets, algorithms, revokedTokens, revokedUsers, ...cluster } = own;
  return {
    type: "cluster",
    cluster,
    hash: [...hash],
    offsets: [...offsets],
    popularity,
    tally: [...tally].map(([key, shape]) => [key, { ...shape }]),
    algorithms: [...algorithms],
    revokedTokens: [...revokedTokens],
    revokedUsers: [...revokedUsers],
  };
}

function ordinals(requests: Iterable<LiveRequest>): number[] {
  return Array.from(requests, (request) => request.ordinal);
}
