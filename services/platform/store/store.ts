export interface StoredBatch {
  /** From 1, without gaps. A pruned log lacks the first ones. */
  readonly revision: number;
  /** A random UUID, reused only to repeat the append of this same batch. A redacted batch gets another. */
  readonly id: string;
  /** The SHA-256 of `bytes`, as they were before any redaction. */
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

  /** As `append`, for the first batch of a pruned log's copy. The store must hold no other. */
  startAt(batch: StoredBatch): Promise<"appended" | "conflict">;

  /** From that revision, or the first that is left, to the end of the log, in bounded memory however slowly it is consumed. */
  read(fromRevision: number): AsyncIterable<StoredBatch>;

  head(): Promise<StoredBatch | null>;

  /** Deletes the batches before one that the log has. If it is cut off, only the oldest of them are gone. */
  deleteBefore(revision: number): Promise<void>;

  /**
   * Gives those of the batches that are left the id and bytes that `change` returns, or leaves one for which it returns
   * null. The revisions rise, and are before the last. If it is cut off, each batch is either as it was or changed.
   */
  rewrite(revisions: readonly number[], change: (batch: StoredBatch) => StoredBatch | null): Promise<void>;

  /**
   * Writes the store's files anew, without what was deleted or rewritten. Appends wait meanwhile. For "space", it does
   * so only if most of them is free: less is soon used again. For "erasure", unfinished snapshots go too.
   */
  compact(purpose: "space" | "erasure"): Promise<void>;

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
