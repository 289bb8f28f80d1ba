import { limits } from "../../core/limits.js";
import type { Rejection } from "../../core/messages.generated.js";
import { gangOf, type LiveRequest } from "../../core/model/applications.js";
import { failJob } from "../jobs/outcome.js";
import { type Context, clip } from "./context.js";

/** Gives up that many of a request's open containers, or its whole gang. A job fails by it. */
export function reject(
  context: Context,
  request: LiveRequest,
  rejection: Pick<Rejection, "open" | "reason" | "message">,
): void {
  const application = request.application.id;
  const { reason } = rejection;
  for (const member of gangOf(request)) {
    const count = member.gang === null ? Math.min(member.open, rejection.open) : member.open;
    const message = member === request ? clip(rejection.message, limits.messageLength) : "its gang was rejected";
    context.emit({ type: "RequestRejected", application, request: member.spec.id, count, reason, message });
    for (const event of failJob(member, null, `${count} of ${member.spec.id} rejected: ${message}`)) {
      context.emit(event);
    }
  }
  context.draft.boundary();
}
