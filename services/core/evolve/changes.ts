import { IndexSet } from "../collections/index-set.js";
import { present } from "../errors.js";
import type { ApplicationUpdated, IndexesDropped, JobHeld, RequestUpdated } from "../messages.generated.js";
import { jobOf } from "../model/application-kinds.js";
import type { Application, LiveRequest } from "../model/applications.js";
import { none, type State } from "../model/state.js";
import { countOf, ungrantedIndexes } from "../model/versions.js";
import { wantedOf } from "../model/withholding.js";
import { ruleSetOf } from "../placement/scheduling-class.js";
import { closeAccounts, openAccount } from "../queues/accounts.js";
import { joinQueue, leaveQueue } from "../queues/tree.js";
import { recountTentative } from "../usage/usage.js";
import { applicationOf } from "./applications.js";
import { stopContainer } from "./containers.js";
import { skipRequest } from "./dependencies.js";
import type { Effects } from "./effects.js";
import { regate, requestOf, setOpen, setWanted } from "./requests.js";

/** Applies what users change in work that they have submitted. */

export function updateApplication(state: State, event: ApplicationUpdated, effects: Effects): void {
  const application = applicationOf(state, event.application);
  const { priority, queue } = event;
  application.settings = { ...application.settings, priority, queue };
  if (queue !== application.queue.path) moveApplication(state, application, effects);
  for (const request of application.waiting) effects.demand?.(request);
}

/** It has no containers. What was reserved or freed for it in the old queue is given up, and its wait goes on. */
function moveApplication(state: State, application: Application, effects: Effects): void {
  for (const request of [...application.waiting]) {
    const { open, reopened, waitingSinceMs } = request;
    request.reopened = null;
    setOpen(state, request, 0, effects);
    setOpen(state, request, open, effects);
    Object.assign(request, { reopened, waitingSinceMs });
  }
  recountTentative(state, application.requests.values(), () => {
    const { accounts, queue: from } = application;
    application.queue = present(state.queues.get(application.settings.queue), "an application's queue");
    application.accounts = none;
    // The new accounts are opened first, because a pool without nodes goes with its last account.
    for (const { pool } of accounts) openAccount(state, application, pool.name);
    for (const request of application.requests.values()) {
      request.account = openAccount(state, application, request.pool.name);
    }
    closeAccounts(state, { ...application, accounts });
    joinQueue(application.queue);
    leaveQueue(state.queues, from);
  });
}

export function holdJob(state: State, { application: id, author, held }: JobHeld, effects: Effects): void {
  const job = present(jobOf(applicationOf(state, id)), "the job");
  job.heldBy = held ? author : null;
  for (const request of job.requests) if (wantedOf(request) > 0) regate(state, request, effects);
}

export function updateRequest(state: State, event: RequestUpdated, effects: Effects): void {
  const request = requestOf(state, event);
  const { priority, maxRunning, timeLimitMs, count } = event;
  const limitChanged = timeLimitMs !== request.spec.timeLimitMs;
  request.spec = { ...request.spec, priority, maxRunning, timeLimitMs, count: count ?? request.spec.count };
  request.ruleSet = ruleSetOf(request.spec);
  if (count !== null) resize(state, request, count, effects);
  if (limitChanged) for (const container of request.containers) effects.changed?.(container);
  effects.demand?.(request);
}

/** The indexes from `count` on have been dropped. A roll that is under way asks for new ones in their turn. */
function resize(state: State, request: LiveRequest, count: number, effects: Effects): void {
  const before = countOf(request);
  const wanted = ungrantedIndexes(request);
  if (!request.version?.roll) wanted.addAll(IndexSet.range(before, count));
  if (request.stage !== null) request.stage.uncompleted += count - before;
  request.nextIndex = count;
  request.reopened = wanted;
  request.cancelled = false;
  setWanted(state, request, wanted.size, effects);
}

export function dropIndexes(state: State, event: IndexesDropped, effects: Effects): void {
  const request = requestOf(state, event);
  const indexes = IndexSet.parse(event.indexes);
  for (const index of request.runs?.tries.keys() ?? []) if (indexes.has(index)) request.runs?.tries.delete(index);
  skipRequest(state, event, effects);
  for (const container of request.containers.toArray()) {
    if (!indexes.has(container.index)) continue;
    container.dismissed = true;
    stopContainer(state, container, event.reason, event.message, effects);
  }
}
