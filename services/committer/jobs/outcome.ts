import type { Event } from "../../core/messages.generated.js";
import type { Application, LiveRequest } from "../../core/state.js";

/** When a job is over, and how it ended. */

/** Only a job's own requests can fail it, and its first failure is the one that it finishes with. */
export function failJob({ retried, application }: LiveRequest, exitCode: number | null, message: string): Event[] {
  if (!retried || application.failure !== null) return [];
  return [{ type: "JobFailed", application: application.id, exitCode, message }];
}

/** The event that ends a job whose own work is over, or null while it goes on. */
export function concludeJob(application: Application): Event | null {
  const { id, failure, retrying, live, waiting } = application;
  if (retrying.size > 0) return null;
  const ending = {
    application: id,
    outcome: failure ? "FAILED" : "SUCCEEDED",
    message: failure?.message ?? "",
  } as const;
  if (live + waiting.size === 0) return { type: "ApplicationFinished", ...ending, exitCode: failure?.exitCode ?? null };
  // A master in a job's container has no timeout, so what it asked for ends when the job's own work has ended.
  if (application.outbox === null || hasOwnWork(application)) return null;
  return { type: "ApplicationStopped", ...ending, author: null };
}

function hasOwnWork({ requests }: Application): boolean {
  for (const { retried, open, containers } of requests.values()) {
    // The job's own requests came first.
    if (!retried) break;
    if (open + containers.size > 0) return true;
  }
  return false;
}
