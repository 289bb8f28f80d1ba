import type { ApplicationSummary, Reason } from "../../api/types.js";
import type { ApplicationSettings } from "../../core/messages.generated.js";
import { jobOf } from "../../core/model/application-kinds.js";
import type { Application, LiveRequest } from "../../core/model/applications.js";
import { type Deferral, hasEnded, unaskedOf } from "../../core/model/withholding.js";
import { formatWhen } from "../when.js";
import { listed, sentence } from "../wording.js";

/** How work is shown that waits for other work or for a time, and so asks for no containers yet. */

/** A schedule's requests are only the pattern of its runs. */
export function withheldOf(request: LiveRequest): number {
  return request.application.settings.schedule === "" ? unaskedOf(request) : 0;
}

export function withheldIn(application: Application): number {
  let count = 0;
  for (const request of jobOf(application)?.withholding ?? []) count += withheldOf(request);
  return count;
}

/** `deferral` is null once the application is ending. */
export function originView(
  { rerunOf, runOf, schedule: cron, timeZone }: ApplicationSettings,
  deferral: Deferral | null,
): Pick<ApplicationSummary, "rerunOf" | "runOf" | "schedule"> {
  const [nextAtMs, lastRun] = [deferral?.untilAtMs ?? null, deferral?.lastRun ?? null];
  return {
    rerunOf: rerunOf || null,
    runOf: runOf || null,
    schedule: cron === "" ? null : { cron, timeZone, nextAtMs, lastRun },
  };
}

export function withheldReasons(application: Application): Reason[] {
  const job = jobOf(application);
  if (job === null || application.stopping !== null) return [];
  if (job.heldBy !== null) {
    const message = `Held by ${job.heldBy}. To let it start: heddle release ${application.id}`;
    return [{ request: null, count: withheldIn(application), cause: "HELD", message, sinceAtMs: null }];
  }
  if (job.deferral !== null) {
    const whole = { request: null, count: withheldIn(application), sinceAtMs: application.openedAtMs };
    return deferralCauses(application, job.deferral).map((cause) => ({
      ...whole,
      ...cause,
      message: sentence(cause.message),
    }));
  }
  return [...job.withholding].flatMap((request): Reason[] => {
    const count = unaskedOf(request);
    const cause = dependencyCause(request);
    if (cause === null) return [];
    return [
      {
        request: request.spec.id,
        count,
        cause: "DEPENDENCY",
        message: sentence(`${request.spec.count === 1 ? "" : `${count} `}waiting ${cause}`),
        sinceAtMs: null,
      },
    ];
  });
}

/** Of one request, in a few words. */
export function withholdingCause(request: LiveRequest): string {
  if (request.job?.heldBy) return `${request.job.heldBy} holds its job`;
  const deferral = request.job?.deferral;
  const causes = deferral ? deferralCauses(request.application, deferral).map(({ message }) => message) : [];
  return causes.join("; ") || `it waits ${dependencyCause(request) ?? "to be released"}`;
}

function deferralCauses({ settings }: Application, deferral: Deferral): Pick<Reason, "cause" | "message">[] {
  const { upstream, untilAtMs, lastRun } = deferral;
  const time = untilAtMs === null ? null : formatWhen({ timeMs: untilAtMs });
  if (settings.schedule !== "") {
    const next = time === null ? "it has no further run" : `its next run is at ${time}`;
    return [{ cause: "SCHEDULE", message: `${next}${lastRun === null ? "" : `, and its last was ${lastRun}`}` }];
  }
  const awaited = awaitedIn(settings, (id) => upstream.get(id) === null, "succeed");
  return [
    ...(awaited.length > 0 ? [{ cause: "DEPENDENCY", message: `it waits ${awaited.join(", and ")}` }] : []),
    ...(time === null ? [] : [{ cause: "BEGIN_TIME", message: `it does not begin before ${time}` }]),
  ];
}

function dependencyCause({ application, spec, stage }: LiveRequest): string | null {
  const isUnended = (id: string): boolean => {
    const other = application.requests.get(id);
    return other !== undefined && !hasEnded(other);
  };
  const awaited = stage?.blocked ? awaitedIn(spec, isUnended, "complete") : [];
  if (stage?.unreleased?.size) awaited.push(`for the same index of ${listed(spec.afterEach.filter(isUnended))}`);
  return awaited.join(", and ") || null;
}

function awaitedIn(
  { after, afterAny }: Pick<ApplicationSettings, "after" | "afterAny">,
  isUnended: (id: string) => boolean,
  success: string,
): string[] {
  const phrase = (ids: readonly string[], verb: string): string[] => {
    const unended = ids.filter(isUnended);
    return unended.length > 0 ? [`for ${listed(unended)} to ${verb}`] : [];
  };
  return [...phrase(after, success), ...phrase(afterAny, "end")];
}
