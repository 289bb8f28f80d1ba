import { formerKey } from "../../core/evolve/tombstones.js";
import { limits } from "../../core/limits.js";
import type { Call } from "../../core/messages.generated.js";
import type { Buried, State, Tombstone } from "../../core/model/state.js";
import { needsTombstones } from "../callers/held-calls.js";
import type { Context, Delivery, Refusal } from "./context.js";

/**
 * A submission, a registration or an admin call takes effect once, however often it is sent. A tombstone answers its
 * repeats for a while, and a call that is old enough to have outlived its tombstone is refused.
 */

/** Twice the window, because a sender's clock may be ahead by a whole window. */
const tombstoneKeptMs = 2 * limits.repeatWindowMs;

/** One user cannot keep another from an id by killing it in advance. */
export function tombstoneFor(state: State, id: string, user: string): Tombstone | undefined {
  const tombstone = state.tombstones.get(id);
  return tombstone?.nonce === null && (tombstone.user ?? user) !== user ? undefined : tombstone;
}

/** Of the job that this call submitted before, if its id has been used again since. */
export function formerTombstone(state: State, { application, user, body }: Call): Tombstone | undefined {
  const tombstone = body.type === "Submit" ? state.tombstones.get(formerKey(application, body.nonce)) : undefined;
  return tombstone?.user === user ? tombstone : undefined;
}

/** For a call under an id that another application has, or whose tombstone keeps it. */
export function idTaken({ state, draft }: Context, { application: id, user, body }: Call): Refusal {
  if (body.type !== "Submit" && body.type !== "Register") {
    return { reason: "FORBIDDEN", message: "the application is another user's" };
  }
  const [open, tombstone] = [state.applications.get(id), state.tombstones.get(id)];
  const holder = `${id} is taken by an application of ${(open ?? tombstone)?.user}`;
  if (open === undefined && tombstone !== undefined) {
    const freeAt = new Date(draft.timeMs + tombstone.sinceMs + tombstoneKeptMs - draft.clockMs);
    return { reason: "ID_TAKEN", message: `${holder} that has ended, until ${freeAt.toISOString().slice(0, 16)}Z` };
  }
  const isOwnJob = open?.user === user && open.kind.type !== "master";
  const until = isOwnJob ? "it ends" : `${tombstoneKeptMs / 3_600_000} hours after it ends`;
  return { reason: "ID_TAKEN", message: `${holder}, until ${until}` };
}

/** For a call that is to be carried out however long it has waited for a committer. */
export function checkAge({ state, draft }: Context, sentAtMs: number, { appendedAtMs }: Delivery): Refusal | null {
  const cameInTime = appendedAtMs !== undefined && isWithinWindow(appendedAtMs - sentAtMs);
  if (isWithinWindow(draft.timeMs - sentAtMs)) return null;
  if (!cameInTime) return tooOld((appendedAtMs ?? draft.timeMs) - sentAtMs, "check the sender's clock");
  // No tombstone is forgotten while nobody leads. But a leader may have forgotten one while it could not read this call.
  if (sentAtMs > state.forgottenAtMs + limits.repeatWindowMs) return null;
  return tooOld(draft.timeMs - sentAtMs, "the committer could not read it in time, and cannot tell if it is a repeat");
}

/** For a call that was meant for the cluster as it was then, and must not be carried out much later. */
export function checkFreshness({ draft }: Context, sentAtMs: number): Refusal | null {
  const ageMs = draft.timeMs - sentAtMs;
  return isWithinWindow(ageMs) ? null : tooOld(ageMs, "it waited for a committer, or the sender's clock is wrong");
}

export function forgetOldTombstones({ state, draft, emit }: Context): void {
  const throughMs = draft.clockMs - tombstoneKeptMs;
  const hasOld = (tombstones: ReadonlyMap<string, Pick<Buried, "sinceMs">>): boolean =>
    (tombstones.values().next().value?.sinceMs ?? Infinity) <= throughMs;
  if (![state.tombstones, state.adminTombstones, state.nodeTombstones].some(hasOld)) return;
  if (needsTombstones(state, draft.timeMs)) return;
  draft.boundary();
  emit({ type: "TombstonesForgotten", throughMs });
}

function isWithinWindow(ageMs: number): boolean {
  return Math.abs(ageMs) <= limits.repeatWindowMs;
}

function tooOld(ageMs: number, advice: string): Refusal {
  const when = `${Math.round(Math.abs(ageMs) / 60_000)} minutes ${ageMs > 0 ? "ago" : "from now"}`;
  const message = `sentAtMs is ${when}, and at most ${limits.repeatWindowMs / 60_000} are allowed; ${advice}`;
  return { reason: "TOO_OLD", message };
}
