import type { AdminCallAnswered } from "../messages.generated.js";
import type { Buried, State, Tombstone } from "../model/state.js";

export function bury(state: State, id: string, { user, nonce, outcome, message }: Omit<Tombstone, keyof Buried>): void {
  state.tombstones.delete(id);
  state.tombstones.set(id, { user, nonce, outcome, message, sinceMs: state.clockMs, buriedAtMs: state.timeMs });
}

export function buryAdminCall(state: State, { id, reason, message }: AdminCallAnswered): void {
  state.adminTombstones.set(id, { reason, message, sinceMs: state.clockMs, buriedAtMs: state.timeMs });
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
}
