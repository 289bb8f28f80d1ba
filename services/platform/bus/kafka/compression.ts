// Kafka's four codecs. Each library is loaded by the first batch that needs it, which on most brokers never comes.
import { gunzipSync } from "node:zlib";
import { limits } from "../../../core/limits.js";
import { ByteReader } from "./bytes.js";

const mostBytes = limits.unpackedBatchBytes;

/** Java's clients put this before a series of snappy blocks, and others send one bare block. */
const snappyStreamMagic = Buffer.from("\x82SNAPPY\0", "latin1");
const snappyStreamHeaderBytes = 16;
/** One byte of LZ4 stands for at most this many. */
const mostLz4Ratio = 255;

/** Gives null, or throws, if the bytes are damaged or stand for more than the limit. None builds much more than that. */
type Unpack = (bytes: Buffer) => Uint8Array | null;

/** By the number in a batch's attributes. */
const codecs = new Map<number, () => Promise<Unpack>>([
  [1, async () => (bytes) => gunzipSync(bytes, { maxOutputLength: mostBytes })],
  [2, loadSnappy],
  [3, loadLz4],
  [4, loadZstd],
]);
const loaded = new Map<number, Unpack | undefined>();

/** The records of a compressed batch, or null if they cannot be unpacked within the limit. */
export async function unpack(codec: number, bytes: Buffer): Promise<Buffer | null> {
  if (!loaded.has(codec)) loaded.set(codec, await codecs.get(codec)?.());
  try {
    const records = loaded.get(codec)?.(bytes);
    return records ? Buffer.from(records.buffer, records.byteOffset, records.length) : null;
  } catch {
    return null;
  }
}

async function loadSnappy(): Promise<Unpack> {
  const { default: snappy } = await import("snappyjs");
  return (bytes) => {
    if (!bytes.subarray(0, snappyStreamMagic.length).equals(snappyStreamMagic)) {
      return snappy.uncompress(bytes, mostBytes);
    }
    const reader = new ByteReader(bytes).skip(snappyStreamHeaderBytes);
    const blocks: Buffer[] = [];
    for (let leftBytes: number = mostBytes; reader.at < bytes.length; ) {
      const block = snappy.uncompress(reader.bytes(reader.int32()) as Buffer, leftBytes);
      blocks.push(block);
      leftBytes -= block.length;
    }
    return Buffer.concat(blocks);
  };
}

async function loadLz4(): Promise<Unpack> {
  const { default: lz4 } = await import("lz4js");
  return (bytes) => {
    // The library drops what does not fit the size that it is given, so one byte more shows an overflow.
    const records = lz4.decompress(bytes, Math.min(mostLz4Ratio * bytes.length, mostBytes + 1));
    return records.length > mostBytes ? null : records;
  };
}

async function loadZstd(): Promise<Unpack> {
  const { ZSTDDecoder } = await import("zstddec");
  const decoder = new ZSTDDecoder();
  await decoder.init();
  return (bytes) => {
    // The library gives no bytes for any failure.
    const records = decoder.decode(bytes, mostBytes);
    return records.length === 0 ? null : records;
  };
}
