import { noSnapshot } from "./layout.js";
import type { Store, StoredBatch } from "./store.js";

/** A store that dies with its process, for the simulator and for tests. */
export class MemoryStore implements Store {
  /** Until it is pruned, revision n is at index n - 1. Public for the simulator, whose steps cannot wait for a promise. */
  readonly batches: StoredBatch[] = [];
  readonly #schemas = new Map<string, string>();
  readonly #snapshots = new Map<number, Buffer[]>();

  appendNow(batch: StoredBatch): "appended" | "conflict" {
    if (batch.revision === (this.batches.at(-1)?.revision ?? 0) + 1) this.batches.push(batch);
    return this.batches[this.#indexOf(batch.revision)]?.id === batch.id ? "appended" : "conflict";
  }

  async append(batch: StoredBatch): Promise<"appended" | "conflict"> {
    return this.appendNow(batch);
  }

  async startAt(batch: StoredBatch): Promise<"appended" | "conflict"> {
    if (this.batches.length === 0) this.batches.push(batch);
    return this.batches[0]?.id === batch.id ? "appended" : "conflict";
  }

  async *read(fromRevision: number): AsyncIterable<StoredBatch> {
    let index = Math.max(this.#indexOf(fromRevision), 0);
    for (let batch = this.batches[index]; batch !== undefined; batch = this.batches[++index]) yield batch;
  }

  async head(): Promise<StoredBatch | null> {
    return this.batches.at(-1) ?? null;
  }

  async deleteBefore(revision: number): Promise<void> {
    this.batches.splice(0, this.#indexOf(revision));
  }

  async rewrite(revisions: readonly number[], change: (batch: StoredBatch) => StoredBatch | null): Promise<void> {
    for (const revision of revisions) {
      const batch = this.batches[this.#indexOf(revision)];
      if (batch !== undefined) this.batches[this.#indexOf(revision)] = change(batch) ?? batch;
    }
  }

  async compact(): Promise<void> {}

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

  #indexOf(revision: number): number {
    return revision - (this.batches[0]?.revision ?? 1);
  }
}
