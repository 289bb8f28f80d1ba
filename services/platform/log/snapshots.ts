import { buffer } from "node:stream/consumers";
import type { Logger } from "pino";
import { applyBatch } from "../../core/evolve/evolve.js";
import { createState, type State } from "../../core/state.js";
import { errorText } from "../store/error-text.js";
import type { Store } from "../store/store.js";
import { holdsPosition, readLog } from "./read.js";
import { decodeSnapshot } from "./snapshot-file.js";

export interface LoadOptions {
  /** The latest revision that will do. */
  readonly atMost?: number;
  /** Is told of each snapshot that is passed over. */
  readonly log?: Pick<Logger, "warn">;
}

export interface LoadedSnapshot {
  readonly state: State;
  readonly sizeBytes: number;
  /** The revisions of the newer snapshots that were read whole and are of no use. */
  readonly unsound: readonly number[];
}

/** The state of the newest sound snapshot, or else the empty state. It is also the position to read the log from. */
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
  const unsound: number[] = [];
  for (const revision of await store.snapshotRevisions()) {
    if (revision > atMost) continue;
    const passOver = (cause: unknown): null => {
      log?.warn({ revision, cause: errorText(cause) }, "passed over a snapshot");
      return null;
    };
    const bytes = await buffer(store.readSnapshot(revision)).catch(passOver);
    if (bytes === null) continue;
    const state = await decodeSnapshot(bytes).catch(passOver);
    if (state?.revision === revision && (await holdsPosition(store, state))) {
      return { state, sizeBytes: bytes.length, unsound };
    }
    if (state !== null) passOver("it is not of this log");
    unsound.push(revision);
  }
  return { state: createState(), sizeBytes: 0, unsound };
}
