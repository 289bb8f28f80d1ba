// The standard input of a container whose launch has `stdin`. The shim makes a FIFO, and copies from it to the
// container for as long as the FIFO has its name. So only its removal ends the input: neither a cut connection nor the
// agent's death can pass for the end. PATH.offset counts the bytes written, for the next connection to go on from.

import { closeSync, constants, existsSync, openSync, rmSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { readIfThere } from "../../machine/processes.js";

const longestPauseMs = 50;
const offsetWidth = 16;

export class ContainerInput {
  readonly #path: string;
  #offset: number;
  #fifo: number | null = null;
  #offsetFile: number | null = null;
  #unread = false;

  constructor(path: string) {
    this.#path = path;
    this.#offset = Number(readIfThere(`${path}.offset`));
  }

  /** How many bytes it has been given. NaN if an agent died in the middle of a write. */
  get offset(): number {
    return this.#offset;
  }

  /** Waits while the container does not read. Once it has closed its input, the bytes are dropped. */
  async write(bytes: Buffer, signal: AbortSignal): Promise<void> {
    let rest = bytes;
    await this.#repeatUntil(signal, () => {
      rest = rest.subarray(this.#writeSome(rest));
      return rest.length === 0;
    });
  }

  async end(signal: AbortSignal): Promise<void> {
    // The shim may be waiting for a first writer.
    await this.#repeatUntil(signal, () => this.#open() !== null);
    rmSync(this.#path, { force: true });
    this.close();
  }

  /** Leaves the input for the next agent. */
  close(): void {
    for (const descriptor of [this.#fifo, this.#offsetFile]) if (descriptor !== null) closeSync(descriptor);
    this.#fifo = this.#offsetFile = null;
    this.#unread = true;
  }

  async #repeatUntil(signal: AbortSignal, attempt: () => boolean): Promise<void> {
    for (let pauseMs = 1; ; pauseMs = Math.min(2 * pauseMs, longestPauseMs)) {
      signal.throwIfAborted();
      if (this.#unread || !existsSync(this.#path) || attempt()) return;
      await sleep(pauseMs);
    }
  }

  /** Null while the shim does not have the other end open. */
  #open(): number | null {
    try {
      this.#fifo ??= openSync(this.#path, constants.O_WRONLY | constants.O_NONBLOCK);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ENXIO") throw error;
    }
    return this.#fifo;
  }

  #writeSome(bytes: Buffer): number {
    const fifo = this.#open();
    if (fifo === null) return 0;
    let written = 0;
    this.#noteOffset(Number.NaN);
    try {
      written = writeSync(fifo, bytes);
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (code === "EPIPE") this.#unread = true;
      else if (code !== "EAGAIN") throw error;
    }
    this.#offset += written;
    this.#noteOffset(this.#offset);
    return written;
  }

  #noteOffset(offset: number): void {
    this.#offsetFile ??= openSync(`${this.#path}.offset`, constants.O_WRONLY | constants.O_CREAT, 0o600);
    writeSync(this.#offsetFile, `${offset}`.padEnd(offsetWidth), 0);
  }
}

/** For a container that has ended. To open the FIFO wakes the shim's copier, which then finds it gone. */
export function removeInput(path: string): void {
  const fifo = existsSync(path) ? openSync(path, constants.O_RDWR | constants.O_NONBLOCK) : null;
  rmSync(path, { force: true });
  rmSync(`${path}.offset`, { force: true });
  if (fifo !== null) closeSync(fifo);
}
