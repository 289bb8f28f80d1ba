import { buffer } from "node:stream/consumers";
import { present } from "../../core/errors.js";
import { batchSchemaOf } from "../codec/batch.js";
import { codecs } from "../codec/codecs.js";
import { writerOf } from "../codec/single-object.js";
import type { Store, StoredBatch } from "../store/store.js";
import type { Archive } from "./archive.js";
import { checkJoins } from "./archived-log.js";
import { type LogPosition, logStart } from "./chain.js";
import { batchAt, checkpointOf, LogError, lastRevisionBefore, readLog } from "./read.js";
import { redactionsAfter, rewriteSnapshots } from "./redaction.js";
import { decodeSnapshot, encodeSnapshot } from "./snapshot-file.js";
import { replayState } from "./snapshots.js";

/** Of the batches in one file, before compression. A reader holds a file in memory. */
const fileBytes = 8 * 2 ** 20;

/** The history after the checkpoint `from` is to go, up to the new one, `to`. They are equal if there is none to prune. */
export interface Pruning {
  readonly from: number;
  readonly to: number;
}

export async function planPruning(store: Store, before: { revision: number } | { timeMs: number }): Promise<Pruning> {
  const from = await checkpointOf(store);
  const head = await store.head();
  if (head === null) return { from, to: from };
  // A new leader replays the batches whose output may not have left yet, to send it again.
  const { published } = codecs.Batch.reader(await store.schemas()).decode(head.bytes);
  const to =
    "revision" in before
      ? Math.min(before.revision - 1, published)
      : await lastRevisionBefore(store, before.timeMs, from, published);
  // The checkpoint's own batch stays, so a checkpoint at the first would remove nothing.
  return { from, to: to > Math.max(from, 1) ? to : from };
}

/**
 * The store loses nothing that has not been read back from the archive, and is whole after each step. So it can run
 * beside the cluster, and be run again after it was cut off.
 */
export async function prune(store: Store, archive: Archive, { from, to }: Pruning): Promise<void> {
  if (to > from) {
    await archiveBatches(store, archive, from, to);
    await checkArchived(store, archive, from, to);
    const head = present(await store.head(), "the log's head");
    const checkpoint = await encodeSnapshot(await replayState(store, { atMost: to }));
    await store.writeSnapshot(to, [checkpoint]);
    if ((await decodeSnapshot(store.readSnapshot(to))).revision !== to) throw new LogError("the log ends too early");
    // A redaction that came meanwhile may have gone through the snapshots before this one was there.
    await rewriteSnapshots(store, await redactionsAfter(store, head));
    await archiveSnapshots(store, archive, from, to);
  }
  if (to === 0) return;
  // Snapshots first, since the oldest of them is the checkpoint.
  for (const revision of (await store.snapshotRevisions()).reverse()) {
    if (revision < to) await store.deleteSnapshot(revision);
  }
  await store.deleteBefore(to);
  await store.compact("space");
}

async function archiveBatches(store: Store, archive: Archive, from: number, to: number): Promise<void> {
  const archived = await checkJoins(archive, store);
  if (archived !== null && archived.revision >= to) return;
  const schemas = await store.schemas();
  // A new archive of a log that was pruned before starts with the checkpoint, so that it can be read by itself.
  const first = archived === null && from > 0 ? present(await batchAt(store, from), "the checkpoint's batch") : null;
  let batches: StoredBatch[] = first === null ? [] : [first];
  let bytes = 0;
  const schemaOf = (batch: StoredBatch): string => writerOf(batch.bytes, "batch");
  const write = async (fingerprint: string): Promise<void> => {
    await archive.addBatches(fingerprint, batchSchemaOf(fingerprint, schemas), batches);
    batches = [];
    bytes = 0;
  };
  for await (const { stored } of readLog(store, archived ?? first ?? logStart)) {
    const [oldest] = batches;
    if (oldest && (bytes >= fileBytes || schemaOf(oldest) !== schemaOf(stored))) await write(schemaOf(oldest));
    batches.push(stored);
    bytes += stored.bytes.length;
    if (stored.revision === to) return write(schemaOf(stored));
  }
}

/** Files of an earlier run are read too: they may have been lost or damaged since. */
async function checkArchived(store: Store, archive: Archive, from: number, to: number): Promise<void> {
  const archived = archive.read(from + 1);
  for await (const { revision, hash } of store.read(from + 1)) {
    const kept: LogPosition | undefined = (await archived.next()).value;
    if (kept?.revision !== revision || !hash.equals(kept.hash)) {
      throw new LogError(`the archive ${archive.name} lacks revision ${revision} of this log, so nothing was pruned`);
    }
    if (revision === to) return;
  }
}

async function archiveSnapshots(store: Store, archive: Archive, from: number, to: number): Promise<void> {
  const archived = new Set(archive.snapshotRevisions);
  for (const revision of await store.snapshotRevisions()) {
    if (revision < from || revision > to || archived.has(revision)) continue;
    await archive.addSnapshot(revision, await buffer(store.readSnapshot(revision)));
  }
}
