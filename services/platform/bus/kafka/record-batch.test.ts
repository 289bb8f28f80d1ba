import { createRequire } from "node:module";
import fc from "fast-check";
import { expect, test } from "vitest";
import { limits } from "../../../core/limits.js";
import { ByteWriter } from "./bytes.js";
import { crc32c } from "./crc32c.js";
import { batchHeaderBytes, headerBytesOf, readBatches, recordOverheadBytes, writeBatch } from "./record-batch.js";

// kafkajs's own encoder is the reference.
const require = createRequire(import.meta.url);
const { RecordBatch } = require("kafkajs/src/protocol/recordBatch/v0/index.js");
const Record = require("kafkajs/src/protocol/recordBatch/record/v0/index.js");

async function theirBatch(messages, header = {}): Promise<Buffer> {
  const records = messages.map((message, offsetDelta) =>
    Record({ headers: message.type && { type: message.type }, ...message, offsetDelta }),
  );
  return (await RecordBatch({ records, lastOffsetDelta: records.length - 1, ...header })).buffer;
}

async function read(bytes: Buffer, next: number) {
  const [cursor, messages] = [{ topic: "events", partition: 0, next }, []];
  await readBatches(bytes, [], cursor, messages);
  return { next: cursor.next, read: messages.map(({ offset, value }) => [offset, value?.toString() ?? null]) };
}

test("the checksum is CRC-32C", () => {
  expect(crc32c(Buffer.from("123456789")) >>> 0).toBe(0xe3069283);
});

test("writes the same bytes as kafkajs, within the room that it states", async () => {
  const length = fc.oneof(fc.nat(130), fc.constantFrom(8_185, 8_191, 8_192, 20_000));
  const message = fc.record({
    key: fc.option(fc.string({ unit: "grapheme" })),
    type: fc.constantFrom(undefined, "Batch"),
    value: length.map((size) => Buffer.alloc(size, size)),
  });
  const property = fc.asyncProperty(
    fc.array(message, { minLength: 1, maxLength: 80, size: "max" }),
    async (messages) => {
      const records = messages.map((one) => ({ ...one, keyBytes: one.key === null ? -1 : Buffer.byteLength(one.key) }));
      const sizes = records.map(
        ({ keyBytes, value, type }) => Math.max(keyBytes, 0) + value.length + headerBytesOf(type) + recordOverheadBytes,
      );
      const writer = new ByteWriter(sizes.reduce((sum, size) => sum + size, batchHeaderBytes));
      const time = 1_800_000_000_000;
      writeBatch(writer, records, time);
      const header = {
        firstTimestamp: time,
        maxTimestamp: time,
        partitionLeaderEpoch: -1,
        producerEpoch: -1,
        firstSequence: -1,
      };
      expect(writer.finish().equals(await theirBatch(messages, header))).toBe(true);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test("reads from inside a batch, past headers, long time deltas and offsets above 32 bits", async () => {
  const base = 2 ** 40 + 2 ** 31;
  const messages = [{ value: "a" }, { value: null, headers: { trace: "x" } }, { value: "c", timestampDelta: 2 ** 41 }];
  expect(await read(await theirBatch(messages, { firstOffset: base }), base + 1)).toEqual({
    next: base + 3,
    read: [
      [base + 1, null],
      [base + 2, "c"],
    ],
  });
});

test("leaves a batch that is cut short for the next fetch", async () => {
  const [whole, cut] = [await theirBatch([{ value: "a" }]), await theirBatch([{ value: "b" }], { firstOffset: 1 })];
  for (let length = 0; length < cut.length; length++) {
    expect(await read(Buffer.concat([whole, cut.subarray(0, length)]), 0)).toEqual({ next: 1, read: [[0, "a"]] });
  }
});

test("passes over the end of a transaction, and unpacks a compressed batch", async () => {
  const control = await theirBatch([{ value: "commit" }]);
  control.writeInt16BE(0x30, 21);
  control.writeInt32BE(crc32c(control.subarray(21)), 17);
  const packed = await theirBatch([{ value: "a" }, { value: "b" }], { firstOffset: 1, compression: 1 });
  const plain = await theirBatch([{ value: "c" }], { firstOffset: 3 });
  expect(await read(Buffer.concat([control, packed, plain]), 0)).toEqual({
    next: 4,
    read: [
      [1, "a"],
      [2, "b"],
      [3, "c"],
    ],
  });
});

test("a batch that unpacks past the limit is one unreadable message, and the next fetch goes on after it", async () => {
  const large = await theirBatch([{ value: "a" }, { value: Buffer.alloc(limits.unpackedBatchBytes) }], {
    compression: 1,
  });
  const plain = await theirBatch([{ value: "c" }], { firstOffset: 2 });
  const [cursor, messages] = [{ topic: "requests", partition: 0, next: 0 }, []];
  await readBatches(Buffer.concat([large, plain]), [], cursor, messages);
  expect(messages).toMatchObject([{ offset: 1, value: null, unreadable: expect.stringContaining("offsets 0 to 1") }]);
  expect(await read(plain, cursor.next)).toEqual({ next: 3, read: [[2, "c"]] });
});

test.each([1, 2, 3, 4, 5])("bytes that are not in the codec %i are one unreadable message", async (codec) => {
  const batch = await theirBatch([{ value: "a" }, { value: "b" }]);
  batch.writeInt16BE(codec, 21);
  batch.writeInt32BE(crc32c(batch.subarray(21)), 17);
  expect(await read(batch, 0)).toEqual({ next: 2, read: [[1, null]] });
});

test("stops before a batch in which any checked byte is damaged", async () => {
  const [first, second] = [await theirBatch([{ value: "a" }]), await theirBatch([{ value: "b" }], { firstOffset: 1 })];
  // The checksum starts at byte 17, and covers all that follows it.
  for (let at = 17; at < second.length; at++) {
    const bytes = Buffer.concat([first, second]);
    bytes[first.length + at] ^= 1;
    const [cursor, messages] = [{ topic: "events", partition: 0, next: 0 }, []];
    expect([await readBatches(bytes, [], cursor, messages), cursor.next, messages.length]).toEqual([false, 1, 1]);
  }
});
