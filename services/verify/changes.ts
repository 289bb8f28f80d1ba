import { IndexSet } from "../core/collections/index-set.js";
import type {
  ApplicationUpdated,
  IndexesDropped,
  JobHeld,
  RequestUpdated,
  RollStarted,
} from "../core/messages.generated.js";
import { type Container, type LiveRequest, lookUp, type Model, Violation } from "./model.js";
import { withdrawAll } from "./preemptions.js";
import { accountsOf } from "./queues.js";
import { changeOpen } from "./requests.js";

/** After a change, grants are checked against what the work has become. */

export function updateApplication(model: Model, { application: id, queue }: ApplicationUpdated): void {
  const application = lookUp(model.applications, id, "application");
  if (queue === application.queue) return;
  withdrawAll(model, application);
  application.queue = queue;
  for (const request of application.requests.values()) {
    if (request.containers.size > 0) throw new Violation("consistency", `${id} moves to ${queue} with containers`);
    request.accounts = accountsOf(request.pool, application);
  }
}

export function holdJob(model: Model, { application: id, held }: JobHeld): void {
  const application = lookUp(model.applications, id, "application");
  application.held = held;
  if (held) withdrawAll(model, application);
}

export function updateRequest(request: LiveRequest, event: RequestUpdated): void {
  const { priority, maxRunning, timeLimitMs, count, grownBy } = event;
  request.spec = { ...request.spec, priority, maxRunning, timeLimitMs, count: count ?? request.spec.count };
  if (!request.rolling) changeOpen(request, Math.max(0, grownBy));
  if (request.stage === null) return;
  request.stage.owed += grownBy;
  if (grownBy > 0) request.stage.followed = false;
}

export function dropIndexes(request: LiveRequest, event: IndexesDropped): void {
  const indexes = IndexSet.parse(event.indexes);
  changeOpen(request, -event.count);
  for (const container of [...request.containers.values()]) if (indexes.has(container.index)) dismiss(container);
}

/** Its index may now run in another container. It is kept under a key that no index has. */
export function dismiss(container: Container): void {
  rekey(container, -container.id);
}

export function rekey(container: Container, key: number): void {
  const { containers } = container.request;
  containers.delete(container.key);
  if (containers.has(key)) throw new Violation("demand", `container ${container.id} has an index that runs twice`);
  container.key = key;
  containers.set(key, container);
}

/** A version that another roll supersedes keeps its indexes, and runs them as any request does. */
export function startRoll(request: LiveRequest, { service }: RollStarted): void {
  request.service = service;
  for (const other of request.application.requests.values()) {
    if (other.service === request.service) other.rolling = false;
  }
  request.rolling = true;
  request.open = 0;
}
