import { redactedIds } from "../../core/redaction.js";
import { applyBatch } from "../../core/replay.js";
import type { Store, StoredBatch } from "../store/store.js";
import { readLog } from "./read.js";
import { redactSnapshot } from "./redacted-snapshot.js";
import { redactionIn } from "./redaction.js";
import { encodeSnapshot } from "./snapshot-file.js";
import { loadSnapshot } from "./snapshots.js";

/**
 * The distance between snapshots is measured in bytes of log, which need no decoding to count and, unlike events,
 * grow with the work of replaying them: one event can grant thousands of containers. This is about 70,000 events.
 */
export const defaultIntervalBytes = 1024 * 1024;

/** The log between two snapshots is at least this many times their size, so all of them can be kept for ever. */
const logPerSnapshotByte = 2;

/** Reading and hashing a batch, however small, takes about as long as replaying this many bytes. */
const batchOverheadBytes = 100;

export function replayBytes(batch: StoredBatch): number {
  return batch.bytes.length + batchOverheadBytes;
}

export interface NextSnapshot {
  /** The next one is due when the batches after this revision come to `dueInBytes`. */
  readonly revision: number;
  readonly dueInBytes: number;
}

export type SnapshotStep =
  | { readonly type: "write"; readonly revision: number; readonly bytes: Buffer }
  | { readonly type: "delete"; readonly revision: number }
  | ({ readonly type: "done" } & NextSnapshot);

/** Replays from the newest sound snapshot to where the log ends now, and makes each that is due on the way. */
export async function* planSnapshots(store: Store, intervalBytes: number): AsyncGenerator<SnapshotStep> {
  const { state, sizeBytes, worthless } = await loadSnapshot(store, {});
  const end = (await store.head())?.revision ?? 0;
  const intervalAfter = (size: number): number => Math.max(intervalBytes, logPerSnapshotByte * size);
  for (const revision of worthless) yield { type: "delete", revision };
  let dueInBytes = intervalAfter(sizeBytes);
  const written: number[] = [];
  for await (const { batch, hash, stored } of readLog(store, state)) {
    // A redaction may have gone through the snapshots before these were there.
    for (const event of redactionIn(batch)?.applications ?? []) {
      for (const revision of written.filter((each) => each >= event.fromRevision)) {
        const bytes = await redactSnapshot(store, revision, redactedIds(event));
        if (bytes !== null) yield { type: "write", revision, bytes };
      }
    }
    if (batch.revision > end) continue;
    applyBatch(state, batch, hash);
    dueInBytes -= replayBytes(stored);
    if (dueInBytes <= 0) {
      const bytes = await encodeSnapshot(state);
      yield { type: "write", revision: state.revision, bytes };
      written.push(state.revision);
      dueInBytes = intervalAfter(bytes.length);
    }
  }
  yield { type: "done", revision: state.revision, dueInBytes };
}
