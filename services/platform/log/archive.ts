import { resolve } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { InputError } from "../../core/errors.js";
import { errorText } from "../../lifecycle/error-text.js";
import type { FileStore, StoredFile } from "../files/file-store.js";
import { openFileStore } from "../files/open.js";
import { noSnapshot } from "../store/layout.js";
import type { StoredBatch } from "../store/store.js";
import { decodeArchiveFile, encodeArchiveFile } from "./archive-file.js";
import { LogError } from "./read.js";

interface Part extends Pick<StoredFile, "key" | "bytes"> {
  readonly first: number;
  readonly last: number;
}

/** So that names sort as revisions do. */
const padded = (revision: number): string => String(revision).padStart(12, "0");

/**
 * What has been pruned from a log: `FIRST-LAST.avro` for batches, `REVISION.snapshot` for snapshots and `FINGERPRINT.avsc`
 * for schemas. A file is written once and whole. Two prunes at once can leave files that overlap, which does no harm.
 */
export class Archive {
  readonly name: string;
  readonly #files: FileStore;
  /** By their first revisions. */
  readonly #parts: Part[] = [];
  readonly #snapshots = new Map<number, Pick<StoredFile, "key" | "bytes">>();
  readonly #schemas = new Map<string, Pick<StoredFile, "key" | "bytes">>();
  /** The history looks up one batch after another. */
  #latest: { readonly part: Part; readonly batches: readonly StoredBatch[] } | null = null;

  static async open(address: string, options: { readonly create: boolean }): Promise<Archive> {
    if (address.trim() === "") throw new InputError("an archive is a folder or s3://BUCKET/PREFIX");
    const archive = new Archive(
      /^s3:/i.test(address) ? address : resolve(address),
      await openFileStore(address, options),
    );
    try {
      for await (const file of archive.#files.list("")) archive.#note(file);
    } catch (error) {
      archive.close();
      throw error;
    }
    archive.#parts.sort((a, b) => a.first - b.first);
    return archive;
  }

  private constructor(name: string, files: FileStore) {
    this.name = name;
    this.#files = files;
  }

  /** The first and the last revision. Null if it is empty. */
  get span(): { readonly first: number; readonly last: number } | null {
    const [oldest] = this.#parts;
    return oldest
      ? { first: oldest.first, last: this.#parts.reduce((most, { last }) => Math.max(most, last), 0) }
      : null;
  }

  /** Newest first. */
  get snapshotRevisions(): number[] {
    return [...this.#snapshots.keys()].sort((a, b) => b - a);
  }

  /** From that revision, or the first that it has. Where a file is missing, so are its batches. */
  async *read(fromRevision: number): AsyncGenerator<StoredBatch> {
    let next = fromRevision;
    for (const part of this.#parts) {
      if (part.last < next) continue;
      const batches = await this.#load(part);
      for (let i = Math.max(0, next - part.first); i < batches.length; i++) yield batches[i] as StoredBatch;
      next = part.last + 1;
    }
  }

  async schemas(): Promise<Map<string, string>> {
    const schemas = new Map<string, string>();
    for (const [fingerprint, file] of this.#schemas) schemas.set(fingerprint, String(await this.#bytesOf(file)));
    return schemas;
  }

  async readSnapshot(revision: number): Promise<Buffer> {
    const file = this.#snapshots.get(revision);
    if (file === undefined) throw noSnapshot(revision);
    return this.#bytesOf(file);
  }

  /** They follow each other and all that it has, and have one schema. */
  async addBatches(fingerprint: string, schema: string, batches: readonly StoredBatch[]): Promise<void> {
    if (!this.#schemas.has(fingerprint)) await this.#write(`${fingerprint}.avsc`, Buffer.from(schema));
    const [first, last] = [batches[0]?.revision ?? 0, batches.at(-1)?.revision ?? 0];
    await this.#write(`${padded(first)}-${padded(last)}.avro`, await encodeArchiveFile(schema, batches));
  }

  addSnapshot(revision: number, bytes: Buffer): Promise<void> {
    return this.#write(`${padded(revision)}.snapshot`, bytes);
  }

  close(): void {
    this.#files.close();
  }

  #note(file: Pick<StoredFile, "key" | "bytes">): void {
    const [, first, last] = /^(\d+)-(\d+)\.avro$/.exec(file.key) ?? [];
    if (last !== undefined) this.#parts.push({ ...file, first: Number(first), last: Number(last) });
    else if (/^\d+\.snapshot$/.test(file.key)) this.#snapshots.set(Number.parseInt(file.key, 10), file);
    else if (/^[0-9a-f]{16}\.avsc$/.test(file.key)) this.#schemas.set(file.key.slice(0, 16), file);
  }

  async #write(key: string, bytes: Buffer): Promise<void> {
    await this.#files.write(key, Readable.from([bytes]));
    this.#note({ key, bytes: bytes.length });
  }

  async #bytesOf({ key, bytes }: Pick<StoredFile, "key" | "bytes">): Promise<Buffer> {
    return bytes === 0 ? Buffer.alloc(0) : buffer(await this.#files.read(key, 0, bytes));
  }

  async #load(part: Part): Promise<readonly StoredBatch[]> {
    if (this.#latest?.part === part) return this.#latest.batches;
    const batches = await decodeArchiveFile(await this.#bytesOf(part), part.first).catch((error: unknown) => {
      throw new LogError(`the file ${part.key} of the archive ${this.name} is damaged: ${errorText(error)}`);
    });
    this.#latest = { part, batches };
    return batches;
  }
}
