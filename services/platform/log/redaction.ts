import type { ApplicationRedacted, Batch, BatchRedacted } from "../../core/messages.generated.js";
import { redactedIds } from "../../core/redaction.js";
import { hashBatch } from "../codec/batch.js";
import type { Store } from "../store/store.js";
import type { LogPosition } from "./chain.js";
import { checkpointOf, LogError, readLog } from "./read.js";
import { BatchRedactor, redactedAt, redactedId } from "./redacted-batch.js";
import { redactSnapshot } from "./redacted-snapshot.js";
import { WorthlessSnapshot } from "./snapshot-file.js";

/** One batch that `heddle redact` has appended. It says all that is to be erased, so any copy of the log can do that. */
export interface Redaction {
  readonly revision: number;
  readonly applications: readonly ApplicationRedacted[];
  readonly batches: readonly BatchRedacted[];
}

export function redactionIn({ revision, events }: Batch): Redaction | null {
  const type = events[0]?.type;
  if (type !== "ApplicationRedacted" && type !== "BatchRedacted") return null;
  return {
    revision,
    applications: events.filter((event) => event.type === "ApplicationRedacted"),
    batches: events.filter((event) => event.type === "BatchRedacted"),
  };
}

/** Erases whatever the batches after `from` say is redacted, and the store still has. */
export async function finishRedactions(store: Store, from: LogPosition): Promise<void> {
  const redactions = await redactionsAfter(store, from);
  if (redactions.length > 0) await erase(store, redactions);
}

export async function redactionsAfter(store: Store, from: LogPosition): Promise<Redaction[]> {
  const redactions: Redaction[] = [];
  for await (const { batch } of readLog(store, from)) {
    const redaction = redactionIn(batch);
    if (redaction !== null) redactions.push(redaction);
  }
  return redactions;
}

/** Each step leaves a whole log, and does nothing the second time. Gives the revisions that `rewriteBatches` left. */
export async function erase(store: Store, redactions: readonly Redaction[]): Promise<number[]> {
  const { left } = await rewriteBatches(store, redactions);
  await rewriteSnapshots(store, redactions);
  await store.compact("erasure");
  return left;
}

/**
 * `left` are the batches that would not get the bytes that the log vouches for, because another redaction of them came
 * between the plan and the event. A new plan covers them.
 */
export async function rewriteBatches(
  store: Store,
  redactions: readonly Redaction[],
): Promise<{ changed: boolean; left: number[] }> {
  const steps = new Map<number, (BatchRedacted & { readonly at: number })[]>();
  for (const { revision: at, batches } of redactions) {
    for (const event of batches) steps.set(event.revision, [...(steps.get(event.revision) ?? []), { ...event, at }]);
  }
  if (steps.size === 0) return { changed: false, left: [] };
  const redactor = new BatchRedactor(await store.schemas());
  const left = new Set<number>();
  let changed = false;
  await store.rewrite(
    [...steps.keys()].sort((a, b) => a - b),
    (stored) => {
      let batch = stored;
      for (const { at, positions, digest } of steps.get(stored.revision) ?? []) {
        if (redactedAt(batch) >= at) continue;
        const bytes = redactor.redact(batch.bytes, positions);
        if (!hashBatch(bytes).equals(digest)) left.add(stored.revision);
        else {
          left.delete(stored.revision);
          batch = { ...batch, id: redactedId(at, bytes), bytes };
        }
      }
      changed ||= batch !== stored;
      return batch === stored ? null : batch;
    },
  );
  return { changed, left: [...left] };
}

/** Gives whether any had to change. Those from a redaction on are of states that have applied it. */
export async function rewriteSnapshots(store: Store, redactions: readonly Redaction[]): Promise<boolean> {
  let changed = false;
  for (const revision of await store.snapshotRevisions()) {
    const events = redactions.flatMap((redaction) => (revision < redaction.revision ? redaction.applications : []));
    const ids = new Set(events.flatMap((event) => (event.fromRevision <= revision ? [...redactedIds(event)] : [])));
    if (ids.size === 0) continue;
    try {
      const bytes = await redactSnapshot(store, revision, ids);
      if (bytes === null) continue;
      await store.writeSnapshot(revision, [bytes]);
    } catch (error) {
      if (!(error instanceof WorthlessSnapshot)) throw error;
      if (revision === (await checkpointOf(store))) throw new LogError(`cannot use the checkpoint: ${error.message}`);
      await store.deleteSnapshot(revision);
    }
    changed = true;
  }
  return changed;
}
