import { isLifeRevoked } from "../../auth/trust.js";
import { present } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import type { Submit } from "../../core/messages.generated.js";
import type { Job } from "../../core/model/application-kinds.js";
import type { Application } from "../../core/model/applications.js";
import type { State } from "../../core/model/state.js";
import type { Deferral } from "../../core/model/withholding.js";
import { nextTime, scheduleProblem } from "../../formats/cron.js";
import { open } from "../decide/calls.js";
import { type Context, clip } from "../decide/context.js";
import { decisionBytes } from "../draft.js";
import { checkTeamSchedule } from "../teams/bindings.js";

/**
 * Submits a schedule's run for the time that is due. The run and the move to the next time are in one batch, so each
 * time fires once, whoever leads.
 */
export function fireSchedule(context: Context, application: Application, job: Job, deferral: Deferral): void {
  const { state, draft, emit } = context;
  const { id, settings } = application;
  const dueAtMs = present(deferral.untilAtMs, "a schedule's next time");
  const fromMs = Math.max(dueAtMs, draft.timeMs - limits.scheduleCatchUpMs);
  // A committer whose Node.js is older than the last one's may lack the time zone.
  const problem = scheduleProblem(settings, fromMs);
  const nextAtMs = problem === null ? nextTime(settings, fromMs) : null;

  draft.boundary();
  draft.makeRoom(decisionBytes);
  const run = runIdOf(state, id, dueAtMs);
  const skipped = whySkipped(state, application, job, deferral) ?? submitRun(context, application, job, run);
  const outcome = skipped === null ? { run, message: "" } : { run: null, message: clip(skipped, limits.messageLength) };
  emit({ type: "ScheduleFired", application: id, dueAtMs, ...outcome, nextAtMs });
  if (problem === null) return;
  emit({ type: "ApplicationStopped", application: id, author: null, outcome: "FAILED", message: problem.message });
}

function whySkipped(
  state: State,
  application: Application,
  { heldBy }: Job,
  { lastRun, groups }: Deferral,
): string | null {
  const { id, user, settings, openedAtMs } = application;
  if (heldBy !== null) return `${heldBy} holds the schedule`;
  // A run is a new application, whose containers would get tokens that the revocation does not cover.
  if (isLifeRevoked(state, { application: id, user, openedAtMs })) {
    return `the tokens of ${user} have been revoked since the schedule was submitted`;
  }
  const forbidden = checkTeamSchedule(state, application, groups);
  if (forbidden !== null) return forbidden.message;
  const overlaps = settings.overlap === "SKIP" && state.applications.get(lastRun ?? "")?.settings.runOf === id;
  return overlaps ? `${lastRun} has not ended` : null;
}

/** The run is admitted as its owner's submission would be now. Returns the cause if it is refused. */
function submitRun(context: Context, application: Application, job: Job, run: string): string | null {
  const { id, user, settings, ordinal } = application;
  const body: Submit = {
    type: "Submit",
    nonce: `schedule ${ordinal}`,
    sentAtMs: context.draft.timeMs,
    settings: { ...settings, schedule: "", timeZone: "UTC", overlap: "SKIP", beginAtMs: 0, runOf: id },
    upstream: [],
    requests: job.requests.map(({ spec }) => spec),
  };
  context.senderFormat = application.replyFormat;
  const call = { application: run, user, groups: job.deferral?.groups ?? [], proxy: null, body };
  return open(context, call, body)?.message ?? null;
}

/** Such as `nightly-20300131T0200Z`. Anyone may have taken that id, and must not stop the run by it. */
function runIdOf({ applications, tombstones }: State, schedule: string, dueAtMs: number): string {
  const plain = `${schedule}-${new Date(dueAtMs).toISOString().slice(0, 16).replace(/[-:]/g, "")}Z`;
  let id = plain;
  for (let number = 2; applications.has(id) || tombstones.has(id); number++) id = `${plain}-${number}`;
  return id;
}
