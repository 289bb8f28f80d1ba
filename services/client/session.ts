import type { WebSocket } from "ws";
import type { ClientMessage, ServerMessage } from "../api/types.js";
import { defer } from "./deferred.js";

/** Keeps proxies from closing a quiet session, and finds a gateway that has vanished. */
const pingMs = 20_000;
const frameBytes = 64 * 1024;

export interface SessionListener {
  /** Nothing more is read until it resolves. Channel 2 is a command's standard error. */
  onBytes?(bytes: Buffer, channel: number): Promise<void>;
  onMessage(message: ServerMessage): void;
}

/** The caller's end of a WebSocket into a container. api/sessions.ts has the protocol. */
export class Session {
  /** Resolves when it is over and all that came has been handled: with true if it was closed in order, and not cut. */
  readonly closed: Promise<boolean>;
  readonly #socket: WebSocket;

  /** Takes the socket before it has opened, so that no frame is missed. */
  constructor(socket: WebSocket, listener: SessionListener) {
    this.#socket = socket;
    const closed = defer<boolean>();
    this.closed = closed.promise;
    let queue: Promise<unknown> = Promise.resolve();
    let queued = 0;
    socket.on("message", (data: Buffer, isBinary) => {
      queued++;
      socket.pause();
      queue = queue
        .then(() =>
          isBinary ? listener.onBytes?.(data.subarray(1), data[0] ?? 1) : listener.onMessage(JSON.parse(`${data}`)),
        )
        .catch(() => socket.terminate())
        .then(() => --queued === 0 && socket.resume());
    });
    const timer = setInterval(() => socket.readyState === socket.OPEN && socket.ping(), pingMs).unref();
    socket.once("close", (code) => {
      clearInterval(timer);
      void queue.then(() => closed.resolve(code === 1000));
    });
  }

  /** Resolves once the network has taken the bytes: with false if the session is over. */
  async write(bytes: Buffer): Promise<boolean> {
    for (let start = 0; start < bytes.length; start += frameBytes) {
      const frame = bytes.subarray(start, start + frameBytes);
      if (await new Promise((resolve) => this.#socket.send(frame, resolve))) return false;
    }
    return true;
  }

  /** Sends all of the source, and then its end. */
  async copy(source: AsyncIterable<Buffer>): Promise<void> {
    for await (const chunk of source) if (!(await this.write(chunk))) return;
    this.send({ type: "end" });
  }

  send(message: ClientMessage): void {
    this.#socket.send(JSON.stringify(message));
  }

  cut(): void {
    this.#socket.terminate();
  }
}
