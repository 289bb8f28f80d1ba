import { batchSchema } from "../platform/codec/batch.js";
import { codecs } from "../platform/codec/codecs.js";
import { headerBytes } from "../platform/codec/single-object.js";
import { ContainerFile } from "../platform/log/archive-file.js";
import { type LogEntry, LogError, positionAt, readLog } from "../platform/log/read.js";
import type { Store } from "../platform/store/store.js";

export const exportFormats = ["avro", "jsonl"] as const;
export type ExportFormat = (typeof exportFormats)[number];

const chunkBytes = 256 * 1024;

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
  const file = new ContainerFile(batchSchema);
  yield file.header;
  for await (const records of chunks(store, first, last, avroRecord)) yield await file.block(records);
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
  return (current ? stored.bytes : codecs.Batch.encode(batch)).subarray(headerBytes);
}

function jsonLine({ batch: { events, previousHash, ...header }, hash }: LogEntry): Buffer {
  const hashes = { previousHash: Buffer.from(previousHash).toString("hex"), hash: hash.toString("hex") };
  return Buffer.from(`${JSON.stringify({ ...header, ...hashes, events })}\n`);
}
