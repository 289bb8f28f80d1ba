import { setTimeout } from "node:timers/promises";
import { HttpError } from "../http/http-error.js";
import type { Store } from "../platform/store/store.js";

const storeTimeoutMs = 2_000;

/**
 * Lets a read see every change that this gateway has answered. An answer names no revision, but it is published only
 * after its batch is appended, so the store's head is far enough. The store is asked only by the first read after a
 * change, and once for all the reads that wait together.
 */
export class ReadBarrier {
  readonly #store: Pick<Store, "head">;
  readonly #reach: (revision: number) => Promise<boolean>;
  #writes = 0;
  #writesRead = 0;
  #storeAnswered = false;
  #catchingUp: Promise<void> | null = null;

  /** `reach` waits a while for the projections to have a revision, and says whether they do. */
  constructor(store: Pick<Store, "head">, reach: (revision: number) => Promise<boolean>) {
    this.#store = store;
    this.#reach = reach;
  }

  noteWrite(): void {
    this.#writes++;
  }

  async awaitOwnWrites(): Promise<void> {
    const needed = this.#writes;
    while (this.#writesRead < needed) {
      this.#catchingUp ??= this.#catchUp().finally(() => {
        this.#catchingUp = null;
      });
      await this.#catchingUp;
    }
  }

  /** Also takes in what other gateways have answered. For use before saying that something does not exist. */
  awaitLatest(): Promise<void> {
    this.noteWrite();
    return this.awaitOwnWrites();
  }

  /** As `awaitLatest`, for an answer that must not be stale even while the store is away. */
  async awaitStore(): Promise<void> {
    await this.awaitLatest();
    if (!this.#storeAnswered) throw new HttpError("UNAVAILABLE", "this gateway cannot reach the store");
  }

  async #catchUp(): Promise<void> {
    const writes = this.#writes;
    // While the store is away the log does not grow, and what was published is the best that can be had.
    const head = await Promise.race([
      this.#store.head().catch(() => null),
      setTimeout(storeTimeoutMs, null, { ref: false }),
    ]);
    if (head && !(await this.#reach(head.revision))) {
      throw new HttpError("UNAVAILABLE", `this gateway has not yet read the log up to revision ${head.revision}`);
    }
    this.#storeAnswered = head !== null;
    this.#writesRead = writes;
  }
}
