import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { constants, createWriteStream, existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { chmod, copyFile, open, rename, rm, utimes } from "node:fs/promises";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Artifact } from "../../../core/messages.generated.js";
import { type Account, giveTo } from "./accounts.js";
import { download } from "./download.js";

const fetchTimeoutMs = 3_600_000;
const unpackTimeoutMs = 3_600_000;
const tarName = /\.(tar|tgz|tbz2?|txz|tzst|tar\.(gz|bz2|xz|zst))$/i;

/** Where an artifact goes. */
export interface Destination {
  readonly folder: string;
  readonly account: Account;
  /** A command that runs the rest of its arguments with no more rights than the container has. */
  readonly wrapper: readonly string[];
}

/** A file that the cache can fetch. */
export interface Source {
  /** In the cache. An artifact's is its SHA-256. */
  readonly name: string;
  readonly origin: string;
  readonly sha256: string;
  open(closing: AbortSignal): AsyncIterable<Uint8Array>;
}

/** A node's cache of artifacts and uploads. */
export class Artifacts {
  readonly #fetching = new Map<string, Promise<void>>();
  /** How many containers are about to use each file, which is not evicted meanwhile. */
  readonly #users = new Map<string, number>();
  readonly #closing = new AbortController();
  readonly #folder: string;
  readonly #limitBytes: number;

  constructor(folder: string, limitBytes: number) {
    this.#folder = folder;
    this.#limitBytes = limitBytes;
    for (const name of readdirSync(folder)) if (name.endsWith(".part")) rmSync(join(folder, name));
  }

  /** Unpacks an archive into the work folder, or copies any other file there. */
  async install(artifact: Artifact, destination: Destination, signal: AbortSignal): Promise<void> {
    const hash = artifact.sha256.toLowerCase();
    if (!/^[0-9a-f]{64}$/.test(hash)) throw new Error(`the artifact ${artifact.url} has no valid sha256`);
    const { url } = artifact;
    const open = (closing: AbortSignal): AsyncIterable<Uint8Array> => {
      if (!/^https?:/i.test(url)) throw new Error("only http and https are fetched");
      return download(url, fetchTimeoutMs, closing);
    };
    try {
      const { file, release } = await this.hold({ name: hash, origin: url, sha256: hash, open }, signal);
      try {
        await unpack(file, basename(decodeURIComponent(new URL(url).pathname)), destination, signal);
      } finally {
        release();
      }
    } catch (error) {
      const { message, cause } = error as Error;
      throw new Error(`the artifact ${url}: ${cause instanceof Error ? cause.message : message}`, { cause: error });
    }
  }

  /** Fetches a file unless the cache has it. It is not evicted until `release` is called. */
  async hold(source: Source, signal: AbortSignal): Promise<{ file: string; release(): void }> {
    const { name } = source;
    const file = join(this.#folder, name);
    this.#users.set(name, (this.#users.get(name) ?? 0) + 1);
    const release = (): void => {
      const left = (this.#users.get(name) ?? 1) - 1;
      if (left > 0) this.#users.set(name, left);
      else this.#users.delete(name);
    };
    const settled = new AbortController();
    try {
      // A fetch is shared, so it goes on when one of those that wait for it is stopped.
      await Promise.race([this.#obtain(source), once(signal, "abort", { signal: settled.signal })]);
      signal.throwIfAborted();
      await utimes(file, new Date(), new Date());
      return { file, release };
    } catch (error) {
      release();
      throw error;
    } finally {
      settled.abort();
    }
  }

  close(): void {
    this.#closing.abort();
  }

  #obtain(source: Source): Promise<void> {
    if (existsSync(join(this.#folder, source.name))) return Promise.resolve();
    // By origin too, so that one job's dead link does not fail another's good one.
    const key = `${source.name} ${source.origin}`;
    const fetching = this.#fetching.get(key) ?? this.#fetch(source, key).finally(() => this.#fetching.delete(key));
    this.#fetching.set(key, fetching);
    return fetching;
  }

  async #fetch({ name, sha256, open }: Source, key: string): Promise<void> {
    const content = open(this.#closing.signal);
    const part = join(this.#folder, `${createHash("sha256").update(key).digest("hex")}.part`);
    const limitBytes = this.#limitBytes;
    const digest = createHash("sha256");
    async function* measured(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
      let bytes = 0;
      for await (const chunk of chunks) {
        bytes += chunk.length;
        if (bytes > limitBytes) throw new Error(`it is larger than the node's artifact cache of ${limitBytes} bytes`);
        digest.update(chunk);
        yield chunk;
      }
    }
    try {
      await pipeline(measured(content), createWriteStream(part, { flush: true }));
      const found = digest.digest("hex");
      if (found !== sha256) throw new Error(`its SHA-256 is ${found}, not ${sha256}`);
      // Whatever the agent's umask: opening /dev/fd/3 checks the mode again, for the container's account.
      await chmod(part, 0o755);
      await rename(part, join(this.#folder, name));
    } finally {
      await rm(part, { force: true });
    }
    this.#evict();
  }

  /** Removes the least recently used files until the cache is within its limit. */
  #evict(): void {
    const names = readdirSync(this.#folder).filter((name) => !name.endsWith(".part"));
    const files = names.map((name) => ({ name, status: statSync(join(this.#folder, name)) }));
    let bytes = files.reduce((sum, { status }) => sum + status.size, 0);
    for (const { name, status } of files.sort((a, b) => a.status.mtimeMs - b.status.mtimeMs)) {
      if (bytes <= this.#limitBytes || this.#users.has(name)) continue;
      rmSync(join(this.#folder, name));
      bytes -= status.size;
    }
  }
}

/**
 * tar and unzip keep members inside the folder, and they run as the container's account, so that an archive can do
 * nothing that the container could not. The cache is closed to that account, which gets the one file already open.
 */
async function unpack(
  file: string,
  name: string,
  { folder, account, wrapper }: Destination,
  signal: AbortSignal,
): Promise<void> {
  if (!tarName.test(name) && !/\.zip$/i.test(name)) {
    const target = join(folder, name || "artifact");
    await copyFile(file, target, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
    giveTo(account, target);
    return;
  }
  const command = tarName.test(name)
    ? ["tar", "--no-same-owner", "--no-same-permissions", "-xf", "/dev/fd/3"]
    : ["unzip", "-qo", "/dev/fd/3"];
  const [program = "", ...rest] = [...wrapper, ...command];
  const archive = await open(file);
  try {
    const child = spawn(program, rest, {
      cwd: folder,
      env: { PATH: process.env.PATH },
      stdio: ["ignore", "ignore", "pipe", archive.fd],
      signal,
      timeout: unpackTimeoutMs,
    });
    let stderr = "";
    child.stderr?.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(0, 500);
    });
    const [status] = await once(child, "close");
    // unzip ends with 1 after a warning, such as for backslashes in names, and has then unpacked everything.
    if (status !== 0 && !(status === 1 && command[0] === "unzip" && !stderr.startsWith("bwrap:")))
      throw new Error(`cannot be unpacked: ${stderr.trim() || `status ${status}`}`);
  } finally {
    await archive.close();
  }
}
