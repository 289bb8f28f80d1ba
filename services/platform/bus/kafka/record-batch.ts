// Kafka's record batch, version 2. kafkajs allocates several buffers and big integers for each message, and takes
// time quadratic in their number, so Heddle writes and reads this one format itself.
import type { Incoming, Topic } from "../bus.js";
import { ByteReader, type ByteWriter, varintLength } from "./bytes.js";
import { crc32c } from "./crc32c.js";

export const batchHeaderBytes = 61;
/** The most that a record adds to its key and value. */
export const recordOverheadBytes = 16;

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
  for (const { key, keyBytes, value } of records) {
    const lengths = varintLength(delta) + varintLength(keyBytes) + varintLength(value.length);
    // The three fixed bytes are the attributes, the time delta and the count of headers, all 0.
    writer.varint(3 + lengths + Math.max(keyBytes, 0) + value.length);
    writer.int8(0).int8(0).varint(delta).varint(keyBytes);
    if (key !== null) writer.text(key, keyBytes);
    writer.varint(value.length).bytes(value).int8(0);
    delta++;
  }
  writer.buffer.writeInt32BE(writer.at - start - prefixBytes, start + 8);
  writer.buffer.writeInt32BE(crc32c(writer.buffer.subarray(checked, writer.at)), checked - 4);
}

/**
 * Adds the committed messages from the cursor on to `messages`, and moves the cursor. A fetch may end in part of a
 * batch. Returns false if it stopped at a batch whose checksum is wrong, with the cursor before that batch.
 */
export function readBatches(
  bytes: Buffer,
  aborted: readonly AbortedTransaction[],
  cursor: Cursor,
  messages: Incoming[],
): boolean {
  const { topic, partition } = cursor;
  const reader = new ByteReader(bytes);
  const abortedAhead = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
  /** The producers that are within an aborted transaction at the batch being read. */
  const aborting = new Set<number>();
  while (reader.at + batchHeaderBytes <= bytes.length) {
    const baseOffset = reader.int64();
    const end = reader.int32() + reader.at;
    if (end > bytes.length) break;
    // Past the leader epoch and the format.
    const checksum = reader.skip(5).int32();
    if (end <= reader.at || checksum !== crc32c(bytes.subarray(reader.at, end))) return false;
    const attributes = reader.int16();
    const lastOffset = baseOffset + reader.int32();
    // The batch's last time. On Heddle's topics the broker overwrites it with the time of the append.
    const appendedAtMs = reader.skip(8).int64();
    const producerId = reader.int64();
    // Past the producer's epoch and sequence.
    const count = reader.skip(6).int32();
    while ((abortedAhead.at(-1)?.firstOffset ?? Infinity) <= lastOffset) {
      aborting.add((abortedAhead.pop() as AbortedTransaction).producerId);
    }
    if (attributes & controlFlag) {
      // The end of a transaction takes up an offset, but is no message.
      aborting.delete(producerId);
    } else if (attributes & transactionFlag && aborting.has(producerId)) {
      // The broker serves the records of an aborted transaction too, and leaves it to readers to skip them.
    } else if (attributes & compressionMask) {
      // Stored while the topic's compression.type was wrong. As a message without a value it becomes a dead letter.
      if (lastOffset >= cursor.next) messages.push({ topic, partition, offset: lastOffset, key: null, value: null });
    } else {
      for (let left = count; left > 0; left--) {
        const recordEnd = reader.varint() + reader.at;
        // Past the record's attributes and time delta.
        reader.skip(1).varint();
        const offset = baseOffset + reader.varint();
        if (offset >= cursor.next) {
          const [key, value] = [reader.bytes(reader.varint()), reader.bytes(reader.varint())];
          messages.push({ topic, partition, offset, key, value, appendedAtMs });
        }
        reader.at = recordEnd;
      }
    }
    cursor.next = Math.max(cursor.next, lastOffset + 1);
    reader.at = end;
  }
  return true;
}
