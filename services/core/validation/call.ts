import { limits } from "../limits.js";
import type {
  Adjustment,
  Allocate,
  ApplicationSettings,
  Call,
  LeaseLaunch,
  LocalGrant,
  Register,
  Request,
  Submit,
} from "../messages.generated.js";
import { deferralProblem, deferringField } from "./dependencies.js";
import { launchProblem } from "./launch.js";
import { at, listProblem, type Problem, problem, quote, repeatProblem, setProblem } from "./problem.js";
import { requestsProblem } from "./request.js";
import {
  containerProblem,
  durationProblem,
  idProblem,
  integerProblem,
  lengthProblem,
  lineProblem,
  nameProblem,
  optionalIdProblem,
  priorityProblem,
} from "./values.js";

export function callProblem(call: Call): Problem | null {
  return (
    at("application", idProblem(call.application)) ??
    at("user", nameProblem(call.user)) ??
    at("groups", listProblem(call.groups, limits.groups, nameProblem)) ??
    at("proxy", optionalIdProblem(call.proxy)) ??
    at("body", bodyProblem(call))
  );
}

export function attemptProblem(attempt: number): Problem | null {
  return integerProblem(attempt, 1, 2 ** 31 - 1);
}

function bodyProblem({ body, proxy }: Call): Problem | null {
  switch (body.type) {
    case "Register": {
      const field = deferringField(body.settings);
      if (field !== undefined) return problem("is only for a job", "settings", field);
      return openingProblem(body) ?? at("timeoutMs", durationProblem(body.timeoutMs, 1));
    }
    case "Submit":
      return openingProblem(body) ?? at("requests", jobProblem(body.requests));
    case "Allocate":
      return allocateProblem(body) ?? at("localGrants", localGrantsProblem(body, proxy));
    case "KeepAlive":
      return at("attempt", attemptProblem(body.attempt)) ?? at("received", integerProblem(body.received, 0));
    case "Finish":
      return (
        at("attempt", attemptProblem(body.attempt)) ?? at("message", lengthProblem(body.message, limits.messageLength))
      );
  }
}

function openingProblem({ nonce, sentAtMs, settings }: Register | Submit): Problem | null {
  return (
    at("nonce", nameProblem(nonce, limits.idLength)) ??
    at("sentAtMs", integerProblem(sentAtMs, 0)) ??
    at("settings", settingsProblem(settings) ?? deferralProblem(settings))
  );
}

function settingsProblem({ name, queue, priority, tags }: ApplicationSettings): Problem | null {
  return (
    at("name", lineProblem(name, limits.nameLength)) ??
    at("queue", nameProblem(queue)) ??
    at("priority", priorityProblem(priority)) ??
    at("tags", setProblem(tags, limits.tags, idProblem))
  );
}

/** Of the settings and requests that are applied to an open job. */
export function appliedJobProblem({ settings, requests }: Pick<Submit, "settings" | "requests">): Problem | null {
  return at("settings", settingsProblem(settings) ?? deferralProblem(settings)) ?? at("requests", jobProblem(requests));
}

function jobProblem(requests: readonly Request[]): Problem | null {
  if (requests.length === 0) return problem("a job needs at least one request");
  return requestsProblem(requests) ?? listProblem(requests, limits.requestsPerCall, jobRequestProblem);
}

function jobRequestProblem({ launch, count }: Request): Problem | null {
  if (launch === null) return problem("is required in a job, which has no master to launch a lease", "launch");
  return count === 0 ? problem("must be at least 1 in a job, not 0", "count") : null;
}

function allocateProblem(body: Allocate): Problem | null {
  const most = limits.changesPerCall;
  return (
    at("attempt", attemptProblem(body.attempt)) ??
    at("sequence", integerProblem(body.sequence, 1)) ??
    at("received", integerProblem(body.received, 0)) ??
    at("requests", requestsProblem(body.requests)) ??
    at("adjust", listProblem(body.adjust, most, adjustmentProblem) ?? repeatProblem(body.adjust, requestOf)) ??
    at("cancel", setProblem(body.cancel, most, idProblem)) ??
    at("launch", listProblem(body.launch, most, leaseLaunchProblem) ?? repeatProblem(body.launch, containerOf)) ??
    at("release", setProblem(body.release, most, containerProblem)) ??
    at("promote", setProblem(body.promote, most, containerProblem)) ??
    at(
      "demote",
      setProblem(body.demote, most, containerProblem) ?? bothProblem(body.demote, body.promote, "promote"),
    ) ??
    at("avoid", setProblem(body.avoid, most, idProblem)) ??
    at("unavoid", setProblem(body.unavoid, most, idProblem) ?? bothProblem(body.unavoid, body.avoid, "avoid"))
  );
}

function requestOf(entry: Adjustment | LocalGrant): string {
  return entry.request;
}

function containerOf(entry: LeaseLaunch): number {
  return entry.container;
}

function adjustmentProblem({ request, by }: Adjustment): Problem | null {
  return at("request", idProblem(request)) ?? at("by", integerProblem(by, -limits.count, limits.count));
}

function leaseLaunchProblem({ container, launch }: LeaseLaunch): Problem | null {
  return at("container", containerProblem(container)) ?? at("launch", launchProblem(launch));
}

/** A call has no order among its lists, so it cannot ask for a change and its opposite. */
function bothProblem<T extends string | number>(
  items: readonly T[],
  others: readonly T[],
  name: string,
): Problem | null {
  if (items.length === 0 || others.length === 0) return null;
  const opposite = new Set(others);
  return listProblem(items, items.length, (item) =>
    opposite.has(item) ? problem(`${quote(item)} is also in ${name}`) : null,
  );
}

function localGrantsProblem({ localGrants, requests }: Allocate, proxy: string | null): Problem | null {
  if (localGrants.length === 0) return null;
  if (proxy === null) return problem("only a master proxy makes local grants; a master leaves this empty");
  const byId = new Map(requests.map((request) => [request.id, request]));
  const grantProblem = ({ request: id, nodes }: LocalGrant): Problem | null => {
    const request = byId.get(id);
    if (request === undefined) return problem(`${quote(id)} is not a request of this call`, "request");
    if (request.execution !== "OPPORTUNISTIC") return problem(`${quote(id)} is not opportunistic`, "request");
    if (request.gang !== null) return problem(`${quote(id)} is in a gang`, "request");
    if (nodes.length > request.count) {
      return problem(`grants ${nodes.length} containers, but the request asks for ${request.count}`, "nodes");
    }
    return at("nodes", listProblem(nodes, limits.changesPerCall, idProblem));
  };
  return listProblem(localGrants, limits.requestsPerCall, grantProblem) ?? repeatProblem(localGrants, requestOf);
}
