import { limits } from "../../core/limits.js";
import type { Call, Request } from "../../core/messages.generated.js";
import type { Application, State } from "../../core/model/state.js";
import { maySubmit, type Queue, takesSubmissions } from "../../core/queues/tree.js";
import { addTo } from "../../core/usage/tags.js";
import { formatDuration } from "../../formats/units.js";
import { listOf, type Refusal } from "./context.js";

/** The checks of new work that need the state. Those that need none are in core/validation. */

export function findQueue(state: State, name: string, { user, groups }: Call): Queue | Refusal {
  const refuse = (cause: string, among: Iterable<Queue> = state.queues.values()): Refusal => {
    const open = [...among].filter((queue) => takesSubmissions(queue) && maySubmit(queue, user, groups));
    return { reason: "BAD_QUEUE", message: `${cause}; ${user} may submit to: ${listOf(open.map(({ path }) => path))}` };
  };
  const exact = state.queues.get(name) ?? (name.includes(".") ? state.queues.get(`root.${name}`) : undefined);
  const named = exact ? [exact] : [...state.queues.values()].filter((queue) => queue.name === name);
  const [queue, another] = named.filter(takesSubmissions);
  if (another !== undefined) return refuse(`several queues are named "${name}"`, named);
  if (queue !== undefined) {
    return maySubmit(queue, user, groups)
      ? queue
      : { ...refuse(`queue ${queue.path} is closed to ${user}`), reason: "FORBIDDEN" };
  }
  if (named[0] === undefined) return refuse(`there is no queue "${name}"`);
  return refuse(`queue ${named[0].path} ${named[0].removed ? "has been removed and is draining" : "is not a leaf"}`);
}

export function checkRequests(
  state: State,
  queue: Queue,
  application: Application | null,
  requests: readonly Request[],
): Refusal | null {
  if ((application?.requests.size ?? 0) + requests.length > limits.requestsPerApplication) {
    return { reason: "TOO_LARGE", message: `an application has at most ${limits.requestsPerApplication} requests` };
  }
  let gangs: Map<string, number> | undefined;
  for (const request of requests) {
    let problem = problemOf(state, queue, application, request);
    if (request.gang !== null) {
      gangs ??= new Map();
      if (addTo(gangs, request.gang, 1) > limits.gangRequests)
        problem = `a gang has at most ${limits.gangRequests} requests`;
    }
    if (problem !== null) return { reason: "INVALID", message: `request ${request.id}: ${problem}` };
  }
  return null;
}

export function withTimeLimits({ defaultTimeLimitMs }: Queue, requests: readonly Request[]): readonly Request[] {
  if (defaultTimeLimitMs === null) return requests;
  return requests.map((request) => ({ ...request, timeLimitMs: request.timeLimitMs ?? defaultTimeLimitMs }));
}

function problemOf(state: State, queue: Queue, application: Application | null, request: Request): string | null {
  if (application?.requests.has(request.id)) return "the application already has a request with this id";
  if (application?.kind.type === "job" && request.launch === null) return "a job's request needs a command";
  if (!state.algorithms.has(request.algorithm)) {
    return `unknown algorithm "${request.algorithm}"; the allocators offer ${listOf(state.algorithms)}`;
  }
  if (queue.maxTimeLimitMs !== null && (request.timeLimitMs ?? 0) > queue.maxTimeLimitMs) {
    return `its time limit is above ${formatDuration(queue.maxTimeLimitMs)}, the longest in queue ${queue.path}`;
  }
  return null;
}
