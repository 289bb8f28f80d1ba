import { randomUUID } from "node:crypto";
import { logFormat } from "../../core/evolve/evolve.js";
import type { Batch } from "../../core/messages.generated.js";
import type { State } from "../../core/model/state.js";
import { batchSchema, hashBatch } from "../codec/batch.js";
import { codecs } from "../codec/codecs.js";
import type { Store } from "../store/store.js";

/**
 * A new generation's container ids start from the time, not from the backup's last id, so that restoring one backup
 * twice does not give out the same ids twice. At this rate they stay below those of local grants beyond the year 2200.
 */
const containerIdsPerMs = 250;
/** For a machine whose clock is behind that of an earlier restore. */
const fallbackSkip = 2 ** 40;

export interface Generation {
  readonly author: string;
  readonly timeMs: number;
  /** The highest that the cluster is known to have reached beyond the log, or 0. */
  readonly knownEpoch: number;
}

/** Appends the batch that cuts the cluster off from all it did after `state`, which is that of the store's last batch. */
export async function startGeneration(store: Store, state: State, generation: Generation): Promise<void> {
  const { author, timeMs, knownEpoch } = generation;
  const fromTime = timeMs * containerIdsPerMs;
  const nextContainer = fromTime > state.nextContainer ? fromTime : state.nextContainer + fallbackSkip;
  await appendAsOperator(store, state, {
    epoch: Math.max(state.epoch, knownEpoch) + 1,
    timeMs,
    // The orders of the batches before are long out of date, and must not be sent again.
    published: state.revision,
    offsets: [],
    events: [{ type: "GenerationStarted", author, nextContainer }],
  });
}

/** Appends a batch after `state`, which is that of the store's last batch, while no committer runs. */
export async function appendAsOperator(
  store: Store,
  state: State,
  content: Pick<Batch, "epoch" | "timeMs" | "published" | "offsets" | "events">,
): Promise<void> {
  const revision = state.revision + 1;
  const bytes = codecs.Batch.encode({
    ...content,
    format: logFormat,
    revision,
    clockMs: state.clockMs,
    previousHash: Buffer.from(state.hash),
  });
  await store.keepSchema(codecs.Batch.fingerprint, batchSchema);
  if ((await store.append({ revision, id: randomUUID(), hash: hashBatch(bytes), bytes })) === "conflict") {
    throw new Error(`a committer wrote revision ${revision} in the meantime: stop it first`);
  }
}
