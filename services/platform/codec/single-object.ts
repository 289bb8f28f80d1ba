import type { AvroType, Resolver } from "./avsc-internals.js";
import { truncated } from "./checked-types.js";

/* Avro's single-object encoding: the bytes C3 01, the writer schema's fingerprint, and the value. */

export const headerBytes = 10;

/** Bytes are not the message that was expected. The text names the cause and quotes none of the message's strings. */
export class DecodeError extends Error {
  override readonly name: string = "DecodeError";
}

/** The bytes name a schema that this version has not got: most likely a later version wrote them. */
export class UnknownSchemaError extends DecodeError {
  override readonly name: string = "UnknownSchemaError";
  readonly fingerprint: string;

  constructor(message: string, fingerprint: string) {
    super(
      `unknown schema fingerprint ${fingerprint}: it is that of no ${message} that this version of Heddle reads. ` +
        "If a later version wrote it, upgrade this service; otherwise have the sender use the files in schemas/",
    );
    this.fingerprint = fingerprint;
  }
}

export function headerOf(fingerprint: string): Buffer {
  return Buffer.from(`c301${fingerprint}`, "hex");
}

export function hasHeader(bytes: Buffer, header: Buffer): boolean {
  for (let i = 0; i < headerBytes; i++) if (bytes[i] !== header[i]) return false;
  return true;
}

/** The fingerprint that the bytes name. */
export function writerOf(bytes: Buffer | null, message: string): string {
  if (bytes === null) throw new DecodeError(`not a ${message}: the message has no value`);
  if (bytes.length < headerBytes || bytes[0] !== 0xc3 || bytes[1] !== 0x01) {
    throw new DecodeError(
      `not a ${message}: Avro's single-object encoding starts with the bytes C3 01 and an 8-byte schema fingerprint`,
    );
  }
  return bytes.toString("hex", 2, headerBytes);
}

export function decodeBody(bytes: Buffer, message: string, type: AvroType, resolver?: Resolver): unknown {
  try {
    const { value, offset } = type.decode(bytes, headerBytes, resolver);
    if (offset < 0) throw new Error(truncated);
    if (offset < bytes.length) throw new Error(`the value ends at byte ${offset} of ${bytes.length}`);
    return value;
  } catch (cause) {
    throw new DecodeError(`cannot decode the ${message}: ${(cause as Error).message}`, { cause });
  }
}

/** Values encoded one after another, in a buffer that grows as needed and is used again. */
export class Output {
  #buffer = Buffer.allocUnsafeSlow(4096);
  length = 0;

  /** Adds nothing if it throws. */
  write(type: AvroType, value: unknown): void {
    let end = type.encode(value, this.#buffer, this.length);
    if (end < 0) {
      const larger = Buffer.allocUnsafeSlow(2 * (this.#buffer.length - end));
      this.#buffer.copy(larger, 0, 0, this.length);
      this.#buffer = larger;
      end = type.encode(value, larger, this.length);
    }
    this.length = end;
  }

  /** Empties the output into a new buffer, after the prefix. */
  take(prefix: Buffer): Buffer {
    const bytes = Buffer.allocUnsafe(prefix.length + this.length);
    bytes.set(prefix);
    this.#buffer.copy(bytes, prefix.length, 0, this.length);
    this.length = 0;
    return bytes;
  }
}
