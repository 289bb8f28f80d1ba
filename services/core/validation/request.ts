import { InputError } from "../errors.js";
import { parseConstraint } from "../expressions/constraint.js";
import { parseWhere } from "../expressions/where.js";
import { limits } from "../limits.js";
import type { Preference, Request } from "../messages.generated.js";
import { graphProblem, stageProblem } from "./dependencies.js";
import { launchProblem } from "./launch.js";
import { at, listProblem, type Problem, problem, quote, repeatProblem, setProblem } from "./problem.js";
import { resourcesProblem } from "./resources.js";
import { durationProblem, idProblem, integerProblem, optionalIdProblem, priorityProblem } from "./values.js";

export function requestProblem(request: Request): Problem | null {
  return (
    at("id", idProblem(request.id)) ??
    at("role", optionalIdProblem(request.role)) ??
    at("count", integerProblem(request.count, 0, limits.count)) ??
    at("size", resourcesProblem(request.size)) ??
    at("priority", priorityProblem(request.priority)) ??
    at("tags", setProblem(request.tags, limits.tags, idProblem)) ??
    at("pool", optionalIdProblem(request.pool)) ??
    at("where", whereProblem(request.where)) ??
    at("constraint", constraintProblem(request.constraint)) ??
    at("maxPerNode", capProblem(request.maxPerNode)) ??
    at("maxPerRack", capProblem(request.maxPerRack)) ??
    at("prefer", request.prefer === null ? null : preferenceProblem(request.prefer)) ??
    at("algorithm", idProblem(request.algorithm)) ??
    at("launch", request.launch === null ? null : launchProblem(request.launch)) ??
    at("retries", integerProblem(request.retries, 0, limits.retries)) ??
    stageProblem(request) ??
    at("maxRunning", capProblem(request.maxRunning)) ??
    at("timeLimitMs", durationProblem(request.timeLimitMs, 1)) ??
    earlySignalProblem(request) ??
    (request.gang === null ? null : (at("gang", idProblem(request.gang)) ?? gangMemberProblem(request)))
  );
}

/** The requests of one call: each alone, and then together. */
export function requestsProblem(requests: readonly Request[]): Problem | null {
  return (
    listProblem(requests, limits.requestsPerCall, requestProblem) ??
    repeatProblem(requests, ({ id }) => id) ??
    graphProblem(requests) ??
    (requests.some(({ gang }) => gang !== null) ? gangsProblem(requests) : null)
  );
}

const rememberedTexts = 1024;

/** Masters send the same few expressions again and again, so the texts that parsed are remembered. */
function expressionCheck(parse: (text: string) => unknown): (text: string | null) => Problem | null {
  const valid = new Set<string>();
  return (text) => {
    if (text === null || valid.has(text)) return null;
    try {
      parse(text);
    } catch (error) {
      if (error instanceof InputError) return problem(error.message);
      throw error;
    }
    if (valid.size === rememberedTexts) valid.clear();
    valid.add(text);
    return null;
  };
}

const whereProblem = expressionCheck(parseWhere);
const constraintProblem = expressionCheck(parseConstraint);

function capProblem(cap: number | null): Problem | null {
  return cap === null ? null : integerProblem(cap, 1, limits.count);
}

/** A process that has only just started has no handler yet, and the signal would end it. */
function earlySignalProblem({ launch, timeLimitMs }: Request): Problem | null {
  if ((launch?.signal?.beforeLimitMs ?? 0) < (timeLimitMs ?? Infinity)) return null;
  return problem("must be shorter than the time limit", "launch", "signal", "beforeLimitMs");
}

function preferenceProblem({ nodes, racks, relax }: Preference): Problem | null {
  if (relax !== "ANY" && nodes.length + racks.length === 0) {
    return problem(`${relax} with no nodes and no racks would allow no place at all`, "relax");
  }
  return (
    at("nodes", listProblem(nodes, limits.preferredPlaces, idProblem)) ??
    at("racks", listProblem(racks, limits.preferredPlaces, idProblem))
  );
}

function gangMemberProblem({ count, maxRunning }: Request): Problem | null {
  if (maxRunning !== null) return problem("cannot be set in a gang, whose containers all run at once", "maxRunning");
  return at("count", integerProblem(count, 1, limits.gangMembers, " in a gang"));
}

function gangsProblem(requests: readonly Request[]): Problem | null {
  const gangs = new Map<string, { readonly first: Request; members: number }>();
  for (const [index, request] of requests.entries()) {
    if (request.gang === null) continue;
    const gang = gangs.get(request.gang) ?? { first: request, members: 0 };
    gangs.set(request.gang, gang);
    for (const field of ["algorithm", "execution", "pool"] as const) {
      if (request[field] === gang.first[field]) continue;
      const first = `${quote(gang.first.id)} has ${gang.first[field] ?? "none"}`;
      return problem(`must be the same throughout the gang ${quote(request.gang)}, where ${first}`, index, field);
    }
    gang.members += request.count;
    if (gang.members > limits.gangMembers) {
      const total = `brings the gang ${quote(request.gang)} to ${gang.members} containers`;
      return problem(`${total}, and the limit is ${limits.gangMembers}`, index, "count");
    }
  }
  return null;
}
