import { limits } from "../core/limits.js";
import { describeProblem, heartbeatProblem } from "../core/validation/index.js";
import { type Incoming, isReadOnce } from "../platform/bus/bus.js";
import { answerFormatOf, codecs, DecodeError } from "../platform/codec/codecs.js";
import { decideAdmin } from "./decide/admin.js";
import { decideCall } from "./decide/calls.js";
import { type Context, clip } from "./decide/context.js";
import { expireMasters, expireNodes } from "./decide/expiry.js";
import { decideHeartbeat } from "./decide/heartbeats.js";
import { decideProposal } from "./decide/proposals.js";

/** Decodes one message and decides on it. If it becomes a dead letter instead, returns the cause. */
export function decideInput(context: Context, message: Incoming): DecodeError | null {
  const { draft } = context;
  const { topic, partition, offset } = message;
  const exactlyOnce = isReadOnce(topic);
  try {
    route(context, message);
    return null;
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
    const cause = clip(error.message, limits.messageLength);
    const letter = { topic, partition, offset, timeMs: draft.timeMs, cause };
    draft.outputs.others.push({ topic: "dead-letters", key: null, value: codecs.DeadLetter.encode(letter) });
    if (exactlyOnce) draft.open();
    return error;
  } finally {
    if (exactlyOnce) draft.cover(topic, partition, offset);
  }
}

function route(context: Context, message: Incoming): void {
  const { topic, value, appendedAtMs } = message;
  const bytes = value?.length ?? 0;
  const mostBytes = topic === "proposals" ? limits.proposalBytes : limits.messageBytes;
  if (codecs.Marker.matches(value)) {
    takeMarker(context, message);
  } else if (topic === "requests") {
    context.senderFormat = answerFormatOf.Call(value);
    decideCall(context, codecs.Call.decode(value), { bytes, appendedAtMs });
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
    if (context.masterLiveness.markerReturned(round, number, clockMs)) expireMasters(context);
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
