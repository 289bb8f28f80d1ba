import { connect, isIP, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { InputError } from "../../../core/errors.js";
import { messageOf, RetriableError } from "./errors.js";
import { bearerOption, type Connection, createConnection, type Exchange, requests } from "./kafkajs.js";
import type { BearerSettings, KafkaOptions } from "./options.js";
import { fetchApi } from "./protocol.js";

/** For opening a connection, and for a request that the broker has no reason to hold. */
export const requestTimeoutMs = 10_000;

const quotaWarningIntervalMs = 10_000;

/** kafkajs reports a connection lost during the sign-in as a failed sign-in, with only the text to tell. */
const lostConnection = /Connection (error|timeout|closed)|Closed connection|Not connected/;

/**
 * One connection to each broker, opened when needed. A broker answers a connection's requests one at a time, so a
 * request that it holds, such as Fetch or JoinGroup, would block others. Whoever sends those has a pool of its own.
 */
export class ConnectionPool {
  readonly #options: KafkaOptions;
  readonly #open = new Map<string, BrokerConnection>();
  #closed = false;
  #warnedAtMs = -Infinity;

  constructor(options: KafkaOptions) {
    this.#options = options;
  }

  /** Sends one request and waits for its response. It does not retry. */
  async send<Response>(address: string, exchange: Exchange<Response>, timeoutMs = requestTimeoutMs): Promise<Response> {
    if (this.#closed) throw new Error("the bus is closed");
    let connection = this.#open.get(address);
    if (connection === undefined || connection.broken) {
      connection = new BrokerConnection(address, this.#options);
      this.#open.set(address, connection);
    }
    const response = await connection.send(exchange, timeoutMs);
    const { throttledMs } = connection;
    if (throttledMs > 0 && performance.now() - this.#warnedAtMs > quotaWarningIntervalMs) {
      this.#warnedAtMs = performance.now();
      const details = { broker: address, request: exchange.request.apiName, throttledMs };
      this.#options.log?.warn(details, "a quota of Kafka's is holding this service back");
    }
    return response;
  }

  /** Fails what is in flight to one broker, as if the connection had been lost. */
  disconnect(address: string, reason: string): void {
    this.#open.get(address)?.disconnect(reason);
  }

  /** Fails the requests in flight at once, where kafkajs would wait for their answers. */
  close(): void {
    this.#closed = true;
    for (const connection of this.#open.values()) connection.disconnect("closed");
    this.#open.clear();
  }
}

/**
 * It is never reopened once broken, so a request of a failed attempt cannot reach the broker after those of the retry.
 */
class BrokerConnection {
  readonly #address: string;
  readonly #connection: Connection;
  readonly #opened: Promise<void>;
  #socket: Socket | null = null;

  constructor(address: string, { tls, sasl, role }: KafkaOptions) {
    const colon = address.lastIndexOf(":");
    const host = address.slice(0, colon).replace(/^\[(.*)\]$/, "$1");
    const port = Number(address.slice(colon + 1));
    this.#address = address;
    this.#connection = createConnection({
      host,
      port,
      clientId: role === undefined ? "heddle" : `heddle-${role}`,
      // A copy, because kafkajs writes to it.
      sasl: sasl?.mechanism === "oauthbearer" ? this.#bearer(sasl) : sasl ? { ...sasl } : null,
      connectionTimeout: requestTimeoutMs,
      socketFactory: ({ onConnect }) => {
        const socket = tls
          ? connectTls({ host, port, servername: isIP(host) ? undefined : host, ...tls }, onConnect)
          : connect({ host, port }, onConnect);
        this.#socket = socket.setNoDelay(true).setKeepAlive(true, 60_000);
        return socket;
      },
    });
    this.#opened = this.#handshake();
  }

  get broken(): boolean {
    return this.#socket === null || this.#socket.destroyed || this.#socket.readableEnded;
  }

  /** How much longer the broker has asked this connection to send nothing. */
  get throttledMs(): number {
    return Math.max(0, this.#connection.requestQueue.throttledUntil - Date.now());
  }

  async send<Response>(exchange: Exchange<Response>, timeoutMs: number): Promise<Response> {
    const giveUp = (): void => this.disconnect(`no answer in ${timeoutMs / 1000} s`);
    const deadline = setTimeout(giveUp, this.throttledMs + timeoutMs);
    try {
      await this.#opened;
      return await this.#connection.send(exchange);
    } catch (error) {
      throw this.#explain(error);
    } finally {
      clearTimeout(deadline);
    }
  }

  /** kafkajs answers a socket's error by failing whatever waits on the connection. */
  disconnect(reason: string): void {
    this.#socket?.destroy(new Error(reason));
    this.#connection.requestQueue.destroy();
  }

  #bearer({ token, extensions = {} }: BearerSettings): object {
    return bearerOption(async (send) => {
      try {
        const pairs = Object.entries({ auth: `Bearer ${await token()}`, ...extensions });
        const refusal = await send(`n,,\x01${pairs.map(([key, value]) => `${key}=${value}\x01`).join("")}\x01`);
        if (refusal !== "")
          throw new InputError(`cannot sign in to ${this.#address}: it refuses the token: ${refusal}`);
      } catch (error) {
        this.disconnect("not signed in");
        throw error;
      }
    });
  }

  async #handshake(): Promise<void> {
    try {
      await this.#connection.connect();
      const { apiVersions } = await this.#connection.send(requests.apiVersions(null));
      const versions = Object.fromEntries(apiVersions.map((range) => [range.apiKey, range]));
      if ((versions[fetchApi.apiKey]?.maxVersion ?? 0) < fetchApi.apiVersion) {
        throw new InputError(`the broker at ${this.#address} is too old: Heddle needs Kafka 3.1 or later`);
      }
      this.#connection.setVersions(versions);
      this.#connection.setSupportAuthenticationProtocol(true);
    } catch (error) {
      this.disconnect("could not be opened");
      throw error;
    }
  }

  #explain(error: unknown): unknown {
    const message = messageOf(error);
    const distrusted = this.#socket !== null && "authorizationError" in this.#socket && this.#socket.authorizationError;
    if (distrusted) return new InputError(`the certificate of ${this.#address} is not trusted: ${message}`);
    if (lostConnection.test(message)) {
      this.disconnect("lost");
      return new RetriableError(`${this.#address}: ${message}`);
    }
    if (error instanceof Error && /SASL/.test(`${error.name} ${"type" in error ? error.type : ""}`)) {
      this.disconnect("not signed in");
      return new InputError(`cannot sign in to ${this.#address}: ${message}`);
    }
    return error;
  }
}
