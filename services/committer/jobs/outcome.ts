import type { Event } from "../../core/messages.generated.js";
import type { Job } from "../../core/model/application-kinds.js";
import type { Application, LiveRequest } from "../../core/model/applications.js";

/** When a job is over, and how it ended. */

/** Only a job's own requests can fail it, and its first failure is the one that it finishes with. */
export function failJob({ job, application }: LiveRequest, exitCode: number | null, message: string): Event[] {
  if (job === null || job.failure !== null) return [];
  return [{ type: "JobFailed", application: application.id, exitCode, message }];
}

/** Ends a job whose own work is over. */
export function concludeJob({ id, kind, live, waiting }: Application, job: Job): Event[] {
  const { requests, retrying, withholding, failure } = job;
  if (retrying.size + withholding.size > 0) return [];
  const ending = {
    application: id,
    outcome: failure ? "FAILED" : "SUCCEEDED",
    message: failure?.message ?? "",
  } as const;
  if (live + waiting.size === 0)
    return [{ type: "ApplicationFinished", ...ending, exitCode: failure?.exitCode ?? null }];
  if (kind.type === "job" || requests.some(({ open, containers }) => open + containers.size > 0)) return [];
  // Only what its master asked for is left. That master has no timeout, and has ended with the job's containers.
  return [{ type: "ApplicationStopped", ...ending, author: null }];
}
