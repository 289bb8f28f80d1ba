// Kafka's record batch, version 2. kafkajs allocates several buffers and big integers for each message, and takes
// time quadratic in their number, so Heddle writes and reads this one format itself.
import { limits } from "../../../core/limits.js";
import type { Incoming, Topic } from "../bus.js";
import { ByteReader, type ByteWriter, varintLength } from "./bytes.js";
import { unpack } from "./compression.js";
import { crc32c } from "./crc32c.js";

export const batchHeaderBytes = 61;
/** The most that a record adds to its key, value and header. */
export const recordOverheadBytes = 16;
const typeHeader = "type";

/** The base offset and the length, which the length does not count. */
const prefixBytes = 12;
const formatVersion = 2;
const compressionMask = 0x07;
const transactionFlag = 0x10;
const controlFlag = 0x20;

export interface OutgoingRecord {
  readonly key: string | null;
  /** -1 without a key. */
  readonly keyBytes: number;
  readonly value: Buffer;
  /** Short, and in ASCII. */
  readonly type?: string | undefined;
}

export function headerBytesOf(type: string | undefined): number {
  return type === undefined ? 0 : 1 + typeHeader.length + varintLength(type.length) + type.length;
}

/** A producer's records from that offset up to its next control batch. */
export interface AbortedTransaction {
  readonly producerId: number;
  readonly firstOffset: number;
}

/** Where a reader stands in a partition. */
export interface Cursor {
  readonly topic: Topic;
  readonly partition: number;
  /** The offset to read next. */
  next: number;
  /** The leader epoch of the last batch that was read, and the first offset that was read under it. */
  epoch?: { readonly number: number; readonly from: number };
}

export function writeBatch(writer: ByteWriter, records: readonly OutgoingRecord[], timeMs: number): void {
  const start = writer.at;
  // Base offset, length, leader epoch, format, checksum.
  writer.int64(0).int32(0).int32(-1).int8(formatVersion).int32(0);
  const checked = writer.at;
  // Attributes, last offset delta, first and last time, then no producer id, epoch or sequence.
  const lastDelta = records.length - 1;
  writer.int16(0).int32(lastDelta).int64(timeMs).int64(timeMs);
  writer.int64(-1).int16(-1).int32(-1).int32(records.length);
  let delta = 0;
  for (const { key, keyBytes, value, type } of records) {
    const lengths = varintLength(delta) + varintLength(keyBytes) + varintLength(value.length);
    // The three fixed bytes are the attributes, the time delta and the count of headers.
    writer.varint(3 + lengths + Math.max(keyBytes, 0) + value.length + headerBytesOf(type));
    writer.int8(0).int8(0).varint(delta).varint(keyBytes);
    if (key !== null) writer.text(key, keyBytes);
    writer.varint(value.length).bytes(value);
    writer.varint(type === undefined ? 0 : 1);
    for (const text of type === undefined ? [] : [typeHeader, type]) writer.varint(text.length).text(text, text.length);
    delta++;
  }
  writer.buffer.writeInt32BE(writer.at - start - prefixBytes, start + 8);
  writer.buffer.writeInt32BE(crc32c(writer.buffer.subarray(checked, writer.at)), checked - 4);
}

/**
 * Adds the committed messages from the cursor on to `messages`, and moves the cursor. A fetch may end in part of a
 * batch. Returns false if it stopped at a batch whose checksum is wrong, with the cursor before that batch.
 */
export async function readBatches(
  bytes: Buffer,
  aborted: readonly AbortedTransaction[],
  cursor: Cursor,
  messages: Incoming[],
): Promise<boolean> {
  const { topic, partition } = cursor;
  const reader = new ByteReader(bytes);
  const abortedAhead = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
  /** The producers that are within an aborted transaction at the batch being read. */
  const aborting = new Set<number>();
  // What one fetch unpacks is bounded too. The next fetch brings the rest again.
  let unpackedBytes = 0;
  while (reader.at + batchHeaderBytes <= bytes.length && unpackedBytes < limits.unpackedBatchBytes) {
    const baseOffset = reader.int64();
    const end = reader.int32() + reader.at;
    if (end > bytes.length) break;
    const epoch = reader.int32();
    // Past the format.
    const checksum = reader.skip(1).int32();
    if (end <= reader.at || checksum !== crc32c(bytes.subarray(reader.at, end))) return false;
    const attributes = reader.int16();
    const lastOffset = baseOffset + reader.int32();
    // The batch's last time. On Heddle's topics the broker overwrites it with the time of the append.
    const appendedAtMs = reader.skip(8).int64();
    const producerId = reader.int64();
    // Past the producer's epoch and sequence.
    const header = { baseOffset, appendedAtMs, count: reader.skip(6).int32() };
    while ((abortedAhead.at(-1)?.firstOffset ?? Infinity) <= lastOffset) {
      aborting.add((abortedAhead.pop() as AbortedTransaction).producerId);
    }
    if (attributes & controlFlag) {
      // The end of a transaction takes up an offset, but is no message.
      aborting.delete(producerId);
    } else if (attributes & transactionFlag && aborting.has(producerId)) {
      // The broker serves the records of an aborted transaction too, and leaves it to readers to skip them.
    } else if (attributes & compressionMask) {
      const records = await unpack(attributes & compressionMask, bytes.subarray(reader.at, end));
      unpackedBytes += records?.length ?? limits.unpackedBatchBytes;
      if (!(records && readUnpacked(records, header, cursor, messages)) && lastOffset >= cursor.next) {
        const unreadable =
          `the compressed batch at offsets ${baseOffset} to ${lastOffset} is damaged, or unpacks to more than ` +
          `${limits.unpackedBatchBytes} bytes. Lower the producer's batch.size`;
        messages.push({ topic, partition, offset: lastOffset, key: null, value: null, unreadable });
      }
    } else {
      readRecords(reader, header, cursor, messages);
    }
    if (epoch !== cursor.epoch?.number) cursor.epoch = { number: epoch, from: cursor.next };
    cursor.next = Math.max(cursor.next, lastOffset + 1);
    reader.at = end;
  }
  return true;
}

interface BatchHeader {
  readonly baseOffset: number;
  readonly appendedAtMs: number;
  readonly count: number;
}

function readRecords(reader: ByteReader, header: BatchHeader, cursor: Cursor, messages: Incoming[]): void {
  const { baseOffset, appendedAtMs, count } = header;
  const { topic, partition, next } = cursor;
  for (let left = count; left > 0; left--) {
    const recordEnd = reader.varint() + reader.at;
    // Past the record's attributes and time delta.
    reader.skip(1).varint();
    const offset = baseOffset + reader.varint();
    if (offset >= next) {
      const [key, value] = [reader.bytes(reader.varint()), reader.bytes(reader.varint())];
      messages.push({ topic, partition, offset, key, value, appendedAtMs });
    }
    if (recordEnd < reader.at) throw new RangeError("a record is longer than it says");
    reader.at = recordEnd;
  }
}

/** Adds all the records or none. A broker that does not unpack a batch has not checked what is in it. */
function readUnpacked(records: Buffer, header: BatchHeader, cursor: Cursor, messages: Incoming[]): boolean {
  const before = messages.length;
  try {
    readRecords(new ByteReader(records), header, cursor, messages);
    return true;
  } catch {
    messages.length = before;
    return false;
  }
}
