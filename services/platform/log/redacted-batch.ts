import type { BatchRedacted } from "../../core/messages.generated.js";
import { redact } from "../../core/redaction.js";
import type { AvroType } from "../codec/avsc-internals.js";
import { type BatchReader, batchSchema, batchSchemaOf, hashBatch } from "../codec/batch.js";
import { codecs } from "../codec/codecs.js";
import { compile } from "../codec/compile.js";
import { headerOf, Output, writerOf } from "../codec/single-object.js";
import type { StoredBatch } from "../store/store.js";

/*
 * A redacted batch has new bytes and keeps its hash, which the next batch names. A later batch vouches for the new
 * bytes with a BatchRedacted. Its id says which batch that is, and has a part of the new bytes' SHA-256, so that a reader
 * can tell it from a damaged one without looking further. That is a UUID of version 8, whose bits are the writer's own.
 */

export function redactedId(redactedAt: number, bytes: Buffer): string {
  const at = redactedAt.toString(16).padStart(12, "0");
  const digest = hashBatch(bytes).toString("hex");
  return `${at.slice(0, 8)}-${at.slice(8)}-8${digest.slice(0, 3)}-8${digest.slice(3, 6)}-${digest.slice(6, 18)}`;
}

/** The revision of the batch that vouches for these bytes. 0 if they are not redacted, or are damaged. */
export function redactedAt({ id, bytes }: StoredBatch): number {
  if (id[14] !== "8") return 0;
  const revision = Number.parseInt(id.slice(0, 8) + id.slice(9, 13), 16);
  return id === redactedId(revision, bytes) ? revision : 0;
}

export function isIntact(stored: StoredBatch): boolean {
  return redactedAt(stored) > 0 || hashBatch(stored.bytes).equals(stored.hash);
}

/** Writes a batch again in the schema that it has, so that every version gives the same bytes. */
export class BatchRedactor {
  readonly #schemas: ReadonlyMap<string, string>;
  readonly #reader: BatchReader;
  readonly #types = new Map<string, AvroType>();
  readonly #output = new Output();

  constructor(schemas: ReadonlyMap<string, string>) {
    this.#schemas = schemas;
    this.#reader = codecs.Batch.reader(schemas);
  }

  redact(bytes: Buffer, positions: BatchRedacted["positions"]): Buffer {
    const batch = this.#reader.decode(bytes);
    const chosen = new Set(positions);
    const events = batch.events.map((event, position) => (chosen.has(position) ? redact(event) : event));
    const fingerprint = writerOf(bytes, "batch");
    const type =
      this.#types.get(fingerprint) ??
      compile(JSON.parse(batchSchemaOf(fingerprint, this.#schemas)), JSON.parse(batchSchema));
    this.#types.set(fingerprint, type);
    this.#output.write(type, { ...batch, events });
    return this.#output.take(headerOf(fingerprint));
  }
}
