import { acknowledgedNotices } from "../../core/evolve/notices.js";
import { limits } from "../../core/limits.js";
import type { Allocate, Call, Finish, KeepAlive, Register, Submit } from "../../core/messages.generated.js";
import type { Application } from "../../core/model/applications.js";
import { withQueueDefaults } from "../../core/queues/tree.js";
import { callProblem, describeProblem } from "../../core/validation/index.js";
import { checkRequests, findQueue } from "../../master-protocol/admission.js";
import { deferralFor } from "../jobs/deferral.js";
import { checkTeamCall, checkTeamQueue } from "../teams/bindings.js";
import { applyAllocate, checkAllocate } from "./allocate.js";
import { answer, type Context, clip, type Delivery, type Refusal, replyToCaller } from "./context.js";
import { hearMaster, livenessOf } from "./expiry.js";
import { resendNotices, sendRegistered } from "./registered.js";
import { checkAge, formerTombstone, idTaken, tombstoneFor } from "./repeats.js";

/** So many of an application's registrations, and of an attempt's refused Allocates, are recognised when repeated. */
const noncesKept = 32;
const refusalsKept = 1_000;

/** The master protocol: who may call, in which attempt and in which order. */
export function decideCall(context: Context, call: Call, delivery: Delivery): void {
  const { bytes } = delivery;
  const { state, draft, senderTeam, localGrantPolicy } = context;
  const { body } = call;
  const forbidden = senderTeam && checkTeamCall(state, senderTeam, call);
  if (forbidden) {
    refuseInLog(context, call, forbidden, null);
    return;
  }
  const application = state.applications.get(call.application);
  const former = formerTombstone(state, call);
  if (former !== undefined) {
    answer(context, call.application, { type: "Closed", outcome: former.outcome, message: former.message });
  } else if (application === undefined) {
    decideUnknown(context, call, delivery);
  } else if (application.user !== call.user || (body.type === "Submit" && body.nonce !== application.nonces[0])) {
    refuseTaken(context, call);
  } else if (application.stopping !== null) {
    answer(context, application.id, { type: "Closed", ...application.stopping });
  } else if (body.type === "Submit") {
    answer(context, application.id, { type: "Accepted", nonce: body.nonce, attempt: 1, sequence: 0, repeat: true });
  } else if (body.type === "Register") {
    registerAgain(context, application, call, body, delivery);
  } else if (body.attempt !== application.attempt) {
    refuse(context, call, fenced(application));
  } else {
    hearMaster(context, application);
    if (body.type === "Allocate") allocate(context, application, call, body, bytes);
    else if (body.type === "KeepAlive") keepAlive(context, application, body);
    else finish(context, application, call, body, bytes);
  }
  const live = call.proxy === null ? undefined : state.applications.get(call.application);
  if (live?.user === call.user) {
    replyToCaller(context, live.id).policy = localGrantPolicy.policyFor(live, draft.clockMs);
  }
}

/** For a Submit whose sender and id could be read, and not the rest. */
export function refuseUnreadable(context: Context, call: Call, problem: string): void {
  const { state, senderTeam } = context;
  const forbidden = senderTeam && checkTeamCall(state, senderTeam, call);
  refuseInLog(context, call, forbidden ?? { reason: "INVALID", message: problem }, null);
}

/** Whoever submits a job may never read the answer, so that refusal is logged. */
function refuseTaken(context: Context, call: Call): void {
  if (call.body.type === "Submit") refuseInLog(context, call, idTaken(context, call), null);
  else refuse(context, call, idTaken(context, call));
}

function decideUnknown(context: Context, call: Call, delivery: Delivery): void {
  const { body } = call;
  const tombstone = tombstoneFor(context.state, call.application, call.user);
  const isReuse =
    body.type === "Submit" && tombstone?.ofJob && tombstone.user === call.user && tombstone.nonce !== body.nonce;
  if (tombstone !== undefined && !isReuse) {
    const { user, nonce, outcome, message } = tombstone;
    const another =
      (user ?? call.user) !== call.user || (body.type === "Submit" && (nonce ?? body.nonce) !== body.nonce);
    if (another) refuseTaken(context, call);
    else answer(context, call.application, { type: "Closed", outcome, message });
  } else if (body.type === "Register" || body.type === "Submit") {
    const refusal = checkOpening(context, call, body, delivery) ?? open(context, call, body);
    if (refusal !== null) refuseInLog(context, call, refusal, null);
    else if (body.type === "Submit") {
      answer(context, call.application, {
        type: "Accepted",
        nonce: body.nonce,
        attempt: 1,
        sequence: 0,
        repeat: false,
      });
    }
  } else {
    refuse(context, call, { reason: "UNKNOWN_APPLICATION", message: "no application has this id; register first" });
  }
}

/** Admits a new application, whose id is free. */
export function open(context: Context, call: Call, body: Register | Submit): Refusal | null {
  const { state } = context;
  const { application: id, user } = call;
  if (state.applications.size >= limits.liveApplications) {
    return { reason: "TOO_LARGE", message: `the cluster holds at most ${limits.liveApplications} applications` };
  }
  const queue = findQueue(state, body.settings.queue, call);
  if ("reason" in queue) return queue;
  const forbidden = context.senderTeam && checkTeamQueue(context.senderTeam, queue);
  if (forbidden) return forbidden;
  const refusal = body.type === "Submit" ? checkRequests(state, queue, null, body.requests) : null;
  if (refusal !== null) return refusal;
  const deferral = body.type === "Submit" ? deferralFor(context, call, body) : [];
  if ("reason" in deferral) return deferral;

  const settings = { ...body.settings, name: body.settings.name || id, queue: queue.path };
  const timeoutMs = body.type === "Register" ? body.timeoutMs : null;
  const replyFormat = context.senderFormat;
  context.emit({
    type: "ApplicationOpened",
    application: id,
    user,
    settings,
    nonce: body.nonce,
    timeoutMs,
    replyFormat,
    team: context.senderTeam?.name ?? null,
  });
  if (body.type === "Submit") {
    for (const event of deferral) context.emit(event);
    context.emit({
      type: "RequestsAdded",
      application: id,
      requests: body.requests.map((request) => withQueueDefaults(queue, request)),
    });
  } else {
    welcome(context, state.applications.get(id) as Application, body);
  }
  return null;
}

function registerAgain(
  context: Context,
  application: Application,
  call: Call,
  body: Register,
  delivery: Delivery,
): void {
  const { nonce } = body;
  const hasMaster = application.kind.type !== "job";
  if (!hasMaster || nonce !== application.nonces.at(-1)) {
    const overtaken = hasMaster && application.nonces.includes(nonce);
    const refusal = overtaken ? fenced(application) : checkOpening(context, call, body, delivery);
    if (refusal !== null) {
      refuseInLog(context, call, refusal, null);
      return;
    }
    const { id, user, attempt } = application;
    livenessOf(context, application.team).forget(application);
    const replyFormat = context.senderFormat;
    context.emit({
      type: "AttemptStarted",
      application: id,
      user,
      attempt: attempt + 1,
      nonce,
      noncesKept,
      replyFormat,
      team: context.senderTeam?.name ?? null,
    });
  }
  welcome(context, application, body);
}

function welcome(context: Context, application: Application, { nonce }: Register): void {
  hearMaster(context, application);
  sendRegistered(context, application, nonce);
}

function allocate(context: Context, application: Application, call: Call, body: Allocate, bytes: number): void {
  const { attempt, sequence } = body;
  const expected = application.sequence + 1;
  if (sequence > expected || sequence < 1) {
    const message = `sequence ${sequence} came where ${expected} was expected`;
    refuse(context, call, { reason: "OUT_OF_SEQUENCE", message }, expected);
    return;
  }
  acknowledge(context, application, body.received);
  const isNew = sequence === expected;
  const refusal = isNew
    ? (checkCall(call, bytes) ?? checkAllocate(context.state, application, body, bytes))
    : (application.refusals.get(sequence) ?? null);
  if (refusal !== null) {
    if (isNew) refuseInLog(context, call, refusal, sequence);
    else refuse(context, call, refusal);
    return;
  }
  if (isNew) applyAllocate(context, application, body, call.proxy);
  answer(context, application.id, { type: "Accepted", nonce: "", attempt, sequence, repeat: false });
}

function keepAlive(context: Context, application: Application, { received, resend }: KeepAlive): void {
  acknowledge(context, application, received);
  if (resend) resendNotices(context, application);
  answer(context, application.id);
}

function finish(context: Context, { id, user }: Application, call: Call, body: Finish, bytes: number): void {
  const refusal = checkCall(call, bytes);
  if (refusal !== null) {
    refuse(context, call, refusal);
    return;
  }
  const outcome = body.succeeded ? "SUCCEEDED" : "FAILED";
  context.emit({ type: "ApplicationStopped", application: id, author: user, outcome, message: body.message });
  answer(context, id, { type: "Closed", outcome, message: body.message });
}

function acknowledge(context: Context, application: Application, received: number): void {
  if (received <= acknowledgedNotices(application) || received > application.lastNotice) return;
  context.emit({ type: "NoticesAcknowledged", application: application.id, through: received });
}

function checkCall(call: Call, bytes: number): Refusal | null {
  if (bytes > limits.messageBytes) {
    return {
      reason: "TOO_LARGE",
      message: `the call has ${bytes} bytes, and at most ${limits.messageBytes} are allowed`,
    };
  }
  const problem = callProblem(call);
  return problem && { reason: "INVALID", message: describeProblem(problem) };
}

function checkOpening(context: Context, call: Call, body: Register | Submit, delivery: Delivery): Refusal | null {
  return checkCall(call, delivery.bytes) ?? checkAge(context, body.sentAtMs, delivery);
}

function fenced({ attempt }: Application): Refusal {
  return { reason: "FENCED", message: `the application is in attempt ${attempt}` };
}

function refuseInLog(context: Context, call: Call, refusal: Refusal, sequence: number | null): void {
  context.emit({
    type: "CallRefused",
    application: clip(call.application, limits.idLength),
    user: clip(call.user, limits.nameLength),
    sequence,
    reason: refusal.reason,
    message: clip(refusal.message, refusalLength),
    refusalsKept,
  });
  refuse(context, call, refusal);
}

/** Room for a whole expression with the line that marks the place in it. */
const refusalLength = 2 * limits.expressionLength + limits.messageLength;

function refuse(
  context: Context,
  { application, body }: Call,
  refusal: Refusal,
  expectedSequence: number | null = null,
): void {
  answer(context, clip(application, limits.messageLength), {
    type: "Refused",
    nonce: "nonce" in body ? clip(body.nonce, limits.nameLength) : "",
    attempt: "attempt" in body ? body.attempt : 0,
    sequence: "sequence" in body ? body.sequence : 0,
    reason: refusal.reason,
    message: clip(refusal.message, refusalLength),
    expectedSequence,
  });
}
