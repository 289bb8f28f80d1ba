import { randomBytes } from "node:crypto";
import { promisify } from "node:util";
import { deflateRaw } from "node:zlib";
import avro from "avsc";
import { batchSchema } from "../platform/codec/batch.js";
import { codecs } from "../platform/codec/codecs.js";
import { type LogEntry, LogError, positionAt, readLog } from "../platform/log/read.js";
import type { Store } from "../platform/store/store.js";

export const exportFormats = ["avro", "jsonl"] as const;
export type ExportFormat = (typeof exportFormats)[number];

const chunkBytes = 256 * 1024;
/** Of the single-object encoding, which a container file does without. */
const framingBytes = 10;

const sync = { name: "sync", type: { type: "fixed", name: "Sync", size: 16 } } as const;
const fileHeader = avro.Type.forSchema({
  type: "record",
  name: "Header",
  fields: [{ name: "meta", type: { type: "map", values: "string" } }, sync],
});
const fileBlock = avro.Type.forSchema({
  type: "record",
  name: "Block",
  fields: [{ name: "count", type: "long" }, { name: "data", type: "bytes" }, sync],
});

/** One record for each batch from `first` to `last`, checked against the hash chain on the way. */
export async function* exportLog(
  store: Store,
  format: ExportFormat,
  { first, last }: { readonly first: number; readonly last: number },
): AsyncGenerator<Buffer> {
  if (format === "jsonl") {
    for await (const lines of chunks(store, first, last, jsonLine)) yield Buffer.concat(lines);
    return;
  }
  const marker = randomBytes(16);
  const meta = { "avro.schema": batchSchema, "avro.codec": "deflate" };
  yield Buffer.concat([Buffer.from("Obj\x01"), fileHeader.toBuffer({ meta, sync: marker })]);
  for await (const records of chunks(store, first, last, avroRecord)) {
    const data = await promisify(deflateRaw)(Buffer.concat(records));
    yield fileBlock.toBuffer({ count: records.length, data, sync: marker });
  }
}

async function* chunks(
  store: Store,
  first: number,
  last: number,
  encode: (entry: LogEntry) => Buffer,
): AsyncGenerator<Buffer[]> {
  if (first > last) return;
  const from = await positionAt(store, first - 1);
  if (from === null) throw new LogError(`the log is damaged at revision ${first - 1}: the batch is missing`);
  let records: Buffer[] = [];
  let bytes = 0;
  for await (const entry of readLog(store, from)) {
    const record = encode(entry);
    records.push(record);
    bytes += record.length;
    if (bytes < chunkBytes && entry.batch.revision < last) continue;
    yield records;
    if (entry.batch.revision === last) return;
    records = [];
    bytes = 0;
  }
  throw new LogError(`the store's log ends before revision ${last}`);
}

/** A file has one schema, so a batch of another version is written again in today's. */
function avroRecord({ batch, stored }: LogEntry): Buffer {
  const current = codecs.Batch.formatOf(stored.bytes) === codecs.Batch.fingerprint;
  return (current ? stored.bytes : codecs.Batch.encode(batch)).subarray(framingBytes);
}

function jsonLine({ batch: { events, previousHash, ...header }, hash }: LogEntry): Buffer {
  const hashes = { previousHash: Buffer.from(previousHash).toString("hex"), hash: hash.toString("hex") };
  return Buffer.from(`${JSON.stringify({ ...header, ...hashes, events })}\n`);
}
