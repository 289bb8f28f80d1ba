import type { Effects, Ending } from "../effects.js";
import { present } from "../errors.js";
import type { EndReason, GangRetried, RequestRetried } from "../messages.generated.js";
import { type Container, firstOfGang, type State } from "../state.js";
import { dropRetries, requestOf, setOpen } from "./requests.js";

/**
 * What a job does when one of its containers ends. Old logs are replayed through these rules, so a change to what
 * is retried needs a new field in the request or the event.
 */

const firstBackOffMs = 1_000;
const longestBackOffMs = 60_000;
/** A run of this length starts the back-off afresh. */
const healthyRunMs = 600_000;

const failures: ReadonlySet<EndReason> = new Set(["FAILED", "OUT_OF_MEMORY", "TIME_LIMIT"]);

/** Plans the container's next run, or records the job's failure. Returns whether the rest of its gang must stop. */
export function planRetry(state: State, container: Container, ending: Ending, effects: Effects): boolean {
  const { request } = container;
  const { application, spec, gang } = request;
  const holder = firstOfGang(request);
  const index = gang === null ? container.index : 0;
  if (application.stopping !== null || gang?.broken) return false;

  const released = ending.reason === "RELEASED" || container.stopping?.reason === "RELEASED";
  if (released || (ending.reason === "COMPLETED" && (!spec.service || request.cancelled))) {
    if (gang === null) request.tries?.delete(index);
    return false;
  }
  if (gang !== null) gang.broken = true;
  const failed = failures.has(ending.reason);
  const tries = holder.tries?.get(index) ?? { runs: 0, failures: 0, streak: 0 };
  if (request.cancelled || (failed && !spec.service && tries.failures >= spec.retries)) {
    holder.tries?.delete(index);
    if (failed) application.failure ??= { exitCode: ending.exitCode, message: describe(container, ending) };
    return true;
  }

  tries.runs++;
  if (failed) tries.failures++;
  let delayMs = 0;
  if (failed || ending.reason === "COMPLETED") {
    tries.streak = state.clockMs - container.sinceMs >= healthyRunMs ? 1 : tries.streak + 1;
    delayMs = Math.min(longestBackOffMs, firstBackOffMs * 2 ** (tries.streak - 1));
  }
  holder.tries = (holder.tries ?? new Map()).set(index, tries);
  holder.retries = (holder.retries ?? new Map()).set(index, state.clockMs + delayMs);
  application.retrying.add(holder);
  effects.demand?.(holder);
  return true;
}

export function retryRequest(state: State, event: RequestRetried, effects: Effects): void {
  const request = requestOf(state, event);
  request.reopened ??= new Set();
  for (const index of event.indexes) {
    request.retries?.delete(index);
    request.reopened.add(index);
  }
  setOpen(state, request, request.open + event.indexes.length, effects);
  if (!request.retries?.size) dropRetries(request, effects);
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

function describe({ request, index }: Container, { reason, exitCode, message }: Ending): string {
  const status = exitCode === null ? "" : ` with status ${exitCode}`;
  return `index ${index} of ${request.spec.id} ended as ${reason}${status}${message && `: ${message}`}`;
}
