import { limits } from "../core/limits.js";
import { describeProblem, heartbeatProblem } from "../core/validation/index.js";
import { type Incoming, isReadOnce, teamPrefix } from "../platform/bus/bus.js";
import { answerFormatOf, codecs, DecodeError } from "../platform/codec/codecs.js";
import { InvalidCallError } from "../platform/codec/json-call.js";
import { takeCall } from "./callers/framed-calls.js";
import { keyOf } from "./callers/held-calls.js";
import { decideAdmin } from "./decide/admin.js";
import { decideCall } from "./decide/calls.js";
import { type Context, clip } from "./decide/context.js";
import { expireMasters, expireNodes, livenessOf } from "./decide/expiry.js";
import { decideHeartbeat } from "./decide/heartbeats.js";
import { decideProposal } from "./decide/proposals.js";
import type { InputMessage } from "./teams/messages.js";

/** Decodes one message and decides on it. If it becomes a dead letter instead, returns the cause. */
export function decideInput(context: Context, message: InputMessage): DecodeError | null {
  const { draft } = context;
  const { topic, partition, offset, team } = message;
  // The team may have been removed, or given new topics, while this waited.
  if (team !== undefined && context.state.teams.get(team.spec.name) !== team) return null;
  context.senderTeam = team?.spec ?? null;
  const exactlyOnce = isReadOnce(topic) && !message.wasHeld;
  try {
    route(context, message);
    return null;
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
    const cause = clip(
      error instanceof InvalidCallError ? `${error.message}: ${error.problem}` : error.message,
      limits.messageLength,
    );
    const letter = {
      topic: team ? teamPrefix(team.spec.name) + topic : topic,
      partition,
      offset,
      timeMs: draft.timeMs,
      cause,
      key: keyOf(message),
    };
    draft.outputs.others.push({ topic: "dead-letters", key: null, value: codecs.DeadLetter.encode(letter) });
    if (exactlyOnce) draft.open();
    return error;
  } finally {
    context.senderTeam = null;
    if (exactlyOnce) draft.cover(topic, partition, offset, team?.spec.name ?? null);
  }
}

function route(context: Context, message: InputMessage): void {
  const { topic, value, appendedAtMs } = message;
  const bytes = value?.length ?? 0;
  const mostBytes = topic === "proposals" ? limits.proposalBytes : limits.messageBytes;
  if (message.unreadable !== undefined) {
    throw new DecodeError(message.unreadable);
  } else if (codecs.Marker.matches(value)) {
    takeMarker(context, message);
  } else if (topic === "requests") {
    takeCall(context, message);
  } else if (topic === "forwarded") {
    takeForwardedCall(context, message);
  } else if (topic === "admin") {
    context.senderFormat = answerFormatOf.AdminCall(value);
    decideAdmin(context, codecs.AdminCall.decode(value), { bytes, appendedAtMs });
  } else if (bytes > mostBytes) {
    throw new DecodeError(`the message has ${bytes} bytes, and at most ${mostBytes} are allowed`);
  } else if (topic === "proposals") {
    const proposal = codecs.Proposal.decode(value);
    if (proposal.allocator.length > limits.nameLength) throw new DecodeError("the allocator's name is too long");
    decideProposal(context, proposal);
  } else {
    takeHeartbeat(context, message);
  }
}

function takeMarker(context: Context, { topic, partition, value }: Incoming): void {
  const { epoch, round } = codecs.Marker.decode(value);
  if (epoch !== context.state.epoch) return;
  const { clockMs } = context.draft;
  if (topic === "heartbeats") {
    if (context.nodeLiveness.markerReturned(round, partition, clockMs)) expireNodes(context);
  } else if (topic === "requests" || topic === "forwarded") {
    const number = topic === "requests" ? partition : context.partitionCount("requests") + partition;
    const liveness = livenessOf(context, context.senderTeam?.name ?? null);
    if (liveness.markerReturned(round, number, clockMs)) expireMasters(context, liveness);
  }
}

function takeForwardedCall(context: Context, { value, appendedAtMs }: Incoming): void {
  const envelope = codecs.Signed.decode(value);
  const payload = envelope.payload as Buffer;
  const call = codecs.Call.decode(payload);
  const life = context.nodeGate.requireCallAllowed(envelope, call);
  context.senderFormat = answerFormatOf.Call(payload);
  decideCall(context, call, { bytes: payload.length, appendedAtMs });
  context.nodeGate.renewPermit(context, envelope.node, life);
}

function takeHeartbeat(context: Context, { value }: Incoming): void {
  const envelope = codecs.Signed.matches(value) ? codecs.Signed.decode(value) : null;
  const payload = envelope === null ? value : (envelope.payload as Buffer);
  // A node has no way to get a refusal, so an invalid heartbeat is kept with the undecodable ones.
  const heartbeat = codecs.Heartbeat.decode(payload);
  const problem = heartbeatProblem(heartbeat);
  if (problem !== null) throw new DecodeError(`invalid heartbeat: ${describeProblem(problem)}`);
  if (!context.nodeGate.admitHeartbeat(context, heartbeat.node, envelope)) return;
  context.senderFormat = answerFormatOf.Heartbeat(payload);
  decideHeartbeat(context, heartbeat);
}
