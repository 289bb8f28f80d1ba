import type { AdminCallAnswered, ApplicationRedacted } from "../messages.generated.js";
import type { Node } from "../model/nodes.js";
import type { Buried, State, Tombstone } from "../model/state.js";
import { redact, redactedIds } from "../redaction.js";

export function bury(state: State, key: string, tombstone: Omit<Tombstone, keyof Buried>): void {
  state.tombstones.delete(key);
  state.tombstones.set(key, { ...tombstone, sinceMs: state.clockMs, buriedAtMs: state.timeMs });
}

/** Where the tombstone of a job is kept once its id is in use again. No id has a space. */
export function formerKey(id: string, nonce: string): string {
  return `${id} ${nonce}`;
}

export function idOfTombstone(key: string): string {
  return key.split(" ", 1)[0] ?? key;
}

export function redactTombstones({ tombstones }: State, event: ApplicationRedacted): void {
  const ids = redactedIds(event);
  for (const [key, tombstone] of tombstones) if (ids.has(idOfTombstone(key))) tombstones.set(key, redact(tombstone));
}

/** The id is in use again. A repeat of the submission that had it before must still be recognised. */
export function setAside(state: State, id: string): void {
  const tombstone = state.tombstones.get(id);
  if (tombstone === undefined || tombstone.nonce === null) return;
  state.tombstones.delete(id);
  bury(state, formerKey(id, tombstone.nonce), tombstone);
}

export function buryAdminCall(state: State, { id, reason, message }: AdminCallAnswered): void {
  state.adminTombstones.set(id, { reason, message, sinceMs: state.clockMs, buriedAtMs: state.timeMs });
}

export function buryNode(state: State, { name, incarnation }: Node): void {
  state.nodeTombstones.delete(name);
  state.nodeTombstones.set(name, { incarnation, sinceMs: state.clockMs });
}

export function forgetTombstones(state: State, throughMs: number): void {
  let newest: Buried | null = null;
  for (const tombstones of [state.tombstones, state.adminTombstones]) {
    for (const [id, tombstone] of tombstones) {
      if (tombstone.sinceMs > throughMs) break;
      tombstones.delete(id);
      if (newest === null || tombstone.sinceMs >= newest.sinceMs) newest = tombstone;
    }
  }
  if (newest !== null) state.forgottenAtMs = newest.buriedAtMs;
  for (const [name, { sinceMs }] of state.nodeTombstones) {
    if (sinceMs > throughMs) break;
    state.nodeTombstones.delete(name);
  }
}
