/** The log as the `events` topic has it, from which a restore takes what its backup lacks. */
import { randomUUID } from "node:crypto";
import type { Batch } from "../../core/messages.generated.js";
import type { Bus } from "../bus/bus.js";
import { type BatchReader, batchSchema, hashBatch } from "../codec/batch.js";
import { codecs, DecodeError } from "../codec/codecs.js";
import { releasedSchemas } from "../codec/releases.js";
import { UnknownSchemaError, writerOf } from "../codec/single-object.js";
import type { Store } from "../store/store.js";
import { Chain, type LogPosition } from "./chain.js";
import { holdsPosition, type LogEntry } from "./read.js";
import { readTopic } from "./read-topic.js";

export const eventsPartition = { topic: "events", partition: 0 } as const;

type EventsBus = Pick<Bus, "read" | "offsetRange">;

interface Progress {
  readonly revision: number;
  readonly epoch: number;
}

/** How the end of the topic's chain stands to what the cluster did last. */
export type Reach =
  | { readonly type: "complete" }
  | { readonly type: "empty" }
  /** The cluster came to this revision, and the topic lacks the batch after the chain's end. */
  | { readonly type: "gap"; readonly revision: number }
  /** The topic's last batches are of another history: another cluster's, or one that a restore began. */
  | { readonly type: "diverged" }
  | { readonly type: "laterVersion" };

/**
 * The batches on the topic that follow a backup's last, each linked to the one before by its hash. The topic repeats
 * batches, and after a restore it holds two histories, of which this is the later one.
 */
export class PublishedLog {
  /** The highest that any message has, in any history. */
  highestEpoch = 0;
  readonly #bus: EventsBus;
  readonly #reader: BatchReader;
  readonly #base: LogPosition & Progress;
  /** From the base's on. A day of batches can be millions, and as Latin-1 text a hash takes the least memory. */
  readonly #hashes: string[];
  /** Where the topic has each batch after the base. */
  readonly #offsets: number[] = [];
  #endEpoch: number;
  /** Of the history that the cluster was last in. */
  #lastBatch: (LogPosition & Progress) | null = null;
  #lastAnnounced: Progress | null = null;
  readonly #generationsSeen = new Set<number>();
  /** Whether a batch of another history, or of an unknown schema, has come since the chain's last. */
  #sinceChain: "diverged" | "laterVersion" | null = null;

  private constructor(bus: EventsBus, reader: BatchReader, { revision, hash, epoch }: LogPosition & Progress) {
    this.#bus = bus;
    this.#reader = reader;
    this.#base = { revision, hash, epoch };
    this.#hashes = [textOf(hash)];
    this.#endEpoch = epoch;
  }

  /** Reads the whole topic, as far as it reaches now. `base` is the end of the backup. */
  static async read(
    bus: EventsBus,
    backup: Store,
    base: LogPosition & Progress,
  ): Promise<{ published: PublishedLog; reach: Reach }> {
    const published = new PublishedLog(bus, codecs.Batch.reader(await backup.schemas()), base);
    const { start, end } = await bus.offsetRange(eventsPartition);
    await readTopic(bus, { ...eventsPartition, from: start, end }, ({ value, offset }) => {
      if (value !== null) published.#take(value, offset);
    });
    return { published, reach: await published.#reach(backup) };
  }

  /** That of the chain's last batch, or else the backup's. */
  get endRevision(): number {
    return this.#base.revision + this.#offsets.length;
  }

  /** Whether this is the backup's last batch, or one of the chain. */
  holds({ revision, hash }: LogPosition): boolean {
    return this.#hashAt(revision) === textOf(hash);
  }

  /** Reads the chain again, from after a position that it holds. */
  async forEachAfter(from: LogPosition, use: (entry: LogEntry) => void | Promise<void>): Promise<void> {
    const offsetOf = (revision: number): number | undefined => this.#offsets[revision - this.#base.revision - 1];
    const [first, last] = [offsetOf(from.revision + 1), this.#offsets.at(-1)];
    if (first === undefined || last === undefined) return;
    const chain = new Chain(from, this.#reader);
    await readTopic(this.#bus, { ...eventsPartition, from: first, end: last + 1 }, async ({ value, offset }) => {
      if (value === null || offset !== offsetOf(chain.revision + 1)) return;
      const offer = chain.offer(value);
      if (offer.type !== "next") return;
      const { batch, hash } = offer;
      await use({ batch, hash, stored: { revision: batch.revision, id: randomUUID(), hash, bytes: value } });
    });
    if (chain.revision !== this.endRevision) throw new Error("the events topic changed while it was being read");
  }

  /** For a store whose log ends at `from`. */
  async appendTo(store: Store, from: LogPosition): Promise<void> {
    // The cluster may have been upgraded since the backup.
    const schemas = await store.schemas();
    await this.forEachAfter(from, async ({ stored }) => {
      const fingerprint = writerOf(stored.bytes, "Batch");
      if (!schemas.has(fingerprint)) {
        const released = releasedSchemas("Batch").get(fingerprint);
        const schema = released === undefined ? batchSchema : JSON.stringify(released());
        await store.keepSchema(fingerprint, schema);
        schemas.set(fingerprint, schema);
      }
      if ((await store.append(stored)) === "conflict") {
        throw new Error(`a committer wrote revision ${stored.revision} in the meantime: stop it first`);
      }
    });
  }

  #hashAt(revision: number): string | undefined {
    return this.#hashes[revision - this.#base.revision];
  }

  #take(value: Buffer, offset: number): void {
    try {
      if (codecs.Announcement.matches(value)) this.#takeAnnouncement(codecs.Announcement.decode(value));
      else this.#takeBatch(this.#reader.decode(value), hashBatch(value), offset);
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      if (error instanceof UnknownSchemaError) this.#sinceChain = "laterVersion";
    }
  }

  #takeAnnouncement(announced: Progress): void {
    this.highestEpoch = Math.max(this.highestEpoch, announced.epoch);
    if (isLater(announced, this.#lastAnnounced)) this.#lastAnnounced = announced;
  }

  #takeBatch(batch: Batch, hash: Buffer, offset: number): void {
    const { revision, epoch } = batch;
    const position = { revision, epoch, hash };
    this.highestEpoch = Math.max(this.highestEpoch, epoch);
    const hashBefore = this.#hashAt(revision - 1);
    const follows = hashBefore === textOf(batch.previousHash);
    const isRepeat = this.holds(position);
    const contradicts = !isRepeat && (this.#hashAt(revision) !== undefined || (hashBefore !== undefined && !follows));
    if (this.#startsGeneration(batch) || contradicts) {
      // Epochs cannot be compared across histories: a restore that did not ask Kafka may have chosen a lower one.
      this.#lastBatch = null;
      this.#lastAnnounced = null;
    }
    if (follows && !isRepeat) this.#link(position, offset);
    if (follows || isRepeat) this.#sinceChain = null;
    else if (contradicts) this.#sinceChain = "diverged";
    if (isLater(position, this.#lastBatch)) this.#lastBatch = position;
  }

  /** True only for the first copy of that batch. */
  #startsGeneration({ events: [first] }: Batch): boolean {
    if (first?.type !== "GenerationStarted" || this.#generationsSeen.has(first.nextContainer)) return false;
    this.#generationsSeen.add(first.nextContainer);
    return true;
  }

  /** The batch takes the place of any that the chain has from its revision on. */
  #link({ revision, epoch, hash }: LogPosition & Progress, offset: number): void {
    const kept = revision - this.#base.revision - 1;
    this.#hashes.splice(kept + 1, Infinity, textOf(hash));
    this.#offsets.splice(kept, Infinity, offset);
    this.#endEpoch = epoch;
  }

  async #reach(backup: Store): Promise<Reach> {
    const batch = this.#lastBatch;
    const last = batch !== null && isLater(batch, this.#lastAnnounced) ? batch : this.#lastAnnounced;
    if (this.#sinceChain !== null) return { type: this.#sinceChain };
    if (last === null) return { type: "empty" };
    // A backup can be ahead of the topic, by a batch that was stored and not yet published.
    if (batch !== null && batch.revision < this.#base.revision && !(await holdsPosition(backup, batch))) {
      return { type: "diverged" };
    }
    if (last.revision > this.endRevision) return { type: "gap", revision: last.revision };
    return { type: last.epoch > this.#endEpoch ? "diverged" : "complete" };
  }
}

/** By epoch first, since a deposed leader's last messages can arrive after its successor's. */
function isLater(one: Progress, other: Progress | null): boolean {
  return other === null || (one.epoch - other.epoch || one.revision - other.revision) > 0;
}

function textOf(hash: Uint8Array): string {
  return Buffer.from(hash).toString("latin1");
}
