import type { Notice } from "../core/messages.generated.js";
import { type Deferred, defer } from "./deferred.js";

/** Holds notices until the master's code takes them. The committer's limit on unacknowledged notices bounds it. */
export class NoticeQueue {
  readonly #handled: (number: number) => void;
  #waiting: { readonly notice: Notice; readonly number: number }[] = [];
  #next = 0;
  #handler: ((notice: Notice) => void) | null = null;
  #arrival: Deferred<void> | null = null;
  #end: { readonly error: Error | null } | null = null;

  constructor(handled: (number: number) => void) {
    this.#handled = handled;
  }

  add(notice: Notice, number: number): void {
    if (this.#handler) {
      this.#call(this.#handler, notice, number);
    } else {
      this.#waiting.push({ notice, number });
      this.#wake();
    }
  }

  end(error: Error | null): void {
    this.#end = { error };
    this.#wake();
  }

  listen(handler: (notice: Notice) => void): void {
    this.#handler = handler;
    for (let entry = this.#take(); entry; entry = this.#take()) this.#call(handler, entry.notice, entry.number);
  }

  async *iterate(): AsyncIterableIterator<Notice> {
    for (;;) {
      const entry = this.#take();
      if (entry) {
        // A loop that is left does not come back here, and it may have been left by an error: no acknowledgement.
        yield entry.notice;
        this.#handled(entry.number);
      } else if (this.#end) {
        if (this.#end.error) throw this.#end.error;
        return;
      } else {
        this.#arrival ??= defer();
        await this.#arrival.promise;
      }
    }
  }

  /** A handler's error is its own program's uncaught exception, and must not stop a connection that others share. */
  #call(handler: (notice: Notice) => void, notice: Notice, number: number): void {
    try {
      handler(notice);
      this.#handled(number);
    } catch (error) {
      process.nextTick(() => {
        throw error;
      });
    }
  }

  #take(): { readonly notice: Notice; readonly number: number } | undefined {
    const entry = this.#waiting[this.#next];
    if (entry && ++this.#next * 2 >= this.#waiting.length) {
      this.#waiting = this.#waiting.slice(this.#next);
      this.#next = 0;
    }
    return entry;
  }

  #wake(): void {
    this.#arrival?.resolve();
    this.#arrival = null;
  }
}
