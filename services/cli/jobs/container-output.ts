import { setTimeout as sleep } from "node:timers/promises";
import type { ContainerView, ShortLog } from "../../api/types.js";
import type { Log } from "../../client/client.js";
import { type Deferred, defer } from "../../client/deferred.js";
import { HeddleError, isRetriable } from "../../client/errors.js";
import { retry } from "../../lifecycle/retry.js";
import type { Cluster } from "../cluster/connection.js";
import { LineWriter } from "../terminal/line-writer.js";
import { say } from "../terminal/output.js";
import { findTail, readTurns, type Stream, streams } from "./log-order.js";
import { ShortLogs } from "./short-logs.js";
import { type Piece, StreamCopy } from "./stream-copy.js";

export interface OutputOptions {
  /** Whether several containers write, so that only whole lines may be passed on. */
  readonly several: boolean;
  readonly label: ((container: ContainerView) => string) | null;
  /** Without it, each container's output so far is printed in turn. */
  readonly follow: boolean;
  /** The processes wait for this reader, so that it gets every byte. */
  readonly hold?: boolean;
}

interface Source {
  container: ContainerView;
  readonly lost: AbortController;
  /** Resolves when it has ended, or has run too long to wait for that. */
  readonly due: Deferred<void>;
}

/** A followed container takes two connections. Others wait, while their nodes keep their output. */
const mostFollowed = 256;
/** So many containers are streamed at once. A later one that ends within `shortLifeMs` is fetched in a batch. */
const streamedAtOnce = 16;
const shortLifeMs = 500;
const batchDelayMs = 50;
const retryMs = 500;
const reconnectMs = 100;
/** How long an agent may be away, as for a restart, before an ended container's output is given up. */
const agentTimeoutMs = 10_000;

/** Copies containers' standard output and error to this process's own. */
export class ContainerOutput {
  /** Whether everything that was asked for could be had. */
  complete = true;
  readonly #cluster: Cluster;
  readonly #options: OutputOptions;
  readonly #sources = new Map<number, Source>();
  readonly #copied = new Set<number>();
  readonly #waiting: (() => void)[] = [];
  readonly #copies = new Set<Promise<void>>();
  readonly #shortLogs: ShortLogs;
  #running = 0;

  constructor(cluster: Cluster, options: OutputOptions) {
    this.#cluster = cluster;
    this.#options = options;
    this.#shortLogs = new ShortLogs(cluster);
  }

  /** Takes every change of a container, and starts to copy once it has a process: all, or from its last `tailLines`. */
  update(container: ContainerView, tailLines?: number): void {
    const known = this.#sources.get(container.id);
    if (known) {
      known.container = container;
      if (container.endReason === "NODE_LOST") known.lost.abort();
      if (container.phase === "ENDED") known.due.resolve();
    } else if (container.startedAtMs !== null && !this.#copied.has(container.id)) {
      const source = { container, lost: new AbortController(), due: defer<void>() };
      this.#sources.set(container.id, source);
      const copy = this.#copyWhenFree(source, tailLines).finally(() => this.#copies.delete(copy));
      this.#copies.add(copy);
    }
  }

  async finished(): Promise<void> {
    await Promise.all(this.#copies);
  }

  async #copyWhenFree(source: Source, tailLines: number | undefined): Promise<void> {
    const { follow, hold = false } = this.#options;
    const isLate = this.#sources.size + this.#copied.size > streamedAtOnce;
    const hasJustEnded = hold && source.container.phase === "ENDED";
    const mayBeShort = follow && tailLines === undefined && (isLate || hasJustEnded);
    if (this.#running < (follow ? mostFollowed : 1)) this.#running++;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      const short = mayBeShort ? await this.#shortLog(source, isLate ? batchDelayMs : 0) : null;
      // A short log does not tell which stream came first.
      if (short && (isLate || !short.stdout || !short.stderr))
        await this.#print(source, "stdout", short).then(() => this.#print(source, "stderr", short));
      else await this.#copy(source, tailLines);
    } catch (error) {
      this.complete = false;
      const cause = source.lost.signal.aborted ? "its node was lost" : (error as Error).message;
      say(`the output of ${nameOf(source.container)} is incomplete: ${cause}`);
    }
    this.#sources.delete(source.container.id);
    this.#copied.add(source.container.id);
    const next = this.#waiting.shift();
    if (next) next();
    else this.#running--;
  }

  async #shortLog(source: Source, delayMs: number): Promise<ShortLog | null> {
    if (source.container.phase !== "ENDED") {
      const timer = setTimeout(source.due.resolve, shortLifeMs);
      await source.due.promise;
      clearTimeout(timer);
    }
    const { container } = source;
    return container.phase === "ENDED" && container.endReason !== "NODE_LOST"
      ? this.#shortLogs.get(container, delayMs)
      : null;
  }

  async #print(source: Source, stream: Stream, log: ShortLog): Promise<void> {
    if (log[stream] === "") return;
    const writer = this.#writer(source, stream);
    await writer.write(Buffer.from(log[stream], "base64"));
    await writer.end();
  }

  #writer({ container }: Source, stream: Stream): LineWriter {
    const { several, label } = this.#options;
    return new LineWriter(process[stream], label?.(container) ?? (several ? "" : null));
  }

  /** What has been written so far is printed in the order of its writing, and the rest as it comes. */
  async #copy(source: Source, tailLines: number | undefined): Promise<void> {
    const { follow } = this.#options;
    const { container } = source;
    const turns = await readTurns(this.#cluster.client, container, source.lost.signal);
    const from =
      tailLines === undefined
        ? { stdout: 0, stderr: 0 }
        : await this.#cluster.retry((client) => findTail(client, container, turns, tailLines));
    const done = new AbortController();
    const signal = AbortSignal.any([source.lost.signal, done.signal]);
    const copyOf = (stream: Stream): StreamCopy =>
      new StreamCopy(this.#read(source, stream, from[stream], signal), from[stream], this.#writer(source, stream));
    const copies = { stdout: copyOf("stdout"), stderr: copyOf("stderr") };
    try {
      for (const turn of turns) for (const stream of streams) await copies[stream].copy(turn[stream]);
      if (follow && container.phase !== "ENDED") await Promise.all(streams.map((stream) => copies[stream].copy()));
      else for (const stream of streams) await copies[stream].copy();
    } finally {
      done.abort();
      for (const stream of streams) await copies[stream].end();
    }
  }

  /** Goes on where it stopped if the connection breaks, and tells of bytes that have been dropped meanwhile. */
  async *#read(source: Source, stream: Stream, from: number, signal: AbortSignal): AsyncGenerator<Piece> {
    const { follow, hold = false } = this.#options;
    const { application, id } = source.container;
    let remainingMs = agentTimeoutMs;
    const isAgentAway = (error: unknown): boolean => {
      if (source.container.phase === "ENDED") remainingMs -= retryMs;
      const isAway = error instanceof HeddleError && error.reason === "NODE_UNREACHABLE";
      return isAway && follow && remainingMs > 0 && source.container.endReason !== "NODE_LOST";
    };
    const backOff = { firstDelayMs: retryMs, longestDelayMs: retryMs };
    for (let offset = from; ; await sleep(reconnectMs, null, { signal })) {
      const connect = (): Promise<Log> =>
        this.#cluster.retry((client) => client.log(application, id, { stream, offset, follow, hold, signal }), signal);
      const log = await retry(connect, { backOff, isRetriable: isAgentAway, signal });
      if (log.offset > offset) {
        // Without `follow`, a slow reader must not chase a fast writer for ever.
        if (!follow && offset > from) throw new Error(`its ${stream} was dropped faster than it was read`);
        say(`${log.offset - offset} bytes of the ${stream} of ${nameOf(source.container)} are no longer kept`);
        if (hold) this.complete = false;
      }
      offset = log.offset;
      try {
        for await (const bytes of log.chunks) {
          offset += bytes.length;
          yield { bytes, end: offset };
        }
        return;
      } catch (error) {
        if (signal.aborted || !isRetriable(error)) throw error;
      }
    }
  }
}

export function nameOf({ request, index }: ContainerView): string {
  return `${request}[${index}]`;
}
