import { type Api, isPassing, reasonOf } from "./api.js";
import { LogText, tailBytes } from "./log-text.js";

export const streams = ["stdout", "stderr"] as const;
export type Stream = (typeof streams)[number];

const pauseMs = 1_000;
const longestPauseMs = 15_000;

/** Follows both streams of one container until all is read, or until asking again would be of no use. */
export class LogReader {
  readonly texts = { stdout: new LogText(), stderr: new LogText() };
  /** The stream to show unless one is chosen: the first that had output. */
  first: Stream | null = null;
  /** Whether both streams have been read once. */
  loaded = false;
  failure: { readonly message: string; readonly triesAgain: boolean } | null = null;
  /** Its owner sets this once the container has ended, so that the next reading is the last. */
  ended = false;

  readonly #api: Api;
  readonly #path: readonly string[];
  #closed = false;

  constructor(api: Api, path: readonly string[]) {
    this.#api = api;
    this.#path = path;
  }

  async follow(onChange: () => void): Promise<void> {
    let waitMs = pauseMs;
    while (!this.#closed) {
      if (!document.hidden) {
        const goesOn = await this.#read();
        if (!this.#closed) onChange();
        if (!goesOn) return;
        waitMs = this.failure === null ? pauseMs : Math.min(longestPauseMs, waitMs * 2);
      }
      await new Promise((resolve) => setTimeout(resolve, waitMs));
    }
  }

  close(): void {
    this.#closed = true;
  }

  /** Resolves to whether there may be more to read. */
  async #read(): Promise<boolean> {
    const { ended, texts } = this;
    try {
      for (const stream of streams) {
        const { offset, bytes } = await this.#api.log(this.#path, { stream, offset: texts[stream].offset, tailBytes });
        texts[stream].add(offset, bytes);
        if (texts[stream].offset > 0) this.first ??= stream;
      }
      this.loaded = true;
      this.failure = null;
      return !ended;
    } catch (error) {
      // A node may not have heard of a container that has just been granted.
      const triesAgain =
        isPassing(error) || reasonOf(error) === "INTERNAL" || (reasonOf(error) === "NOT_FOUND" && !ended);
      this.failure = { message: (error as Error).message, triesAgain };
      return triesAgain;
    }
  }
}
