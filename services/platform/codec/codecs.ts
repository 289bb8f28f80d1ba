import type * as messages from "../../core/messages.generated.js";
import type { RecordType } from "./avsc-internals.js";
import { compile } from "./compile.js";
import { fingerprintOf } from "./fingerprint.js";
import { fromJson } from "./from-json.js";
import { type MessageName, resolvedSchema } from "./schemas.js";
import { DecodeError, decodeBody, hasHeader, headerOf, Output, writerOf } from "./single-object.js";

export { DecodeError };

/** Reads and writes one kind of message. Its functions can be passed around without it. */
export interface Codec<T> {
  /** The schema's CRC-64-AVRO as it stands on the wire, in 16 hexadecimal digits. */
  readonly fingerprint: string;
  /** The self-contained schema, with its docs and defaults, as JSON text. */
  readonly schema: string;
  /** The avsc type, for encoding a message in parts. */
  readonly avroType: RecordType;
  encode(value: T): Buffer;
  /** Throws a DecodeError, and nothing else, whatever the bytes are. */
  decode(bytes: Buffer | null): T;
  /** Whether the bytes claim to be of this schema. */
  matches(bytes: Buffer | null): boolean;
  /** Fills in defaults. Throws an InputError that names the path. */
  fromJson(json: unknown): T;
}

function lazy<T>(compute: () => T): () => T {
  let value: T | undefined;
  return () => {
    value ??= compute();
    return value;
  };
}

const output = new Output();

/** Nothing is read or compiled until it is used, since most processes need only some of the messages. */
function codecOf<T>(name: MessageName): Codec<T> {
  const schema = lazy(() => resolvedSchema(name));
  const fingerprint = lazy(() => fingerprintOf(schema()));
  const header = lazy(() => headerOf(fingerprint()));
  const type = lazy(() => compile(schema()));
  const matches = (bytes: Buffer | null): bytes is Buffer => bytes !== null && hasHeader(bytes, header());
  return {
    get fingerprint() {
      return fingerprint();
    },
    get schema() {
      return JSON.stringify(schema());
    },
    get avroType() {
      return type();
    },
    encode(value) {
      output.write(type(), value);
      return output.take(header());
    },
    decode(bytes) {
      if (matches(bytes)) return decodeBody(bytes, name, type()) as T;
      const writer = writerOf(bytes, name);
      throw new DecodeError(`unknown schema fingerprint ${writer}: that of ${name} is ${fingerprint()}`);
    },
    matches,
    fromJson: (json) => fromJson(name, json),
  };
}

export const codecs = {
  Call: codecOf<messages.Call>("Call"),
  Reply: codecOf<messages.Reply>("Reply"),
  AdminCall: codecOf<messages.AdminCall>("AdminCall"),
  Heartbeat: codecOf<messages.Heartbeat>("Heartbeat"),
  Assignments: codecOf<messages.Assignments>("Assignments"),
  Proposal: codecOf<messages.Proposal>("Proposal"),
  Batch: codecOf<messages.Batch>("Batch"),
  Marker: codecOf<messages.Marker>("Marker"),
  Announcement: codecOf<messages.Announcement>("Announcement"),
  DeadLetter: codecOf<messages.DeadLetter>("DeadLetter"),
} as const;
