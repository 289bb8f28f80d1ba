import { formatBytes } from "../../formats/units.js";
import { say, showProgress } from "../terminal/output.js";

const terminalIntervalMs = 100;
/** Without a terminal, as in CI, each report is a line of its own. */
const lineIntervalMs = 10_000;

/** Shows how far a transfer has come, on standard error. */
export class Progress {
  readonly #title: string;
  readonly #totalBytes: number;
  readonly #quiet: boolean;
  #bytes = 0;
  #shownAtMs = performance.now();

  constructor(title: string, totalBytes: number, quiet: boolean) {
    this.#title = title;
    this.#totalBytes = totalBytes;
    this.#quiet = quiet;
  }

  /** Passes the chunks on. If they are cut short they do not count, since they will come again. */
  async *counting(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    let unconfirmedBytes = 0;
    try {
      for await (const chunk of chunks) {
        unconfirmedBytes += chunk.length;
        this.#bytes += chunk.length;
        this.#show();
        yield chunk;
      }
      unconfirmedBytes = 0;
    } finally {
      this.#bytes -= unconfirmedBytes;
    }
  }

  #show(): void {
    const { isTTY } = process.stderr;
    if (this.#quiet || performance.now() - this.#shownAtMs < (isTTY ? terminalIntervalMs : lineIntervalMs)) return;
    this.#shownAtMs = performance.now();
    const done = formatBytes(Math.min(this.#bytes, this.#totalBytes));
    (isTTY ? showProgress : say)(`${done} of ${formatBytes(this.#totalBytes)}: ${this.#title}`);
  }
}
