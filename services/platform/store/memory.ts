import { noSnapshot } from "./layout.js";
import type { Store, StoredBatch } from "./store.js";

/** A store that dies with its process, for the simulator and for tests. */
export class MemoryStore implements Store {
  /** Revision n is at index n - 1. Public for the simulator, whose steps cannot wait for a promise. */
  readonly batches: StoredBatch[] = [];
  readonly #schemas = new Map<string, string>();
  readonly #snapshots = new Map<number, Buffer[]>();

  appendNow(batch: StoredBatch): "appended" | "conflict" {
    if (batch.revision === this.batches.length + 1) this.batches.push(batch);
    return this.batches[batch.revision - 1]?.id === batch.id ? "appended" : "conflict";
  }

  async append(batch: StoredBatch): Promise<"appended" | "conflict"> {
    return this.appendNow(batch);
  }

  async *read(fromRevision: number): AsyncIterable<StoredBatch> {
    let index = Math.max(fromRevision, 1) - 1;
    for (let batch = this.batches[index]; batch !== undefined; batch = this.batches[++index]) yield batch;
  }

  async head(): Promise<StoredBatch | null> {
    return this.batches.at(-1) ?? null;
  }

  async keepSchema(fingerprint: string, schema: string): Promise<void> {
    if (!this.#schemas.has(fingerprint)) this.#schemas.set(fingerprint, schema);
  }

  async schemas(): Promise<Map<string, string>> {
    return new Map(this.#schemas);
  }

  async writeSnapshot(revision: number, parts: Iterable<Buffer> | AsyncIterable<Buffer>): Promise<void> {
    const whole: Buffer[] = [];
    for await (const part of parts) whole.push(part);
    this.#snapshots.set(revision, whole);
  }

  async snapshotRevisions(): Promise<number[]> {
    return [...this.#snapshots.keys()].sort((a, b) => b - a);
  }

  async *readSnapshot(revision: number): AsyncIterable<Buffer> {
    const parts = this.#snapshots.get(revision);
    if (parts === undefined) throw noSnapshot(revision);
    yield* parts;
  }

  async deleteSnapshot(revision: number): Promise<void> {
    this.#snapshots.delete(revision);
  }

  async close(): Promise<void> {}
}
