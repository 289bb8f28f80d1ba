export interface StoredBatch {
  /** From 1, without gaps. */
  readonly revision: number;
  /** A random UUID, reused only to repeat the append of this same batch. */
  readonly id: string;
  /** The SHA-256 of `bytes`. */
  readonly hash: Buffer;
  /** A Batch in single-object encoding. */
  readonly bytes: Buffer;
}

/** Holds the log, the schemas that it was written with, and snapshots. */
export interface Store {
  /**
   * Appends durably if the log ends at the revision before the batch's, or if this very batch already stands there.
   * A rejection means that the outcome is unknown: repeat the call, unless it is an `InputError`, as for a withdrawn password.
   */
  append(batch: StoredBatch): Promise<"appended" | "conflict">;

  /** From that revision to the end of the log, in bounded memory however slowly it is consumed. */
  read(fromRevision: number): AsyncIterable<StoredBatch>;

  head(): Promise<StoredBatch | null>;

  /** Keeps a writer schema, as JSON text, for ever. Keeping it again changes nothing. */
  keepSchema(fingerprint: string, schema: string): Promise<void>;

  schemas(): Promise<Map<string, string>>;

  /** A snapshot is listed only once all its parts are there. Parts may be of any size. */
  writeSnapshot(revision: number, parts: Iterable<Buffer> | AsyncIterable<Buffer>): Promise<void>;

  /** Newest first. */
  snapshotRevisions(): Promise<number[]>;

  /** The snapshot's bytes, in pieces that need not be cut as they were written. */
  readSnapshot(revision: number): AsyncIterable<Buffer>;

  deleteSnapshot(revision: number): Promise<void>;

  close(): Promise<void>;
}

export interface StoreOptions {
  /** True by default. Readers say false, so that a mistyped address is an error and not a new, empty store. */
  readonly create?: boolean;
}
