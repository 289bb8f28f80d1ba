import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { rmdirSync, statSync } from "node:fs";
import { readdir, rm, stat, truncate } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";

export interface LogLimits {
  /** Of each stream of each container, the last this many bytes are kept. */
  readonly streamBytes: number;
  readonly totalBytes: number;
  readonly retentionMs: number;
}

export const streams = ["stdout", "stderr"] as const;

const run = promisify(execFile);

/**
 * Containers' output, in `APPLICATION/OWNER/CONTAINER.stdout` and `.stderr`. A stream that is empty has no file.
 * OWNER is a hash of the user's name: an application's id can pass to another user, and its logs must not.
 */
export class LogStore {
  readonly limits: LogLimits;
  readonly #folder: string;
  readonly #trimming = new Set<string>();

  constructor(folder: string, limits: LogLimits) {
    this.#folder = folder;
    this.limits = limits;
  }

  ownerFolder(application: string, user: string): string {
    return join(this.#applicationFolder(application), createHash("sha256").update(user).digest("hex").slice(0, 32));
  }

  /** The folders of everyone who has run an application of this id here. */
  async ownerFolders(application: string): Promise<string[]> {
    return listFolder(this.#applicationFolder(application));
  }

  /** Frees the start of a long log. A hole is punched, so that offsets hold and the writer loses nothing. */
  trim(log: string): void {
    for (const stream of streams) {
      const file = `${log}.${stream}`;
      const status = statSync(file, { throwIfNoEntry: false });
      const { streamBytes } = this.limits;
      if (!status || status.size <= streamBytes || status.blocks * 512 <= streamBytes * 1.1 + 16_384) continue;
      if (this.#trimming.has(file)) continue;
      this.#trimming.add(file);
      run("fallocate", ["--punch-hole", "--length", `${status.size - streamBytes}`, file])
        // A file system without holes keeps the start of the log instead.
        .catch(() => truncate(file, streamBytes))
        .then(
          () => this.#trimming.delete(file) && this.trim(log),
          () => this.#trimming.delete(file),
        );
    }
  }

  /** Removes the logs that are too old, then the oldest of the rest while there are too many bytes. */
  async expire(inUse: () => ReadonlySet<string>, nowMs: number): Promise<void> {
    const files: { path: string; bytes: number; changedMs: number }[] = [];
    const stale: string[] = [];
    for (const application of await listFolder(this.#folder)) {
      for (const owner of await listFolder(application)) {
        if ((await stat(owner)).mtimeMs < nowMs - this.limits.retentionMs) stale.push(owner);
        for (const path of await listFolder(owner)) {
          const { blocks, mtimeMs } = await stat(path);
          files.push({ path, bytes: blocks * 512, changedMs: mtimeMs });
        }
      }
    }
    let bytes = files.reduce((sum, file) => sum + file.bytes, 0);
    const live = inUse();
    for (const file of files.sort((a, b) => a.changedMs - b.changedMs)) {
      if (bytes <= this.limits.totalBytes && file.changedMs >= nowMs - this.limits.retentionMs) break;
      if (live.has(file.path.replace(/\.\w+$/, ""))) continue;
      await rm(file.path, { force: true });
      bytes -= file.bytes;
    }
    // Nothing below waits, so that no container starts in a folder that is about to go.
    const needed = new Set([...inUse()].map((log) => join(log, "..")));
    for (const owner of stale) if (!needed.has(owner) && removeIfEmpty(owner)) removeIfEmpty(join(owner, ".."));
  }

  #applicationFolder(application: string): string {
    return join(this.#folder, encodeURIComponent(application).replace(/^\./, "%2E"));
  }
}

async function listFolder(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(() => [])).map((name) => join(folder, name));
}

function removeIfEmpty(folder: string): boolean {
  try {
    rmdirSync(folder);
    return true;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ENOENT";
  }
}
