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
import { type Container, firstOfGang, type LiveRequest, type State } from "../state.js";
import { stopContainer } from "./containers.js";
import { dropRetries, requestOf, setOpen } from "./requests.js";

/**
 * The runs of a job's containers. An end that the job asked for is final, and costs no further event. Any other is
 * kept as undecided until the committer logs what follows from it. That may be in a later batch, or under another
 * leader, because one event can end more containers than one batch has room to decide on.
 */

export function endRun(state: State, container: Container, ending: Ending, effects: Effects): void {
  const { request, index } = container;
  const { application, spec, gang } = request;
  const holder = firstOfGang(request);
  const { reason, exitCode, message } = ending;
  // A gang's retry waits for its last member.
  if (gang !== null) effects.demand?.(holder);
  if (application.stopping !== null || gang?.broken) return;
  if (reason === "RELEASED" || container.stopping?.reason === "RELEASED" || (reason === "COMPLETED" && !spec.service)) {
    if (gang === null) request.tries?.delete(index);
    return;
  }
  const ranMs = state.clockMs - container.sinceMs;
  const run = { container: container.id, request: spec.id, index, reason, exitCode, message, ranMs };
  holder.undecided = (holder.undecided ?? new Map()).set(container.id, run);
  application.retrying.add(holder);
  effects.undecided?.(request, run);
}

export function scheduleRetry(state: State, event: RetryScheduled, effects: Effects): void {
  const request = requestOf(state, event);
  planRun(state, request, takeUndecided(request, event.container), event.retry);
  noteRetries(request, effects);
}

export function declineRetry(state: State, event: RetryDeclined, effects: Effects): void {
  const holder = firstOfGang(requestOf(state, event));
  const index = takeUndecided(holder, event.container);
  if (holder.gang === null) holder.tries?.delete(index);
  noteRetries(holder, effects);
}

export function breakGang(state: State, event: GangBroken, effects: Effects): void {
  const first = requestOf(state, event);
  const gang = present(first.gang, "the gang");
  gang.broken = true;
  first.undecided = null;
  if (event.retry === null) first.tries?.delete(0);
  else planRun(state, first, 0, event.retry);
  for (const { containers } of gang.requests) {
    for (const member of containers) stopContainer(state, member, "KILLED", event.message, effects);
  }
  noteRetries(first, effects);
}

export function retryRequest(state: State, event: RequestRetried, effects: Effects): void {
  const request = requestOf(state, event);
  request.reopened ??= new Set();
  for (const index of event.indexes) {
    request.retries?.delete(index);
    request.reopened.add(index);
  }
  setOpen(state, request, request.open + event.indexes.length, effects);
  noteRetries(request, effects);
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

/** Returns the container's index. */
function takeUndecided(holder: LiveRequest, container: number): number {
  const { index } = present(holder.undecided?.get(container), "an undecided end");
  holder.undecided?.delete(container);
  if (holder.undecided?.size === 0) holder.undecided = null;
  return index;
}

function planRun(state: State, holder: LiveRequest, index: number, { delayMs, failures, streak }: Retry): void {
  const runs = (holder.tries?.get(index)?.runs ?? 0) + 1;
  holder.tries = (holder.tries ?? new Map()).set(index, { runs, failures, streak });
  holder.retries = (holder.retries ?? new Map()).set(index, state.clockMs + delayMs);
}

function noteRetries(holder: LiveRequest, effects: Effects): void {
  if (holder.retries?.size || holder.undecided !== null) effects.demand?.(holder);
  else dropRetries(holder, effects);
}
