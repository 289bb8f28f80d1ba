import { limits } from "../../core/limits.js";
import type { Call, Event, Submit, Upstream } from "../../core/messages.generated.js";
import type { Application } from "../../core/model/applications.js";
import type { Deferral } from "../../core/model/withholding.js";
import { describeProblem } from "../../core/validation/problem.js";
import { nextTime, scheduleProblem } from "../../formats/cron.js";
import type { Context, Refusal } from "../decide/context.js";

/** Jobs that wait before they begin: for other applications, for a time, or as a schedule. */

/** What a run's id adds to its schedule's: the time, and a number if that id is taken. */
const runSuffixLength = 24;

/** The event that makes a new job wait, if it must. To be called before the job is opened, which may take an id over. */
export function deferralFor(context: Context, call: Call, submit: Submit): Event[] | Refusal {
  const { state, draft } = context;
  const { after, afterAny, beginAtMs, schedule } = submit.settings;
  if (after.length + afterAny.length === 0 && beginAtMs === 0 && schedule === "") return [];
  const deferred = { type: "JobDeferred", application: call.application } as const;
  if (schedule !== "") {
    const fromMs = Math.max(draft.timeMs, beginAtMs - 1);
    const problem = scheduleProblem(submit.settings, fromMs);
    if (problem !== null) return invalid(describeProblem(problem));
    const longest = limits.idLength - runSuffixLength;
    if (call.application.length > longest) return invalid(`a schedule's id has at most ${longest} characters`);
    return [{ ...deferred, upstream: [], untilAtMs: nextTime(submit.settings, fromMs), groups: call.groups }];
  }

  const told = new Map(submit.upstream.map(({ application, succeeded }) => [application, succeeded]));
  const upstream: Upstream[] = [];
  for (const id of new Set([...after, ...afterAny])) {
    const open = state.applications.get(id);
    const tombstone = state.tombstones.get(id);
    if (open?.settings.schedule) return invalid(`${id} is a schedule, which does not end; name one of its runs`);
    if (open !== undefined) upstream.push({ application: id, outcome: null });
    else if (tombstone?.nonce) upstream.push({ application: id, outcome: tombstone.outcome });
    else if (told.has(id)) upstream.push({ application: id, outcome: told.get(id) ? "SUCCEEDED" : "FAILED" });
    else return { reason: "UNKNOWN_APPLICATION", message: unknown(id) };
  }
  return [{ ...deferred, upstream, untilAtMs: beginAtMs || null, groups: [] }];
}

/** Begins a job that is no schedule, or ends it if it never can. */
export function decideBeginning({ id, settings }: Application, deferral: Deferral, timeMs: number): Event[] {
  for (const other of settings.after) {
    const outcome = deferral.upstream.get(other);
    if (outcome === null || outcome === "SUCCEEDED") continue;
    const message = `it was skipped, because ${other} ${outcome === "KILLED" ? "was killed" : "failed"}`;
    return [{ type: "ApplicationStopped", application: id, author: null, outcome: "FAILED", message }];
  }
  const waits = (deferral.untilAtMs ?? 0) > timeMs || [...deferral.upstream.values()].includes(null);
  return waits ? [] : [{ type: "JobBegan", application: id }];
}

function invalid(message: string): Refusal {
  return { reason: "INVALID", message };
}

function unknown(id: string): string {
  const hours = (2 * limits.repeatWindowMs) / 3_600_000;
  return `the job waits for ${id}, which is not open and has not ended in the last ${hours} hours. If it ended earlier, submit through a gateway, or give its outcome in upstream`;
}
