import type { Readable } from "node:stream";

export interface StoredFile {
  readonly key: string;
  readonly bytes: number;
  readonly writtenAtMs: number;
}

/** Holds users' files, or an archive of the log. A key is a path of letters, digits, dots and dashes that Heddle has made. */
export interface FileStore {
  /** The file appears whole, and durably, once `content` has ended. If `content` throws, nothing appears. */
  write(key: string, content: AsyncIterable<Buffer>): Promise<void>;
  /** Null if there is none. */
  sizeOf(key: string): Promise<number | null>;
  /** The bytes from `start` up to, but without, `end`. There must be at least one. */
  read(key: string, start: number, end: number): Promise<Readable>;
  /** Everything below a folder of keys, or with "" in the whole store. */
  list(folder: string): AsyncIterable<StoredFile>;
  /** Does no harm if there is none. */
  remove(key: string): Promise<void>;
  close(): void;
}
