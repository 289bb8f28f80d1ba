/** One container's place on the tape. */
export interface TapeReader {
  offset: number;
}

/**
 * Keeps input, so that each container gets all of it, also one that starts late or runs again. Past `keptBytes` it drops
 * what every present reader has had, and the fastest reader waits for the slowest.
 */
export class InputTape {
  readonly #source: AsyncIterator<Buffer>;
  readonly #keptBytes: number;
  readonly #readers = new Set<TapeReader>();
  readonly #chunks: { readonly offset: number; readonly bytes: Buffer }[] = [];
  #end = 0;
  #ended = false;
  #pulling: Promise<void> | null = null;
  #waiting: (() => void)[] = [];

  constructor(source: AsyncIterable<Buffer>, keptBytes: number) {
    this.#source = source[Symbol.asyncIterator]();
    this.#keptBytes = keptBytes;
  }

  /** The first byte that is still kept. */
  get start(): number {
    return this.#chunks[0]?.offset ?? this.#end;
  }

  get end(): number {
    return this.#end;
  }

  join(offset: number): TapeReader {
    const reader = { offset };
    this.#readers.add(reader);
    return reader;
  }

  leave(reader: TapeReader): void {
    this.#readers.delete(reader);
    this.#wake();
  }

  /** The bytes from `offset` on that are at hand, once there are any. Null at the end. The reader has had all before. */
  async read(reader: TapeReader, offset: number): Promise<Buffer | null> {
    reader.offset = offset;
    this.#wake();
    while (offset >= this.#end && !this.#ended && this.#readers.has(reader)) {
      if (this.#makeRoom()) await this.#pull();
      else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    }
    if (offset < this.start) throw new Error(`only the last ${this.#keptBytes / 2 ** 20} MiB of it are kept`);
    const chunk = offset < this.#end && this.#chunks.findLast((each) => each.offset <= offset);
    return chunk ? chunk.bytes.subarray(offset - chunk.offset) : null;
  }

  #makeRoom(): boolean {
    const slowest = Math.min(...Array.from(this.#readers, ({ offset }) => offset));
    while (this.#end - this.start > this.#keptBytes) {
      if ((this.#chunks[1]?.offset ?? this.#end) > slowest) return false;
      this.#chunks.shift();
    }
    return true;
  }

  #pull(): Promise<void> {
    this.#pulling ??= this.#source.next().then(({ done, value }) => {
      this.#pulling = null;
      this.#ended = done ?? false;
      if (done) return;
      this.#chunks.push({ offset: this.#end, bytes: value });
      this.#end += value.length;
    });
    return this.#pulling;
  }

  #wake(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}
