import type { FastifyReply } from "fastify";
import type { WebSocket } from "ws";
import { type ClientMessage, clientMessage, type ServerMessage } from "../../api/sessions.js";
import { limits } from "../../core/limits.js";
import { takeSocket } from "../../http/upgrades.js";

/** Keeps proxies from closing a quiet session, and finds a caller that has vanished. */
const pingMs = 20_000;
/** A caller answers a close only when it has read all before it, which behind a pager can take long. */
const closeTimeout = 3_600_000;
const policyViolation = 1008;

export interface Receiver {
  /** Nothing more is read until it resolves, so a slow container slows the caller. */
  write(bytes: Buffer): Promise<void>;
  end(): Promise<void> | void;
  resize?(size: Extract<ClientMessage, { type: "resize" }>): void;
}

/** The node's end of one WebSocket. api/sessions.ts has the protocol. */
export class Session {
  readonly #socket: WebSocket;
  readonly #closed = new AbortController();

  private constructor(socket: WebSocket) {
    this.#socket = socket;
    const timer = setInterval(() => socket.ping(), pingMs).unref();
    socket.on("error", () => socket.terminate());
    socket.once("close", () => {
      clearInterval(timer);
      this.#closed.abort();
    });
  }

  /** Null if the caller has gone, or has been told that its handshake is malformed. */
  static async accept(reply: FastifyReply): Promise<Session | null> {
    const { WebSocketServer } = await import("ws");
    const options = { noServer: true, clientTracking: false, maxPayload: limits.sessionFrameBytes, closeTimeout };
    const server = new WebSocketServer(options);
    let session: Session | null = null;
    // Without a `verifyClient` it calls back at once, or never.
    server.handleUpgrade(reply.request.raw, takeSocket(reply), Buffer.alloc(0), (socket) => {
      session = new Session(socket);
    });
    return session;
  }

  get closed(): AbortSignal {
    return this.#closed.signal;
  }

  receive(receiver: Receiver): void {
    let queue = Promise.resolve();
    let queued = 0;
    const inOrder = (step: () => Promise<void> | void): void => {
      queued++;
      this.#socket.pause();
      queue = queue
        .then(step)
        .catch(() => this.cut())
        .then(() => {
          if (--queued === 0) this.#socket.resume();
        });
    };
    this.#socket.on("message", (data: Buffer, isBinary) => {
      if (isBinary) return inOrder(() => receiver.write(data));
      const message = parse(data.toString());
      if (message?.type === "end") inOrder(() => receiver.end());
      else if (message) receiver.resize?.(message);
      else this.#socket.close(policyViolation, "a text frame must be an end or a resize");
    });
  }

  /** Resolves when the source has ended, or the session has. */
  async copy(source: AsyncIterable<Buffer>, channel: 1 | 2): Promise<void> {
    for await (const chunk of source) {
      const frame = Buffer.concat([Buffer.of(channel), chunk]);
      if (await new Promise((resolve) => this.#socket.send(frame, resolve))) return;
    }
  }

  send(message: ServerMessage): void {
    this.#socket.send(JSON.stringify(message));
  }

  /** After what has been sent. */
  close(): void {
    this.#socket.close(1000);
  }

  cut(): void {
    this.#socket.terminate();
  }
}

function parse(text: string): ClientMessage | null {
  try {
    return clientMessage.parse(JSON.parse(text));
  } catch {
    return null;
  }
}
