import type { ContainerChanges } from "../api/types.js";
import type { Batch } from "../core/messages.generated.js";
import type { State } from "../core/model/state.js";
import { Answers, type AuditOptions } from "./answers.js";
import { findApplication, summaryOf } from "./history/applications.js";
import { changedContainers, recentlyChangedContainers } from "./history/containers.js";
import { openProjection, type Projection } from "./history/projection.js";
import { Recorder } from "./history/recorder.js";
import { seek, tokenTerm } from "./history/terms.js";
import { tidy } from "./history/upkeep.js";
import { momentOf } from "./views/amounts.js";
import { applicationSummary } from "./views/applications.js";
import { pageLength } from "./views/paging.js";

/** A read writes first, so this bounds only what is folded again after a crash. */
const writeIntervalMs = 2_000;

export interface ChangesQuery {
  /** From the answer before; 0 at first. */
  readonly cursor?: number;
  readonly limit?: number;
  /** How long to wait for an event of the application, if nothing is at hand. */
  readonly waitMs?: number;
  readonly signal?: AbortSignal;
}

/** Answers for a process that follows the log: it hands each batch after `state` to `apply`. */
export class Audit extends Answers {
  readonly #projection: Projection;
  readonly #recorder: Recorder;
  readonly #timer: NodeJS.Timeout;
  readonly #waiters = new Set<{ readonly isDue: () => boolean; readonly wake: (due: boolean) => void }>();
  #closed = false;
  #writable = true;

  static async open(options: AuditOptions): Promise<Audit> {
    const { store, path, log } = options;
    const projection = await openProjection(path, store, log);
    try {
      return new Audit(options, projection, await Recorder.open(projection, store, log));
    } catch (error) {
      projection.close();
      throw error;
    }
  }

  private constructor(options: AuditOptions, projection: Projection, recorder: Recorder) {
    super(options);
    this.#projection = projection;
    this.#recorder = recorder;
    this.#timer = setInterval(() => {
      try {
        this.#recorder.write();
        this.#writable = true;
      } catch (error) {
        this.#writable = false;
        // Nothing is dropped. If it lasts, `apply` and the readers get the error.
        options.log?.warn({ cause: (error as Error).message }, "cannot write the history file");
      }
    }, writeIntervalMs).unref();
  }

  /** The live fold. It stays the same object, and only `apply` may change it. */
  get state(): State {
    return this.#recorder.state;
  }

  /** False while the history file takes no writes, as on a full disk. */
  get writable(): boolean {
    return this.#writable;
  }

  get revision(): number {
    return this.state.revision;
  }

  apply(batch: Batch, hash: Uint8Array): void {
    this.#recorder.apply(batch, hash);
    if (batch.events[0]?.type === "ApplicationRedacted") this.past.forget();
    for (const { isDue, wake } of this.#waiters) if (isDue()) wake(true);
  }

  /** Takes out of the history file what has been pruned or redacted. */
  tidy(): Promise<void> {
    this.#recorder.write();
    return tidy(this.#projection, this.store, this.past);
  }

  /** Whether the revision came within that time. */
  async reached(revision: number, waitMs: number, signal?: AbortSignal): Promise<boolean> {
    return this.revision >= revision || this.#wait(() => this.revision >= revision, waitMs, signal);
  }

  /** Whether the log has the token's issue, or a use of it. */
  hasRecordOfToken(tokenId: string): boolean {
    return Number.isFinite(seek(this.#projection, [[tokenTerm(tokenId)]], 1, 1));
  }

  /** Cursors are the same on every gateway of a cluster. An application that has not arrived yet is waited for. */
  async changes(id: string, query: ChangesQuery = {}): Promise<ContainerChanges | null> {
    const { cursor = 0, waitMs = 0, signal } = query;
    const limit = pageLength(query.limit);
    const read = (): ContainerChanges | null => {
      const { state } = this;
      const live = state.applications.get(id);
      const recent = live && recentlyChangedContainers(this.#projection, this.#recorder, live, cursor, limit);
      if (live && recent) return { ...momentOf(state), application: applicationSummary(live), ...recent };
      const row = findApplication(this.#projection, id, state.revision);
      if (row === undefined) return null;
      const changed = changedContainers(this.#projection, this.#recorder, row, cursor, limit);
      return { ...momentOf(state), application: summaryOf(state, row), ...changed };
    };
    const changes = read();
    if (changes && (changes.containers.length > 0 || changes.application.state === "FINISHED")) return changes;
    return (await this.#wait(() => this.#recorder.touched(id), waitMs, signal)) && !this.#closed ? read() : changes;
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    clearInterval(this.#timer);
    for (const { wake } of this.#waiters) wake(false);
    try {
      this.#recorder.write();
    } finally {
      this.#projection.close();
    }
  }

  protected async projection(): Promise<Projection> {
    return this.#projection;
  }

  protected async withPresent<T>(look: (state: State) => T): Promise<T> {
    return look(this.state);
  }

  async #wait(isDue: () => boolean, waitMs: number, signal?: AbortSignal): Promise<boolean> {
    if (waitMs <= 0 || signal?.aborted || this.#closed) return false;
    return new Promise((resolve) => {
      const giveUp = (): void => waiter.wake(false);
      const timer = setTimeout(giveUp, waitMs);
      const waiter = {
        isDue,
        wake: (due: boolean): void => {
          clearTimeout(timer);
          signal?.removeEventListener("abort", giveUp);
          this.#waiters.delete(waiter);
          resolve(due);
        },
      };
      signal?.addEventListener("abort", giveUp);
      this.#waiters.add(waiter);
    });
  }
}
