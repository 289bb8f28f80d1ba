import { randomUUID } from "node:crypto";
import { binaryEvent, jsonEvent } from "@eventstore/db-client";
import { BatchStreams } from "./eventstoredb-log.js";
import { bytesOf, largePageEvents, Streams } from "./eventstoredb-streams.js";
import {
  abandonedAfterMs,
  checkFormat,
  cutIntoParts,
  formatVersion,
  noSnapshot,
  noStore,
  pageBatches,
} from "./layout.js";
import type { Store, StoredBatch } from "./store.js";

/** No transaction would tell the writer of a snapshot that its parts have been deleted, so a compaction waits this long. */
const longestWriteMs = 10 * 60_000;

/** An entry of the `snapshots` stream. The last one for an `id` holds, and the parts are in the stream `snapshot-ID`. */
type SnapshotEntry = { id: string; revision: number; startedMs: number; parts: number | null };

export async function openEventStoreDb(url: string, name: string, create: boolean): Promise<Store> {
  const streams = new Streams(url, name);
  try {
    if (create && (await streams.last("format")) === undefined) {
      await streams.append("format", jsonEvent({ type: "Format", data: { version: formatVersion } }), 0);
    }
    const format = await streams.last("format");
    if (format === undefined) throw noStore(name);
    checkFormat((format.data as { version: number }).version, name);
    return new EventStoreDbStore(streams, await BatchStreams.open(streams));
  } catch (error) {
    await streams.close();
    throw error;
  }
}

class EventStoreDbStore implements Store {
  readonly #streams: Streams;
  readonly #log: BatchStreams;
  /** By id, as of the first `#snapshotEventsRead` events of the `snapshots` stream. */
  readonly #snapshotEntries = new Map<string, SnapshotEntry>();
  #snapshotEventsRead = 0;

  constructor(streams: Streams, log: BatchStreams) {
    this.#streams = streams;
    this.#log = log;
  }

  append(batch: StoredBatch): Promise<"appended" | "conflict"> {
    return this.#log.append(batch);
  }

  startAt(batch: StoredBatch): Promise<"appended" | "conflict"> {
    return this.#log.startAt(batch);
  }

  read(fromRevision: number): AsyncIterable<StoredBatch> {
    return this.#log.read(fromRevision);
  }

  head(): Promise<StoredBatch | null> {
    return this.#log.head();
  }

  deleteBefore(revision: number): Promise<void> {
    return this.#log.deleteBefore(revision);
  }

  rewrite(revisions: readonly number[], change: (batch: StoredBatch) => StoredBatch | null): Promise<void> {
    return this.#log.rewrite(revisions, change);
  }

  /** Only the server can free the room, by a scavenge. */
  async compact(purpose: "space" | "erasure"): Promise<void> {
    await this.#log.dropUnused();
    if (purpose === "space") return;
    const entries = await this.#snapshots();
    const latest = new Map(entries.filter(({ parts }) => parts !== null).map((entry) => [entry.revision, entry]));
    for (const entry of entries) {
      const isUnused =
        entry.parts === null ? entry.startedMs < Date.now() - longestWriteMs : latest.get(entry.revision) !== entry;
      if (isUnused) await this.#remove(entry);
    }
  }

  async keepSchema(fingerprint: string, schema: string): Promise<void> {
    if ((await this.schemas()).has(fingerprint)) return;
    await this.#streams.append("schemas", jsonEvent({ type: "Schema", data: { fingerprint, schema } }), "any");
  }

  async schemas(): Promise<Map<string, string>> {
    const schemas = new Map<string, string>();
    for await (const event of this.#streams.read("schemas", 0, largePageEvents)) {
      const { fingerprint, schema } = event.data as { fingerprint: string; schema: string };
      if (!schemas.has(fingerprint)) schemas.set(fingerprint, schema);
    }
    return schemas;
  }

  async writeSnapshot(revision: number, parts: Iterable<Buffer> | AsyncIterable<Buffer>): Promise<void> {
    const older = await this.#snapshots();
    const entry: SnapshotEntry = { id: randomUUID(), revision, startedMs: Date.now(), parts: null };
    await this.#note("SnapshotStarted", entry);
    let count = 0;
    for await (const data of cutIntoParts(parts)) {
      const written = await this.#streams.append(`snapshot-${entry.id}`, binaryEvent({ type: "Part", data }), count++);
      if (!written) throw noSnapshot(revision);
    }
    await this.#note("SnapshotWritten", { ...entry, parts: count });
    for (const other of older) {
      const abandoned = other.startedMs < entry.startedMs - abandonedAfterMs;
      if (other.parts === null ? abandoned : other.revision === revision) await this.#remove(other);
    }
  }

  async snapshotRevisions(): Promise<number[]> {
    const whole = (await this.#snapshots()).filter((entry) => entry.parts !== null);
    return [...new Set(whole.map((entry) => entry.revision))].sort((a, b) => b - a);
  }

  async *readSnapshot(revision: number): AsyncIterable<Buffer> {
    const entry = (await this.#wholeSnapshots(revision)).at(-1);
    if (entry === undefined) throw noSnapshot(revision);
    let count = 0;
    for await (const event of this.#streams.read(`snapshot-${entry.id}`, 0, largePageEvents)) {
      count++;
      yield bytesOf(event);
    }
    if (count !== entry.parts) throw noSnapshot(revision);
  }

  async deleteSnapshot(revision: number): Promise<void> {
    for (const entry of await this.#wholeSnapshots(revision)) await this.#remove(entry);
  }

  async close(): Promise<void> {
    await this.#streams.close();
  }

  async #snapshots(): Promise<SnapshotEntry[]> {
    const entries = this.#snapshotEntries;
    for await (const event of this.#streams.read("snapshots", this.#snapshotEventsRead, pageBatches)) {
      // Another call may have read it meanwhile.
      if (event.revision < this.#snapshotEventsRead) continue;
      this.#snapshotEventsRead++;
      const entry = event.data as SnapshotEntry;
      if (event.type === "SnapshotDeleted") entries.delete(entry.id);
      else entries.set(entry.id, entry);
    }
    return [...entries.values()];
  }

  async #wholeSnapshots(revision: number): Promise<SnapshotEntry[]> {
    return (await this.#snapshots()).filter((entry) => entry.revision === revision && entry.parts !== null);
  }

  async #remove(entry: SnapshotEntry): Promise<void> {
    // In this order, so that parts are never left that no entry names.
    await this.#note("SnapshotStarted", { ...entry, startedMs: 0, parts: null });
    await this.#streams.delete(`snapshot-${entry.id}`);
    await this.#note("SnapshotDeleted", entry);
  }

  async #note(type: "SnapshotStarted" | "SnapshotWritten" | "SnapshotDeleted", data: SnapshotEntry): Promise<void> {
    await this.#streams.append("snapshots", jsonEvent({ type, data }), "any");
  }
}
