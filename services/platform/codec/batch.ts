import { hash } from "node:crypto";
import type { Batch, Event } from "../../core/messages.generated.js";
import type { ArrayType, Resolver } from "./avsc-internals.js";
import { CheckedLong } from "./checked-types.js";
import { codecs } from "./codecs.js";
import { compile } from "./compile.js";
import { fingerprintOf } from "./fingerprint.js";
import { DecodeError, decodeBody, Output, writerOf } from "./single-object.js";

/** What the store keeps under `codecs.Batch.fingerprint`, so that later versions can read today's batches. */
export const batchSchema: string = codecs.Batch.schema;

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

/**
 * Reads batches of any version into today's types. A field that the writer lacked gets its default, and one that only
 * the writer knows is dropped. An event that only the writer knows is an error: skipping it would give a wrong state.
 */
export class BatchReader {
  readonly #storedSchemas: ReadonlyMap<string, string>;
  readonly #resolvers = new Map<string, Resolver>();

  /** Schemas by fingerprint, as the store gives them. Entries that are added to the map later are seen. */
  constructor(storedSchemas: ReadonlyMap<string, string>) {
    this.#storedSchemas = storedSchemas;
  }

  /** Whether the batch's schema is known. If not, a leader of another version may have stored it since. */
  knowsSchemaOf(bytes: Buffer): boolean {
    return codecs.Batch.matches(bytes) || this.#storedSchemas.has(writerOf(bytes, "Batch"));
  }

  decode(bytes: Buffer | null): Batch {
    if (bytes === null || codecs.Batch.matches(bytes)) return codecs.Batch.decode(bytes);
    const writer = writerOf(bytes, "Batch");
    const resolver = this.#resolvers.get(writer) ?? this.#resolve(writer);
    return decodeBody(bytes, "Batch", codecs.Batch.avroType, resolver) as Batch;
  }

  #resolve(writer: string): Resolver {
    const text = this.#storedSchemas.get(writer);
    if (text === undefined) throw new DecodeError(`unknown schema fingerprint ${writer}: the store has no such schema`);
    try {
      const schema = JSON.parse(text);
      if (fingerprintOf(schema) !== writer) throw new Error("it has another fingerprint, so it was changed");
      const resolver = codecs.Batch.avroType.createResolver(compile(schema));
      this.#resolvers.set(writer, resolver);
      return resolver;
    } catch (cause) {
      throw new DecodeError(`cannot use the stored schema ${writer}: ${(cause as Error).message}`, { cause });
    }
  }
}
