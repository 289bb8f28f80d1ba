import { present } from "../errors.js";
import type { SavedAmount, SavedJob, SavedSpot } from "../messages.generated.js";
import { type Amounts, amountOf, resourcesIn } from "../model/amounts.js";
import { type Job, jobOf, masterOf } from "../model/application-kinds.js";
import { type Application, gangOf, type LiveRequest } from "../model/applications.js";
import type { Links } from "../model/container-index.js";
import type { Container } from "../model/containers.js";
import type { Spot } from "../model/kept-room.js";
import type { Node, SetAside } from "../model/nodes.js";
import type { State } from "../model/state.js";
import { complete, entriesOf, type Saved } from "./records.js";

/* Each function leaves out what is rebuilt or has records of its own, converts what Avro cannot hold, and copies the rest. */

const containersPerRecord = 500;

/** Of a state between two batches, which must not change until the last record is taken. */
export function* saveState(state: State): Generator<Saved> {
  yield saveQueues(state);
  for (const node of state.nodes.values()) yield saveNode(node);
  yield { type: "SavedRacks", nodes: [...state.racks.values()].flatMap((rack) => ordinals(rack.nodes)) };
  for (const application of state.applications.values()) yield* saveApplication(application);
  yield* saveRequests(state);
  const containers = state.containers.toArray();
  for (let from = 0; from < containers.length; from += containersPerRecord) {
    yield saveContainers(containers.slice(from, from + containersPerRecord));
  }
  yield* saveHeldRoom(state);
  for (const [id, tombstone] of state.tombstones) yield complete({ type: "SavedTombstone", id, ...tombstone });
  for (const [id, tombstone] of state.adminTombstones)
    yield complete({ type: "SavedAdminTombstone", id, ...tombstone });
  for (const [name, tombstone] of state.nodeTombstones)
    yield complete({ type: "SavedNodeTombstone", name, ...tombstone });
  for (const { calls } of state.heldCalls.values())
    for (const call of calls.values()) yield { type: "SavedHeldCall", call };
  for (const use of state.pastUse.values()) {
    yield complete({ type: "SavedPastUse", ...use, held: saveAmounts(use.held), average: saveAmounts(use.average) });
  }
  yield saveCluster(state);
}

function saveQueues(state: State): Saved {
  const queues = Array.from(state.queues.values(), (queue) => {
    const { parent, applications, ...own } = queue;
    return { ...own, children: own.children.map((child) => child.path) };
  });
  return complete({ type: "SavedQueues", queues });
}

function saveNode(node: Node): Saved {
  const { rack, pool, attributes, capacity, used, devices, opportunistic, queued, ...rest } = node;
  const { containers, guards, heldRoom, preemptions, failingFor, ...own } = rest;
  return complete({
    type: "SavedNode",
    ...own,
    drain: own.drain && { ...own.drain },
    failingFor: entriesOf(failingFor ?? new Map<string, SetAside>()),
  });
}

function* saveApplication(application: Application): Generator<Saved> {
  const { queue, accounts, requests, live, liveOpportunistic, ...rest } = application;
  const { kind, waiting, ...own } = rest;
  const [job, master] = [jobOf(application), masterOf(application)];
  yield complete({
    type: "SavedApplication",
    ...own,
    nonces: [...own.nonces],
    refusals: entriesOf(own.refusals),
    avoided: [...own.avoided],
    pools: accounts.map(({ pool }) => pool.name),
    timeoutMs: kind.type === "master" ? kind.timeoutMs : null,
    job: job && saveJob(job),
    hasMaster: master !== null,
  });
  for (const notice of master?.outbox ?? []) yield { type: "SavedNotice", application: own.id, notice };
}

function saveJob({ requests, retrying, withholding, deferral, ...own }: Job): SavedJobFields {
  const upstream = Array.from(deferral?.upstream ?? [], ([application, outcome]) => ({ application, outcome }));
  return { ...own, deferral: deferral && { ...deferral, upstream } };
}

type SavedJobFields = Omit<Job, "requests" | "retrying" | "withholding" | "deferral"> & Pick<SavedJob, "deferral">;

function* saveRequests(state: State): Generator<Saved> {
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
    const { gang } = request;
    if (gang?.requests[0] !== request) continue;
    const { ownPreemptions, ...own } = gang;
    yield complete({
      type: "SavedGang",
      ...own,
      requests: ordinals(own.requests),
      undecided: entriesOf(own.undecided),
    });
  }
  for (const application of state.applications.values()) {
    yield {
      type: "SavedRequestLists",
      application: application.id,
      waiting: ordinals(application.waiting),
      withholding: ordinals(jobOf(application)?.withholding ?? []),
      retrying: ordinals(jobOf(application)?.retrying ?? []),
      idle: ordinals(masterOf(application)?.idle ?? []),
    };
  }
}

function saveRequest(request: LiveRequest): Saved {
  const { role, tags, size, opportunistic, where, constraints, gang, job, containers, ownPreemptions, ...rest } =
    request;
  const { pool, account, occupied, byPlace, counters, ruleSet, ...own } = rest;
  return complete({
    type: "SavedRequest",
    ...own,
    application: own.application.id,
    dropped: own.application.requests.get(own.spec.id) !== request,
    reopened: own.reopened?.toString() ?? null,
    stage: own.stage && {
      ...own.stage,
      unreleased: own.stage.unreleased?.toString() ?? null,
      outstanding: own.stage.outstanding?.toString() ?? null,
    },
    version: own.version && { ...own.version },
    ofJob: job !== null,
    runs: own.runs && {
      ...own.runs,
      undecided: entriesOf(own.runs.undecided),
      retries: entriesOf(own.runs.retries),
      tries: entriesOf(own.runs.tries),
    },
  });
}

/** A container's fields that are converted, or saved with its preemption. */
type NotCopied =
  keyof Links | "id" | "request" | "node" | "grantedAtMs" | "startedAtMs" | "sinceMs" | "launch" | "warning";

function saveContainers(run: readonly Container[]): Saved {
  const containers = run.map((container, i) => {
    const before = run[i - 1];
    const { id, request, node, grantedAtMs, startedAtMs, sinceMs, launch } = container;
    // Named one by one, which takes half the time of `...rest`.
    const copied: Omit<Container, NotCopied> = {
      index: container.index,
      gpus: container.gpus,
      opportunistic: container.opportunistic,
      promoting: container.promoting,
      ports: container.ports,
      startOrder: container.startOrder,
      executionOrder: container.executionOrder,
      stopOrder: container.stopOrder,
      stopping: container.stopping,
      dismissed: container.dismissed,
      pulling: container.pulling,
      healthySinceMs: container.healthySinceMs,
      signalled: container.signalled,
    };
    return {
      idStep: id - (before?.id ?? 0),
      request: request.ordinal,
      node: node.ordinal,
      grantedAtStepMs: grantedAtMs - (before?.grantedAtMs ?? 0),
      startedAfterMs: startedAtMs === null ? null : startedAtMs - grantedAtMs,
      sinceStepMs: sinceMs - (before?.sinceMs ?? 0),
      sharesLaunch: launch === request.spec.launch,
      ownLaunch: launch === request.spec.launch ? null : launch,
      copied,
    };
  });
  return complete({ type: "SavedContainers", containers });
}

function* saveHeldRoom({ preemptions, reservations }: State): Generator<Saved> {
  for (const preemption of preemptions.values()) {
    yield complete({
      type: "SavedPreemption",
      ...preemption,
      request: preemption.request.ordinal,
      spots: preemption.spots.map(saveSpot),
      victims: Array.from(preemption.victims, ({ id, warning }) => {
        const { preemption, ...own } = present(warning, "a warning");
        return { ...own, container: id };
      }),
    });
  }
  for (const reservation of reservations.values())
    yield complete({
      type: "SavedReservation",
      ...reservation,
      request: reservation.request.ordinal,
      spots: [...reservation.spots.values()].flat().map(saveSpot),
    });
}

function saveSpot(spot: Spot): Omit<Spot, "request" | "node"> & SavedSpot {
  return { ...spot, request: spot.request.ordinal, node: spot.node.ordinal };
}

function saveAmounts(amounts: Amounts): SavedAmount[] {
  return resourcesIn(amounts).map((name) => ({ name, amount: amountOf(amounts, name) }));
}

function saveCluster(state: State): Saved {
  const { downstream, nodes, racks, queues, applications, containers, tombstones, preemptions, reservations, ...rest } =
    state;
  const {
    pools,
    root,
    shares,
    pastUse,
    openTrials,
    overlay,
    requestsByTag,
    tagCounters,
    adminTombstones,
    nodeTombstones,
    heldCalls,
    withdrawn,
    ...own
  } = rest;
  return complete({
    type: "SavedCluster",
    ...own,
    hash: [...own.hash],
    offsets: entriesOf(own.offsets),
    popularity: { ...own.popularity, tally: entriesOf(own.popularity.tally) },
    algorithms: [...own.algorithms],
    revokedTokens: [...own.revokedTokens],
    userNumbers: entriesOf(own.userNumbers),
    revokedUsers: entriesOf(own.revokedUsers),
    clusterKeys: entriesOf(own.clusterKeys),
    nodeKeys: entriesOf(own.nodeKeys),
    revokedNodeKeys: [...own.revokedNodeKeys],
    redactedLives: [...own.redactedLives.values()],
    teams: Array.from(own.teams.values(), (team) => ({ ...team })),
  });
}

function ordinals(things: Iterable<{ readonly ordinal: number }>): number[] {
  return Array.from(things, (thing) => thing.ordinal);
}
