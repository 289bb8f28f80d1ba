import { randomBytes } from "node:crypto";
import { promisify } from "node:util";
import { deflateRaw, inflateRaw } from "node:zlib";
import avro from "avsc";
import type { AvroType } from "../codec/avsc-internals.js";
import { hashBatch } from "../codec/batch.js";
import { compile } from "../codec/compile.js";
import { fingerprintOf } from "../codec/fingerprint.js";
import { headerBytes, headerOf } from "../codec/single-object.js";
import type { StoredBatch } from "../store/store.js";

/*
 * A file of an archive is an Avro container file of batches, in the one schema that wrote them all. So any Avro tool
 * reads it, and a record is a batch's own bytes less their header, which keeps the hashes and so the chain.
 */

const magic = Buffer.from("Obj\x01");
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
/** Nothing reads the id of a batch that will never be appended again. */
const noId = "00000000-0000-0000-0000-000000000000";

/** Writes an Avro container file piece by piece. */
export class ContainerFile {
  readonly header: Buffer;
  readonly #marker = randomBytes(16);

  constructor(schema: string, metadata: Record<string, string> = {}) {
    const meta = { "avro.schema": schema, "avro.codec": "deflate", ...metadata };
    this.header = Buffer.concat([magic, fileHeader.toBuffer({ meta, sync: this.#marker })]);
  }

  async block(records: readonly Buffer[]): Promise<Buffer> {
    const data = await promisify(deflateRaw)(Buffer.concat(records));
    return fileBlock.toBuffer({ count: records.length, data, sync: this.#marker });
  }
}

/** By revision, the id and hash of each batch whose bytes no longer give its hash. */
type Redacted = Record<number, { id: string; hash: string }>;

export async function encodeArchiveFile(schema: string, batches: readonly StoredBatch[]): Promise<Buffer> {
  const redacted: Redacted = {};
  for (const { revision, id, hash, bytes } of batches) {
    if (!hashBatch(bytes).equals(hash)) redacted[revision] = { id, hash: hash.toString("hex") };
  }
  const file = new ContainerFile(schema, {
    "heddle.lastHash": batches.at(-1)?.hash.toString("hex") ?? "",
    "heddle.redacted": JSON.stringify(redacted),
  });
  return Buffer.concat([file.header, await file.block(batches.map(({ bytes }) => bytes.subarray(headerBytes)))]);
}

const types = new Map<string, AvroType>();

/** `first` is the revision that the file's name gives. It throws if the file is damaged. */
export async function decodeArchiveFile(file: Buffer, first: number): Promise<StoredBatch[]> {
  const { value: header, offset } = fileHeader.decode(file, magic.length);
  const schema: string = header.meta["avro.schema"];
  const redacted: Redacted = JSON.parse(header.meta["heddle.redacted"]);
  const fingerprint = fingerprintOf(JSON.parse(schema));
  const type = types.get(fingerprint) ?? compile(JSON.parse(schema));
  types.set(fingerprint, type);
  const records = await promisify(inflateRaw)(fileBlock.fromBuffer(file.subarray(offset)).data);
  const batches: StoredBatch[] = [];
  for (let start = 0; start < records.length; ) {
    const end = type.decode(records, start).offset;
    if (end < 0) throw new Error("it ends in the middle of a batch");
    const revision = first + batches.length;
    const bytes = Buffer.concat([headerOf(fingerprint), records.subarray(start, end)]);
    const kept = redacted[revision];
    batches.push({
      revision,
      id: kept?.id ?? noId,
      hash: kept ? Buffer.from(kept.hash, "hex") : hashBatch(bytes),
      bytes,
    });
    start = end;
  }
  // Each other batch is vouched for by the next.
  if (batches.at(-1)?.hash.toString("hex") !== header.meta["heddle.lastHash"]) {
    throw new Error("its last batch does not match its hash");
  }
  return batches;
}
