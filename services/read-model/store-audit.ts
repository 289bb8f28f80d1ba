import type { State } from "../core/model/state.js";
import { readLog } from "../platform/log/read.js";
import { Answers, type AuditOptions } from "./answers.js";
import { openProjection, type Projection } from "./history/projection.js";
import { Recorder } from "./history/recorder.js";
import { tidy } from "./history/upkeep.js";

export interface StoreAuditOptions extends AuditOptions {
  /** Called after each batch that the history file lacked. */
  readonly onProgress?: (revision: number, head: number) => void;
}

/**
 * Answers from a store alone, as of where its log ended at the last `refresh`, one question at a time. It loads a
 * state or brings the history file up to date only for a question that needs it.
 */
export class StoreAudit extends Answers {
  readonly #options: StoreAuditOptions;
  #head = 0;
  #projection: Projection | null = null;
  #recorder: Recorder | null = null;

  static async open(options: StoreAuditOptions): Promise<StoreAudit> {
    const audit = new StoreAudit(options);
    await audit.refresh();
    return audit;
  }

  private constructor(options: StoreAuditOptions) {
    super(options);
    this.#options = options;
  }

  get revision(): number {
    return this.#head;
  }

  async refresh(): Promise<void> {
    this.#head = (await this.store.head())?.revision ?? 0;
  }

  /** Brings the history file up to date. */
  async update(): Promise<void> {
    await this.projection();
  }

  /** The store stays open. */
  close(): void {
    this.#projection?.close();
  }

  protected async projection(): Promise<Projection> {
    const { store, path, log, onProgress } = this.#options;
    this.#projection ??= await openProjection(path, store, log);
    if (this.#projection.position.revision < this.#head) {
      this.#recorder ??= await Recorder.open(this.#projection, store, log);
      for await (const { batch, hash } of readLog(store, this.#recorder.state)) {
        this.#recorder.apply(batch, hash);
        onProgress?.(batch.revision, this.#head);
        if (batch.revision >= this.#head) break;
      }
      this.#recorder.write();
    }
    await tidy(this.#projection, store, this.past);
    return this.#projection;
  }

  protected async withPresent<T>(look: (state: State) => T): Promise<T> {
    const state = this.#recorder?.state;
    return state?.revision === this.#head ? look(state) : this.past.with(this.#head, look);
  }
}
