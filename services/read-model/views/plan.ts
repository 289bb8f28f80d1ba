import type { PlannedStart, PlanView } from "../../api/types.js";
import { limits } from "../../core/limits.js";
import { add, nothing } from "../../core/model/amounts.js";
import { jobOf } from "../../core/model/application-kinds.js";
import { type Application, gangOf, type LiveRequest } from "../../core/model/applications.js";
import type { State } from "../../core/model/state.js";
import { Forecaster } from "../../core/reservations/forecast.js";
import { amountsView, clockAt, momentOf, wallTimeOf } from "./amounts.js";

/** What is to start next, and when. `nowMs` is the wall time asked about. */
export function planView(state: State, nowMs: number): PlanView {
  const forecaster = new Forecaster(state, clockAt(state, nowMs));
  const applications = [...state.applications.values()];
  const lines = Array.from(state.pools.values(), (pool) => forecaster.lineOf(pool));
  // Forecasts share one budget, so the front of every pool's line comes first.
  const waiting = lines.flatMap((line) => line.map((request, place) => ({ request, place })));
  const inLine = waiting
    .sort((a, b) => a.place - b.place)
    .slice(0, limits.plannedStarts)
    .map(({ request, place }) => startInLine(state, request, place, forecaster.forecast(request).startMs));
  const timed = applications.flatMap(timedStart).sort(earliestFirst);
  const items = [...inLine, ...timed.slice(0, limits.plannedStarts)].sort(earliestFirst);
  return { ...momentOf(state), items, more: forecaster.unsorted + waiting.length + timed.length - items.length };
}

function startInLine(state: State, request: LiveRequest, place: number, startMs: number | null): PlannedStart {
  const size = nothing();
  let count = 0;
  for (const member of gangOf(request)) {
    add(size, member.size, member.open);
    count += member.open;
  }
  return {
    ...ownerView(request.application),
    cause: "IN_LINE",
    request: {
      id: request.spec.id,
      pool: request.pool.name,
      count,
      size: amountsView(size),
      timeLimitMs: request.spec.timeLimitMs,
      placeInLine: place + 1,
      reservedNodes: Array.from(state.reservations.get(request)?.spots.keys() ?? [], ({ name }) => name),
    },
    expectedStartAtMs: startMs === null ? null : Math.ceil(wallTimeOf(state, startMs)),
  };
}

/** A held job does not begin at its time, and a held schedule skips it. */
function timedStart(application: Application): PlannedStart[] {
  const job = jobOf(application);
  const expectedStartAtMs = job?.deferral?.untilAtMs ?? null;
  if (expectedStartAtMs === null || job?.heldBy || application.stopping !== null) return [];
  const cause = application.settings.schedule === "" ? "BEGIN_TIME" : "SCHEDULE";
  return [{ ...ownerView(application), cause, request: null, expectedStartAtMs }];
}

function ownerView({ id, user, settings }: Application): Pick<PlannedStart, "application" | "name" | "user" | "queue"> {
  return { application: id, name: settings.name || id, user, queue: settings.queue };
}

function earliestFirst(a: PlannedStart, b: PlannedStart): number {
  const timeOf = ({ expectedStartAtMs }: PlannedStart): number => expectedStartAtMs ?? Number.MAX_VALUE;
  return timeOf(a) - timeOf(b) || (a.request?.placeInLine ?? 0) - (b.request?.placeInLine ?? 0);
}
