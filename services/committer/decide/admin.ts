import { limits } from "../../core/limits.js";
import type { AdminCall, Kill } from "../../core/messages.generated.js";
import { adminProblem, describeProblem } from "../../core/validation/index.js";
import { removeTeam, setTeam } from "../teams/bindings.js";
import { revokeNode, revokeTokens, trustKey } from "./access.js";
import { decideChange } from "./changes.js";
import { answer, type Context, clip, type Delivery, type Refusal } from "./context.js";
import { checkAge, checkFreshness, tombstoneFor } from "./repeats.js";

export function decideAdmin(context: Context, call: AdminCall, delivery: Delivery): void {
  const refusal = check(call, delivery.bytes) ?? applyOnce(context, call, delivery);
  const about = { nonce: "", attempt: 0, sequence: 0 };
  answer(
    context,
    clip(call.id, limits.messageLength),
    refusal === null
      ? { type: "Accepted", ...about, repeat: false }
      : {
          type: "Refused",
          ...about,
          ...refusal,
          message: clip(refusal.message, limits.messageLength),
          expectedSequence: null,
        },
  );
  // Read again by the next leader, a refused call could be accepted, so its offset is logged before the answer leaves.
  context.draft.open();
}

function check(call: AdminCall, bytes: number): Refusal | null {
  if (bytes > limits.messageBytes)
    return { reason: "TOO_LARGE", message: `at most ${limits.messageBytes} bytes are allowed` };
  const problem = adminProblem(call);
  return problem && { reason: "INVALID", message: describeProblem(problem) };
}

function applyOnce(context: Context, call: AdminCall, delivery: Delivery): Refusal | null {
  const { id, body } = call;
  const first = context.state.adminTombstones.get(id);
  if (first !== undefined) return first.reason && { reason: first.reason, message: first.message };
  const sentAtMs = call.sentAtMs ?? delivery.appendedAtMs ?? context.draft.timeMs;
  // A submission runs however long it has waited for a committer, so the kill that withdraws it must hold as long.
  // A record of access is as true later.
  const mayWait = body.type === "Kill" || body.type === "RecordAccess";
  const stale = mayWait ? checkAge(context, sentAtMs, delivery) : checkFreshness(context, sentAtMs);
  const refusal = stale ?? apply(context, call);
  context.emit({ type: "AdminCallAnswered", id, reason: refusal?.reason ?? null, message: refusal?.message ?? "" });
  return refusal;
}

function apply(context: Context, { author, body }: AdminCall): Refusal | null {
  if (body.type === "Kill") return kill(context, author, body);
  if ("application" in body) return decideChange(context, author, body);
  if (body.type === "ApplyQueues") {
    context.emit({ type: "QueuesApplied", author, queues: body.queues });
    return null;
  }
  if (body.type === "RecordAccess") {
    context.emit({ type: "AccessRecorded", access: body.access });
    return null;
  }
  if (body.type === "RevokeTokens") return revokeTokens(context, author, body);
  if (body.type === "TrustKey") return trustKey(context, author, body);
  if (body.type === "SetTeam") return setTeam(context, author, body);
  if (body.type === "RemoveTeam") return removeTeam(context, author, body.name);
  if (body.type === "RevokeNode") return revokeNode(context, author, body.node);
  const node = context.state.nodes.get(body.node);
  if (node === undefined) return { reason: "UNKNOWN_NODE", message: `there is no node "${body.node}"` };
  switch (body.type) {
    case "Drain":
      context.emit({ type: "NodeDrained", node: node.name, author, deadlineMs: body.deadlineMs, message: "" });
      return null;
    case "Undrain":
      if (node.drain !== null) context.emit({ type: "NodeUndrained", node: node.name, author });
      for (const user of node.failingFor?.keys() ?? []) {
        context.emit({ type: "NodeReinstated", node: node.name, user, author });
      }
      return null;
    case "ForgetNode":
      if (node.lostSinceMs === null)
        context.emit({ type: "NodeLost", node: node.name, message: `${author} declared it lost` });
      context.emit({ type: "NodeForgotten", node: node.name, author });
      return null;
  }
}

function kill(context: Context, author: string, { application: id, asOwner, force }: Kill): Refusal | null {
  const application = context.state.applications.get(id);
  if (application === undefined) {
    if (!tombstoneFor(context.state, id, author)) context.emit({ type: "IdBlocked", application: id, author, asOwner });
  } else if (asOwner && application.user !== author) {
    return { reason: "FORBIDDEN", message: `only ${application.user} or an operator may kill ${id}` };
  } else if (application.stopping === null) {
    context.emit({
      type: "ApplicationStopped",
      application: id,
      author,
      outcome: "KILLED",
      message: `killed by ${author}`,
    });
  }
  if (force && application !== undefined && application.live > 0) {
    context.emit({ type: "GraceSkipped", application: id, author });
  }
  return null;
}
