import { present } from "../errors.js";
import type {
  ApplicationFinished,
  ApplicationOpened,
  AttemptStarted,
  CallRefused,
  Outcome,
} from "../messages.generated.js";
import { jobOf, type Master } from "../model/application-kinds.js";
import type { Application } from "../model/applications.js";
import { none, type State } from "../model/state.js";
import { closeAccounts } from "../queues/accounts.js";
import { joinQueue, leaveQueue } from "../queues/tree.js";
import { stopContainer } from "./containers.js";
import { passOnOutcome } from "./dependencies.js";
import type { Effects } from "./effects.js";
import { notify } from "./notices.js";
import { dropDemand, setOpen, unindexRequest } from "./requests.js";
import { dropRetries } from "./runs.js";
import { bury, setAside } from "./tombstones.js";

export function applicationOf(state: State, id: string): Application {
  return present(state.applications.get(id), "an event's application");
}

export function openApplication(state: State, event: ApplicationOpened): Application {
  const { application: id, user, settings, timeoutMs } = event;
  const queue = present(state.queues.get(settings.queue), "an application's queue");
  const userNumber = state.userNumbers.get(user) ?? state.userNumbers.size;
  state.userNumbers.set(user, userNumber);
  const application: Application = {
    id,
    ordinal: state.nextOrdinal++,
    user,
    userNumber,
    settings,
    queue,
    accounts: none,
    openedAtMs: state.timeMs,
    kind:
      timeoutMs === null
        ? {
            type: "job",
            job: {
              requests: [],
              retrying: new Set(),
              withholding: new Set(),
              deferral: null,
              heldBy: null,
              failure: null,
            },
          }
        : { type: "master", master: createMaster(), timeoutMs },
    attempt: 1,
    nonces: [event.nonce],
    sequence: 0,
    refusals: new Map(),
    replyFormat: event.replyFormat,
    team: event.team,
    lastNotice: 0,
    requests: new Map(),
    waiting: new Set(),
    avoided: new Set(),
    images: none,
    live: 0,
    liveOpportunistic: 0,
    stopping: null,
  };
  joinQueue(queue);
  state.applications.set(id, application);
  setAside(state, id);
  return application;
}

export function startAttempt(state: State, event: AttemptStarted): void {
  const application = applicationOf(state, event.application);
  application.attempt = event.attempt;
  application.replyFormat = event.replyFormat;
  application.team = event.team;
  application.sequence = 0;
  application.refusals.clear();
  attachMaster(application);
  application.nonces.push(event.nonce);
  application.nonces.splice(1, application.nonces.length - event.noncesKept);
}

export function attachMaster(application: Application): void {
  const { kind } = application;
  if (kind.type === "job") application.kind = { type: "job-with-master", job: kind.job, master: createMaster() };
}

function createMaster(): Master {
  return { outbox: [], idle: new Set() };
}

export function refuseCall(state: State, event: CallRefused): void {
  const { application: id, sequence, reason, message, refusalsKept } = event;
  if (sequence === null) return;
  const application = applicationOf(state, id);
  const { refusals } = application;
  application.sequence = sequence;
  refusals.set(sequence, { reason, message });
  while (refusals.size > refusalsKept) refusals.delete(present(refusals.keys().next().value, "the oldest refusal"));
}

export function stopApplication(
  state: State,
  application: Application,
  stopping: { outcome: Outcome; message: string },
  effects: Effects,
): void {
  application.stopping = stopping;
  for (const request of application.waiting) setOpen(state, request, 0, effects);
  for (const request of jobOf(application)?.withholding ?? []) dropDemand(state, request, effects);
  for (const request of jobOf(application)?.retrying ?? []) dropRetries(request, effects);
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
  closeAccounts(state, application);
  leaveQueue(state.queues, application.queue);
  state.applications.delete(application.id);
  const { user, nonces, kind } = application;
  bury(state, application.id, { user, nonce: nonces[0] ?? null, ofJob: kind.type !== "master", outcome, message });
  passOnOutcome(state, application, outcome, effects);
  effects.finished?.(application, event);
}
