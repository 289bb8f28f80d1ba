import { randomUUID } from "node:crypto";
import { createWriteStream } from "node:fs";
import { access, constants, mkdir, open, opendir, rename, rm, rmdir, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { InputError } from "../../core/errors.js";
import type { FileStore, StoredFile } from "./file-store.js";

/** Files that are still being written. A crash can leave some, which expire as all others do. */
const incoming = "incoming";

/** Keeps each file under its key in a folder. */
export class FolderStore implements FileStore {
  readonly #root: string;

  private constructor(root: string) {
    this.#root = root;
  }

  static async open(folder: string, create: boolean): Promise<FolderStore> {
    if (/^\w+:\/\//.test(folder))
      throw new InputError(`files are kept in a folder or s3://BUCKET/PREFIX, not ${folder}`);
    const opening = create
      ? mkdir(join(folder, incoming), { recursive: true, mode: 0o700 })
      : access(folder, constants.R_OK);
    await opening.catch((error: NodeJS.ErrnoException) => {
      throw new InputError(`cannot ${create ? "keep" : "read"} files in ${folder} (${error.code})`);
    });
    return new FolderStore(resolve(folder));
  }

  async write(key: string, content: AsyncIterable<Buffer>): Promise<void> {
    const part = join(this.#root, incoming, randomUUID());
    const path = join(this.#root, key);
    const file = await open(part, "wx", 0o600);
    try {
      await pipeline(content, createWriteStream("", { fd: file, flush: true }));
      await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      await rename(part, path);
      const parent = await open(dirname(path));
      await parent.sync().finally(() => parent.close());
    } catch (error) {
      await rm(part, { force: true });
      throw error;
    }
  }

  async sizeOf(key: string): Promise<number | null> {
    return (await stat(join(this.#root, key)).catch(nullIfMissing))?.size ?? null;
  }

  async read(key: string, start: number, end: number): Promise<Readable> {
    return (await open(join(this.#root, key))).createReadStream({ start, end: end - 1 });
  }

  async *list(folder: string): AsyncIterable<StoredFile> {
    for await (const entry of (await opendir(join(this.#root, folder)).catch(nullIfMissing)) ?? []) {
      const key = join(folder, entry.name);
      if (entry.isDirectory()) yield* this.list(key);
      const status = entry.isFile() && (await stat(join(this.#root, key)).catch(nullIfMissing));
      if (status) yield { key, bytes: status.size, writtenAtMs: status.mtimeMs };
    }
  }

  async remove(key: string): Promise<void> {
    await rm(join(this.#root, key), { force: true });
    // It fails, as it should, unless that was the folder's last file.
    if (dirname(key) !== incoming) await rmdir(join(this.#root, dirname(key))).catch(() => {});
  }

  close(): void {}
}

function nullIfMissing(error: NodeJS.ErrnoException): null {
  if (error.code === "ENOENT") return null;
  throw error;
}
