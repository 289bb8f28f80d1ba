import type { Reason, WhyView } from "../../api/types.js";
import { jobOf } from "../../core/model/application-kinds.js";
import { type Application, firstOfGang, type LiveRequest, preemptionsFor } from "../../core/model/applications.js";
import { nextRetryMs } from "../../core/model/runs.js";
import type { State } from "../../core/model/state.js";
import { type Forecast, Forecaster, noForecast } from "../../core/reservations/forecast.js";
import { formatDuration } from "../../formats/units.js";
import { counted, listed, sentence, sizeInWords } from "../wording.js";
import { clockAt, momentOf, wallTimeOf } from "./amounts.js";
import { applicationState, applicationSummary, isQueued, retryingOf } from "./applications.js";
import { runningCount, waitingCount } from "./counts.js";
import { describeLine } from "./line.js";
import { serviceReasons } from "./services.js";
import { withheldReasons } from "./withheld.js";

export const mostReasons = 200;

type Wait = Pick<Reason, "cause" | "message">;
/** Stands in for an allocator that has not given its reason. */
export type Predictor = (request: LiveRequest, forecast: Forecast) => Wait;

/** `nowMs` is the wall time asked about, which is later than the last batch if nothing has happened since. */
export function whyView(
  state: State,
  application: Application,
  nowMs: number,
  { predict, forecasts = true }: { predict?: Predictor; forecasts?: boolean } = {},
): WhyView {
  const forecaster = new Forecaster(state, clockAt(state, nowMs));
  const left = (dueMs: number): string =>
    formatDuration(Math.max(1, Math.ceil((wallTimeOf(state, dueMs) - Math.max(nowMs, state.timeMs)) / 1000)) * 1000);
  const reasons = [
    ...[...application.waiting].map((request, i) => {
      const forecast = forecasts && i < mostReasons ? forecaster.forecast(request) : noForecast;
      const wait = request.wait ?? firstOfGang(request).wait ?? (i < mostReasons ? predict?.(request, forecast) : null);
      return waitOf(state, request, wait ?? null, forecast, left);
    }),
    ...[...(jobOf(application)?.retrying ?? [])].flatMap((request) => backOffOf(request, left)),
    ...(application.liveOpportunistic > 0 ? [...application.requests.values()].flatMap(onNodesOf) : []),
    ...serviceReasons(application),
    ...withheldReasons(application),
    ...stoppingOf(application),
  ];
  if (state.expiryPaused && application.live > 0) {
    const message = "Many nodes fell silent at once, so none is declared lost for now, and their containers stay.";
    reasons.push({ request: null, count: application.live, cause: "EXPIRY_PAUSED", message, sinceAtMs: null });
  }
  return {
    ...momentOf(state),
    application: application.id,
    state: applicationState(application),
    summary: summaryOf(application, reasons),
    reasons: reasons.slice(0, mostReasons),
    moreReasons: Math.max(0, reasons.length - mostReasons),
  };
}

function summaryOf(application: Application, reasons: readonly Reason[]): string {
  const { id, state, schedule, ...counts } = applicationSummary(application);
  const [running, waiting] = [runningCount(counts), waitingCount(counts)];
  if (state === "STOPPING") return `${id} is stopping`;
  if (schedule !== null) return `${id} is a schedule`;
  const has = running > 0 ? `has ${counted(running, "container")} running` : "has no container running";
  if (waiting > 0)
    return running > 0 ? `${id} ${has} and ${waiting} waiting` : `${id} has ${counted(waiting, "container")} waiting`;
  return reasons.length > 0 ? `${id} ${has}` : `${id} is not waiting: it ${has}`;
}

function waitOf(
  state: State,
  request: LiveRequest,
  logged: Wait | null,
  forecast: Forecast,
  left: (dueMs: number) => string,
): Reason {
  const { open, spec, containers } = request;
  const first = firstOfGang(request);
  let wait = logged;
  let { startMs } = forecast;
  // The state knows this before any allocator reports it, and for certain.
  if (spec.maxRunning !== null && containers.size >= spec.maxRunning) {
    wait = { cause: "LIMIT", message: `it has reached its maxRunning of ${spec.maxRunning}` };
  }
  const notes: string[] = [];
  const victims = preemptionsFor(request).flatMap((preemption) => [...preemption.victims]);
  if (victims.length > 0) {
    const dueMs = victims.reduce((latest, { warning }) => Math.max(latest, warning?.dueMs ?? 0), 0);
    const owners = listed([...new Set(victims.map((victim) => victim.request.application.id))]);
    const when = victims.every(({ stopping }) => stopping !== null) ? "now" : `within ${left(dueMs)}`;
    startMs = dueMs;
    notes.push(`${counted(victims.length, "container")} of ${owners} will be preempted for it ${when}`);
  }
  const reservation = state.reservations.get(first);
  if (reservation !== undefined) {
    const nodes = listed([...reservation.spots.keys()].map(({ name }) => name));
    notes.push(`room on ${nodes} is reserved for it`);
  }
  const causes =
    wait === null || (wait.cause === "PREEMPTING" && victims.length > 0) ? [...notes] : [wait.message, ...notes];
  const { ahead } = forecast;
  const isInLine = ahead !== null && causes.length > 0 && wait?.cause !== "NEVER_FITS" && victims.length === 0;
  if (isInLine) causes.push(...describeLine(state, first, ahead, startMs === null ? null : left(startMs)));
  const whole = Math.max(open, request.nextIndex + open - (request.reopened?.size ?? 0));
  const size = sizeInWords(spec.size);
  const wanted = whole === 1 ? `waiting for ${size}` : `${open} of ${whole} waiting for ${size} each`;
  if (wait?.cause === "NEVER_FITS") causes.unshift("it cannot start on the cluster as it is now");
  if (causes.length === 0) causes.push("the scheduler has not looked at it yet");
  return {
    request: spec.id,
    count: open,
    cause: wait?.cause ?? (victims.length > 0 ? "PREEMPTING" : notes.length > 0 ? "NO_ROOM" : "PENDING"),
    message: wait?.cause === "FITS" ? sentence(wait.message) : [wanted, ...causes].map(sentence).join(" "),
    sinceAtMs: wallTimeOf(state, request.waitingSinceMs),
    ...(ahead !== null && wait?.cause !== "NEVER_FITS" && { placeInLine: ahead.length + 1 }),
    ...(startMs !== null && { expectedStartAtMs: Math.ceil(wallTimeOf(state, startMs)) }),
  };
}

function backOffOf(request: LiveRequest, left: (dueMs: number) => string): Reason[] {
  const dueMs = nextRetryMs(request);
  if (dueMs === Infinity) return [];
  const count = retryingOf(request);
  const message =
    request.gang === null
      ? `${count} ended and will run again, the next within ${left(dueMs)}.`
      : `Its gang will run again once every member has ended, in ${left(dueMs)} at the earliest.`;
  return [{ request: request.spec.id, count, cause: "BACK_OFF", message, sinceAtMs: null }];
}

function onNodesOf({ spec, containers }: LiveRequest): Reason[] {
  const all = containers.toArray().filter(({ opportunistic, stopping }) => opportunistic && stopping === null);
  const queued = all.filter(isQueued);
  const groups = [
    { cause: "QUEUED", members: queued, text: "waiting, as opportunistic work, for idle resources on" },
    { cause: "PROMOTION", members: all.filter(({ promoting }) => promoting), text: "waiting to become guaranteed on" },
  ];
  return groups
    .filter(({ members }) => members.length > 0)
    .map(({ cause, members, text }) => ({
      request: spec.id,
      count: members.length,
      cause,
      message: `${members.length} of ${containers.size} ${text} ${listed([...new Set(members.map(({ node }) => node.name))])}.`,
      sinceAtMs: cause === "QUEUED" ? (members[0]?.grantedAtMs ?? null) : null,
    }));
}

function stoppingOf({ stopping, live }: Application): Reason[] {
  if (stopping === null) return [];
  const message = `It ends as ${stopping.outcome} once its nodes confirm the end of ${counted(live, "container")}.`;
  return [{ request: null, count: live, cause: "STOPPING", message, sinceAtMs: null }];
}
