import type { Announcement, Batch } from "../../core/messages.generated.js";
import { type Clock, systemClock } from "../../lifecycle/clock.js";
import { outageBackOff, retry, warnOfOutage } from "../../lifecycle/retry.js";
import type { Telemetry } from "../../lifecycle/service.js";
import type { Bus, Incoming, Subscription } from "../bus/bus.js";
import { codecs, DecodeError } from "../codec/codecs.js";
import { type UnreadableReporter, unreadableReporter } from "../codec/unreadable.js";
import type { Store } from "../store/store.js";
import type { LogPosition, Offer } from "./chain.js";
import { isOutage, LogReader } from "./read.js";

/** Repeated batches come by the hundred after a failover, so the store is checked for a restore at most this often. */
const historyCheckMs = 1_000;

export interface FollowOptions extends Telemetry {
  readonly store: Store;
  readonly bus: Pick<Bus, "read">;
  readonly from: LogPosition;
  readonly clock?: Clock;
  /** Gets every batch after `from`, once and in order. If it throws, the subscription dies. */
  onBatch(batch: Batch, hash: Buffer): void;
  /** Only for announcements of the revision that the follower has reached. */
  onAnnouncement?(announcement: Announcement): void;
  /** Called after the first reading of the store, and after each later run of batches. */
  onCaughtUp?(): void;
  /** Gives up a start that is waiting for the store. After the start it silences the callbacks, as `close` does. */
  readonly signal?: AbortSignal;
}

export interface Following extends Subscription {
  /** Reads the store to its end, for one who cannot wait for Kafka. */
  catchUp(): Promise<void>;
}

/**
 * Resolves once the store is read to its end. From then on `events` is the quick way to each batch, and a gap or a
 * fork on it is resolved by reading the store. No callback comes after `close` is called.
 */
export async function followLog(options: FollowOptions): Promise<Following> {
  const follower = new Follower(options);
  // The long read comes first, so that the topic does not pile up behind it.
  await follower.catchUp();
  let start = (): void => {};
  const started = new Promise<void>((resolve) => {
    start = resolve;
  });
  // One at a time, and none after a failure.
  let last = started;
  const inTurn = (work: () => Promise<void>): Promise<void> => {
    last = last.then(work);
    return last;
  };
  const subscription = await options.bus.read([{ topic: "events", partition: 0, from: "end" }], (messages) =>
    inTurn(() => follower.receive(messages)),
  );
  const close = (): Promise<void> => {
    follower.stop();
    start();
    return subscription.close();
  };
  try {
    // A batch is appended before it is published, so this covers all that the subscription began too late for.
    await follower.catchUp();
    options.signal?.throwIfAborted();
    options.onCaughtUp?.();
  } catch (error) {
    await close();
    throw error;
  }
  start();
  return { done: subscription.done, close, catchUp: () => inTurn(() => follower.catchUp()) };
}

class Follower {
  readonly #options: FollowOptions;
  readonly #reader: LogReader;
  readonly #reportUnreadable: UnreadableReporter;
  readonly #clock: Clock;
  #closed = false;
  #checkedAtMs = Number.NEGATIVE_INFINITY;

  constructor(options: FollowOptions) {
    this.#options = options;
    this.#clock = options.clock ?? systemClock;
    this.#reader = new LogReader(options.store, options.from);
    this.#reportUnreadable = unreadableReporter(options);
  }

  get #stopped(): boolean {
    return this.#closed || this.#options.signal?.aborted === true;
  }

  stop(): void {
    this.#closed = true;
  }

  async receive(messages: readonly Incoming[]): Promise<void> {
    const { chain } = this.#reader;
    const before = chain.revision;
    // One reading of the store covers every batch that any of these messages can refer to.
    let askedStore = false;
    for (const message of messages) {
      if (this.#stopped) return;
      const item = this.#interpret(message);
      const standing = item.type === "announcement" ? compare(item.announcement.revision, chain.revision) : item.type;
      if (item.type === "next") this.#options.onBatch(item.batch, item.hash);
      else if (standing === "repeat") await this.#checkHistory();
      else if (standing !== "level" && !askedStore) {
        askedStore = true;
        await this.catchUp();
      }
      if (item.type === "announcement" && item.announcement.revision === chain.revision && !this.#stopped) {
        this.#options.onAnnouncement?.(item.announcement);
      }
    }
    if (chain.revision > before && !this.#stopped) this.#options.onCaughtUp?.();
  }

  async catchUp(): Promise<void> {
    let entries = this.#reader.readOn();
    const next = async (): ReturnType<typeof entries.next> => {
      try {
        return await entries.next();
      } catch (error) {
        entries = this.#reader.readOn();
        throw error;
      }
    };
    // `onBatch` is called outside the retries, so that its failure is never taken for an outage.
    for (let step = await this.#retry(next); step?.done === false && !this.#stopped; step = await this.#retry(next)) {
      this.#options.onBatch(step.value.batch, step.value.hash);
    }
  }

  #interpret(message: Incoming): Offer | { type: "announcement"; announcement: Announcement } {
    const { value } = message;
    try {
      if (codecs.Announcement.matches(value)) {
        return { type: "announcement", announcement: codecs.Announcement.decode(value) };
      }
      return this.#reader.chain.offer(value ?? Buffer.alloc(0));
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      this.#reportUnreadable(message, error);
      // If it was a batch in a schema not yet loaded, the store has both.
      return { type: "gap" };
    }
  }

  /** After a restore, the new leader's batches look like repeats. */
  async #checkHistory(): Promise<void> {
    if (this.#clock.elapsedMs() - this.#checkedAtMs < historyCheckMs) return;
    await this.#retry(() => this.#reader.checkHistory());
    this.#checkedAtMs = this.#clock.elapsedMs();
  }

  /** Repeats a read for as long as the store is down. Null once the follower is stopped. */
  #retry<T>(read: () => Promise<T>): Promise<T | null> {
    const { log } = this.#options;
    const attempt = async (earlierFailures: number): Promise<T | null> => {
      if (this.#stopped) return null;
      const result = await read();
      if (earlierFailures > 0) log.info("the store answers again");
      return result;
    };
    return retry(attempt, {
      backOff: outageBackOff,
      isRetriable: isOutage,
      onRetry: warnOfOutage(log, "cannot read the store"),
      clock: this.#clock,
    });
  }
}

function compare(announced: number, reached: number): "repeat" | "level" | "gap" {
  if (announced === reached) return "level";
  return announced < reached ? "repeat" : "gap";
}
