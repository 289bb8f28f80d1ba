import type { State } from "../core/model/state.js";
import { applyBatch } from "../core/replay.js";
import { LogError, readLog } from "../platform/log/read.js";
import { type LoadOptions, loadState } from "../platform/log/snapshots.js";
import type { Store } from "../platform/store/store.js";

/**
 * Lends out the state of any revision. It keeps one, because a page or a slider asks several questions about the same
 * moment and then moves on a little, and it serves one caller at a time, which bounds its memory.
 */
export class PastStates {
  readonly #store: Store;
  readonly #log: LoadOptions["log"];
  #state: State | null = null;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(store: Store, log: LoadOptions["log"]) {
    this.#store = store;
    this.#log = log;
  }

  /** `look` must keep no part of the state that changes. */
  with<T>(revision: number, look: (state: State) => T): Promise<T> {
    const result = this.#turn.then(async () => look(await this.#moveTo(revision)));
    this.#turn = result.catch(() => {});
    return result;
  }

  /** After a redaction, the state that it keeps may have what the store no longer does. */
  forget(): void {
    this.#state = null;
  }

  async #moveTo(revision: number): Promise<State> {
    let state = this.#state;
    if (state?.revision === revision) return state;
    this.#state = null;
    const snapshot = (await this.#store.snapshotRevisions()).find((each) => each <= revision) ?? 0;
    if (state === null || state.revision > revision || state.revision < snapshot) {
      state = await loadState(this.#store, { atMost: revision, log: this.#log });
    }
    for await (const { batch, hash } of state.revision < revision ? readLog(this.#store, state) : []) {
      applyBatch(state, batch, hash);
      if (state.revision === revision) break;
    }
    if (state.revision < revision) throw new LogError(`the store's log ends before revision ${revision}`);
    this.#state = state;
    return state;
  }
}
