import { randomUUID } from "node:crypto";
import { Socket } from "node:net";
import { setImmediate } from "node:timers/promises";
import type { ContainerView } from "../../api/types.js";
import { defer } from "../../client/deferred.js";
import { HeddleError } from "../../client/errors.js";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import type { Terminal } from "../../core/messages.generated.js";
import { retry } from "../../lifecycle/retry.js";
import type { Cluster } from "../cluster/connection.js";
import { nameOf } from "../jobs/container-output.js";
import type { RunFlags } from "../jobs/run-flags.js";
import { InputTape, type TapeReader } from "./input-tape.js";
import { type InputFlags, passesInput } from "./standard-input.js";

const retryMs = 500;

/** What `heddle run` has for its containers to read. */
export interface Input {
  readonly tape: InputTape;
  readonly terminal: Terminal | null;
}

/** Null if there is none. */
export async function openInput(flags: InputFlags & RunFlags, count: number): Promise<Input | null> {
  if (flags.detach) {
    if (flags.interactive || flags.tty) throw new InputError("-i and -t do not go with --detach");
    return null;
  }
  if (flags.tty && count > 1) throw new InputError("-t needs one container; to enter one of many, use heddle exec");
  if (!passesInput(flags)) return null;
  const tape = new InputTape(process.stdin, limits.keptInputBytes);
  if (flags.tty) return { tape, terminal: (await import("./local-terminal.js")).localTerminal() };
  // Many programs hand down a pipe that they have closed. A turn of the event loop shows that.
  const reader = tape.join(0);
  const first = await Promise.race([tape.read(reader, 0), setImmediate().then(() => setImmediate())]);
  tape.leave(reader);
  // A pipe that stays open must not keep this process alive.
  if (process.stdin instanceof Socket) process.stdin.unref();
  return first === null ? null : { tape, terminal: null };
}

/** Copies this process's standard input to each container of `heddle run`, through cuts and restarts. */
export class ContainerInput {
  readonly #cluster: Cluster;
  readonly #terminal: Terminal | null;
  readonly #onFailure: (message: string) => void;
  readonly #use = randomUUID();
  readonly #feeds = new Map<number, AbortController>();
  readonly #tape: InputTape;
  #restoreTerminal: (() => void) | null = null;

  /** `onFailure`: a container can never get the rest of its input, and would wait for it for ever. */
  constructor(cluster: Cluster, { tape, terminal }: Input, onFailure: (message: string) => void) {
    this.#cluster = cluster;
    this.#tape = tape;
    this.#terminal = terminal;
    this.#onFailure = onFailure;
  }

  /** Takes every change of a container. */
  update(container: ContainerView): void {
    if (container.phase === "ENDED") {
      this.#feeds.get(container.id)?.abort();
      this.#feeds.delete(container.id);
      this.#giveTerminalBack();
    } else if (container.startedAtMs !== null && !this.#feeds.has(container.id)) {
      const feed = new AbortController();
      this.#feeds.set(container.id, feed);
      this.#feed(container, feed.signal).catch((error: Error) => {
        if (feed.signal.aborted) return;
        this.#giveTerminalBack();
        this.#onFailure(`cannot pass the input to ${nameOf(container)}: ${error.message}`);
      });
    }
  }

  close(): void {
    for (const feed of this.#feeds.values()) feed.abort();
    this.#giveTerminalBack();
    process.stdin.destroy();
  }

  async #feed(container: ContainerView, signal: AbortSignal): Promise<void> {
    const tape = this.#tape;
    // Keys that were typed for an earlier run must not be obeyed again.
    const first = this.#terminal ? tape.end : 0;
    const reader = tape.join(first);
    signal.addEventListener("abort", () => tape.leave(reader));
    // A pipe that nothing is ever written to costs no connection.
    if (!this.#terminal) await tape.read(reader, first);
    await retry(() => this.#connect(container, tape, reader, first, signal), {
      backOff: { firstDelayMs: retryMs, longestDelayMs: retryMs },
      // A container that is not found has just ended, or is about to be adopted by a new agent.
      isRetriable: (error) => error instanceof HeddleError && ["NODE_UNREACHABLE", "NOT_FOUND"].includes(error.reason),
      signal,
    });
    tape.leave(reader);
  }

  async #connect(
    { application, id }: ContainerView,
    tape: InputTape,
    reader: TapeReader,
    first: number,
    signal: AbortSignal,
  ): Promise<void> {
    signal.throwIfAborted();
    const given = defer<number>();
    const session = await this.#cluster.retry(
      (client) =>
        client.session(
          application,
          id,
          "input",
          { use: this.#use },
          {
            onMessage: (message) => message.type === "offset" && given.resolve(message.offset),
          },
        ),
      signal,
    );
    const cut = (): void => session.cut();
    signal.addEventListener("abort", cut);
    let isOpen = true;
    const send = async (): Promise<void> => {
      for (let offset = first + (await given.promise); isOpen; ) {
        const bytes = await tape.read(reader, offset);
        if (signal.aborted) return;
        if (bytes === null) return session.send({ type: "end" });
        if (!(await session.write(bytes))) return;
        offset += bytes.length;
      }
    };
    try {
      if (this.#terminal) {
        const { handOverTerminal } = await import("./local-terminal.js");
        if (!signal.aborted) this.#restoreTerminal = handOverTerminal(session, this.#terminal);
      }
      signal.throwIfAborted();
      const complete = await Promise.race([session.closed, send().then(() => session.closed)]);
      if (!complete) throw new HeddleError("NODE_UNREACHABLE", "the connection was cut");
    } finally {
      isOpen = false;
      signal.removeEventListener("abort", cut);
      session.cut();
      // Until the connection is back, Ctrl-C is this command's own again.
      if (!signal.aborted) this.#giveTerminalBack();
    }
  }

  #giveTerminalBack(): void {
    this.#restoreTerminal?.();
    this.#restoreTerminal = null;
  }
}
