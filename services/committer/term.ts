import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { Bus, Incoming, Subscription } from "../platform/bus/bus.js";
import { createLifetime } from "../platform/bus/lifetime.js";
import { errorText } from "../platform/store/error-text.js";
import type { Store, StoredBatch } from "../platform/store/store.js";
import type { Leader, Now } from "./leader.js";
import { probeIntervalMs } from "./settings.js";

/** Input is left on the bus while this much waits for the store or for the bus. */
const mostBatchesWaiting = 8;
const mostBytesUnsent = 16 * 1024 * 1024;
/** A long fetch is decided in slices, so that allocators and masters can start on the first while the rest is decided. */
const messagesPerSlice = 1_000;
const longestRetryMs = 1_000;

export function now(): Now {
  return { wallMs: Date.now(), elapsedMs: performance.now() };
}

export interface TermOptions {
  readonly leader: Leader;
  readonly bus: Bus;
  readonly store: Store;
  readonly log: Logger;
}

/** The I/O around one `Leader`. */
export class Term {
  readonly #options: TermOptions;
  readonly #lifetime = createLifetime();
  /** Resolves when the store has refused an append, or after `end`. */
  readonly done = this.#lifetime.done;
  #over = false;
  #input: Subscription | null = null;
  #writing: Promise<void> | null = null;
  #sending: Promise<void> = Promise.resolve();
  #unsentBytes = 0;
  #timer: NodeJS.Timeout | undefined;
  #timerAtMs = Infinity;
  #probes: NodeJS.Timeout | undefined;

  constructor(options: TermOptions) {
    this.#options = options;
    void this.#begin().catch((error) => this.#fail(error));
  }

  /** Whether it has claimed the log and reads its input. */
  get leading(): boolean {
    return this.#input !== null && !this.#over;
  }

  /** Takes no more input, and finishes what is decided if that can be done in time. Otherwise the next leader will. */
  async end(patienceMs: number): Promise<void> {
    await this.#stopInput();
    const flushed = async (): Promise<void> => {
      await this.#writing;
      await this.#sending;
    };
    const timeout = new AbortController();
    await Promise.race([flushed(), sleep(patienceMs, null, { signal: timeout.signal }).catch(() => {})]);
    timeout.abort();
    this.#over = true;
    this.#lifetime.finish();
  }

  async #begin(): Promise<void> {
    const { leader, bus, log } = this.#options;
    const claim = leader.nextAppend();
    if (claim === null || !(await this.#append(claim))) return;
    // Nothing is published before the inputs are read, or a proposal that answers the new epoch could be missed.
    const input = await bus.read(leader.sources, (messages) => this.#receive(messages));
    if (this.#over) return input.close();
    this.#input = input;
    input.done.catch((error) => this.#fail(error));
    log.info({ epoch: leader.state.epoch, revision: leader.state.revision }, "leading");
    this.#probes = setInterval(() => this.#unlessBehind(() => leader.probe(now())), probeIntervalMs);
    this.#unlessBehind(() => leader.tick(now()));
  }

  async #receive(messages: readonly Incoming[]): Promise<void> {
    for (let from = 0; from < messages.length; from += messagesPerSlice) {
      if (from > 0) await setImmediate();
      while (this.#behind && !this.#over) await (this.#writing ?? this.#sending);
      if (this.#over) return;
      this.#options.leader.receive(messages.slice(from, from + messagesPerSlice), now());
      this.#advance();
    }
  }

  get #behind(): boolean {
    return this.#options.leader.backlog > mostBatchesWaiting || this.#unsentBytes > mostBytesUnsent;
  }

  /** A step that is passed over is made up for after the next probe. */
  #unlessBehind(step: () => void): void {
    if (this.#over || this.#behind) return;
    try {
      step();
      this.#advance();
    } catch (error) {
      this.#fail(error);
    }
  }

  #advance(): void {
    const { leader } = this.#options;
    this.#writing ??= this.#write()
      .catch((error) => this.#fail(error))
      .finally(() => {
        this.#writing = null;
        if (!this.#over && leader.nextAppend() !== null) this.#advance();
        else this.#publish();
      });
    // A timer that is set too early costs one empty tick, and is much cheaper than setting one for each input.
    const { wakeAtMs } = leader;
    if (wakeAtMs >= this.#timerAtMs) return;
    clearTimeout(this.#timer);
    const delayMs = Math.min(Math.ceil(wakeAtMs - performance.now()), 60_000);
    this.#timerAtMs = performance.now() + delayMs;
    this.#timer = setTimeout(() => {
      this.#timerAtMs = Infinity;
      if (this.#input !== null) this.#unlessBehind(() => leader.tick(now()));
    }, delayMs);
  }

  async #write(): Promise<void> {
    const { leader } = this.#options;
    for (let batch = leader.nextAppend(); batch !== null; batch = leader.nextAppend()) {
      if (!(await this.#append(batch))) return;
      this.#publish();
      // An append to SQLite never yields, and both the output and the next input need the event loop.
      await setImmediate();
    }
  }

  /** An unknown outcome is settled by repeating the very same append. */
  async #append(batch: StoredBatch): Promise<boolean> {
    const { store, leader, log } = this.#options;
    for (let failures = 0; !this.#over; failures++) {
      const outcome = await store.append(batch).catch(async (error) => {
        if (failures % 30 === 0) log.warn({ cause: errorText(error) }, "cannot append to the store; trying again");
        await sleep(Math.min(20 * 2 ** failures, longestRetryMs));
      });
      if (outcome === "appended") {
        leader.appended();
        return true;
      }
      if (outcome === "conflict") {
        log.warn({ revision: batch.revision }, "another committer has appended to the log");
        this.#over = true;
        await this.#stopInput();
        this.#lifetime.finish();
      }
    }
    return false;
  }

  #publish(): void {
    const { leader, bus } = this.#options;
    const output = this.#over ? null : leader.takeOutput();
    if (output === null) return;
    const bytes = output.messages.reduce((sum, { value }) => sum + value.length, 0);
    this.#unsentBytes += bytes;
    this.#sending = Promise.all([this.#sending, bus.send(output.messages)]).then(
      () => {
        this.#unsentBytes -= bytes;
        if (!this.#over) leader.published(output.revision);
      },
      (error) => this.#fail(error),
    );
  }

  async #stopInput(): Promise<void> {
    const input = this.#input;
    this.#input = null;
    clearInterval(this.#probes);
    clearTimeout(this.#timer);
    this.#timerAtMs = -Infinity;
    await input?.close();
  }

  #fail(error: unknown): void {
    if (this.#over) return;
    this.#over = true;
    this.#lifetime.fail(error);
    void this.#stopInput();
  }
}
