import { assert } from "./errors.js";
import type { Effects } from "./evolve/effects.js";
import { beginBatch, endBatch, evolve, logFormat } from "./evolve/evolve.js";
import type { Batch, Event } from "./messages.generated.js";
import { beginFormat1Batch } from "./migrations/format-1.js";
import type { State } from "./model/state.js";

/** How every reader of the log folds a batch, whichever version wrote it. */

export function applyBatch(state: State, batch: Batch, hash: Uint8Array, effects: Effects = {}): void {
  const applyEvent = beginReplay(state, batch, effects);
  for (const event of batch.events) applyEvent(event);
  endBatch(state, batch.offsets, hash);
}

/** For a reader that looks at the state between events: it passes each to the function returned, then calls `endBatch`. */
export function beginReplay(state: State, batch: Batch, effects: Effects): (event: Event) => void {
  assert(!(batch.format > logFormat), "this version of Heddle knows the batch's format");
  if (batch.format !== logFormat) return beginFormat1Batch(state, batch, effects);
  beginBatch(state, batch);
  return (event) => evolve(state, event, effects);
}
