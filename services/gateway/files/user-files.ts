/**
 * Users' files in a `FileStore`: their keys, their quota and their retention. OWNER and LIFE are hashes, so that no
 * user's text is in a key.
 *
 *   OWNER/uploads/SHA256           An archive that the user sent.
 *   OWNER/uploads/SHA256.used      Empty. It is written again at each use, since S3 cannot touch a file.
 *   OWNER/LIFE/CONTAINER.outputs   A tar archive. LIFE stands for one life of one application.
 *   OWNER/LIFE/CONTAINER.logs      See `formats/kept-logs.ts`.
 */
import { createHash } from "node:crypto";
import type { Readable } from "node:stream";
import type { ApplicationLife } from "../../auth/tokens.js";
import { limits } from "../../core/limits.js";
import type { State } from "../../core/model/state.js";
import { formatBytes } from "../../formats/units.js";
import { HttpError } from "../../http/http-error.js";
import type { FileStore, StoredFile } from "../../platform/files/file-store.js";

export interface FileLimits {
  readonly bytesPerUser: number;
  readonly retentionMs: number;
}

export const defaultFileLimits: FileLimits = { bytesPerUser: 200 * 2 ** 30, retentionMs: 30 * 86_400_000 };

export type ContainerFile = "outputs" | "logs";

export interface Incoming {
  readonly bytes: number;
  readonly chunks: AsyncIterable<Buffer>;
}

/** What a file counts as at least, so that the quota also bounds their number. */
const leastBytes = 4_096;
const largeBytes = 2 ** 20;
const usedSuffix = ".used";
/** The folder or bucket may hold other things, which must never be removed. */
const ownKey = /^([0-9a-f]{32}\/(uploads|[0-9a-f]{32})|incoming)\/[^/]+$/;

export function uploadKey(user: string, sha256: string): string {
  return `${hashOf(user)}/uploads/${sha256}`;
}

export function containerKey(life: ApplicationLife, container: number, kind: ContainerFile): string {
  return `${folderOf(life)}/${container}.${kind}`;
}

export class UserFiles {
  readonly limits: FileLimits;
  readonly #store: FileStore;
  /** By OWNER: what the store held when it was listed, and what this gateway has written or is writing since. */
  readonly #usage = new Map<string, Promise<{ bytes: number }>>();
  /** The user of each one that is under way. */
  readonly #largeWriters: string[] = [];
  readonly #erased = new Set<string>();

  constructor(store: FileStore, limits: FileLimits) {
    this.#store = store;
    this.limits = limits;
  }

  sizeOf(key: string): Promise<number | null> {
    return this.#store.sizeOf(key);
  }

  read(key: string, start: number, end: number): Promise<Readable> {
    return this.#store.read(key, start, end);
  }

  async write(user: string, key: string, { bytes, chunks }: Incoming): Promise<void> {
    const counted = Math.max(bytes, leastBytes);
    const usage = await this.#usageOf(user);
    this.#requireRoom(user, usage.bytes, counted);
    const release = bytes > largeBytes ? this.#admitLargeWrite(user) : null;
    usage.bytes += counted;
    try {
      await this.#store.write(key, chunks);
    } catch (error) {
      usage.bytes -= counted;
      throw error;
    } finally {
      release?.();
    }
  }

  async requireRoom(user: string, bytes: number): Promise<void> {
    this.#requireRoom(user, (await this.#usageOf(user)).bytes, bytes);
  }

  /** Whether the user has that archive. If so, its retention begins anew. */
  async useUpload(user: string, sha256: string): Promise<boolean> {
    const key = uploadKey(user, sha256);
    if ((await this.#store.sizeOf(key)) === null) return false;
    await this.#markUsed(key);
    return true;
  }

  /** Removes the outputs and logs of an application, and those of `uploads` that no live application needs. */
  async remove(life: ApplicationLife, uploads: Iterable<string>, state: State): Promise<number> {
    const needed = uploadsInUse(state);
    const unneeded = new Set(Array.from(uploads, (sha256) => uploadKey(life.user, sha256)));
    let bytes = await this.removeOwn(life);
    for await (const file of this.#store.list(uploadKey(life.user, "").slice(0, -1))) {
      const archive = archiveOf(file.key);
      if (unneeded.has(archive) && !needed.has(archive)) bytes += await this.#remove(file);
    }
    this.#usage.delete(hashOf(life.user));
    return bytes;
  }

  /** Removes the outputs and logs of every redacted application that it has not yet done so for. */
  async erase({ redactedLives }: State): Promise<void> {
    for (const [key, life] of redactedLives) {
      if (this.#erased.has(key)) continue;
      await this.removeOwn(life);
      this.#erased.add(key);
    }
  }

  /** Removes the outputs and logs of an application, and gives their size. */
  async removeOwn(life: ApplicationLife): Promise<number> {
    let bytes = 0;
    for await (const file of this.#store.list(folderOf(life))) bytes += await this.#remove(file);
    this.#usage.delete(hashOf(life.user));
    return bytes;
  }

  /** Removes what is past the retention. An upload's counts from its last use, and a live application keeps it in use. */
  async expire(state: State, nowMs: number): Promise<void> {
    const oldestMs = nowMs - this.limits.retentionMs;
    const needed = uploadsInUse(state);
    const recent = new Set<string>();
    const oldUploads: StoredFile[] = [];
    for await (const file of this.#store.list("")) {
      if (!ownKey.test(file.key)) continue;
      if (needed.has(file.key)) await this.#markUsed(file.key);
      if (!file.key.includes("/uploads/")) {
        if (file.writtenAtMs < oldestMs) await this.#remove(file);
      } else if (file.writtenAtMs < oldestMs) oldUploads.push(file);
      else recent.add(archiveOf(file.key));
    }
    const neededNow = uploadsInUse(state);
    for (const file of oldUploads) {
      const archive = archiveOf(file.key);
      if (!recent.has(archive) && !needed.has(archive) && !neededNow.has(archive)) await this.#remove(file);
    }
    this.#usage.clear();
  }

  async #remove({ key, bytes }: StoredFile): Promise<number> {
    await this.#store.remove(key);
    return bytes;
  }

  #markUsed(key: string): Promise<void> {
    return this.#store.write(key + usedSuffix, (async function* (): AsyncIterable<Buffer> {})());
  }

  #admitLargeWrite(user: string): () => void {
    const writers = this.#largeWriters;
    const own = writers.filter((each) => each === user).length;
    if (own >= limits.largeWritesPerUser || writers.length >= limits.largeWritesPerGateway) {
      throw new HttpError("UNAVAILABLE", "the gateway is taking too many large files at once. Send it again.");
    }
    writers.push(user);
    return () => void writers.splice(writers.indexOf(user), 1);
  }

  #requireRoom(user: string, usedBytes: number, moreBytes: number): void {
    const { bytesPerUser } = this.limits;
    if (moreBytes === 0 || usedBytes + moreBytes <= bytesPerUser) return;
    const [used, more, most] = [usedBytes, moreBytes, bytesPerUser].map(formatBytes);
    const cure = "heddle fetch APP --remove frees an application's";
    throw new HttpError(
      "TOO_LARGE",
      `${user} has ${used} of files, and ${more} more would pass the ${most} that a user may keep; ${cure}`,
    );
  }

  #usageOf(user: string): Promise<{ bytes: number }> {
    const owner = hashOf(user);
    const count = async (): Promise<{ bytes: number }> => {
      let bytes = 0;
      for await (const file of this.#store.list(owner)) bytes += file.bytes && Math.max(file.bytes, leastBytes);
      return { bytes };
    };
    let usage = this.#usage.get(owner);
    if (usage === undefined) {
      usage = count();
      usage.catch(() => this.#usage.delete(owner));
      this.#usage.set(owner, usage);
    }
    return usage;
  }
}

function uploadsInUse(state: State): Set<string> {
  const keys = new Set<string>();
  for (const { user, requests } of state.applications.values()) {
    for (const { spec } of requests.values()) {
      for (const sha256 of spec.launch?.upload ?? []) keys.add(uploadKey(user, sha256));
    }
  }
  return keys;
}

function archiveOf(key: string): string {
  return key.endsWith(usedSuffix) ? key.slice(0, -usedSuffix.length) : key;
}

function folderOf({ user, application, openedAtMs }: ApplicationLife): string {
  return `${hashOf(user)}/${hashOf(`${openedAtMs} ${application}`)}`;
}

function hashOf(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 32);
}
