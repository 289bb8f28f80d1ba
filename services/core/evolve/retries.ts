import type { Job } from "../application-kinds.js";
import type { Effects, Ending } from "../effects.js";
import { present } from "../errors.js";
import type {
  GangBroken,
  GangRetried,
  RequestRetried,
  Retry,
  RetryDeclined,
  RetryScheduled,
} from "../messages.generated.js";
import { type IndexRuns, noTries, type Tries, triesOf, undecidedEndsOf } from "../runs.js";
import { type Container, firstOfGang, type LiveRequest, type State } from "../state.js";
import { stopContainer } from "./containers.js";
import { requestOf, setOpen } from "./requests.js";

/**
 * The runs of a job's containers. An end that the job asked for is final, and costs no further event. Any other is
 * kept as undecided until the committer logs what follows from it. That may be in a later batch, or under another
 * leader, because one event can end more containers than one batch has room to decide on.
 */

export function endRun(state: State, job: Job, container: Container, ending: Ending, effects: Effects): void {
  const { request, index } = container;
  const { application, spec, gang } = request;
  const { reason, exitCode, message } = ending;
  // A gang's retry waits for its last member.
  if (gang !== null) effects.demand?.(firstOfGang(request));
  if (application.stopping !== null || gang?.broken) return;
  if (reason === "RELEASED" || container.stopping?.reason === "RELEASED" || (reason === "COMPLETED" && !spec.service)) {
    request.runs?.tries.delete(index);
    return;
  }
  const ranMs = state.clockMs - container.sinceMs;
  const run = { container: container.id, request: spec.id, index, reason, exitCode, message, ranMs };
  (gang ?? runsOf(request)).undecided.set(container.id, run);
  job.retrying.add(firstOfGang(request));
  effects.undecided?.(request, run);
}

export function scheduleRetry(state: State, event: RetryScheduled, effects: Effects): void {
  const request = requestOf(state, event);
  const { tries, retries } = runsOf(request);
  const index = takeUndecided(request, event.container);
  tries.set(index, afterRun(triesOf(request, index), event.retry));
  retries.set(index, state.clockMs + event.retry.delayMs);
  noteRetries(request, effects);
}

export function declineRetry(state: State, event: RetryDeclined, effects: Effects): void {
  const request = requestOf(state, event);
  const index = takeUndecided(request, event.container);
  request.runs?.tries.delete(index);
  noteRetries(request, effects);
}

export function retryRequest(state: State, event: RequestRetried, effects: Effects): void {
  const request = requestOf(state, event);
  request.reopened ??= new Set();
  for (const index of event.indexes) {
    request.runs?.retries.delete(index);
    request.reopened.add(index);
  }
  setOpen(state, request, request.open + event.indexes.length, effects);
  noteRetries(request, effects);
}

export function breakGang(state: State, event: GangBroken, effects: Effects): void {
  const { retry, message } = event;
  const first = requestOf(state, event);
  const gang = present(first.gang, "the gang");
  gang.broken = true;
  gang.undecided.clear();
  gang.tries = retry === null ? noTries : afterRun(gang.tries, retry);
  gang.retryDueMs = retry === null ? null : state.clockMs + retry.delayMs;
  for (const { containers } of gang.requests) {
    for (const member of containers) stopContainer(state, member, "KILLED", message, effects);
  }
  noteRetries(first, effects);
}

export function retryGang(state: State, event: GangRetried, effects: Effects): void {
  const first = requestOf(state, event);
  const gang = present(first.gang, "the gang");
  gang.broken = false;
  gang.rendezvous = null;
  for (const request of gang.requests) {
    request.nextIndex = 0;
    setOpen(state, request, request.spec.count, effects);
  }
  dropRetries(first, effects);
}

/** Nothing that has ended in the request, or in its gang, will run again. */
export function dropRetries(request: LiveRequest, effects: Effects): void {
  const { gang, runs } = request;
  (gang ?? runs)?.undecided.clear();
  runs?.retries.clear();
  if (gang !== null) gang.retryDueMs = null;
  noteRetries(request, effects);
}

function runsOf(request: LiveRequest): IndexRuns {
  request.runs ??= { undecided: new Map(), retries: new Map(), tries: new Map() };
  return request.runs;
}

/** Returns the container's index. */
function takeUndecided(request: LiveRequest, container: number): number {
  const { undecided } = request.gang ?? runsOf(request);
  const { index } = present(undecided.get(container), "an undecided end");
  undecided.delete(container);
  return index;
}

function afterRun({ runs }: Tries, { failures, streak }: Retry): Tries {
  return { runs: runs + 1, failures, streak };
}

function noteRetries(request: LiveRequest, effects: Effects): void {
  const { gang, runs, job } = request;
  const scheduled = gang === null ? (runs?.retries.size ?? 0) > 0 : gang.retryDueMs !== null;
  if (!scheduled && undecidedEndsOf(request).size === 0) job?.retrying.delete(firstOfGang(request));
  effects.demand?.(firstOfGang(request));
}
