import type { Logger } from "pino";
import { createState, type State } from "../../core/model/state.js";
import { applyBatch } from "../../core/replay.js";
import { errorText } from "../../lifecycle/error-text.js";
import type { Store } from "../store/store.js";
import { checkpointOf, holdsPosition, isOutage, LogError, prunedAway, readLog, timeOf } from "./read.js";
import { decodeSnapshot, WorthlessSnapshot } from "./snapshot-file.js";

export interface LoadOptions {
  /** The latest revision that will do. */
  readonly atMost?: number;
  /** Is told why snapshots are passed over. */
  readonly log?: Pick<Logger, "warn">;
}

export interface LoadedSnapshot {
  readonly state: State;
  readonly sizeBytes: number;
  /** The revisions of the newer snapshots that no version could use. */
  readonly worthless: readonly number[];
}

/** The state of the newest sound snapshot, or else, unless the log is pruned, the empty state. It is also the position to read the log from. */
export async function loadState(store: Store, options: LoadOptions = {}): Promise<State> {
  return (await loadSnapshot(store, options)).state;
}

/** The state at `atMost`, or at the end of the log if that comes first. */
export async function replayState(store: Store, options: LoadOptions = {}): Promise<State> {
  const state = await loadState(store, options);
  if (state.revision === options.atMost) return state;
  for await (const { batch, hash } of readLog(store, state)) {
    applyBatch(state, batch, hash);
    if (state.revision === options.atMost) break;
  }
  return state;
}

export async function loadSnapshot(store: Store, { atMost = Infinity, log }: LoadOptions): Promise<LoadedSnapshot> {
  const worthless: number[] = [];
  let lastCause: string | null = null;
  let lastError: unknown;
  const listed = await store.snapshotRevisions();
  for (const revision of listed) {
    if (revision > atMost) continue;
    let sizeBytes = 0;
    const pieces = async function* (): AsyncGenerator<Buffer> {
      for await (const piece of store.readSnapshot(revision)) {
        sizeBytes += piece.length;
        yield piece;
      }
    };
    const passOver = (error: unknown): null => {
      if (error instanceof WorthlessSnapshot) worthless.push(revision);
      const cause = errorText(error);
      // One cause can hold for thousands in a row.
      if (cause !== lastCause) log?.warn({ revision, cause }, "passed over a snapshot");
      lastCause = cause;
      lastError = error;
      return null;
    };
    const state = await decodeSnapshot(pieces()).catch(passOver);
    if (state === null) continue;
    if (state.revision === revision && (await holdsPosition(store, state))) return { state, sizeBytes, worthless };
    passOver(new WorthlessSnapshot("it is not of this log"));
  }
  const checkpoint = await checkpointOf(store);
  if (checkpoint === 0) return { state: createState(), sizeBytes: 0, worthless };
  if (atMost < checkpoint) throw prunedAway(checkpoint, await timeOf(store, checkpoint));
  // The log has been pruned since the snapshots were listed.
  if (!listed.includes(checkpoint)) return loadSnapshot(store, { atMost, log });
  if (!worthless.includes(checkpoint) && isOutage(lastError)) throw lastError;
  throw new LogError(
    `the log starts at a checkpoint, revision ${checkpoint}, that cannot be used: ${lastCause}. ` +
      "If it is damaged, restore a backup",
  );
}
