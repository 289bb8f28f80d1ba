import { IndexSet } from "../collections/index-set.js";
import { present } from "../errors.js";
import type {
  GangBroken,
  GangRetried,
  RequestRetried,
  Retry,
  RetryDeclined,
  RetryScheduled,
} from "../messages.generated.js";
import type { LiveRequest } from "../model/applications.js";
import { noTries, type Tries, triesOf } from "../model/runs.js";
import type { State } from "../model/state.js";
import { wantedOf } from "../model/withholding.js";
import { stopContainer } from "./containers.js";
import type { Effects } from "./effects.js";
import { requestOf, setWanted } from "./requests.js";
import { dropRetries, noteRetries, runsOf } from "./runs.js";

/** Applies what the committer has decided about runs that ended: to repeat them, when, or not at all. */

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
  request.reopened ??= new IndexSet();
  for (const index of event.indexes) {
    request.runs?.retries.delete(index);
    request.reopened.add(index);
  }
  setWanted(state, request, wantedOf(request) + event.indexes.length, effects);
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
    if (request.stage !== null) request.stage.uncompleted = request.spec.count;
    setWanted(state, request, request.spec.count, effects);
  }
  dropRetries(first, effects);
}

/** Returns the container's index. */
function takeUndecided(request: LiveRequest, container: number): number {
  const { undecided } = request.gang ?? runsOf(request);
  const { index } = present(undecided.get(container), "an undecided end");
  undecided.delete(container);
  return index;
}

function afterRun({ runs }: Tries, { failures, streak, losses, failedOn }: Retry): Tries {
  return { runs: runs + 1, failures, streak, losses, failedOn };
}
