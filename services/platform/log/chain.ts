import type { Batch } from "../../core/messages.generated.js";
import { type BatchReader, hashBatch } from "../codec/batch.js";

/** The last batch that a reader has seen. Its hash stands for the whole history up to it. */
export interface LogPosition {
  readonly revision: number;
  readonly hash: Uint8Array;
}

/** Before the first batch. */
export const logStart: LogPosition = { revision: 0, hash: Buffer.alloc(32) };

export type Offer =
  | { readonly type: "next"; readonly batch: Batch; readonly hash: Buffer }
  /** At or before the position. Of earlier batches the chain keeps no hash, so it cannot tell a fork there. */
  | { readonly type: "repeat" }
  | { readonly type: "gap" }
  /** Of another history: only the store can say which is the true one. */
  | { readonly type: "fork" };

/** Takes batches in any order and any number of times, and lets through each one of a single history, once. */
export class Chain implements LogPosition {
  readonly #reader: BatchReader;
  #revision: number;
  #hash: Buffer;

  constructor(position: LogPosition, reader: BatchReader) {
    this.#revision = position.revision;
    this.#hash = Buffer.from(position.hash);
    this.#reader = reader;
  }

  get revision(): number {
    return this.#revision;
  }

  get hash(): Buffer {
    return this.#hash;
  }

  /** Advances on "next" alone. Throws a DecodeError if the bytes are not a batch. A redacted one comes with its hash. */
  offer(bytes: Buffer, keptHash?: Buffer): Offer {
    const batch = this.#reader.decode(bytes);
    if (batch.revision < this.#revision) return { type: "repeat" };
    if (batch.revision > this.#revision + 1) return { type: "gap" };
    const hash = keptHash ?? hashBatch(bytes);
    if (batch.revision === this.#revision) return { type: hash.equals(this.#hash) ? "repeat" : "fork" };
    if (!this.#hash.equals(batch.previousHash)) return { type: "fork" };
    this.#revision = batch.revision;
    this.#hash = hash;
    return { type: "next", batch, hash };
  }
}
