import { execFile } from "node:child_process";
import { renameSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { readIfThere } from "../machine/processes.js";
import { readStart, sizeOf, writeStart } from "./log-files.js";

/** What a shim may write before it has been given a limit. shim.sh has the same number. */
export const firstLimit = 256 * 1024;
/** How long a process waits for a reader that has not connected yet, or has lost its connection. */
const readerTimeoutMs = 60_000;
/** The most that a process gets ahead of a reader that it waits for. */
const readerWindowBytes = 8 * 2 ** 20;
const leastStepBytes = 64 * 1024;
/** Linux lets a process grow a pipe to this size. */
const pipeBytes = 2 ** 20;

/** A reader that the stream's writer waits for. */
export interface Hold {
  /** The reader has all bytes before this offset. */
  advance(offset: number): void;
  release(): void;
}

/**
 * A stream that is still being written, or that a reader holds. Its shim writes no further than `limit`, and then lets
 * the process wait on its pipe. Always `freed <= start <= size`.
 */
export class OpenStream {
  readonly file: string;
  size = 0;
  changedMs = 0;
  /** The first byte that is kept. */
  start: number;
  /** The blocks before this offset have been given back. */
  #freed = 0;
  /** Null while the shim is within `firstLimit`, and once it has finished. */
  #limit: number | null = null;
  #mayDrain = false;
  #trimming = false;
  #holesRefused = false;
  #readers = 0;
  #readerOffset: number;
  #readerDueMs: number;

  constructor(file: string, awaited: boolean) {
    this.file = file;
    this.observe();
    this.start = this.size > 0 ? (readStart(file) ?? 0) : 0;
    if (this.size > 0) this.#limit = Number(readIfThere(`${file}.limit`)) || null;
    this.#readerOffset = this.start;
    this.#readerDueMs = awaited ? performance.now() + readerTimeoutMs : 0;
  }

  /** What it takes of the disk, with what it has been allowed to add. */
  get bytes(): number {
    return this.size - this.#freed + this.promisedBytes;
  }

  get promisedBytes(): number {
    return Math.max(0, (this.#limit ?? 0) - this.size);
  }

  /** Whether it is being trimmed, or holds more than a little that a reader has yet to get. */
  get busy(): boolean {
    return this.#trimming || (this.size > firstLimit && this.#neededFrom() < this.size);
  }

  /** Returns whether it has grown. */
  observe(): boolean {
    const status = statSync(this.file, { throwIfNoEntry: false });
    if (!status || status.size <= this.size) return false;
    this.size = status.size;
    this.changedMs = status.mtimeMs;
    return true;
  }

  hold(offset: number): Hold {
    this.#readers++;
    this.#readerOffset = offset;
    return {
      advance: (next) => {
        this.#readerOffset = next;
      },
      release: () => {
        this.#readers--;
        this.#readerDueMs = performance.now() + readerTimeoutMs;
      },
    };
  }

  /** Raises the limit as the writer nears it, by at most `roomBytes`. Returns how much more the stream now takes. */
  extend(keptBytes: number, mostStepBytes: number, roomBytes: number): number {
    const limit = this.#limit ?? firstLimit;
    const step = Math.max(leastStepBytes, Math.min(4 * this.size, keptBytes / 4, mostStepBytes));
    const trimmingLags = this.size - this.#freed > 2 * keptBytes + 4 * step;
    if (limit - this.size > Math.min(step, limit) / 2 || trimmingLags) return 0;
    const window = Math.max(leastStepBytes, Math.min(readerWindowBytes, keptBytes / 2));
    const before = this.bytes;
    this.#raiseLimit(
      Math.min(this.size + step, this.#neededFrom() + window, this.size + this.promisedBytes + roomBytes),
    );
    return this.bytes - before;
  }

  /** The process has exited, so what is left in its pipe must be written whatever else holds. */
  allowDrain(): void {
    if (this.#mayDrain || this.size < (this.#limit ?? firstLimit)) return;
    this.#raiseLimit(this.size + 2 * pipeBytes);
    this.#mayDrain = true;
  }

  /** Nothing more will be written. */
  finish(): void {
    if (this.#limit !== null) rmSync(`${this.file}.limit`, { force: true });
    this.#limit = null;
  }

  /** Frees all but the last `keptBytes`. A hole is punched, so that offsets hold and the writer loses nothing. */
  trim(keptBytes: number): void {
    const start = Math.floor(Math.min(this.size - keptBytes, this.#neededFrom()));
    if (this.#trimming || start - this.#freed < Math.max(leastStepBytes, keptBytes / 10)) return;
    if (this.#holesRefused) {
      this.#empty();
      return;
    }
    this.#setStart(Math.max(this.start, start));
    const length = this.start;
    execFile("fallocate", ["--punch-hole", "--length", `${length}`, this.file], (error) => {
      this.#trimming = false;
      // With a status, the program ran and the file system refused. Otherwise it is tried again.
      this.#holesRefused = typeof error?.code === "number";
      if (!error) this.#freed = length;
    });
    this.#trimming = true;
  }

  /** Without holes, room is freed by dropping the whole, once the writer has stopped at its limit. */
  #empty(): void {
    const stopped = this.size === this.#limit && sizeOf(this.file) === this.size;
    if (!stopped || this.#neededFrom() < this.size) return;
    this.#setStart(this.size);
    truncateSync(this.file);
    truncateSync(this.file, this.size);
    this.#freed = this.size;
  }

  #neededFrom(): number {
    return this.#readers > 0 || performance.now() < this.#readerDueMs ? this.#readerOffset : Number.POSITIVE_INFINITY;
  }

  #setStart(offset: number): void {
    writeStart(this.file, offset);
    this.start = offset;
  }

  #raiseLimit(offset: number): void {
    const limit = Math.floor(offset);
    if (limit <= (this.#limit ?? firstLimit)) return;
    writeFileSync(`${this.file}.new`, `${limit}\n`);
    renameSync(`${this.file}.new`, `${this.file}.limit`);
    this.#limit = limit;
  }
}
