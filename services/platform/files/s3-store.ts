import { Readable } from "node:stream";
import { NotFound, paginateListObjectsV2, S3 } from "@aws-sdk/client-s3";
import { Upload } from "@aws-sdk/lib-storage";
import { InputError } from "../../core/errors.js";
import { errorText } from "../../lifecycle/error-text.js";
import type { FileStore, StoredFile } from "./file-store.js";

/** A write holds about three of these in memory. S3 takes 10,000 parts, so this allows files of 78 GiB. */
const partBytes = 8 * 2 ** 20;

/** Keeps each file under its key in a bucket. The endpoint, region and credentials are those of AWS's own tools. */
export class S3Store implements FileStore {
  readonly #client: S3;
  readonly #bucket: string;
  readonly #prefix: string;

  private constructor(bucket: string, prefix: string) {
    const { AWS_ENDPOINT_URL, AWS_ENDPOINT_URL_S3, AWS_REGION } = process.env;
    // package.json pins the SDK at a version that runs on Node.js 20. Its warning about later ones would spoil the JSON log.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
    const isOwnServer = Boolean(AWS_ENDPOINT_URL || AWS_ENDPOINT_URL_S3);
    this.#client = new S3({
      // Other servers than AWS seldom have a host name for each bucket, or a region.
      ...(isOwnServer && { forcePathStyle: true, region: AWS_REGION || "us-east-1" }),
      requestChecksumCalculation: "WHEN_REQUIRED",
      responseChecksumValidation: "WHEN_REQUIRED",
      // Each download holds a connection for as long as its reader takes, and must not keep others waiting.
      requestHandler: {
        connectionTimeout: 10_000,
        socketTimeout: 120_000,
        httpAgent: { maxSockets: Number.POSITIVE_INFINITY },
        httpsAgent: { maxSockets: Number.POSITIVE_INFINITY },
      },
    });
    this.#bucket = bucket;
    this.#prefix = prefix;
  }

  static async open(address: string): Promise<S3Store> {
    const [, bucket, path = ""] = /^s3:\/\/([^/]+)\/*(.*?)\/*$/i.exec(address) ?? [];
    if (!bucket) throw new InputError(`a place in S3 is written s3://BUCKET/PREFIX, not ${address}`);
    const store = new S3Store(bucket, path && `${path}/`);
    try {
      await store.#client.listObjectsV2({ Bucket: bucket, Prefix: store.#prefix, MaxKeys: 1 });
    } catch (error) {
      store.close();
      throw new InputError(`cannot keep files in ${address}: ${errorText(error)}`);
    }
    return store;
  }

  async write(key: string, content: AsyncIterable<Buffer>): Promise<void> {
    const params = { ...this.#object(key), Body: Readable.from(content, { objectMode: false }) };
    await new Upload({ client: this.#client, params, partSize: partBytes, queueSize: 2 }).done();
  }

  async sizeOf(key: string): Promise<number | null> {
    try {
      return (await this.#client.headObject(this.#object(key))).ContentLength ?? 0;
    } catch (error) {
      if (error instanceof NotFound) return null;
      throw error;
    }
  }

  async read(key: string, start: number, end: number): Promise<Readable> {
    return (await this.#client.getObject({ ...this.#object(key), Range: `bytes=${start}-${end - 1}` }))
      .Body as Readable;
  }

  async *list(folder: string): AsyncIterable<StoredFile> {
    const query = { Bucket: this.#bucket, Prefix: this.#prefix + (folder && `${folder}/`) };
    for await (const { Contents = [] } of paginateListObjectsV2({ client: this.#client }, query)) {
      for (const { Key = "", Size = 0, LastModified = new Date() } of Contents) {
        yield { key: Key.slice(this.#prefix.length), bytes: Size, writtenAtMs: LastModified.getTime() };
      }
    }
  }

  async remove(key: string): Promise<void> {
    await this.#client.deleteObject(this.#object(key));
  }

  close(): void {
    this.#client.destroy();
  }

  #object(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.#bucket, Key: this.#prefix + key };
  }
}
