import { setImmediate } from "node:timers/promises";
import type { PollResult } from "../api/types.js";
import { InputError } from "../core/errors.js";
import type { Answer, CallBody, KeepAlive, Submit } from "../core/messages.generated.js";
import { retry } from "../lifecycle/retry.js";
import type { AllocateResult } from "../master-protocol/master-service.js";
import type { Connection, Inbox, Link } from "./connection.js";
import { HeddleError, isRetriable } from "./errors.js";
import { applicationPath, type Endpoint, type HttpCall, HttpPeer } from "./http.js";

export interface HttpConnectionOptions extends Omit<Endpoint, "url"> {
  /** Gateways or proxies. A master stays with one until it fails, and then tries the next. */
  readonly url: string | readonly string[];
}

const pollWaitMs = 5_000;
/** Longer than a server waits for the bus and the committer. */
const silenceMs = 25_000;
const longestPauseMs = 2_000;

export function connectHttp(options: HttpConnectionOptions): Connection {
  const peers = [options.url].flat().map((url) => new HttpPeer({ ...options, url }));
  if (peers.length === 0) throw new InputError("a connection needs at least one address");
  const inboxes = new Set<Inbox>();
  return {
    link(application, inbox) {
      inboxes.add(inbox);
      return new HttpLink(peers, application, inbox, () => inboxes.delete(inbox));
    },
    async close() {
      for (const inbox of inboxes) inbox.fail(new HeddleError("DETACHED", "the connection was closed"));
      for (const peer of peers) peer.close();
    },
  };
}

/** In a container: the node's proxy, and then any gateways. Either variable may list addresses, joined by commas. */
export function connectFromEnvironment(environment: NodeJS.ProcessEnv): Connection {
  const url = `${environment.HEDDLE_MASTER_URL ?? ""},${environment.HEDDLE_URL ?? ""}`.split(/[\s,]+/).filter(Boolean);
  const token = environment.HEDDLE_MASTER_TOKEN || environment.HEDDLE_TOKEN;
  if (url.length > 0 && token) return connectHttp({ url, token });
  throw new InputError("outside a container, a master needs a connection, or HEDDLE_URL and HEDDLE_TOKEN");
}

type Posted = Exclude<CallBody, KeepAlive | Submit>;

/**
 * Posts one call at a time, so that none overtakes another, and waits only until the bus has each. The committer's
 * answers and the notices come through a long poll, which also does the work of keep-alives.
 */
class HttpLink implements Link {
  readonly #peers: readonly HttpPeer[];
  readonly #path: string;
  readonly #inbox: Inbox;
  readonly #closing = new AbortController();
  readonly #onClose: () => void;
  /** By rising `rankOf`. */
  readonly #queue: Posted[] = [];
  #current = 0;
  #posting: { readonly call: Posted; readonly done: Promise<unknown> } | null = null;
  #polling = false;

  constructor(peers: readonly HttpPeer[], application: string, inbox: Inbox, onClose: () => void) {
    this.#peers = peers;
    this.#path = applicationPath(application);
    this.#inbox = inbox;
    this.#onClose = onClose;
  }

  send(call: CallBody): void {
    if (call.type === "KeepAlive" || call.type === "Submit" || call === this.#posting?.call) return;
    const before = this.#queue.findLastIndex((other) => rankOf(other) <= rankOf(call));
    if (this.#queue[before] !== call) this.#queue.splice(before + 1, 0, call);
    this.#postNext();
  }

  close(): void {
    this.#closing.abort();
    this.#onClose();
  }

  #postNext(): void {
    const call = this.#posting || this.#closing.signal.aborted ? undefined : this.#queue.shift();
    if (!call) return;
    const done = this.#post(call).catch((error: unknown) => this.#fail(error));
    this.#posting = { call, done };
    void done.then(() => {
      this.#posting = null;
      this.#postNext();
    });
  }

  async #post(call: Posted): Promise<void> {
    const path = `${this.#path}/${call.type.toLowerCase()}`;
    const query = call.type === "Allocate" ? { waitMs: 0 } : {};
    let result: Answer | AllocateResult;
    try {
      result = await this.#call({ method: "POST", path, query, body: call });
    } catch (error) {
      if (!(error instanceof HeddleError) || (error.reason !== "INVALID" && error.reason !== "TOO_LARGE")) throw error;
      return this.#inbox.unsendable(call, error);
    }
    if ("localGrants" in result) this.#inbox.local(result.sequence, result);
    if (result.type !== "Forwarded") this.#inbox.receive({ answers: [result], after: 0, notices: [] });
    if (!this.#polling && this.#inbox.cursor().attempt > 0) this.#poll().catch((error: unknown) => this.#fail(error));
  }

  async #poll(): Promise<void> {
    this.#polling = true;
    while (!this.#closing.signal.aborted) {
      // Lets the master's code handle what has come, so that this poll acknowledges it.
      await setImmediate();
      const query = { ...this.#inbox.cursor(), waitMs: pollWaitMs };
      const result = await this.#call<PollResult>({ method: "GET", path: `${this.#path}/notices`, query });
      // The committer's answer settles a call, so the proxy's word on it must be heard first.
      const posting = this.#posting;
      if (
        posting &&
        result.answers.some((answer) => "sequence" in answer && answer.sequence === rankOf(posting.call))
      ) {
        await posting.done;
      }
      this.#inbox.receive(result);
    }
  }

  /** Tries the servers in turn until one answers, and backs off after each round in which none did. */
  #call<T>(call: HttpCall): Promise<T> {
    const { signal } = this.#closing;
    const round = async (serversLeft: number): Promise<T> => {
      const index = this.#current;
      try {
        return await (this.#peers[index] as HttpPeer).json<T>({ ...call, signal, timeoutMs: silenceMs });
      } catch (error) {
        if (!isRetriable(error)) throw error;
        this.#inbox.trouble(error);
        if (this.#current === index) this.#current = (index + 1) % this.#peers.length;
        if (serversLeft === 1) throw error;
        return round(serversLeft - 1);
      }
    };
    const backOff = { firstDelayMs: 100, longestDelayMs: longestPauseMs, jitter: true };
    return retry(() => round(this.#peers.length), { backOff, isRetriable, signal });
  }

  #fail(error: unknown): void {
    if (this.#closing.signal.aborted) return;
    this.#inbox.fail(error instanceof HeddleError ? error : new HeddleError("INTERNAL", String(error)));
  }
}

function rankOf(call: Posted): number {
  if (call.type === "Allocate") return call.sequence;
  return call.type === "Register" ? -1 : Number.POSITIVE_INFINITY;
}
