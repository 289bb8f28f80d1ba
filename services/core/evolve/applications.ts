import { nothing } from "../amounts.js";
import type { Effects } from "../effects.js";
import { present } from "../errors.js";
import { limits } from "../limits.js";
import type {
  ApplicationFinished,
  ApplicationOpened,
  AttemptStarted,
  CallRefused,
  Outcome,
} from "../messages.generated.js";
import { joinQueue, leaveQueue } from "../queues.js";
import type { Application, State, Tombstone } from "../state.js";
import { stopContainer } from "./containers.js";
import { notify } from "./notices.js";
import { dropRetries, setOpen, unindexRequest } from "./requests.js";

const noncesKept = 32;
const refusalsKept = 1_000;

export function applicationOf(state: State, id: string): Application {
  return present(state.applications.get(id), "an event's application");
}

export function openApplication(state: State, event: ApplicationOpened): Application {
  const { application: id, user, settings, timeoutMs } = event;
  const queue = present(state.queues.get(settings.queue), "an application's queue");
  const application: Application = {
    id,
    ordinal: state.nextOrdinal++,
    user,
    settings,
    queue,
    memberships: joinQueue(queue, user),
    openedAtMs: state.timeMs,
    timeoutMs,
    attempt: 1,
    nonces: [event.nonce],
    sequence: 0,
    refusals: new Map(),
    lastNotice: 0,
    outbox: timeoutMs === null ? null : [],
    requests: new Map(),
    waiting: new Set(),
    retrying: new Set(),
    idle: new Set(),
    avoided: new Set(),
    used: nothing(),
    live: 0,
    liveOpportunistic: 0,
    failure: null,
    stopping: null,
  };
  state.applications.set(id, application);
  return application;
}

export function startAttempt(state: State, event: AttemptStarted): void {
  const application = applicationOf(state, event.application);
  application.attempt = event.attempt;
  application.sequence = 0;
  application.refusals.clear();
  application.outbox ??= [];
  if (application.nonces.push(event.nonce) > noncesKept) application.nonces.splice(1, 1);
}

export function refuseCall(state: State, { application: id, sequence, reason, message }: CallRefused): void {
  if (sequence === null) return;
  const application = applicationOf(state, id);
  const { refusals } = application;
  application.sequence = sequence;
  refusals.set(sequence, { reason, message });
  if (refusals.size > refusalsKept) refusals.delete(present(refusals.keys().next().value, "the oldest refusal"));
}

export function stopApplication(
  state: State,
  application: Application,
  stopping: { outcome: Outcome; message: string },
  effects: Effects,
): void {
  application.stopping = stopping;
  for (const request of application.waiting) setOpen(state, request, 0, effects);
  for (const request of application.retrying) dropRetries(request, effects);
  const reason = stopping.outcome === "SUCCEEDED" ? "RELEASED" : "KILLED";
  for (const { containers } of application.requests.values()) {
    for (const container of containers) stopContainer(state, container, reason, stopping.message, effects);
  }
}

export function finishApplication(state: State, event: ApplicationFinished, effects: Effects): void {
  const application = applicationOf(state, event.application);
  const { outcome, exitCode, message } = event;
  notify(application, { type: "Finished", outcome, exitCode, message }, effects);
  for (const request of application.requests.values()) unindexRequest(state, request);
  leaveQueue(state.queues, application.memberships);
  state.applications.delete(application.id);
  bury(state, application.id, { user: application.user, nonce: application.nonces[0] ?? null, outcome, message });
  effects.finished?.(application, event);
}

/** A tombstone outlasts the window twice over, because a sender's clock may be ahead by a whole window. */
export function bury(state: State, id: string, { user, nonce, outcome, message }: Omit<Tombstone, "untilMs">): void {
  state.tombstones.delete(id);
  state.tombstones.set(id, { user, nonce, outcome, message, untilMs: state.clockMs + 2 * limits.repeatWindowMs });
}

export function expireTombstones(state: State): void {
  for (const [id, { untilMs }] of state.tombstones) {
    if (untilMs > state.clockMs) return;
    state.tombstones.delete(id);
  }
}
