import { limits } from "../core/limits.js";
import { describeProblem, heartbeatProblem } from "../core/validation/index.js";
import type { Incoming } from "../platform/bus/bus.js";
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
  const exactlyOnce = topic === "requests" || topic === "admin";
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

function route(context: Context, { topic, partition, value, appendedAtMs }: Incoming): void {
  const bytes = value?.length ?? 0;
  const mostBytes = topic === "proposals" ? limits.proposalBytes : limits.messageBytes;
  if (codecs.Marker.matches(value)) {
    const { epoch, round } = codecs.Marker.decode(value);
    if (epoch !== context.state.epoch) return;
    const { clockMs } = context.draft;
    if (topic === "heartbeats" && context.nodeLiveness.markerReturned(round, partition, clockMs)) expireNodes(context);
    if (topic === "requests" && context.masterLiveness.markerReturned(round, partition, clockMs))
      expireMasters(context);
  } else if (topic === "requests") {
    context.senderFormat = answerFormatOf.Call(value);
    decideCall(context, codecs.Call.decode(value), { bytes, appendedAtMs });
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
    // A node has no way to get a refusal, so an invalid heartbeat is kept with the undecodable ones.
    const heartbeat = codecs.Heartbeat.decode(value);
    const problem = heartbeatProblem(heartbeat);
    if (problem !== null) throw new DecodeError(`invalid heartbeat: ${describeProblem(problem)}`);
    context.senderFormat = answerFormatOf.Heartbeat(value);
    decideHeartbeat(context, heartbeat);
  }
}
