import { IndexSet } from "../collections/index-set.js";
import { InputError } from "../errors.js";
import { limits } from "../limits.js";
import type { ApplicationSettings, Request } from "../messages.generated.js";
import { hasDependencies } from "../model/withholding.js";
import { nearest } from "./nearest.js";
import { at, type Problem, problem, quote, setProblem } from "./problem.js";
import { idProblem, integerProblem, lineProblem, optionalIdProblem } from "./values.js";

/** The checks of what requests and jobs wait for. */

const kinds = ["after", "afterAny", "afterEach"] as const;
/** Comparing a name with thousands of others takes time by the square of its length. */
const longestSuggestedFor = 48;
const longestCycleShown = 20;
const latestAtMs = 253_370_764_800_000;

/** Of one request by itself. */
export function stageProblem(request: Request): Problem | null {
  if (!hasDependencies(request) && request.indexes === null) return null;
  if (request.gang !== null && (request.afterEach.length > 0 || request.indexes !== null)) {
    const field = request.indexes === null ? "afterEach" : "indexes";
    return problem("cannot be set in a gang, whose containers all start at once", field);
  }
  for (const kind of kinds) {
    const found = at(kind, setProblem(request[kind], limits.requestsPerCall, idProblem));
    if (found !== null) return found;
  }
  return request.indexes === null ? null : at("indexes", indexesProblem(request.indexes, request.count));
}

/** Of the requests of one call together. */
export function graphProblem(requests: readonly Request[]): Problem | null {
  if (!requests.some(hasDependencies)) return null;
  const byId = new Map(requests.map((request) => [request.id, request]));
  const gangs = new Map<string, Request>();
  for (const [index, request] of requests.entries()) {
    if (request.gang !== null && !gangs.has(request.gang)) gangs.set(request.gang, request);
    const first = (request.gang !== null && gangs.get(request.gang)) || request;
    for (const kind of kinds) {
      if (first !== request && first[kind].toSorted().join() !== request[kind].toSorted().join()) {
        return problem(`must be the same as in ${quote(first.id)}, which is in the same gang`, index, kind);
      }
      for (const id of request[kind]) {
        const message = edgeProblem(request, kind, byId.get(id)) ?? (byId.has(id) ? null : unknown(id, byId));
        if (message !== null) return problem(message, index, kind);
      }
    }
  }
  return cycleProblem(requests, byId);
}

/** The first of a job's own fields that is set, for a message about an application that is no job. */
export function deferringField(settings: ApplicationSettings): string | undefined {
  const lists = (["after", "afterAny"] as const).find((field) => settings[field].length > 0);
  return lists ?? (["beginAtMs", "schedule", "rerunOf"] as const).find((field) => settings[field]);
}

/** The cron expression and its zone are checked in `formats/cron.ts`, which needs the calendar. */
export function deferralProblem(settings: ApplicationSettings): Problem | null {
  const { after, afterAny, beginAtMs, schedule, timeZone, overlap, rerunOf, runOf } = settings;
  if (runOf !== "") return problem("is set only by the committer", "runOf");
  if (schedule === "" && (timeZone !== "UTC" || overlap !== "SKIP")) {
    return problem("needs a schedule", timeZone === "UTC" ? "overlap" : "timeZone");
  }
  if (schedule !== "" && after.length + afterAny.length > 0) {
    return problem("cannot be combined with a schedule", after.length > 0 ? "after" : "afterAny");
  }
  return (
    at("after", setProblem(after, limits.upstreamApplications, idProblem)) ??
    at("afterAny", setProblem(afterAny, limits.upstreamApplications, idProblem)) ??
    at("beginAtMs", integerProblem(beginAtMs, 0, latestAtMs)) ??
    at("schedule", lineProblem(schedule, limits.nameLength)) ??
    at("timeZone", lineProblem(timeZone, limits.nameLength)) ??
    at("rerunOf", optionalIdProblem(rerunOf || null))
  );
}

export function indexesProblem(text: string, count: number): Problem | null {
  try {
    const { size, end } = IndexSet.parse(text);
    if (size === 0) return problem("must name at least one index");
    return end > count ? problem(`has index ${end - 1}, but indexes start at 0 and the count is ${count}`) : null;
  } catch (error) {
    if (error instanceof InputError) return problem(error.message);
    throw error;
  }
}

function edgeProblem(request: Request, kind: (typeof kinds)[number], other: Request | undefined): string | null {
  if (other === undefined || kind === "afterAny") return null;
  if (other.service) return `${quote(other.id)} is a service, which never completes`;
  if (kind === "after") return null;
  if (other.gang !== null) return `${quote(other.id)} is in a gang, which runs again as a whole; use after`;
  if (other.count === request.count) return null;
  return `needs equal counts, but ${quote(request.id)} has ${request.count} and ${quote(other.id)} has ${other.count}`;
}

function unknown(id: string, byId: ReadonlyMap<string, Request>): string {
  const meant = id.length > longestSuggestedFor ? null : nearest(id, [...byId.keys()]);
  return `there is no request ${quote(id)} among those sent with it${meant ? `; did you mean ${meant}?` : ""}`;
}

/** A depth-first search with its own stack, because a chain may be thousands deep. */
function cycleProblem(requests: readonly Request[], byId: ReadonlyMap<string, Request>): Problem | null {
  const isOnPath = new Map<Request, boolean>();
  const path: { readonly request: Request; readonly unvisited: string[] }[] = [];
  const enter = (request: Request): void => {
    isOnPath.set(request, true);
    path.push({ request, unvisited: kinds.flatMap((kind) => request[kind]) });
  };
  for (const root of requests) {
    if (!isOnPath.has(root)) enter(root);
    for (let top = path.at(-1); top !== undefined; top = path.at(-1)) {
      const next = byId.get(top.unvisited.pop() ?? "");
      if (next === undefined) {
        isOnPath.set(top.request, false);
        path.pop();
      } else if (!isOnPath.has(next)) {
        enter(next);
      } else if (isOnPath.get(next)) {
        const cycle = path.slice(path.findIndex(({ request }) => request === next)).map(({ request }) => request.id);
        const shown = cycle.length > longestCycleShown ? [...cycle.slice(0, longestCycleShown), "…"] : cycle;
        const kind = kinds.find((each) => next[each].includes(cycle[1] ?? next.id)) ?? "after";
        const message = `makes a cycle, in which each waits for the next: ${[...shown, next.id].join(" -> ")}`;
        return problem(message, requests.indexOf(next), kind);
      }
    }
  }
  return null;
}
