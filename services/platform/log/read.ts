import { setTimeout } from "node:timers/promises";
import { InputError } from "../../core/errors.js";
import type { Batch } from "../../core/messages.generated.js";
import { codecs, DecodeError } from "../codec/codecs.js";
import type { Store, StoredBatch } from "../store/store.js";
import { Chain, type LogPosition, logStart } from "./chain.js";
import { redactedAt } from "./redacted-batch.js";

/** The store answers, but not with the log it should hold. Unlike an outage, this does not pass. */
export class LogError extends Error {
  override readonly name: string = "LogError";
}

/** Whether a failed call to the store may succeed when it is repeated. */
export function isOutage(error: unknown): boolean {
  return !(error instanceof LogError || error instanceof DecodeError || error instanceof InputError);
}

export interface LogEntry {
  readonly batch: Batch;
  readonly hash: Buffer;
  readonly stored: StoredBatch;
}

/** The batches after a position, decoded, each checked against its own hash and the one before. */
export function readLog(store: Store, from: LogPosition = logStart): AsyncIterable<LogEntry> {
  return new LogReader(store, from).readOn();
}

export async function batchAt(store: Store, revision: number): Promise<StoredBatch | null> {
  for await (const stored of store.read(revision)) return stored.revision === revision ? stored : null;
  return null;
}

/** Where to read from, so that the first batch is the one after this revision. Null if the log is shorter. */
export async function positionAt(store: Store, revision: number): Promise<LogPosition | null> {
  return revision === 0 ? logStart : batchAt(store, revision);
}

export async function firstRevisionOf(store: Store): Promise<number | null> {
  for await (const { revision } of store.read(1)) return revision;
  return null;
}

/**
 * Where a pruned log starts, or 0 for a whole one. The store keeps the batch of that revision, to hold the chain, and a
 * snapshot of it, the oldest that it has. Earlier batches are left only while pruning is under way.
 */
export async function checkpointOf(store: Store): Promise<number> {
  const first = (await firstRevisionOf(store)) ?? 1;
  if (first === 1) return 0;
  const checkpoint = (await store.snapshotRevisions()).findLast((revision) => revision >= first);
  if (checkpoint !== undefined) return checkpoint;
  throw new LogError(`the log is damaged: the batches before revision ${first} are missing, and it has no checkpoint`);
}

/** For a question about what a store no longer has. */
export function prunedAway(checkpoint: number, timeMs: number): InputError {
  return new InputError(
    `the history up to revision ${checkpoint} (${new Date(timeMs).toISOString()}) has been pruned: ` +
      "ask about a later time, or read it with --store and --archive",
  );
}

export async function timeOf(store: Store, revision: number): Promise<number> {
  const stored = await batchAt(store, revision);
  if (stored === null) throw new LogError(`the log has no batch at revision ${revision}`);
  return codecs.Batch.reader(await store.schemas()).decode(stored.bytes).timeMs;
}

/** The last of the revisions after `low`, up to `high`, that is from before that time. `low` if none is. */
export async function lastRevisionBefore(store: Store, timeMs: number, low: number, high: number): Promise<number> {
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if ((await timeOf(store, middle)) < timeMs) low = middle;
    else high = middle - 1;
  }
  return low;
}

export async function holdsPosition(store: Store, position: LogPosition): Promise<boolean> {
  const stored = await positionAt(store, position.revision);
  return stored !== null && Buffer.compare(stored.hash, position.hash) === 0;
}

/** A node of EventStoreDB that is taking the lead answers before it has indexed its last events. */
const staleReads = { count: 12, pauseMs: 250 };

/** Waits for a missing batch, but not when another stands in its place. */
async function reappears(store: Store, position: LogPosition): Promise<boolean> {
  for (let reads = 0; reads < staleReads.count && (await positionAt(store, position.revision)) === null; reads++) {
    await setTimeout(staleReads.pauseMs);
  }
  return holdsPosition(store, position);
}

/** Moves a chain along a store's log. The chain may also be offered batches from elsewhere between reads. */
export class LogReader {
  readonly chain: Chain;
  readonly #store: Store;
  readonly #schemas = new Map<string, string>();
  readonly #batches = codecs.Batch.reader(this.#schemas);

  constructor(store: Store, from: LogPosition) {
    this.#store = store;
    this.chain = new Chain(from, this.#batches);
  }

  async checkHistory(): Promise<void> {
    if (await holdsPosition(this.#store, this.chain)) return;
    await this.#checkNotPruned();
    if (await reappears(this.#store, this.chain)) return;
    throw new LogError(
      `the store no longer holds the history that this process has seen, up to revision ${this.chain.revision}: ` +
        "it was restored or replaced. Restart this process, and it will follow the store's log",
    );
  }

  async *readOn(): AsyncGenerator<LogEntry> {
    await this.checkHistory();
    for await (const stored of this.#store.read(this.chain.revision + 1)) {
      if (stored.revision > this.chain.revision + 1) await this.#checkNotPruned();
      let entry = this.#tryToTake(stored);
      if (entry instanceof DecodeError) {
        // A leader of another version may have stored its schema since the last look.
        for (const [fingerprint, schema] of await this.#store.schemas()) this.#schemas.set(fingerprint, schema);
        entry = this.#tryToTake(stored);
      }
      if (entry instanceof DecodeError) {
        throw new LogError(
          `cannot read the batch at revision ${stored.revision}: ${entry.message}. ` +
            "Either a later version of Heddle wrote it, or the store is damaged",
        );
      }
      yield entry;
    }
  }

  async #checkNotPruned(): Promise<void> {
    const checkpoint = await checkpointOf(this.#store);
    if (checkpoint <= this.chain.revision) return;
    throw new LogError(
      `the log was pruned up to revision ${checkpoint} while this process was still at ${this.chain.revision}. ` +
        "Restart it, and it will start from the checkpoint",
    );
  }

  #tryToTake(stored: StoredBatch): LogEntry | DecodeError {
    const expected = this.chain.revision + 1;
    const damaged = (cause: string): LogError => new LogError(`the log is damaged at revision ${expected}: ${cause}`);
    if (stored.revision !== expected) throw damaged("the batch is missing");
    try {
      const offer = this.chain.offer(stored.bytes, redactedAt(stored) > 0 ? stored.hash : undefined);
      if (offer.type !== "next") throw damaged("the batch does not follow from the one before");
      if (!offer.hash.equals(stored.hash)) throw damaged("the batch does not match its hash");
      return { batch: offer.batch, hash: offer.hash, stored };
    } catch (error) {
      if (error instanceof DecodeError) return error;
      throw error;
    }
  }
}
