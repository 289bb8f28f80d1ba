import { Agent, type IncomingHttpHeaders, type IncomingMessage, request } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import type { WebSocket } from "ws";
import { InputError } from "../core/errors.js";
import { HeddleError } from "./errors.js";

export interface Endpoint {
  readonly url: string;
  /** A function is asked before each call, so that a token can be renewed. */
  readonly token: string | (() => Promise<string>);
  /** PEM certificates to trust instead of the system's. */
  readonly ca?: string | Buffer;
}

export interface HttpCall {
  readonly method: "GET" | "POST" | "PUT" | "DELETE";
  readonly path: string;
  readonly query?: object;
  /** Sent as JSON, unless it is text already. */
  readonly body?: object | string;
  /** In place of `body`: a file, which is sent as it is read. */
  readonly content?: { readonly bytes: number; readonly chunks: AsyncIterable<Uint8Array> };
  /** The longest silence of the server, or 0 for no limit. */
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

/** Without a token, it can call the routes that need none. */
type PeerEndpoint = Omit<Endpoint, "token"> & { readonly token: Endpoint["token"] | null };

/** One server, over kept-alive connections. It uses node:http, which loads far faster than fetch. */
export class HttpPeer {
  readonly #base: URL;
  readonly #endpoint: PeerEndpoint;
  #agent: Agent | null = null;

  constructor(endpoint: PeerEndpoint) {
    this.#base = serverUrl(endpoint.url);
    this.#endpoint = endpoint;
    if (typeof endpoint.token === "string") bearer(endpoint.token);
  }

  /** The JSON of a success, or of a committer's answer whatever its status. Anything else throws a `HeddleError`. */
  async json<T>(call: HttpCall): Promise<T> {
    return (await this.#read(await this.#send(call), call)) as T;
  }

  async stream(call: HttpCall): Promise<{ headers: IncomingHttpHeaders; chunks: AsyncIterableIterator<Buffer> }> {
    const response = await this.#send(call);
    if (response.statusCode !== 200) await this.#read(response, call);
    return { headers: response.headers, chunks: this.#chunks(response, call) };
  }

  /** `adopt` gets the socket before it opens. The library is loaded only here, so that other calls start no later. */
  async webSocket<T>(call: HttpCall, adopt: (socket: WebSocket) => T): Promise<T> {
    const { WebSocket } = await import("ws");
    const options = { headers: await this.#credentials(), ca: this.#endpoint.ca, handshakeTimeout: 30_000 };
    const socket = new WebSocket(new URL(this.#pathOf(call), this.#base), { ...options, perMessageDeflate: false });
    const adopted = adopt(socket);
    return new Promise((resolve, reject) => {
      socket.once("open", () => resolve(adopted)).on("error", (error) => reject(this.#unreachable(error, call)));
      socket.once("unexpected-response", (_request, response) => {
        void this.#read(response, call)
          .catch(reject)
          .finally(() => socket.terminate());
      });
    });
  }

  close(): void {
    this.#agent?.destroy();
  }

  async #credentials(): Promise<{ authorization?: string }> {
    const { token } = this.#endpoint;
    return token === null ? {} : { authorization: bearer(typeof token === "string" ? token : await token()) };
  }

  #pathOf({ path, query = {} }: HttpCall): string {
    const pairs = Object.entries(query).flatMap(([name, value]) =>
      value === undefined ? [] : [`${name}=${encodeURIComponent(value)}`],
    );
    return `${this.#base.pathname.replace(/\/+$/, "")}${path}${pairs.length > 0 ? `?${pairs.join("&")}` : ""}`;
  }

  async #send(call: HttpCall): Promise<IncomingMessage> {
    const { ca } = this.#endpoint;
    const credentials = await this.#credentials();
    // With a timeout of its own, the agent heeds the server's hint and drops an idle connection before the server does.
    const pooling = { keepAlive: true, timeout: 60_000 };
    const secure = this.#base.protocol === "https:" && !this.#agent ? await import("node:https") : null;
    this.#agent ??= secure ? new secure.Agent({ ...pooling, ca }) : new Agent(pooling);
    const body = typeof call.body === "object" ? JSON.stringify(call.body) : call.body;
    const type = typeof call.body === "object" ? "application/json" : "application/yaml";
    const options = {
      method: call.method,
      path: this.#pathOf(call),
      headers: {
        ...credentials,
        ...(body && { "content-type": type }),
        ...(call.content && { "content-length": call.content.bytes }),
      },
      agent: this.#agent,
      signal: call.signal,
    };
    return new Promise((resolve, reject) => {
      const outgoing = request(this.#base, options, resolve);
      const timeoutMs = call.timeoutMs ?? 30_000;
      outgoing.setTimeout(timeoutMs, () => timeoutMs > 0 && outgoing.destroy(new Error("it did not answer in time")));
      outgoing.on("error", (error) => reject(this.#unreachable(error, call)));
      if (!call.content) return void outgoing.end(body);
      // A refusal can come before the content has been sent, whose rest is then of no use.
      outgoing.once("response", (response) => response.once("end", () => outgoing.writableEnded || outgoing.destroy()));
      const content = Readable.from(call.content.chunks, { objectMode: false });
      content.on("error", (error) => {
        reject(error);
        outgoing.destroy();
      });
      content.pipe(outgoing).once("close", () => content.destroy());
    });
  }

  async *#chunks(response: IncomingMessage, call: HttpCall): AsyncIterableIterator<Buffer> {
    try {
      yield* response;
    } catch (error) {
      throw this.#unreachable(error, call);
    }
  }

  async #read(response: IncomingMessage, call: HttpCall): Promise<unknown> {
    const status = response.statusCode ?? 0;
    const body = await text(response).catch((error) => Promise.reject(this.#unreachable(error, call)));
    const value = response.headers["content-type"]?.includes("json") ? JSON.parse(body) : null;
    if (value && (status < 300 || "type" in value)) return value;
    if (typeof value?.reason === "string") throw new HeddleError(value.reason, value.message);
    // A load balancer in front of a gateway that is away answers in its own words.
    const reason = status >= 502 && status <= 504 ? "UNAVAILABLE" : "NOT_HEDDLE";
    throw new HeddleError(reason, `${this.#base.origin} answered with status ${status}, and not as Heddle does`);
  }

  #unreachable(error: unknown, { signal }: HttpCall): unknown {
    if (signal?.aborted) return signal.reason;
    const { code = "", message } = error as NodeJS.ErrnoException;
    const reason = /CERT|SSL|TLS|EPROTO|UNABLE_TO/.test(code) ? "TLS" : "UNREACHABLE";
    return new HeddleError(reason, `cannot reach ${this.#base.origin}: ${message || code}`, { cause: error });
  }
}

export function serverUrl(text: string): URL {
  const url = text.trim();
  if (/^https?:\/\//i.test(url) && URL.canParse(url)) return new URL(url);
  throw new InputError(`${JSON.stringify(url)} is not an address such as http://127.0.0.1:7400`);
}

function bearer(token: string): string {
  if (!/^[\x21-\x7e]+$/.test(token.trim())) throw new InputError("the token is empty, or is not one word");
  return `Bearer ${token.trim()}`;
}

export function applicationPath(application: string): string {
  return `/v1/applications/${encodeURIComponent(application)}`;
}
