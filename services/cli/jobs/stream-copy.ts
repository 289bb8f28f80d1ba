import type { LineWriter } from "../terminal/line-writer.js";

/** Some of a stream's bytes, and the offset just after them. */
export interface Piece {
  readonly bytes: Uint8Array;
  readonly end: number;
}

/** Copies one stream a stretch at a time, so that two can take turns. */
export class StreamCopy {
  readonly #pieces: AsyncGenerator<Piece>;
  readonly #writer: LineWriter;
  #offset: number;
  #rest: Piece | null = null;

  constructor(pieces: AsyncGenerator<Piece>, offset: number, writer: LineWriter) {
    this.#pieces = pieces;
    this.#offset = offset;
    this.#writer = writer;
  }

  /** Copies up to an offset, or to the end of the stream. */
  async copy(until = Number.POSITIVE_INFINITY): Promise<void> {
    while (this.#offset < until) {
      const piece: Piece | undefined = this.#rest ?? (await this.#pieces.next()).value;
      if (!piece) return;
      const { bytes, end } = piece;
      const length = Math.max(0, bytes.length - Math.max(0, end - until));
      this.#rest = length < bytes.length ? { bytes: bytes.subarray(length), end } : null;
      this.#offset = end - bytes.length + length;
      if (length > 0) await this.#writer.write(bytes.subarray(0, length));
    }
  }

  end(): Promise<void> {
    return this.#writer.end();
  }
}
