import { limits } from "../core/limits.js";
import type { Call, CallRefusal, Request } from "../core/messages.generated.js";
import type { Application } from "../core/model/applications.js";
import type { State } from "../core/model/state.js";
import { hasDependencies } from "../core/model/withholding.js";
import { defaultPool } from "../core/queues/pools.js";
import { maySubmit, type Queue, queuesNamed, takesSubmissions } from "../core/queues/tree.js";
import { addTo } from "../core/usage/tags.js";
import { formatDuration } from "../formats/units.js";

/** The checks of new work that need the state. Those that need none are in core/validation. */

export interface Refusal {
  readonly reason: CallRefusal;
  readonly message: string;
}

export function findQueue(
  state: State,
  name: string,
  { user, groups }: Pick<Call, "user" | "groups">,
  asOperator = false,
): Queue | Refusal {
  const refuse = (cause: string, among: Iterable<Queue> = state.queues.values()): Refusal => {
    const open = [...among].filter((queue) => takesSubmissions(queue) && maySubmit(queue, user, groups));
    return {
      reason: "BAD_QUEUE",
      message: `${cause}; user ${user} may submit to: ${listOf(open.map(({ path }) => path))}`,
    };
  };
  const named = queuesNamed(state.queues, name);
  const [queue, another] = named.filter(takesSubmissions);
  if (another !== undefined) return refuse(`several queues are named "${name}"`, named);
  if (queue !== undefined) {
    return asOperator || maySubmit(queue, user, groups)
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
  return checkPools(queue, application, requests);
}

/** Each pool costs the application an account until it finishes. */
function checkPools(queue: Queue, application: Application | null, requests: readonly Request[]): Refusal | null {
  if (queue.pool === defaultPool && requests.every(({ pool }) => pool === null)) return null;
  const pools = new Set(application?.accounts.map(({ pool }) => pool.name));
  for (const { pool } of requests) pools.add(pool ?? queue.pool);
  if (pools.size <= limits.poolsPerApplication) return null;
  return { reason: "TOO_LARGE", message: `an application uses at most ${limits.poolsPerApplication} pools` };
}

function problemOf(state: State, queue: Queue, application: Application | null, request: Request): string | null {
  if (application?.requests.has(request.id)) return "the application already has a request with this id";
  if (application?.kind.type === "job" && request.launch === null) return "a job's request needs a command";
  if (
    application !== null &&
    application.kind.type !== "job" &&
    (hasDependencies(request) || request.indexes !== null)
  ) {
    return "after, afterAny, afterEach and indexes are only for a job's requests; a master asks when it is ready";
  }
  if (!state.algorithms.has(request.algorithm)) {
    return `unknown algorithm "${request.algorithm}"; the allocators offer ${listOf(state.algorithms)}`;
  }
  return timeLimitProblem(queue, request.timeLimitMs);
}

export function timeLimitProblem({ maxTimeLimitMs, path }: Queue, timeLimitMs: number | null): string | null {
  if (maxTimeLimitMs === null || (timeLimitMs ?? 0) <= maxTimeLimitMs) return null;
  return `its time limit is above ${formatDuration(maxTimeLimitMs)}, the longest in queue ${path}`;
}

export function listOf(choices: Iterable<string>): string {
  const all = [...choices];
  return all.length === 0 ? "none" : `${all.slice(0, 20).join(", ")}${all.length > 20 ? ", …" : ""}`;
}
