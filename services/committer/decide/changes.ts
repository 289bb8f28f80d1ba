import { limits } from "../../core/limits.js";
import type { ApplyJob, Event, HoldJob, KillIndexes, UpdateApplication } from "../../core/messages.generated.js";
import { BatchWriter } from "../../platform/codec/batch.js";
import { planApply } from "../jobs/apply.js";
import { type Change, ChangeRefused, planHold, planKill, planUpdate } from "../jobs/changes.js";
import { type Context, clip, type Refusal } from "./context.js";

type ChangeCall = UpdateApplication | HoldJob | KillIndexes | ApplyJob;

/** Logs all of a change to an open application in one batch, or none of it. */
export function decideChange({ state, draft, emit }: Context, author: string, call: ChangeCall): Refusal | null {
  const id = call.application;
  const application = state.applications.get(id);
  if (application === undefined) return { reason: "UNKNOWN_APPLICATION", message: `no application ${id} is open` };
  // A job runs with its owner's account and secrets, so not even an operator may say what it runs.
  const asOwner = call.type === "ApplyJob" || call.asOwner;
  if (asOwner && application.user !== author) {
    return { reason: "FORBIDDEN", message: `${id} belongs to ${application.user}` };
  }
  if (application.stopping !== null) {
    return { reason: "INVALID", message: `${id} is ending as ${application.stopping.outcome}` };
  }
  try {
    const events = plan({ state, application, author, asOwner, groups: "groups" in call ? call.groups : [] }, call);
    draft.makeRoom(sizeOf(events));
    for (const event of events) emit(event);
    return null;
  } catch (error) {
    if (!(error instanceof ChangeRefused)) throw error;
    return { ...error.refusal, message: clip(error.message, limits.messageLength) };
  }
}

function plan(change: Change, call: ChangeCall): Event[] {
  switch (call.type) {
    case "UpdateApplication":
      return planUpdate(change, call);
    case "HoldJob":
      return planHold(change, call);
    case "KillIndexes":
      return planKill(change, call);
    case "ApplyJob":
      return planApply(change, call);
  }
}

function sizeOf(events: readonly Event[]): number {
  const writer = new BatchWriter();
  for (const event of events) {
    writer.add(event);
    if (writer.byteLength <= limits.changeBytes) continue;
    throw new ChangeRefused("the change touches too many requests at once, so make it in parts", "TOO_LARGE");
  }
  return writer.byteLength;
}
