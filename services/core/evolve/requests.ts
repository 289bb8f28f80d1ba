import { IndexSet } from "../collections/index-set.js";
import { assert, present } from "../errors.js";
import { parseConstraint } from "../expressions/constraint.js";
import { parseWhere } from "../expressions/where.js";
import type { Request, RequestAdjusted, RequestRejected, RequestsForgotten } from "../messages.generated.js";
import { amountsOf } from "../model/amounts.js";
import { type Job, masterOf } from "../model/application-kinds.js";
import { type Application, type Gang, type LiveRequest, preemptionsFor } from "../model/applications.js";
import { RequestContainers } from "../model/container-index.js";
import { noTries } from "../model/runs.js";
import { none, type State } from "../model/state.js";
import { hasDependencies, indexesOf, isWithheld, unaskedOf, wantedOf } from "../model/withholding.js";
import { countDemand } from "../placement/popularity.js";
import { ruleSetOf } from "../placement/scheduling-class.js";
import { openAccount } from "../queues/accounts.js";
import { poolNameOf } from "../queues/pools.js";
import { bindConstraint, indexTags, unbindConstraint, unindexTags } from "../usage/tags.js";
import type { Effects } from "./effects.js";
import { notify } from "./notices.js";
import { trimPreemptions } from "./preemptions.js";
import { dropRetries } from "./runs.js";

export function requestOf(
  state: State,
  { application, request }: { application: string; request: string },
): LiveRequest {
  return present(state.applications.get(application)?.requests.get(request), "an event's request");
}

/** With nothing open, and not yet in its application. */
export function createRequest(
  state: State,
  application: Application,
  spec: Request,
  ordinal: number,
  sentWith: number,
  job: Job | null,
): LiveRequest {
  const role = spec.role ?? spec.id;
  const account = openAccount(state, application, poolNameOf(spec));
  return {
    application,
    spec,
    pool: account.pool,
    account,
    ordinal,
    sentWith,
    role,
    tags: spec.tags.length === 0 ? [role] : [...new Set([role, ...spec.tags])],
    size: amountsOf(spec.size),
    opportunistic: spec.execution === "OPPORTUNISTIC",
    where: spec.where === null ? null : parseWhere(spec.where),
    ruleSet: ruleSetOf(spec),
    constraints: spec.constraint === null ? none : bindConstraint(state, application, parseConstraint(spec.constraint)),
    gang: null,
    job,
    acceptedMs: state.clockMs,
    waitingSinceMs: state.clockMs,
    lastGrantMs: 0,
    open: 0,
    withheld: 0,
    stage: null,
    nextIndex: 0,
    reopened: null,
    runs: null,
    lastEnd: null,
    version: null,
    cancelled: false,
    shed: false,
    containers: new RequestContainers(),
    wait: null,
    staleRejections: 0,
    ownPreemptions: none,
    occupied: 0,
    byPlace: spec.maxPerNode === null && spec.maxPerRack === null ? null : { nodes: new Map(), racks: new Map() },
    counters: none,
  };
}

export function createGang(): Gang & { requests: LiveRequest[] } {
  return {
    requests: [],
    rendezvous: null,
    ownPreemptions: none,
    undecided: new Map(),
    broken: false,
    retryDueMs: null,
    tries: noTries,
  };
}

export function addRequests(state: State, application: Application, specs: readonly Request[], effects: Effects): void {
  const sentWith = state.nextOrdinal;
  const job = application.kind.type === "job" ? application.kind.job : null;
  let gangs: Map<string, Gang & { requests: LiveRequest[] }> | undefined;
  const requests = specs.map((spec) => {
    const request = createRequest(state, application, spec, state.nextOrdinal++, sentWith, job);
    job?.requests.push(request);
    application.requests.set(spec.id, request);
    indexTags(state, request);
    countDemand(state.popularity, spec, spec.count);
    if (spec.gang !== null) {
      gangs ??= new Map();
      const gang = gangs.get(spec.gang) ?? createGang();
      gangs.set(spec.gang, gang);
      gang.requests.push(request);
      request.gang = gang;
    }
    return request;
  });
  if (job !== null && specs.some(hasDependencies)) addStages(requests);
  for (const request of requests) setWanted(state, request, wantedAtFirst(request), effects);
}

function addStages(requests: readonly LiveRequest[]): void {
  const followedByIndex = new Set(requests.flatMap(({ spec }) => spec.afterEach));
  for (const request of requests) {
    const { spec } = request;
    request.stage = {
      blocked: spec.after.length + spec.afterAny.length > 0,
      unreleased: spec.afterEach.length > 0 ? indexesOf(spec) : null,
      uncompleted: indexesOf(spec).size,
      outstanding: followedByIndex.has(spec.id) ? indexesOf(spec) : null,
    };
  }
}

/** A request that does not simply count its indexes up takes them all from `reopened`. */
function wantedAtFirst(request: LiveRequest): number {
  const { spec } = request;
  if (spec.indexes === null && spec.afterEach.length === 0) return spec.count;
  request.nextIndex = spec.count;
  request.reopened = spec.afterEach.length === 0 ? indexesOf(spec) : new IndexSet();
  return request.reopened.size;
}

/** Sets how many more containers a request wants. It asks for them at once, unless it waits for something. */
export function setWanted(state: State, request: LiveRequest, wanted: number, effects: Effects): void {
  request.withheld = isWithheld(request) ? wanted : 0;
  if (unaskedOf(request) > 0) request.job?.withholding.add(request);
  else request.job?.withholding.delete(request);
  setOpen(state, request, wanted - request.withheld, effects);
}

/** To be called after a change of what `isWithheld` reads. */
export function regate(state: State, request: LiveRequest, effects: Effects): void {
  if (request.withheld > 0) request.acceptedMs = state.clockMs;
  setWanted(state, request, wantedOf(request), effects);
}

/** It wants no more containers, now or later. */
export function dropDemand(state: State, request: LiveRequest, effects: Effects): void {
  request.stage?.unreleased?.truncate(0);
  setWanted(state, request, 0, effects);
}

/** Every change of an open count comes through here. */
export function setOpen(state: State, request: LiveRequest, open: number, effects: Effects): void {
  assert(open >= 0, "an open count stays at or above zero");
  const { application, reopened } = request;
  if (request.open === 0 && open > 0) {
    request.waitingSinceMs = state.clockMs;
    application.waiting.add(request);
    masterOf(application)?.idle.delete(request);
  }
  request.open = open;
  reopened?.truncate(wantedOf(request));
  if (open === 0) {
    application.waiting.delete(request);
    request.wait = null;
    if (state.reservations.size > 0) state.reservations.delete(request);
  }
  if (preemptionsFor(request).length > 0) trimPreemptions(state, request, effects);
  effects.demand?.(request);
  noteIfIdle(request, effects);
}

export function adjustRequest(state: State, event: RequestAdjusted, effects: Effects): void {
  const request = requestOf(state, event);
  if (event.cancelled) dropRetries(request, effects);
  if (event.cancelled || event.by > 0) request.cancelled = event.cancelled;
  countDemand(state.popularity, request.spec, event.by);
  if (event.cancelled) request.stage?.unreleased?.truncate(0);
  else if (request.stage !== null) request.stage.uncompleted += event.by;
  setWanted(state, request, wantedOf(request) + event.by, effects);
  if (event.by > 0) return;
  const { open, containers } = request;
  const removed = Math.abs(event.by);
  notify(
    request.application,
    { type: "Reduced", request: event.request, removed, open, held: containers.size },
    effects,
  );
}

export function rejectRequest(state: State, event: RequestRejected, effects: Effects): void {
  const request = requestOf(state, event);
  const { count, reason, message } = event;
  request.staleRejections = 0;
  setOpen(state, request, request.open - count, effects);
  notify(request.application, { type: "Rejected", request: event.request, count, reason, message }, effects);
}

export function noteIfIdle(request: LiveRequest, effects: Effects): void {
  if (request.job !== null || request.open > 0 || request.containers.size > 0) return;
  masterOf(request.application)?.idle.add(request);
  effects.idle?.(request);
}

export function forgetRequests(state: State, { application, requests }: RequestsForgotten): void {
  for (const id of requests) {
    const request = requestOf(state, { application, request: id });
    masterOf(request.application)?.idle.delete(request);
    request.application.requests.delete(id);
    unindexRequest(state, request);
    request.job?.requests.splice(request.job.requests.indexOf(request), 1);
  }
}

export function unindexRequest(state: State, request: LiveRequest): void {
  unindexTags(state, request);
  if (request.constraints.length > 0) unbindConstraint(state, request.application, request.constraints);
}
