import { buffer } from "node:stream/consumers";
import type { Store } from "../store/store.js";
import { type LogPosition, logStart } from "./chain.js";
import { holdsPosition, readLog } from "./read.js";

export interface Comparison {
  /** "behind": the target holds a beginning of the source's log, or all of it. "ahead": all of it, and more. */
  readonly standing: "behind" | "ahead" | "diverged";
  readonly sourceEnd: LogPosition;
  readonly targetEnd: LogPosition;
}

export async function compareLogs(source: Store, target: Store): Promise<Comparison> {
  // The target first: if another copy is running, it cannot then seem to have passed the source.
  const targetEnd = (await target.head()) ?? logStart;
  const sourceEnd = (await source.head()) ?? logStart;
  const ahead = targetEnd.revision > sourceEnd.revision;
  const related = ahead ? await holdsPosition(target, sourceEnd) : await holdsPosition(source, targetEnd);
  return { standing: related ? (ahead ? "ahead" : "behind") : "diverged", sourceEnd, targetEnd };
}

/**
 * Brings a target that is behind up to where the source ended in the comparison, byte for byte and checking the
 * chain. The target holds a whole, shorter log at every moment, so a copy that is cut off can simply be run again.
 */
export async function copyLog(
  source: Store,
  target: Store,
  { sourceEnd, targetEnd }: Comparison,
  onBatch?: (revision: number) => void,
): Promise<void> {
  // A schema is stored before the first batch that needs it, so these cover all that is to be copied.
  for (const [fingerprint, schema] of await source.schemas()) await target.keepSchema(fingerprint, schema);
  if (targetEnd.revision < sourceEnd.revision) {
    for await (const { stored } of readLog(source, targetEnd)) {
      if ((await target.append(stored)) === "conflict") {
        throw new Error(`something else wrote revision ${stored.revision} of the store that is being copied to`);
      }
      onBatch?.(stored.revision);
      if (stored.revision === sourceEnd.revision) break;
    }
    if (!(await holdsPosition(target, sourceEnd))) throw new Error("the log changed while it was being copied");
  }
  const copied = new Set(await target.snapshotRevisions());
  for (const revision of await source.snapshotRevisions()) {
    if (revision > sourceEnd.revision || copied.has(revision)) continue;
    // Snapshots are a cache: one that cannot be read, or has just been deleted, must not fail the copy.
    const bytes = await buffer(source.readSnapshot(revision)).catch(() => null);
    if (bytes !== null) await target.writeSnapshot(revision, [bytes]);
  }
}
