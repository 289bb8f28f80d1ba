/**
 * A caller on `requests` chooses one of three framings: Avro's single-object encoding, JSON, or Confluent's, which is a
 * zero byte, a schema's id in the registry, and Avro. All else on the bus, and the log, is in the first.
 */
import type { Reply } from "../../core/messages.generated.js";
import { codecs, DecodeError, type Format } from "./codecs.js";
import { headerBytes, headerOf } from "./single-object.js";

export type Framing = "single-object" | "json" | "confluent";

export const jsonFormat: Format = "json";
const confluentPrefix = "confluent:";
const confluentHeaderBytes = 5;

/** It holds the registry's id, so that no leader needs the registry to write a reply. */
export function confluentFormat(fingerprint: string, schemaId: number): Format {
  return `${confluentPrefix}${fingerprint}:${schemaId}`;
}

export function isConfluentFormat(format: Format): boolean {
  return format.startsWith(confluentPrefix);
}

/** Null if the bytes are in none. */
export function framingOf(bytes: Buffer): Framing | null {
  if (bytes[0] === 0xc3 && bytes[1] === 0x01) return "single-object";
  if (bytes[0] === 0 && bytes.length > confluentHeaderBytes && bytes.readInt32BE(1) > 0) return "confluent";
  // The class \s has the byte order mark.
  return /^\s*(\{|$)/.test(bytes.toString("utf8", 0, 64)) && bytes.includes("{") ? "json" : null;
}

/** Says what bytes that are in no framing seem to be. */
export function unframedError(bytes: Buffer | null): DecodeError {
  if (!bytes?.length) return new DecodeError("not a Call: the message has no value");
  if (["fffe", "feff"].includes(bytes.toString("hex", 0, 2))) {
    return new DecodeError("not a Call: this is UTF-16 text, and JSON must be sent as UTF-8");
  }
  return new DecodeError(
    "not a Call: it is neither a JSON object, nor Avro after the bytes C3 01 and a fingerprint, nor Confluent framing. " +
      "If it is a line of a longer JSON text, send all of that on one line",
  );
}

/** Of bytes in Confluent's framing. */
export function schemaIdOf(bytes: Buffer): number {
  return bytes.readInt32BE(1);
}

/** From Confluent's framing, once the fingerprint of its schema is known. */
export function toSingleObject(bytes: Buffer, fingerprint: string): Buffer {
  return Buffer.concat([headerOf(fingerprint), bytes.subarray(confluentHeaderBytes)]);
}

export function encodeReply(format: Format, reply: Reply): Buffer {
  // A policy is for a node's proxy, which never calls in JSON.
  if (format === jsonFormat) return Buffer.from(JSON.stringify({ ...reply, policy: null }));
  if (!isConfluentFormat(format)) return codecs.Reply.encodeAs(format, reply);
  const [, fingerprint = "", schemaId] = format.split(":");
  const bytes = codecs.Reply.encodeAs(fingerprint, reply).subarray(headerBytes - confluentHeaderBytes);
  bytes[0] = 0;
  bytes.writeInt32BE(Number(schemaId), 1);
  return bytes;
}
