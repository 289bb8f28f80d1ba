import { randomUUID } from "node:crypto";
import { binaryEvent, jsonEvent, type RecordedEvent } from "@eventstore/db-client";
import { Streams } from "./eventstoredb-streams.js";
import {
  abandonedAfterMs,
  checkFormat,
  cutIntoParts,
  firstPageBatches,
  formatVersion,
  noSnapshot,
  noStore,
  pageBatches,
} from "./layout.js";
import type { Store, StoredBatch } from "./store.js";

/** The server pages by count alone, so with the largest batches a page is 32 MiB. */
const largePageEvents = 64;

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
    return new EventStoreDbStore(streams);
  } catch (error) {
    await streams.close();
    throw error;
  }
}

/** The batch of revision n is the event at position n - 1 of the `log` stream. */
class EventStoreDbStore implements Store {
  readonly #streams: Streams;
  /** By id, as of the first `#snapshotEventsRead` events of the `snapshots` stream. */
  readonly #snapshotEntries = new Map<string, SnapshotEntry>();
  #snapshotEventsRead = 0;

  constructor(streams: Streams) {
    this.#streams = streams;
  }

  async append({ revision, id, hash, bytes }: StoredBatch): Promise<"appended" | "conflict"> {
    const event = binaryEvent({ id, type: "Batch", data: bytes, metadata: { hash: hash.toString("hex") } });
    if (await this.#streams.append("log", event, revision - 1)) return "appended";
    // Read back rather than rely on the server to recognise every repeat.
    return (await this.#streams.at("log", revision - 1))?.id === id ? "appended" : "conflict";
  }

  async *read(fromRevision: number): AsyncIterable<StoredBatch> {
    const position = Math.max(fromRevision, 1) - 1;
    for await (const event of this.#streams.read("log", position, largePageEvents, firstPageBatches))
      yield toBatch(event);
  }

  async head(): Promise<StoredBatch | null> {
    const event = await this.#streams.last("log");
    return event === undefined ? null : toBatch(event);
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
    await this.#note("SnapshotDeleted", entry);
    await this.#streams.delete(`snapshot-${entry.id}`);
  }

  async #note(type: "SnapshotStarted" | "SnapshotWritten" | "SnapshotDeleted", data: SnapshotEntry): Promise<void> {
    await this.#streams.append("snapshots", jsonEvent({ type, data }), "any");
  }
}

function toBatch(event: RecordedEvent): StoredBatch {
  const hash = Buffer.from((event.metadata as { hash?: string } | undefined)?.hash ?? "", "hex");
  return { revision: Number(event.revision) + 1, id: event.id, hash, bytes: bytesOf(event) };
}

function bytesOf(event: RecordedEvent): Buffer {
  if (!(event.data instanceof Uint8Array)) throw new Error(`${event.streamId} holds an event that is not Heddle's`);
  return Buffer.from(event.data.buffer, event.data.byteOffset, event.data.byteLength);
}
