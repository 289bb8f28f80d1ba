import { IndexSet } from "../collections/index-set.js";
import { present } from "../errors.js";
import type { JobDeferred, Outcome, RequestReleased, RequestSkipped } from "../messages.generated.js";
import { type Job, jobOf } from "../model/application-kinds.js";
import { type Application, gangOf } from "../model/applications.js";
import type { State } from "../model/state.js";
import { type Deferral, wantedOf } from "../model/withholding.js";
import type { Effects } from "./effects.js";
import { dropDemand, regate, requestOf, setWanted } from "./requests.js";
import { noteRetries } from "./runs.js";

/** Applies what the committer has decided about work that waits for other work, or for a time. */

export function releaseRequest(state: State, event: RequestReleased, effects: Effects): void {
  const request = requestOf(state, event);
  if (event.indexes === null) {
    for (const member of gangOf(request)) {
      present(member.stage, "the stage").blocked = false;
      regate(state, member, effects);
    }
    return;
  }
  const indexes = IndexSet.parse(event.indexes);
  request.stage?.unreleased?.deleteAll(indexes);
  request.reopened ??= new IndexSet();
  request.reopened.addAll(indexes);
  if (request.open === 0) request.acceptedMs = state.clockMs;
  setWanted(state, request, wantedOf(request) + indexes.size, effects);
}

export function skipRequest(
  state: State,
  event: Pick<RequestSkipped, "application" | "request" | "indexes">,
  effects: Effects,
): void {
  const request = requestOf(state, event);
  if (event.indexes === null) {
    dropDemand(state, request, effects);
    return;
  }
  const indexes = IndexSet.parse(event.indexes);
  const reopened = request.reopened ?? new IndexSet();
  const fresh = IndexSet.range(request.nextIndex, request.nextIndex + wantedOf(request) - reopened.size);
  request.nextIndex += fresh.size;
  request.reopened = reopened;
  reopened.addAll(fresh);
  reopened.deleteAll(indexes);
  request.stage?.unreleased?.deleteAll(indexes);
  for (const index of request.runs?.retries.keys() ?? []) if (indexes.has(index)) request.runs?.retries.delete(index);
  setWanted(state, request, reopened.size, effects);
  noteRetries(request, effects);
}

export function deferJob(state: State, application: Application, event: JobDeferred): void {
  const { untilAtMs, groups } = event;
  const upstream = new Map(event.upstream.map(({ application: id, outcome }) => [id, outcome]));
  present(jobOf(application), "the job").deferral = { upstream, untilAtMs, groups, lastRun: null };
  indexUpstream(state, application);
}

export function beginJob(state: State, job: Job, effects: Effects): void {
  job.deferral = null;
  for (const request of job.withholding) regate(state, request, effects);
}

export function deferralOf(application: Application): Deferral {
  return present(jobOf(application)?.deferral, "what a job waits for");
}

export function indexUpstream(state: State, application: Application): void {
  for (const [id, outcome] of jobOf(application)?.deferral?.upstream ?? []) {
    if (outcome === null)
      state.downstream.set(id, (state.downstream.get(id) ?? new Set<Application>()).add(application));
  }
}

/** Each job that waits for a finished application keeps its outcome, because the id may soon mean another. */
export function passOnOutcome(state: State, finished: Application, outcome: Outcome, effects: Effects): void {
  for (const id of jobOf(finished)?.deferral?.upstream.keys() ?? []) {
    const waiting = state.downstream.get(id);
    if (waiting?.delete(finished) && waiting.size === 0) state.downstream.delete(id);
  }
  for (const application of state.downstream.get(finished.id) ?? []) {
    deferralOf(application).upstream.set(finished.id, outcome);
    effects.upstreamEnded?.(application);
  }
  state.downstream.delete(finished.id);
}
