import { createReadStream, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Logger } from "pino";
import { limits } from "../../core/limits.js";
import { encodeKeptLogsHeader, type KeptStream, keptLogsHeaderBytes, keptStreams } from "../../formats/kept-logs.js";
import { errorText } from "../../lifecycle/error-text.js";
import { backOffMs } from "../../lifecycle/retry.js";
import { sizeOf } from "../logs/log-files.js";
import type { LogStore } from "../logs/log-store.js";
import { type Content, type GatewayLink, type OwnedContainer, Refusal } from "./gateway-link.js";

/** Something of an ended container that the gateway does not have yet. Each is a small JSON file in the outbox. */
export interface Parcel {
  readonly owner: OwnedContainer;
  readonly kind: "outputs" | "logs";
  /** The archive of outputs, or the logs' path less `.stdout` and `.stderr`. */
  readonly path: string;
  readonly madeAtMs: number;
}

export interface OutboxOptions {
  readonly folder: string;
  /** Without one, outputs stay here, where the gateway can still read them. */
  readonly gateway: GatewayLink | null;
  /** What could not be sent within the logs' retention is given up. */
  readonly logs: Pick<LogStore, "limits" | "extentOf">;
  readonly log: Logger;
}

interface Entry {
  readonly parcel: Parcel;
  sending: Promise<void> | null;
  refusals: number;
  dueAtMs: number;
}

const roundMs = 1_000;
const refusalBackOff = { firstDelayMs: 1_000, longestDelayMs: 3_600_000 };

/** Sends outputs and logs to the gateway, through its outages and the agent's restarts. */
export class Outbox {
  readonly #options: OutboxOptions;
  readonly #entries = new Map<string, Entry>();
  readonly #closing = new AbortController();
  #timer: NodeJS.Timeout | null = null;
  #isGatewayAway = false;

  constructor(options: OutboxOptions) {
    this.#options = options;
    const names = readdirSync(options.folder);
    for (const name of names.filter((each) => each.endsWith(".json"))) {
      try {
        this.#track(JSON.parse(readFileSync(join(options.folder, name), "utf8")));
      } catch {
        // A crash cut it short, before the container's end was reported.
      }
    }
    for (const name of names) if (!this.#entries.has(name.replace(/\.\w+$/, ""))) rmSync(join(options.folder, name));
  }

  /** Where a container's outputs are to be packed, before they are added. */
  archivePath(owner: OwnedContainer): string {
    return join(this.#options.folder, `${nameOf(owner, "outputs")}.tar`);
  }

  /** The outputs that wait here. */
  outputsOf(owner: Pick<OwnedContainer, "container" | "openedAtMs">): Parcel | undefined {
    return this.#entries.get(nameOf(owner, "outputs"))?.parcel;
  }

  add({ application, user, openedAtMs, container }: OwnedContainer, kind: Parcel["kind"], path: string): Parcel {
    const parcel = { owner: { application, user, openedAtMs, container }, kind, path, madeAtMs: Date.now() };
    const file = join(this.#options.folder, `${nameOf(parcel.owner, kind)}.json`);
    try {
      writeFileSync(file, JSON.stringify(parcel), { flush: kind === "outputs" });
    } catch (error) {
      this.#options.log.warn(
        { err: error },
        `cannot note a container's ${kind}, so a restart would forget to send them`,
      );
    }
    this.#track(parcel);
    return parcel;
  }

  /** Gives up the parcels of those owners. One that is on its way is the gateway's to refuse. */
  discard(isUnwanted: (owner: OwnedContainer) => boolean): void {
    for (const { parcel } of this.#entries.values()) if (isUnwanted(parcel.owner)) this.#drop(parcel);
  }

  /** Tries now, or joins the try that is under way. If it rejects, the parcel is tried again later. */
  async send({ owner, kind }: Parcel): Promise<void> {
    const entry = this.#entries.get(nameOf(owner, kind));
    if (!entry) return;
    entry.sending ??= this.#transfer(entry).finally(() => {
      entry.sending = null;
    });
    return entry.sending;
  }

  /** Sends what is due, and stops at the first sign that the gateway is away. */
  async flush(): Promise<void> {
    const { gateway, logs, log } = this.#options;
    let reachable = gateway !== null;
    for (const { parcel, sending, dueAtMs } of this.#entries.values()) {
      if (this.#closing.signal.aborted) return;
      if (sending) continue;
      if (parcel.madeAtMs < Date.now() - logs.limits.retentionMs) this.#drop(parcel);
      else if (reachable && dueAtMs <= performance.now()) {
        await this.send(parcel).catch((error: unknown) => {
          if (error instanceof Refusal) return;
          if (!this.#isGatewayAway) log.warn({ cause: errorText(error) }, "cannot send outputs and logs; trying again");
          this.#isGatewayAway = true;
          reachable = false;
        });
      }
    }
  }

  close(): void {
    this.#closing.abort();
    if (this.#timer) clearTimeout(this.#timer);
  }

  async #transfer(entry: Entry): Promise<void> {
    const { gateway, logs } = this.#options;
    const { parcel } = entry;
    if (!gateway) throw new Refusal(0, "this node was started without --gateway-url");
    const content = parcel.kind === "outputs" ? archiveAt(parcel.path) : logsAt(parcel.path, logs);
    try {
      if (content) await gateway.send(parcel.owner, parcel.kind, content, this.#closing.signal);
    } catch (error) {
      if (error instanceof Refusal) entry.dueAtMs = performance.now() + backOffMs(refusalBackOff, entry.refusals++);
      // To the back, so that one which always fails does not hold up the rest.
      const name = nameOf(parcel.owner, parcel.kind);
      if (!(error instanceof Refusal) && this.#entries.delete(name)) this.#entries.set(name, entry);
      throw error;
    }
    this.#isGatewayAway = false;
    this.#drop(parcel);
  }

  #track(parcel: Parcel): void {
    this.#entries.set(nameOf(parcel.owner, parcel.kind), { parcel, sending: null, refusals: 0, dueAtMs: 0 });
    this.#schedule();
  }

  #drop({ owner, kind, path }: Parcel): void {
    this.#entries.delete(nameOf(owner, kind));
    rmSync(join(this.#options.folder, `${nameOf(owner, kind)}.json`), { force: true });
    if (kind === "outputs") rmSync(path, { force: true });
  }

  #schedule(): void {
    if (this.#entries.size === 0 || this.#closing.signal.aborted) return;
    this.#timer ??= setTimeout(async () => {
      await this.flush().catch((error: unknown) => this.#options.log.warn({ err: error }, "the outbox failed"));
      this.#timer = null;
      this.#schedule();
    }, roundMs);
  }
}

function nameOf({ openedAtMs, container }: Pick<OwnedContainer, "container" | "openedAtMs">, kind: string): string {
  return `${openedAtMs}-${container}-${kind}`;
}

function archiveAt(path: string): Content | null {
  const bytes = sizeOf(path);
  return bytes === 0 ? null : { bytes, chunks: rangeOf(path, { offset: 0, bytes }) };
}

/** Null if the node no longer has them. */
function logsAt(path: string, logs: OutboxOptions["logs"]): Content | null {
  const streams = keptStreams.map((name) => {
    const file = `${path}.${name}`;
    const { start, end } = logs.extentOf(file);
    const bytes = Math.min(end - start, logs.limits.streamBytes, limits.keptLogBytes);
    return { file, offset: end - bytes, bytes };
  });
  async function* chunks(): AsyncIterable<Buffer> {
    yield encodeKeptLogsHeader(streams);
    for (const stream of streams) {
      let unreadBytes = stream.bytes;
      for await (const chunk of rangeOf(stream.file, stream)) {
        unreadBytes -= chunk.length;
        // What the node drops meanwhile reads as zeros.
        if (logs.extentOf(stream.file).start > stream.offset) break;
        yield chunk;
      }
      if (unreadBytes > 0 || logs.extentOf(stream.file).start > stream.offset) throw new Error("the log was trimmed");
    }
  }
  const bytes = streams.reduce((sum, stream) => sum + stream.bytes, 0);
  return bytes === 0 ? null : { bytes: keptLogsHeaderBytes + bytes, chunks: chunks() };
}

async function* rangeOf(path: string, { offset, bytes }: KeptStream): AsyncIterable<Buffer> {
  if (bytes > 0) yield* createReadStream(path, { start: offset, end: offset + bytes - 1 });
}
