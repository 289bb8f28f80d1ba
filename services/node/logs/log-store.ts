import { createHash } from "node:crypto";
import { rmdirSync, rmSync } from "node:fs";
import { lstat, readdir, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import type { StartOrder } from "../../core/messages.generated.js";
import { discardStream, type Extent, readLife, readStart, sizeOf, writeLife } from "./log-files.js";
import { OpenLog } from "./open-log.js";
import type { Hold, OpenStream } from "./open-stream.js";

export interface LogLimits {
  /** Of each stream of each container, the last this many bytes are kept. */
  readonly streamBytes: number;
  readonly totalBytes: number;
  readonly retentionMs: number;
}

export interface LogSurroundings {
  /** While it has not, no writer's limit is raised. */
  diskHasRoom(): boolean;
  /** For what failed and will be tried again. */
  onError(error: unknown): void;
}

/** Parts of `totalBytes`. */
const parts = {
  /** Open logs share this, and are trimmed to fit. */
  open: 0.7,
  /** Their writers are allowed this much more at a time. */
  steps: 0.1,
  /** Past this, the oldest ended logs are removed, until all logs are down to `afterEviction`. */
  beforeEviction: 0.9,
  afterEviction: 0.8,
};
const mostStepBytes = 16 * 2 ** 20;
const blockBytes = 4096;
/** Open logs are looked at this often while one has grown within `quietAfterMs`, and otherwise that often. */
const busyPollMs = 10;
const quietPollMs = 100;
const quietAfterMs = 2_000;

/**
 * Containers' output, in `APPLICATION/OWNER/CONTAINER.*` as log-files.ts describes. OWNER is a hash of the user's name:
 * an application's id can pass to another user, and its logs must not.
 *
 * Shims write the logs, but only as far as this store allows. So `totalBytes` holds however fast they write.
 */
export class LogStore {
  readonly limits: LogLimits;
  readonly #folder: string;
  readonly #surroundings: LogSurroundings;
  readonly #open = new Map<string, OpenLog>();
  /** Of the logs whose containers are not gone: when their applications were opened. */
  readonly #lives = new Map<string, number>();
  /** Of the logs that are not open. */
  #endedBytes = 0;
  #expiring: Promise<void> | null = null;
  #timer: NodeJS.Timeout | null = null;
  #activeAtMs = 0;
  #stopped = false;

  constructor(
    folder: string,
    limits: LogLimits,
    surroundings: LogSurroundings = { diskHasRoom: () => true, onError: () => {} },
  ) {
    this.#folder = folder;
    this.limits = limits;
    this.#surroundings = surroundings;
  }

  ownerFolder(application: string, user: string): string {
    return join(this.#applicationFolder(application), createHash("sha256").update(user).digest("hex").slice(0, 32));
  }

  /** The folders of everyone who has run an application of this id here. */
  async ownerFolders(application: string): Promise<string[]> {
    return listFolder(this.#applicationFolder(application));
  }

  /** Begins to look after a container's log, and returns its path. */
  open({ application, user, openedAtMs, container, launch }: StartOrder, isRunning: () => boolean): string {
    const path = join(this.ownerFolder(application, user), `${container}`);
    this.#lives.set(path, openedAtMs);
    this.#open.set(path, new OpenLog(path, launch.outputAwaited, isRunning));
    if (performance.now() - this.#activeAtMs > quietAfterMs || this.#timer === null) this.#pollAfter(busyPollMs);
    this.#activeAtMs = performance.now();
    return path;
  }

  /** The container is gone. */
  close(path: string): void {
    const log = this.#open.get(path);
    if (!log) return;
    log.isRunning = null;
    this.#attempt(() => log.observe());
    for (const stream of log.streams) this.#attempt(() => stream.finish());
    const openedAtMs = this.#lives.get(path) ?? 0;
    this.#lives.delete(path);
    if (log.streams.some(({ size }) => size > 0)) this.#attempt(() => writeLife(path, openedAtMs));
  }

  /**
   * Removes the logs of the applications of that id that were opened up to that time. Gives false if one of their
   * containers is still here, as after the node was cut off: its log is left for another call.
   */
  async erase(application: string, throughMs: number): Promise<boolean> {
    const folder = this.#applicationFolder(application);
    const isTheirs = (log: string): boolean => (this.#lives.get(log) ?? readLife(log)) <= throughMs;
    // Asked first, so that a log which closes during the walk is not missed.
    const isWhole = ![...this.#open.keys()].some((log) => dirname(dirname(log)) === folder && isTheirs(log));
    for (const owner of await listFolder(folder)) {
      for (const path of await listFolder(owner)) {
        if (this.#open.has(logOf(path)) || !isTheirs(logOf(path))) continue;
        await rm(path, { force: true });
      }
    }
    return isWhole;
  }

  /** Writers go on to their limits, and then wait for the next agent. */
  stop(): void {
    this.#stopped = true;
    if (this.#timer) clearTimeout(this.#timer);
  }

  extentOf(file: string): Extent {
    const size = sizeOf(file);
    const start = this.#openStream(file)?.start ?? readStart(file) ?? Math.max(0, size - this.limits.streamBytes);
    return { start, end: Math.max(start, size) };
  }

  /** Keeps a stream from `offset` on, and has its writer wait for the caller. Null if its log is not open. */
  hold(file: string, offset: number): Hold | null {
    return this.#openStream(file)?.hold(offset) ?? null;
  }

  /** Removes the ended logs that are too old, then the oldest of the rest while there are too many bytes. */
  expire(nowMs: number): Promise<void> {
    this.#expiring ??= this.#expire(nowMs - this.limits.retentionMs)
      .catch(this.#surroundings.onError)
      .finally(() => {
        this.#expiring = null;
      });
    return this.#expiring;
  }

  #openStream(file: string): OpenStream | undefined {
    return this.#open.get(logOf(file))?.streams.find((stream) => stream.file === file);
  }

  #pollAfter(delayMs: number): void {
    if (this.#timer) clearTimeout(this.#timer);
    if (!this.#stopped) this.#timer = setTimeout(() => this.#poll(), delayMs).unref();
  }

  #poll(): void {
    const { streamBytes, totalBytes } = this.limits;
    for (const log of this.#open.values()) {
      if (log.isRunning && this.#attempt(() => log.observe())) this.#activeAtMs = performance.now();
    }
    const written = [...this.#open.values()].flatMap((log) => log.streams).filter(({ size }) => size > 0);
    const keptBytes = fairShare(
      written.map(({ size }) => Math.min(size, streamBytes)),
      totalBytes * parts.open - sum(written.map((stream) => stream.promisedBytes)),
      streamBytes,
    );
    const stepBytes = Math.min(mostStepBytes, (totalBytes * parts.steps) / written.length);
    let usedBytes = this.#endedBytes + this.#openBytes();
    const mostBytes = this.#surroundings.diskHasRoom() ? totalBytes : 0;
    for (const [path, log] of this.#open) {
      for (const stream of log.streams.filter(({ size }) => size > 0)) {
        this.#attempt(() => stream.trim(keptBytes));
        if (!log.isRunning) continue;
        if (!log.isRunning()) this.#attempt(() => stream.allowDrain());
        usedBytes += this.#attempt(() => stream.extend(keptBytes, stepBytes, mostBytes - usedBytes)) ?? 0;
      }
      if (log.isRunning || log.streams.some((stream) => stream.busy)) continue;
      this.#open.delete(path);
      this.#endedBytes += bytesOf(log);
    }
    if (this.#endedBytes > 0 && usedBytes > totalBytes * parts.beforeEviction) void this.expire(Date.now());

    this.#timer = null;
    const delayMs = performance.now() - this.#activeAtMs > quietAfterMs ? quietPollMs : busyPollMs;
    // With many logs, looking at them must not become the agent's main work.
    if (this.#open.size > 0) this.#pollAfter(Math.max(delayMs, this.#open.size / 2));
  }

  #openBytes(): number {
    return sum(Array.from(this.#open.values(), bytesOf));
  }

  async #expire(oldestMs: number): Promise<void> {
    const countedBefore = this.#endedBytes;
    const files: { path: string; bytes: number; changedMs: number }[] = [];
    const stale: string[] = [];
    for (const application of await listFolder(this.#folder)) {
      for (const owner of await listFolder(application)) {
        if ((await lstat(owner)).mtimeMs < oldestMs) stale.push(owner);
        for (const path of await listFolder(owner)) {
          const status = this.#open.has(logOf(path)) ? null : await lstat(path).catch(() => null);
          if (status) files.push({ path, bytes: status.blocks * 512, changedMs: status.mtimeMs });
        }
      }
    }
    // A log that ended during the walk may be counted twice, until the next.
    this.#endedBytes += sum(files.map(({ bytes }) => bytes)) - countedBefore;
    const mostBytes = this.limits.totalBytes * parts.afterEviction - this.#openBytes();
    const present = new Set(files.map(({ path }) => path));
    for (const { path, bytes, changedMs } of files.sort((a, b) => a.changedMs - b.changedMs)) {
      const isOld = changedMs < oldestMs;
      if (!isOld && this.#endedBytes <= mostBytes) break;
      // A stream's mark outlives it by the time of retention.
      if (path.endsWith(".start") && (!isOld || present.has(path.slice(0, -".start".length)))) continue;
      this.#attempt(() => (/\.std(out|err)$/.test(path) ? discardStream(path) : rmSync(path, { force: true })));
      this.#endedBytes -= bytes;
      await setImmediate();
    }
    // Nothing below waits, so that no container starts in a folder that is about to go.
    const needed = new Set([...this.#open.keys()].map((path) => dirname(path)));
    for (const owner of stale) if (!needed.has(owner) && removeIfEmpty(owner)) removeIfEmpty(dirname(owner));
  }

  #attempt<T>(action: () => T): T | undefined {
    try {
      return action();
    } catch (error) {
      this.#surroundings.onError(error);
      return undefined;
    }
  }

  #applicationFolder(application: string): string {
    return join(this.#folder, encodeURIComponent(application).replace(/^\./, "%2E"));
  }
}

/** The highest level, up to `most`, at which the amounts can be cut off so that they add up to no more than `total`. */
function fairShare(amounts: number[], total: number, most: number): number {
  let left = Math.max(0, total);
  for (const [index, amount] of amounts.sort((a, b) => a - b).entries()) {
    const level = left / (amounts.length - index);
    if (amount > level) return level;
    left -= amount;
  }
  return most;
}

function bytesOf({ stdout, stderr, orderBytes }: OpenLog): number {
  return sum([stdout.bytes, stderr.bytes, orderBytes].map((bytes) => Math.ceil(bytes / blockBytes) * blockBytes));
}

function sum(amounts: readonly number[]): number {
  return amounts.reduce((total, amount) => total + amount, 0);
}

function logOf(file: string): string {
  return file.replace(/\.[^/]*$/, "");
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
