import type { Effects } from "../evolve/effects.js";
import { beginBatch, evolve } from "../evolve/evolve.js";
import { nodesOf } from "../evolve/preemptions.js";
import { requestOf } from "../evolve/requests.js";
import type { Batch, Event, Retry } from "../messages.generated.js";
import { add, dominantShare, nothing } from "../model/amounts.js";
import { masterOf } from "../model/application-kinds.js";
import { firstOfGang, type LiveRequest } from "../model/applications.js";
import type { Preemption } from "../model/kept-room.js";
import type { Node } from "../model/nodes.js";
import { type EndedRun, triesOf } from "../model/runs.js";
import type { State } from "../model/state.js";

/**
 * Batches of format 1 do not log retries, broken gangs, a job's failure, forgetting, or what becomes of the victims of
 * a withdrawn preemption. Those followed from the rules below, and this file supplies them as events.
 *
 * The rules and numbers here are frozen: they say what stored logs mean. They resemble the committer's policy, and must
 * share no code with it, because that policy may change.
 */

/** A master's idle requests were cut back to this many whenever they passed twice as many. */
export const format1IdleRequests = 1_000;

/** Begins the batch, and returns the function that applies each of its events together with what the event implies. */
export function beginFormat1Batch(state: State, batch: Batch, observer: Effects): (event: Event) => void {
  const supply = (events: readonly Event[]): void => {
    for (const event of events) evolve(state, event, effects);
  };
  // Format 1 decided in the middle of an event, as after each container of a lost node, and the numbers of orders and
  // notices depend on that. So the implied events are applied from within these effects, not after the event.
  const effects: Required<Effects> = {
    undecided: (request, run) => supply(afterEnd(request, run)),
    idle: (request) => supply(afterIdle(request)),
    withdrawn: (preemption) => supply([afterWithdrawal(preemption)]),
    notice: (application, notice) => observer.notice?.(application, notice),
    order: (node, order) => observer.order?.(node, order),
    granted: (container) => observer.granted?.(container),
    changed: (container) => observer.changed?.(container),
    ended: (container, ending) => observer.ended?.(container, ending),
    held: (node) => observer.held?.(node),
    demand: (request) => observer.demand?.(request),
    upstreamEnded: (application) => observer.upstreamEnded?.(application),
    finished: (application, event) => observer.finished?.(application, event),
  };
  const isNewMinute = Math.floor(batch.clockMs / 60_000) > Math.floor(state.clockMs / 60_000);
  beginBatch(state, batch);
  if (isNewMinute) supply([{ type: "TombstonesForgotten", throughMs: batch.clockMs - 7_200_000 }]);
  return (event) => {
    if (event.type === "RequestRejected") {
      supply(failure(requestOf(state, event), null, `${event.count} of ${event.request} rejected: ${event.message}`));
    }
    evolve(state, event, effects);
  };
}

function afterEnd(request: LiveRequest, run: EndedRun): Event[] {
  const { spec, gang, cancelled } = request;
  const { container, index, reason, exitCode, message } = run;
  const about = { application: request.application.id, request: spec.id, container };
  if (reason === "COMPLETED" && cancelled) return [{ type: "RetryDeclined", ...about }];

  const failed = reason === "FAILED" || reason === "OUT_OF_MEMORY" || reason === "TIME_LIMIT";
  const { failures, streak } = triesOf(request, index);
  const events: Event[] = [];
  let retry: Retry | null = null;
  if (cancelled || (failed && !spec.service && failures >= spec.retries)) {
    const how = `${reason}${exitCode === null ? "" : ` with status ${exitCode}`}${message && `: ${message}`}`;
    if (failed) events.push(...failure(request, exitCode, `index ${index} of ${spec.id} ended as ${how}`));
  } else if (failed || reason === "COMPLETED") {
    const quickEnds = run.ranMs >= 600_000 ? 1 : streak + 1;
    const delayMs = Math.min(60_000, 1_000 * 2 ** (quickEnds - 1));
    retry = { delayMs, failures: failures + Number(failed), streak: quickEnds, losses: 0, failedOn: [] };
  } else {
    retry = { delayMs: 0, failures, streak, losses: 0, failedOn: [] };
  }

  if (gang !== null) {
    const why = `member ${index} of ${spec.id} in its gang ended as ${reason}`;
    events.push({
      type: "GangBroken",
      application: about.application,
      request: firstOfGang(request).spec.id,
      message: why,
      retry,
    });
  } else {
    events.push(retry === null ? { type: "RetryDeclined", ...about } : { type: "RetryScheduled", ...about, retry });
  }
  return events;
}

function failure({ job, application }: LiveRequest, exitCode: number | null, message: string): Event[] {
  if (job === null || job.failure !== null) return [];
  return [{ type: "JobFailed", application: application.id, exitCode, message }];
}

function afterIdle({ application }: LiveRequest): Event[] {
  const idle = masterOf(application)?.idle;
  if (idle === undefined || idle.size <= 2 * format1IdleRequests) return [];
  const requests = [...idle].slice(0, -format1IdleRequests).map(({ spec }) => spec.id);
  return [{ type: "RequestsForgotten", application: application.id, requests }];
}

function afterWithdrawal(withdrawn: Preemption): Event {
  const heir = nodesOf(withdrawn).find((node) => lacksRoom(node, withdrawn))?.preemptions[0];
  return { type: "VictimsSettled", handovers: heir === undefined ? [] : [{ preemption: withdrawn.id, heir: heir.id }] };
}

function lacksRoom(node: Node, withdrawn: Preemption): boolean {
  if (node.preemptions.length === 0) return false;
  const needed = nothing();
  for (const { opportunistic, warning, request } of node.containers) {
    if (!opportunistic && (warning === null || warning.preemption === withdrawn)) add(needed, request.size, 1);
  }
  for (const spot of node.preemptions.flatMap(({ spots }) => spots)) {
    if (spot.node === node) add(needed, spot.request.size, 1);
  }
  return dominantShare(needed, node.capacity) > 1 + 1e-9;
}
