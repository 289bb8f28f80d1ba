import { randomUUID } from "node:crypto";
import { binaryEvent, jsonEvent, type RecordedEvent } from "@eventstore/db-client";
import { bytesOf, largePageEvents, type Streams } from "./eventstoredb-streams.js";
import { editedFormatVersion, firstPageBatches, rewrittenMeanwhile } from "./layout.js";
import type { StoredBatch } from "./store.js";

/** A stream of batches, whose position 0 has the revision `start`. */
interface Segment {
  readonly stream: string;
  readonly start: number;
}

/**
 * Where the batches are. It is the last event of the `format` stream. Appends always go to the stream `log`, which so
 * stays the fence. An event cannot be changed, and only the start of a stream can be deleted. So to rewrite a batch,
 * all up to it are copied to another stream, and `log` is truncated.
 */
interface Layout {
  /** The revision at position 0 of `log`. */
  readonly start: number;
  /** The batches before this one are deleted. */
  readonly first: number;
  readonly copy: (Segment & { readonly last: number }) | null;
  /** Copies that are unfinished or replaced. */
  readonly unused: readonly string[];
}

const unedited: Layout = { start: 1, first: 1, copy: null, unused: [] };

/** The batches of an EventStoreDB store. */
export class BatchStreams {
  readonly #streams: Streams;
  /** It may be out of date. That shows as a batch that is not where it says. */
  #layout = unedited;
  #layoutEvents = 0;
  /** Once `log` has an event, its `start` never changes. */
  #started = false;

  static async open(streams: Streams): Promise<BatchStreams> {
    const log = new BatchStreams(streams);
    await log.#start();
    return log;
  }

  private constructor(streams: Streams) {
    this.#streams = streams;
  }

  async append(batch: StoredBatch): Promise<"appended" | "conflict"> {
    const { start } = this.#layout;
    const position = batch.revision - start;
    if (position >= 0 && (await this.#write("log", batch, position))) {
      this.#started = true;
      return "appended";
    }
    if ((await this.#start()) !== start) return this.append(batch);
    if (position < 0) return "conflict";
    // Read back rather than rely on the server to recognise every repeat.
    return (await this.#streams.at("log", position))?.id === batch.id ? "appended" : "conflict";
  }

  async startAt(batch: StoredBatch): Promise<"appended" | "conflict"> {
    await this.#start();
    if (!this.#started) await this.#change({ start: batch.revision, first: batch.revision });
    return batch.revision === this.#layout.start ? this.append(batch) : "conflict";
  }

  async *read(fromRevision: number): AsyncIterable<StoredBatch> {
    await this.#start();
    let next = fromRevision;
    segments: for (;;) {
      const layout = this.#layout;
      const isStale = async (): Promise<boolean> => (await this.#refresh()) !== layout;
      next = Math.max(next, layout.first);
      const copy = layout.copy !== null && next <= layout.copy.last ? layout.copy : null;
      const { stream, start } = copy ?? { stream: "log", start: layout.start };
      for await (const event of this.#streams.read(stream, next - start, largePageEvents, firstPageBatches)) {
        const batch = toBatch(event, start);
        if (batch.revision !== next && (await isStale())) continue segments;
        yield batch;
        next = batch.revision + 1;
      }
      if (copy === null) return;
      if (next <= copy.last && !(await isStale())) next = copy.last + 1;
    }
  }

  async head(): Promise<StoredBatch | null> {
    const event = await this.#streams.last("log");
    return event === undefined ? null : toBatch(event, await this.#start());
  }

  async deleteBefore(revision: number): Promise<void> {
    const { first, copy, unused } = await this.#refresh();
    const isGone = copy !== null && copy.last < revision;
    if (revision > first)
      await this.#change({ first: revision, ...(isGone && { copy: null, unused: [...unused, copy.stream] }) });
    await this.dropUnused();
  }

  async rewrite(revisions: readonly number[], change: (batch: StoredBatch) => StoredBatch | null): Promise<void> {
    const { first, copy: former, unused } = await this.#refresh();
    const wanted = new Set(revisions.filter((revision) => revision >= first));
    if (!(await this.#changesAny(wanted, change))) return;
    const copy = {
      stream: `log-${randomUUID()}`,
      start: first,
      last: Math.max(former?.last ?? 0, revisions.at(-1) ?? 0),
    };
    const begun = await this.#change({ unused: [...unused, copy.stream] });
    for await (const batch of this.read(first)) {
      const kept = (wanted.has(batch.revision) && change(batch)) || batch;
      if (!(await this.#write(copy.stream, kept, batch.revision - first))) throw rewrittenMeanwhile(batch.revision);
      if (batch.revision === copy.last) break;
    }
    if (this.#layout !== begun) throw rewrittenMeanwhile(first);
    await this.#change({ copy, unused: former === null ? unused : [...unused, former.stream] });
    await this.dropUnused();
  }

  /** Deletes what the layout does not use. A rewrite that is under way then fails. */
  async dropUnused(): Promise<void> {
    const { unused } = await this.#refresh();
    await this.#truncate();
    if (unused.length === 0) return;
    await this.#change({});
    for (const stream of unused) await this.#streams.delete(stream);
    await this.#change({ unused: [] });
  }

  async #changesAny(revisions: Iterable<number>, change: (batch: StoredBatch) => StoredBatch | null): Promise<boolean> {
    for (const revision of revisions) {
      for await (const batch of this.read(revision)) {
        if (batch.revision === revision && change(batch) !== null) return true;
        break;
      }
    }
    return false;
  }

  async #truncate(): Promise<void> {
    const { start, first, copy } = this.#layout;
    const firstInLog = Math.max(first, (copy?.last ?? 0) + 1);
    if (firstInLog > start) await this.#streams.truncate("log", firstInLog - start);
    if (copy !== null && first > copy.start) await this.#streams.truncate(copy.stream, first - copy.start);
  }

  #write(stream: string, { id, hash, bytes }: StoredBatch, position: number): Promise<boolean> {
    const event = binaryEvent({ id, type: "Batch", data: bytes, metadata: { hash: hash.toString("hex") } });
    return this.#streams.append(stream, event, position);
  }

  async #start(): Promise<number> {
    if (this.#started) return this.#layout.start;
    const started = (await this.#streams.last("log")) !== undefined;
    const { start } = await this.#refresh();
    this.#started = started;
    return start;
  }

  /** Gives the same object for as long as nothing changes. */
  async #refresh(): Promise<Layout> {
    const event = await this.#streams.last("format");
    if (event !== undefined && event.revision >= this.#layoutEvents) {
      this.#layoutEvents = Number(event.revision) + 1;
      this.#layout = { ...unedited, ...(event.data as Partial<Layout>) };
    }
    return this.#layout;
  }

  /** Fails if the layout is not the one last seen. */
  async #change(changes: Partial<Layout>): Promise<Layout> {
    const data = { ...this.#layout, ...changes, version: editedFormatVersion };
    const position = this.#layoutEvents;
    if (!(await this.#streams.append("format", jsonEvent({ type: "Format", data }), position))) {
      throw rewrittenMeanwhile(data.first);
    }
    this.#layoutEvents = position + 1;
    this.#layout = data;
    return data;
  }
}

function toBatch(event: RecordedEvent, start: number): StoredBatch {
  const hash = Buffer.from((event.metadata as { hash?: string } | undefined)?.hash ?? "", "hex");
  return { revision: Number(event.revision) + start, id: event.id, hash, bytes: bytesOf(event) };
}
