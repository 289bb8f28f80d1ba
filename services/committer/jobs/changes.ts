import { IndexSet } from "../../core/collections/index-set.js";
import { limits } from "../../core/limits.js";
import type { Event, HoldJob, KillIndexes, Request, UpdateApplication } from "../../core/messages.generated.js";
import { type Job, jobOf } from "../../core/model/application-kinds.js";
import type { Application, LiveRequest } from "../../core/model/applications.js";
import type { State } from "../../core/model/state.js";
import {
  countOf,
  declaredIdOf,
  isCurrent,
  unfinishedIndexes,
  ungrantedIndexes,
  versionsOf,
} from "../../core/model/versions.js";
import type { Queue } from "../../core/queues/tree.js";
import { describeProblem } from "../../core/validation/index.js";
import { requestProblem } from "../../core/validation/request.js";
import { findQueue, listOf, type Refusal, timeLimitProblem } from "../../master-protocol/admission.js";
import { clip } from "../decide/context.js";
import { failJob } from "./outcome.js";
import { about, drop } from "./rolls.js";

/** What users change in work that they have submitted. Each function plans all of a call's events, or refuses it whole. */

export interface Change {
  readonly state: State;
  readonly application: Application;
  readonly author: string;
  readonly groups: readonly string[];
  /** False for an operator. */
  readonly asOwner: boolean;
}

/** Thrown while a change is planned, and so before any of its events is logged. */
export class ChangeRefused extends Error {
  readonly refusal: Refusal;

  constructor(message: string, reason: Refusal["reason"] = "INVALID") {
    super(message);
    this.refusal = { reason, message };
  }
}

/** The fields of a request that can change while it runs. A null count stays as it is. */
export type Adjustable = Pick<Request, "priority" | "maxRunning" | "timeLimitMs"> & { readonly count: number | null };

export function planUpdate(change: Change, call: UpdateApplication): Event[] {
  const { application } = change;
  const queue = destinationOf(change, call.queue);
  const [ofApplication, ofRequest] = call.request === null ? [call.priority, null] : [null, call.priority];
  const events = planSettings(change, queue, ofApplication ?? application.settings.priority);
  const namesField = [call.count, call.maxRunning, call.timeLimitMs, ofRequest].some((value) => value !== null);
  const named = namesField ? namedRequests(change, call.request, call.count !== null) : [];
  const stopped = call.count === null ? undefined : named.find(({ version }) => version?.roll?.failure);
  if (stopped) refuse(stopped, "has a roll that has stopped, so apply a good version first");
  const chosen = new Set(named);
  const moves = queue !== application.queue;
  for (const request of moves ? application.requests.values() : named) {
    const { priority, maxRunning, timeLimitMs } = request.spec;
    const kept = { priority, maxRunning, timeLimitMs: timeLimitMs ?? (moves ? queue.defaultTimeLimitMs : null) };
    const wanted = chosen.has(request)
      ? {
          priority: ofRequest ?? priority,
          maxRunning: call.maxRunning === 0 ? null : (call.maxRunning ?? maxRunning),
          timeLimitMs: call.timeLimitMs ?? kept.timeLimitMs,
          count: call.count,
        }
      : { ...kept, count: null };
    events.push(...planRequest(change, queue, request, wanted));
  }
  return events;
}

export function planHold(change: Change, { held }: HoldJob): Event[] {
  const { application, author, asOwner } = change;
  const { heldBy } = requireJob(change);
  const byOperator = heldBy !== null && heldBy !== application.user;
  if (held ? heldBy === author || byOperator : heldBy === null) return [];
  if (byOperator && asOwner) {
    throw new ChangeRefused(`${heldBy} holds ${application.id}, so only an operator may release it`, "FORBIDDEN");
  }
  return [{ type: "JobHeld", application: application.id, author, held }];
}

export function planKill(change: Change, call: KillIndexes): Event[] {
  const [request] = namedRequests(change, call.request, true) as [LiveRequest];
  if (request.gang !== null) refuse(request, "is in a gang, which runs whole or not at all");
  const indexes = IndexSet.parse(call.indexes);
  const message = `killed by ${change.author}`;
  const events = request.spec.service
    ? restartCopies(request, indexes, message)
    : drop(request, indexes, "KILLED", message);
  if (events.length === 0) refuse(request, `has no index among ${clip(call.indexes, 100)} that runs or waits`);
  if (request.spec.service) return events;
  const killed = indexes.intersection(unfinishedIndexes(request));
  const failure = `index ${clip(String(killed), 100)} of ${request.spec.id} was ${message}`;
  return [...failJob(request, null, failure), ...events];
}

/** A killed copy is replaced: by the new version if a roll waits for its index, and otherwise by its own. */
function restartCopies(current: LiveRequest, indexes: IndexSet, message: string): Event[] {
  const onTrial = current.version?.roll?.index ?? -1;
  return versionsOf(current).flatMap((version) => {
    const yields = version !== current && indexes.has(onTrial);
    const containers = version.containers
      .toArray()
      .filter(({ index, stopping }) => indexes.has(index) && stopping === null && !(yields && index === onTrial))
      .map(({ id }) => id);
    return [
      ...(yields ? drop(version, IndexSet.range(onTrial, onTrial + 1), "KILLED", message) : []),
      ...(containers.length > 0 ? [{ type: "ContainersStopped", containers, reason: "KILLED", message } as const] : []),
    ];
  });
}

/** The queue that the application is in after the change. An operator can move it to one that its owner cannot use. */
export function destinationOf({ state, application, author, groups, asOwner }: Change, name: string | null): Queue {
  const own = application.queue;
  if (name === null || name === own.path || name === own.name) return own;
  const queue = findQueue(state, name, { user: author, groups }, !asOwner);
  if ("reason" in queue) throw new ChangeRefused(queue.message, queue.reason);
  // Containers that came along could take the new queue past its max, or escape preemption there.
  if (queue !== own && application.live > 0) {
    throw new ChangeRefused(
      `${application.id} has containers, so it stays in ${own.path}. Hold it, and move it when they have ended.`,
    );
  }
  return queue;
}

export function planSettings({ application, author }: Change, queue: Queue, priority: number): Event[] {
  if (queue === application.queue && priority === application.settings.priority) return [];
  return [{ type: "ApplicationUpdated", application: application.id, author, queue: queue.path, priority }];
}

export function planRequest(change: Change, queue: Queue, request: LiveRequest, wanted: Adjustable): Event[] {
  const { spec } = request;
  const { priority, maxRunning, timeLimitMs } = wanted;
  const count = wanted.count === spec.count && spec.count === countOf(request) ? null : wanted.count;
  const limitChanges = timeLimitMs !== spec.timeLimitMs;
  const problem = requestProblem({ ...spec, priority, maxRunning, timeLimitMs });
  if (problem !== null) refuse(request, `cannot have that ${describeProblem(problem)}`);
  const tooLong = limitChanges || queue !== change.application.queue ? timeLimitProblem(queue, timeLimitMs) : null;
  if (tooLong !== null) throw new ChangeRefused(`request ${spec.id}: ${tooLong}`);
  if ((timeLimitMs ?? Infinity) > (spec.timeLimitMs ?? Infinity)) checkExtension(change, request);
  if (count === null && !limitChanges && priority === spec.priority && maxRunning === spec.maxRunning) return [];
  const grownBy = count === null ? 0 : count - countOf(request);
  return [
    ...(count === null ? [] : planCount(change, request, count)),
    {
      type: "RequestUpdated",
      ...about(request),
      author: change.author,
      priority,
      maxRunning,
      timeLimitMs,
      count,
      grownBy,
    },
  ];
}

/** A container may be on reserved room only because its limit ends it in time. */
function checkExtension({ state, asOwner }: Change, request: LiveRequest): void {
  if (!asOwner) return;
  const others = [...state.reservations.values()].filter((each) => each.request.application !== request.application);
  const inTheWay = request.containers
    .toArray()
    .find(({ node, opportunistic }) => !opportunistic && others.some(({ spots }) => spots.has(node)));
  if (inTheWay === undefined) return;
  const cause = `runs on ${inTheWay.node.name}, where room is reserved for work that waits`;
  throw new ChangeRefused(
    `request ${request.spec.id} ${cause}, so only an operator may raise its time limit now`,
    "FORBIDDEN",
  );
}

function planCount({ author }: Change, request: LiveRequest, count: number): Event[] {
  const { spec, gang, stage, version } = request;
  if (gang !== null) refuse(request, "is in a gang, whose size is fixed");
  if (spec.indexes !== null) refuse(request, "names its indexes, so its count is fixed");
  if (stage?.unreleased || stage?.outstanding)
    refuse(request, "is paired with another by afterEach, so its count is fixed");
  const surplus = IndexSet.range(count, countOf(request));
  if (!spec.service && surplus.intersection(ungrantedIndexes(request)).size < surplus.size) {
    refuse(request, `has already started an index from ${count} on. Use kill --index to end those.`);
  }
  // In a roll, the old versions keep their surplus copies until the new one has proved itself.
  const dropped = drop(request, surplus, "RELEASED", `${author} lowered the count to ${count}`);
  if (surplus.has(version?.roll?.index ?? -1)) {
    return [...dropped, { type: "RollStarted", ...about(request), service: declaredIdOf(request), author }];
  }
  return dropped;
}

/** The current version of the request with that id. Without an id, all the job's requests. */
function namedRequests(change: Change, id: string | null, onlyOne: boolean): LiveRequest[] {
  const all = requireJob(change).requests.filter(isCurrent);
  const named = all.filter((request) => id === null || id === declaredIdOf(request) || id === request.spec.id);
  if (named.length === 1 || (named.length > 1 && !onlyOne)) return named;
  const cause = id === null ? "has several requests, so name one" : `has no request "${clip(id, limits.idLength)}"`;
  throw new ChangeRefused(`${change.application.id} ${cause}; it has: ${listOf(all.map(declaredIdOf))}`);
}

export function requireJob({ application }: Change): Job {
  const job = jobOf(application);
  if (job === null) throw new ChangeRefused(`${application.id} is not a job: only its master changes its requests`);
  return job;
}

export function refuse(request: LiveRequest, problem: string): never {
  throw new ChangeRefused(`request ${declaredIdOf(request)} ${problem}`);
}
