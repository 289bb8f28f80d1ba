import type { Writable } from "node:stream";

/** A longer line is passed on in pieces, each as a line. */
const longestLineBytes = 1024 * 1024;
const newline = 0x0a;

/** Writes one source's bytes to a stream that other sources share, without breaking into their lines. */
export class LineWriter {
  readonly #target: Writable;
  readonly #label: Buffer | null;
  #partial: Uint8Array[] = [];
  #partialBytes = 0;

  /** With a null label the bytes pass as they come. */
  constructor(target: Writable, label: string | null) {
    this.#target = target;
    this.#label = label === null ? null : Buffer.from(label);
  }

  async write(chunk: Uint8Array): Promise<void> {
    if (this.#label === null) return this.#send(chunk);
    const end = chunk.lastIndexOf(newline) + 1;
    if (end > 0) {
      const lines = Buffer.concat([...this.#partial, chunk.subarray(0, end)]);
      this.#partial = [];
      this.#partialBytes = 0;
      await this.#send(this.#label.length === 0 ? lines : labelled(lines, this.#label));
    }
    this.#partial.push(chunk.subarray(end));
    this.#partialBytes += chunk.length - end;
    if (this.#partialBytes >= longestLineBytes) await this.end();
  }

  /** Completes a last line that has no line break. */
  async end(): Promise<void> {
    if (this.#partialBytes > 0) await this.write(Uint8Array.of(newline));
  }

  /** Waiting for each write is what keeps a slow reader from filling this process's memory. */
  #send(bytes: Uint8Array): Promise<void> {
    return new Promise((resolve) => this.#target.write(bytes, () => resolve()));
  }
}

function labelled(lines: Buffer, label: Buffer): Buffer {
  const parts: Buffer[] = [];
  for (let start = 0; start < lines.length; ) {
    const end = lines.indexOf(newline, start) + 1;
    parts.push(label, lines.subarray(start, end));
    start = end;
  }
  return Buffer.concat(parts);
}
