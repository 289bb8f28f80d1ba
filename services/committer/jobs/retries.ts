import { present } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import type { EndReason, Event, Retry } from "../../core/messages.generated.js";
import { firstOfGang, type LiveRequest } from "../../core/model/applications.js";
import { type EndedRun, nextRetryMs, triesOf } from "../../core/model/runs.js";
import { failJob } from "./outcome.js";

/** The retry policy: whether, and when, a job runs an ended container again. Changing it does not affect stored logs. */

const firstBackOffMs = 1_000;
const longestBackOffMs = 60_000;
/** A run of this length starts the back-off afresh. */
const healthyRunMs = 600_000;
const indexesPerEvent = 20_000;
/** How many of the nodes where it has failed a retry takes last. */
const nodesRemembered = 8;

/** The ends that count against a request's `retries`. The others are the cluster's doing. */
const failures: ReadonlySet<EndReason> = new Set(["FAILED", "OUT_OF_MEMORY", "TIME_LIMIT"]);

export function decideEnd(request: LiveRequest, run: EndedRun): Event[] {
  const { application, spec, gang, cancelled } = request;
  const about = { application: application.id, request: spec.id, container: run.container };
  if (cancelled && run.reason === "COMPLETED") return [{ type: "RetryDeclined", ...about }];

  const retry = cancelled || !run.retriable ? null : nextRun(request, run);
  const fatal = failures.has(run.reason) || (run.reason === "NODE_LOST" && !cancelled);
  const failure = retry === null && fatal ? failJob(request, run.exitCode, describeEnd(run)) : [];
  if (gang !== null) {
    const message = `member ${run.index} of ${spec.id} in its gang ended as ${run.reason}`;
    return [
      { type: "GangBroken", application: application.id, request: firstOfGang(request).spec.id, message, retry },
      ...failure,
    ];
  }
  return [
    retry === null ? { type: "RetryDeclined", ...about } : { type: "RetryScheduled", ...about, retry },
    ...failure,
  ];
}

/** When the request's next scheduled retry can be asked for. A gang's waits until its last member has ended. */
export function retryDueMs(request: LiveRequest): number {
  return request.gang?.requests.some(({ containers }) => containers.size > 0) ? Infinity : nextRetryMs(request);
}

/** Asks again for what is due, or for as much of it as one event holds. */
export function retryNow(request: LiveRequest, clockMs: number): Event[] {
  const about = { application: request.application.id, request: request.spec.id };
  if (request.gang !== null) return [{ type: "GangRetried", ...about }];
  const due = [...present(request.runs, "the runs").retries].filter(([, dueMs]) => dueMs <= clockMs);
  return [{ type: "RequestRetried", ...about, indexes: due.slice(0, indexesPerEvent).map(([index]) => index) }];
}

function nextRun(request: LiveRequest, { index, node, reason, ranMs }: EndedRun): Retry | null {
  const { service, retries, onNodeLost } = request.spec;
  const before = triesOf(request, index);
  const failed = failures.has(reason);
  const lost = reason === "NODE_LOST";
  if (lost && onNodeLost === "FAIL") return null;
  if (!service && ((failed && before.failures >= retries) || (lost && before.losses >= limits.lostRuns))) return null;
  const counts = { failures: before.failures + Number(failed), losses: before.losses + Number(lost) };
  const failedOn =
    failed || lost
      ? [...before.failedOn.filter((name) => name !== node), node].slice(-nodesRemembered)
      : before.failedOn;
  if (!failed && !lost && reason !== "COMPLETED") return { delayMs: 0, streak: before.streak, ...counts, failedOn };
  const streak = ranMs >= healthyRunMs ? 1 : before.streak + 1;
  // One loss is most likely the node's doing. Several in a row suggest that the work brings its nodes down.
  const delayMs = backOffMs(lost ? streak - 1 : streak);
  return { delayMs, streak, ...counts, failedOn };
}

function backOffMs(streak: number): number {
  return streak === 0 ? 0 : Math.min(longestBackOffMs, firstBackOffMs * 2 ** (streak - 1));
}

export function describeEnd({ request, index, reason, exitCode, message }: EndedRun): string {
  const status = exitCode === null ? "" : ` with status ${exitCode}`;
  return `index ${index} of ${request} ended as ${reason}${status}${message && `: ${message}`}`;
}
