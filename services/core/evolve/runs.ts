import type { Job } from "../model/application-kinds.js";
import { firstOfGang, type LiveRequest } from "../model/applications.js";
import type { Container } from "../model/containers.js";
import { type IndexRuns, isOwnEnd, undecidedEndsOf } from "../model/runs.js";
import type { State } from "../model/state.js";
import type { Effects, Ending } from "./effects.js";

/**
 * The runs of a job's containers. An end that the job asked for is final, and costs no further event. Any other is
 * kept as undecided until the committer logs what follows from it. That may be in a later batch, or under another
 * leader, because one event can end more containers than one batch has room to decide on.
 */

export function endRun(state: State, job: Job, container: Container, ending: Ending, effects: Effects): void {
  const { request, index } = container;
  const { application, spec, gang } = request;
  const { reason, exitCode, message, retriable = true } = ending;
  // A gang's retry waits for its last member.
  if (gang !== null) effects.demand?.(firstOfGang(request));
  if (application.stopping !== null || gang?.broken || container.dismissed) return;
  if (request.stage !== null && reason === "COMPLETED" && !spec.service) {
    request.stage.uncompleted--;
    request.stage.outstanding?.delete(index);
  }
  if (reason === "RELEASED" || container.stopping?.reason === "RELEASED" || (reason === "COMPLETED" && !spec.service)) {
    request.runs?.tries.delete(index);
    return;
  }
  const ranMs = state.clockMs - container.sinceMs;
  const run = {
    container: container.id,
    request: spec.id,
    index,
    node: container.node.name,
    reason,
    exitCode,
    message,
    retriable,
    ranMs,
  };
  if (spec.service && isOwnEnd(reason)) request.lastEnd = run;
  (gang ?? runsOf(request)).undecided.set(container.id, run);
  job.retrying.add(firstOfGang(request));
  effects.undecided?.(request, run);
}

/** Nothing that has ended in the request, or in its gang, will run again. */
export function dropRetries(request: LiveRequest, effects: Effects): void {
  const { gang, runs } = request;
  (gang ?? runs)?.undecided.clear();
  runs?.retries.clear();
  if (gang !== null) gang.retryDueMs = null;
  noteRetries(request, effects);
}

export function runsOf(request: LiveRequest): IndexRuns {
  request.runs ??= { undecided: new Map(), retries: new Map(), tries: new Map() };
  return request.runs;
}

export function noteRetries(request: LiveRequest, effects: Effects): void {
  const { gang, runs, job } = request;
  const scheduled = gang === null ? (runs?.retries.size ?? 0) > 0 : gang.retryDueMs !== null;
  if (!scheduled && undecidedEndsOf(request).size === 0) job?.retrying.delete(firstOfGang(request));
  effects.demand?.(firstOfGang(request));
}
