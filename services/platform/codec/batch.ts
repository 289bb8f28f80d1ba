import { hash } from "node:crypto";
import { present } from "../../core/errors.js";
import type { Batch, Event } from "../../core/messages.generated.js";
import type { ArrayType } from "./avsc-internals.js";
import { CheckedLong } from "./checked-types.js";
import type { Reader } from "./codec.js";
import { codecs } from "./codecs.js";
import { releasedSchemas } from "./releases.js";
import { Output } from "./single-object.js";

/** Made by `codecs.Batch.reader` from the store's schemas. */
export type BatchReader = Reader<Batch>;

/** What the store keeps under `codecs.Batch.fingerprint`, so that later versions can read today's batches. */
export const batchSchema: string = codecs.Batch.schema;

/** The schema that wrote a batch, as JSON text. `stored` are the store's schemas. */
export function batchSchemaOf(fingerprint: string, stored: ReadonlyMap<string, string>): string {
  if (fingerprint === codecs.Batch.fingerprint) return batchSchema;
  return (
    stored.get(fingerprint) ?? JSON.stringify(present(releasedSchemas("Batch").get(fingerprint), "a batch's schema")())
  );
}

export function hashBatch(bytes: Uint8Array): Buffer {
  return hash("sha256", bytes, "buffer");
}

const long = new CheckedLong();

/** Encodes each event as it is decided, so that a batch's size is known while it fills. */
export class BatchWriter {
  readonly #eventType = (codecs.Batch.avroType.field("events").type as ArrayType).itemsType;
  readonly #events = new Output();
  readonly #blockCount = new Output();
  #count = 0;

  /** Of the events alone. Sealing adds about 70 bytes, and a few for each offset. */
  get byteLength(): number {
    return this.#events.length;
  }

  get count(): number {
    return this.#count;
  }

  add(event: Event): void {
    this.#events.write(this.#eventType, event);
    this.#count++;
  }

  /** The same bytes as `codecs.Batch.encode` gives. The writer is then empty. */
  seal(header: Omit<Batch, "events">): Buffer {
    const empty = codecs.Batch.encode({ events: [], ...header });
    if (this.#count === 0) return empty;
    // The events are the last field, and an Avro array is a count, that many items, and the zero that ends `empty`.
    this.#blockCount.write(long, this.#count);
    this.#events.write(long, 0);
    this.#count = 0;
    return this.#events.take(this.#blockCount.take(empty.subarray(0, -1)));
  }
}
