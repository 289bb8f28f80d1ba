import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { createGzip, gunzip } from "node:zlib";
import { type SnapshotRecord, snapshotVersion } from "../../core/snapshot/records.js";
import { restoreState } from "../../core/snapshot/restore.js";
import { saveState } from "../../core/snapshot/save.js";
import type { State } from "../../core/state.js";
import { codecs } from "../codec/codecs.js";

/** A snapshot is gzip, whose checksum shows damage, over this line and then one line of JSON for each record. */
function firstLine(): string {
  // Records hold requests and notices as they were decoded, so they depend on the schema too.
  return `heddle snapshot ${snapshotVersion} ${codecs.Batch.fingerprint}\n`;
}

const chunkLength = 256 * 1024;

/** The state must not change until this resolves. */
export function encodeSnapshot(state: State): Promise<Buffer> {
  return buffer(Readable.from(chunksOf(state)).compose(createGzip({ level: 2 })));
}

/** Throws if the bytes are damaged or of another version. */
export async function decodeSnapshot(bytes: Buffer): Promise<State> {
  const text = await promisify(gunzip)(bytes, { chunkSize: 1024 * 1024 });
  const expected = firstLine();
  if (text.toString("utf8", 0, expected.length) !== expected) throw new Error("another version of Heddle wrote it");
  return restoreState(recordsOf(text.subarray(expected.length)));
}

function* chunksOf(state: State): Generator<string> {
  let chunk = firstLine();
  for (const record of saveState(state)) {
    chunk += `${JSON.stringify(record)}\n`;
    if (chunk.length < chunkLength) continue;
    yield chunk;
    chunk = "";
  }
  yield chunk;
}

function* recordsOf(text: Buffer): Generator<SnapshotRecord> {
  for (let start = 0, end = text.indexOf(10); end >= 0; start = end + 1, end = text.indexOf(10, start)) {
    yield JSON.parse(text.toString("utf8", start, end));
  }
}
