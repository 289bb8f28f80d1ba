import { pipeline, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { createGunzip, createGzip } from "node:zlib";
import type { SnapshotRecord } from "../../core/messages.generated.js";
import type { State } from "../../core/model/state.js";
import type { Saved } from "../../core/snapshot/records.js";
import { Restorer } from "../../core/snapshot/restore.js";
import { saveState } from "../../core/snapshot/save.js";
import type { Reader } from "../codec/codec.js";
import { codecs } from "../codec/codecs.js";
import { fingerprintOf } from "../codec/fingerprint.js";

/*
 * A snapshot is gzip, whose checksum shows damage, over a signature and then frames. A frame is a length in four bytes,
 * big-endian, and that many bytes. The first holds the writer's schema as JSON, so a snapshot can be read without the
 * store that it came from. Each of the others holds a SnapshotRecord in single-object encoding.
 */

const signature = Buffer.from("heddle snapshot avro\n");
const lengthBytes = 4;
/** How much is compressed or restored at a time. Other work of the process goes on between the pieces. */
const pieceBytes = 256 * 1024;

/** Neither this version of Heddle nor a later one could use the snapshot. After any other failure it must be kept. */
export class WorthlessSnapshot extends Error {
  override readonly name: string = "WorthlessSnapshot";
}

/** The state must not change until this resolves. */
export function encodeSnapshot(state: State): Promise<Buffer> {
  return encodeRecords(saveState(state));
}

export function encodeRecords(records: Iterable<Saved>): Promise<Buffer> {
  return buffer(Readable.from(piecesOf(records)).compose(createGzip({ level: 2 })));
}

export async function decodeSnapshot(source: Iterable<Buffer> | AsyncIterable<Buffer>): Promise<State> {
  const restorer = new Restorer();
  await decodeRecords(source, (record) => restorer.take(record));
  return restorer.finish();
}

/** Takes no more of the source than it needs to tell that the bytes are not such a snapshot. */
export async function decodeRecords(
  source: Iterable<Buffer> | AsyncIterable<Buffer>,
  take: (record: Saved) => void,
): Promise<void> {
  let reader: Reader<SnapshotRecord> | undefined;
  let failure: unknown;
  for await (const frames of framesOf(gunzip(source))) {
    // After a failure the rest is still read: only the checksum at the end tells whether damage was the cause.
    if (failure !== undefined) continue;
    try {
      for (const frame of frames) {
        if (reader === undefined) reader = readerOf(frame.toString());
        else take(reader.decode(frame).body);
      }
    } catch (error) {
      failure = error;
    }
  }
  if (failure !== undefined) throw failure;
  if (reader === undefined) throw new WorthlessSnapshot("it is empty");
}

function readerOf(writerSchema: string): Reader<SnapshotRecord> {
  return codecs.SnapshotRecord.reader(new Map([[fingerprintOf(JSON.parse(writerSchema)), writerSchema]]));
}

function* piecesOf(records: Iterable<Saved>): Generator<Buffer> {
  const withoutDocs = JSON.stringify(JSON.parse(codecs.SnapshotRecord.schema), (key, value) =>
    key === "doc" ? undefined : value,
  );
  yield Buffer.concat([signature, ...frameOf(Buffer.from(withoutDocs))]);
  let piece: Buffer[] = [];
  let size = 0;
  for (const body of records) {
    const bytes = codecs.SnapshotRecord.encode({ body });
    piece.push(...frameOf(bytes));
    size += bytes.length;
    if (size < pieceBytes) continue;
    yield Buffer.concat(piece);
    piece = [];
    size = 0;
  }
  yield Buffer.concat(piece);
}

function frameOf(bytes: Buffer): Buffer[] {
  const length = Buffer.allocUnsafe(lengthBytes);
  length.writeUInt32BE(bytes.length);
  return [length, bytes];
}

async function* gunzip(source: Iterable<Buffer> | AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  try {
    // A failure of either stream reaches the reader of the last.
    yield* pipeline(Readable.from(source, { highWaterMark: 1 }), createGunzip({ chunkSize: pieceBytes }), () => {});
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    if (code === "Z_DATA_ERROR" || code === "Z_BUF_ERROR") throw new WorthlessSnapshot(`it is damaged: ${message}`);
    throw cause;
  }
}

/** For each piece, the frames that it completes. */
async function* framesOf(pieces: AsyncIterable<Buffer>): AsyncGenerator<Buffer[]> {
  let pending: Buffer[] = [];
  let pendingBytes = 0;
  let neededBytes = signature.length;
  let signed = false;
  for await (const piece of pieces) {
    pending.push(piece);
    pendingBytes += piece.length;
    if (pendingBytes < neededBytes) continue;
    const bytes = Buffer.concat(pending);
    if (!signed && !signature.equals(bytes.subarray(0, signature.length))) {
      throw new WorthlessSnapshot("it is damaged, or a cache that an earlier version of Heddle wrote");
    }
    let start = signed ? 0 : signature.length;
    signed = true;
    const frames: Buffer[] = [];
    for (;;) {
      neededBytes = lengthBytes + (start + lengthBytes <= bytes.length ? bytes.readUInt32BE(start) : 0);
      if (start + neededBytes > bytes.length) break;
      frames.push(bytes.subarray(start + lengthBytes, start + neededBytes));
      start += neededBytes;
    }
    pending = [bytes.subarray(start)];
    pendingBytes = bytes.length - start;
    yield frames;
  }
}
