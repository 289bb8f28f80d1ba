import { buffer } from "node:stream/consumers";
import { present } from "../../core/errors.js";
import type { Store } from "../store/store.js";
import { type LogPosition, logStart } from "./chain.js";
import { batchAt, checkpointOf, firstRevisionOf, holdsPosition, readLog } from "./read.js";
import { redactedAt } from "./redacted-batch.js";
import { erase, type Redaction, redactionIn, rewriteBatches, rewriteSnapshots } from "./redaction.js";
import { decodeRecords } from "./snapshot-file.js";

export interface Comparison {
  /**
   * "behind": the target holds a beginning of the source's log, or all of it. "ahead": all of it, and more. "apart": one
   * ends before the other's checkpoint.
   */
  readonly standing: "behind" | "ahead" | "apart" | "diverged";
  readonly sourceEnd: LogPosition;
  readonly targetEnd: LogPosition;
}

export async function compareLogs(source: Store, target: Store): Promise<Comparison> {
  // The target first: if another copy is running, it cannot then seem to have passed the source.
  const targetEnd = (await target.head()) ?? logStart;
  const sourceEnd = (await source.head()) ?? logStart;
  const ahead = targetEnd.revision > sourceEnd.revision;
  const [longer, end] = ahead ? [target, sourceEnd] : [source, targetEnd];
  if (await holdsPosition(longer, end)) return { standing: ahead ? "ahead" : "behind", sourceEnd, targetEnd };
  const isApart = end.revision < ((await firstRevisionOf(longer)) ?? 0);
  return { standing: isApart ? "apart" : "diverged", sourceEnd, targetEnd };
}

/**
 * Brings a target that is behind up to where the source ended in the comparison, byte for byte and checking the
 * chain. The target holds a whole, shorter log at every moment, so a copy that is cut off can simply be run again.
 * What has been redacted since the last copy is erased from the target too.
 */
export async function copyLog(
  source: Store,
  target: Store,
  { sourceEnd, targetEnd }: Comparison,
  onBatch?: (revision: number) => void,
): Promise<void> {
  // A schema is stored before the first batch that needs it, so these cover all that is to be copied.
  for (const [fingerprint, schema] of await source.schemas()) await target.keepSchema(fingerprint, schema);
  const from = targetEnd.revision === 0 ? await copyCheckpoint(source, target) : targetEnd;
  const redactions: Redaction[] = [];
  if (from.revision < sourceEnd.revision) {
    for await (const { batch, stored } of readLog(source, from)) {
      if (redactedAt(stored) > sourceEnd.revision)
        throw new Error("the log was redacted during the copy: run this again");
      const redaction = redactionIn(batch);
      if (redaction !== null) redactions.push(redaction);
      // Before the append, after which a copy that is cut off would not meet it again.
      if (redaction !== null && reachesBack(redaction, targetEnd.revision)) await erase(target, [redaction]);
      if ((await target.append(stored)) === "conflict") throw writtenMeanwhile(stored.revision);
      onBatch?.(stored.revision);
      if (stored.revision === sourceEnd.revision) break;
    }
    if (!(await holdsPosition(target, sourceEnd))) throw new Error("the log changed while it was being copied");
  }
  const copied = new Set(await target.snapshotRevisions());
  const checkpoint = await checkpointOf(target);
  for (const revision of await source.snapshotRevisions()) {
    if (revision < checkpoint || revision > sourceEnd.revision || copied.has(revision)) continue;
    // Snapshots are a cache: one that cannot be read, or has just been deleted, must not fail the copy.
    const bytes = await buffer(source.readSnapshot(revision)).catch(() => null);
    if (bytes !== null) await target.writeSnapshot(revision, [bytes]);
  }
  // The source may have been copied in the middle of a redaction.
  const changes = [(await rewriteBatches(target, redactions)).changed, await rewriteSnapshots(target, redactions)];
  if (changes.includes(true)) await target.compact("erasure");
}

function reachesBack({ applications, batches }: Redaction, revision: number): boolean {
  return (
    applications.some(({ fromRevision }) => fromRevision <= revision) ||
    batches.some((event) => event.revision <= revision)
  );
}

/** Makes an empty store start where the source does. */
async function copyCheckpoint(source: Store, target: Store): Promise<LogPosition> {
  const revision = await checkpointOf(source);
  if (revision === 0) return logStart;
  const bytes = await buffer(source.readSnapshot(revision));
  // Unlike other snapshots it is no cache, so a copy of a damaged one must not pass for a backup.
  await decodeRecords([bytes], () => {});
  await target.writeSnapshot(revision, [bytes]);
  const first = present(await batchAt(source, revision), "the checkpoint's batch");
  if ((await target.startAt(first)) === "conflict") throw writtenMeanwhile(revision);
  return first;
}

function writtenMeanwhile(revision: number): Error {
  return new Error(`something else wrote revision ${revision} of the store that is being copied to`);
}
