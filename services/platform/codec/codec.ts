import type { RecordType, Resolver } from "./avsc-internals.js";
import { unknownToReader } from "./checked-types.js";
import { compile } from "./compile.js";
import { fingerprintOf } from "./fingerprint.js";
import { lazy } from "./lazy.js";
import type { RecordSchema } from "./schemas.js";
import { DecodeError, decodeBody, hasHeader, headerOf, Output, UnknownSchemaError, writerOf } from "./single-object.js";

/**
 * Names one way of writing a kind of message. In Avro's single-object encoding it is the schema's fingerprint. Outside
 * the codec it is only kept and compared, so a reply in JSON or in Confluent's framing is one more format.
 */
export type Format = string;

/** Earlier schemas of one kind of message, by fingerprint. */
export type Versions = ReadonlyMap<string, () => RecordSchema>;

export interface Reader<T> {
  /** Gives today's type, whichever version wrote the bytes. Throws a DecodeError, and nothing else, whatever they are. */
  decode(bytes: Buffer | null): T;
}

/** Reads and writes one kind of message, in today's schema and each released one. Its functions work without it. */
export interface Codec<T> extends Reader<T> {
  /** Today's schema's CRC-64-AVRO as it stands on the wire, in 16 hexadecimal digits. */
  readonly fingerprint: Format;
  /** Today's self-contained schema, with its docs and defaults, as JSON text. */
  readonly schema: string;
  /** The avsc type, for encoding a message in parts. */
  readonly avroType: RecordType;
  encode(value: T): Buffer;
  /**
   * For an older reader: leaves out the fields that it lacks, and writes their fallbacks for the symbols and records that
   * it lacks. A format that no release has is from a build between releases, and is taken as today's.
   */
  encodeAs(format: Format, value: T): Buffer;
  /** By the header alone. Null if the bytes are of no known version of this message. */
  formatOf(bytes: Buffer | null): Format | null;
  matches(bytes: Buffer | null): boolean;
  /**
   * Also reads the schemas that were stored beside the data, as JSON text by fingerprint, and sees entries that are added
   * to the map later. A later version may have written these, so it refuses a value that today's type cannot hold whole.
   */
  reader(stored: ReadonlyMap<string, string>): Reader<T>;
}

/** One schema that may have written a message. */
interface Writer {
  readonly fingerprint: string;
  readonly header: Buffer;
  type(): RecordType;
  /** From its bytes to today's type. Today's schema needs none. */
  resolver(): Resolver | undefined;
}

const output = new Output();

/** Nothing is read or compiled until it is used, since most processes need only some messages, in one version. */
export function createCodec<T>(name: string, readSchema: () => RecordSchema, readVersions: () => Versions): Codec<T> {
  const schema = lazy(readSchema);
  const type = lazy(() => compile(schema()));
  const today = lazy((): Writer => {
    const fingerprint = fingerprintOf(schema());
    return { fingerprint, header: headerOf(fingerprint), type, resolver: () => undefined };
  });

  const otherWriter = (fingerprint: string, readOther: () => RecordSchema): Writer => {
    const written = lazy(() => compile(readOther(), schema()));
    const resolver = lazy(() => {
      try {
        return type().createResolver(written());
      } catch (cause) {
        throw new DecodeError(`cannot use the schema ${fingerprint}: ${(cause as Error).message}`, { cause });
      }
    });
    return { fingerprint, header: headerOf(fingerprint), type: written, resolver };
  };

  const storedWriter = (fingerprint: string, text: string): Writer =>
    otherWriter(fingerprint, () => {
      const stored = JSON.parse(text);
      if (fingerprintOf(stored) !== fingerprint) throw new Error("it has another fingerprint, so it was changed");
      return stored;
    });

  const writers = lazy(() => [
    today(),
    ...[...readVersions()].filter(([other]) => other !== today().fingerprint).map((entry) => otherWriter(...entry)),
  ]);

  const knownWriter = (bytes: Buffer | null): Writer | undefined => {
    if (bytes !== null) for (const writer of writers()) if (hasHeader(bytes, writer.header)) return writer;
    return undefined;
  };

  const read = (writer: Writer, bytes: Buffer): T => decodeBody(bytes, name, type(), writer.resolver()) as T;

  const write = (writer: Writer, value: T): Buffer => {
    output.write(writer.type(), value);
    return output.take(writer.header);
  };

  /** Resolution drops a field that only the writer has. Nothing was lost if the value gives the same bytes again. */
  const readWhole = (writer: Writer, bytes: Buffer): T => {
    const value = read(writer, bytes);
    let cause: unknown;
    try {
      if (write(writer, value).equals(bytes)) return value;
    } catch (error) {
      cause = error;
    }
    throw new DecodeError(`cannot decode the ${name}: ${unknownToReader("a field that it uses").message}`, { cause });
  };

  const reader = (stored: ReadonlyMap<string, string>): Reader<T> => {
    const storedWriters = new Map<string, Writer>();
    return {
      decode(bytes) {
        const known = knownWriter(bytes);
        if (known !== undefined) return read(known, bytes as Buffer);
        const fingerprint = writerOf(bytes, name);
        const text = stored.get(fingerprint);
        if (text === undefined) throw new UnknownSchemaError(name, fingerprint);
        const writer = storedWriters.get(fingerprint) ?? storedWriter(fingerprint, text);
        storedWriters.set(fingerprint, writer);
        return readWhole(writer, bytes as Buffer);
      },
    };
  };

  return {
    get fingerprint() {
      return today().fingerprint;
    },
    get schema() {
      return JSON.stringify(schema());
    },
    get avroType() {
      return type();
    },
    encode: (value) => write(today(), value),
    encodeAs: (format, value) => write(writers().find(({ fingerprint }) => fingerprint === format) ?? today(), value),
    decode: reader(new Map()).decode,
    formatOf: (bytes) => knownWriter(bytes)?.fingerprint ?? null,
    matches: (bytes) => knownWriter(bytes) !== undefined,
    reader,
  };
}
