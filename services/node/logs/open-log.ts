import { appendFileSync, writeFileSync } from "node:fs";
import { readIfThere } from "../machine/processes.js";
import { sizeOf } from "./log-files.js";
import { OpenStream } from "./open-stream.js";

/** At this size the older half of an order file is dropped. */
const mostOrderBytes = 256 * 1024;

/** A container's two streams, and the record of the order in which they grew. */
export class OpenLog {
  readonly stdout: OpenStream;
  readonly stderr: OpenStream;
  readonly streams: readonly OpenStream[];
  /** Whether the container's main process runs. Null once the container is gone. */
  isRunning: (() => boolean) | null;
  orderBytes = 0;
  readonly #orderFile: string;
  #wroteLast: OpenStream | null = null;

  constructor(path: string, awaited: boolean, isRunning: () => boolean) {
    this.stdout = new OpenStream(`${path}.stdout`, awaited);
    this.stderr = new OpenStream(`${path}.stderr`, awaited);
    this.streams = [this.stdout, this.stderr];
    this.isRunning = isRunning;
    this.#orderFile = `${path}.order`;
    if (this.stderr.size > 0) this.#wroteLast = this.stderr;
  }

  /** Returns whether it has grown. If both streams have, the times of their last writes decide which came first. */
  observe(): boolean {
    const stdoutBefore = this.stdout.size;
    let stderrBefore = this.stderr.size;
    const grown = this.streams.filter((stream) => stream.observe()).sort((a, b) => a.changedMs - b.changedMs);
    for (const stream of grown) {
      if (stream === this.stderr) stderrBefore = stream.size;
      else if (this.#wroteLast === this.stderr) this.#noteOrder(`${stdoutBefore} ${stderrBefore}\n`);
      this.#wroteLast = stream;
    }
    return grown.length > 0;
  }

  #noteOrder(line: string): void {
    appendFileSync(this.#orderFile, line);
    this.orderBytes = sizeOf(this.#orderFile);
    if (this.orderBytes < mostOrderBytes) return;
    const text = readIfThere(this.#orderFile);
    writeFileSync(this.#orderFile, text.slice(text.indexOf("\n", text.length / 2) + 1));
  }
}
