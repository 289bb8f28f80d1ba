import { randomUUID } from "node:crypto";
import { Counter } from "prom-client";
import type { State } from "../core/model/state.js";
import { type Clock, systemClock } from "../lifecycle/clock.js";
import { outageBackOff, retry, warnOfOutage } from "../lifecycle/retry.js";
import type { Service, Telemetry } from "../lifecycle/service.js";
import { type Bus, OffsetOutOfRangeError } from "../platform/bus/bus.js";
import { batchSchema } from "../platform/codec/batch.js";
import { codecs } from "../platform/codec/codecs.js";
import { type UnreadableReporter, unreadableReporter } from "../platform/codec/unreadable.js";
import { followLog } from "../platform/log/follow.js";
import { isOutage, readLog } from "../platform/log/read.js";
import { type LoadOptions, loadState } from "../platform/log/snapshots.js";
import { publishedRevision, unpublishedBatches } from "../platform/log/unpublished.js";
import type { Store } from "../platform/store/store.js";
import { Leader, type LeaderOptions } from "./leader.js";
import { LeaderWatch } from "./leader-watch.js";
import { observeCommitter } from "./metrics.js";
import { Replica } from "./replica.js";
import type { CommitterSettings } from "./settings.js";
import { nowOn, Term } from "./term.js";

/** How long a leader that steps down tries to finish what it has decided. */
const flushMs = 2_000;
/** For this long a committer remembers that it was replaced while it was alive. */
const remembersMs = 600_000;

const remedy =
  "If that was intended, run `heddle adopt-topics` with this store and these brokers, and start the committer again";

export interface CommitterOptions extends Telemetry {
  readonly bus: Bus;
  readonly store: Store;
  readonly name: string;
  readonly settings: CommitterSettings;
  /** Without it, calls in Confluent's framing are dead letters. */
  readonly callSchemas?: LeaderOptions["callSchemas"];
}

/** All that differs from one run to the next, besides the bus and the store. The fault simulation has its own. */
export interface CommitterEnvironment {
  readonly clock: Clock;
  /** A random UUID. */
  newId(): string;
  /** The state of a snapshot no later than `atMost`, or else the empty state. */
  loadState(store: Store, options: LoadOptions): Promise<State>;
  /** How much output may be unacknowledged by the bus. */
  readonly windowBytes?: number;
}

type Options = CommitterOptions & CommitterEnvironment;

export interface Committer extends Service {
  leading(): boolean;
}

/**
 * Follows the log as a standby, and takes the lead when the leader is gone. The bus and the store stay the caller's to
 * close.
 */
export async function startCommitter(
  given: CommitterOptions,
  environment: CommitterEnvironment = { clock: systemClock, newId: randomUUID, loadState },
): Promise<Committer> {
  const options = { ...given, ...environment };
  await options.store.keepSchema(codecs.Batch.fingerprint, batchSchema);
  return new RunningCommitter(options, await loadReplica(options));
}

class RunningCommitter implements Committer {
  readonly done: Promise<void>;
  readonly #options: Options;
  readonly #stopping = new AbortController();
  readonly #onEvent: ReturnType<typeof observeCommitter>;
  readonly #deadLetters: Counter;
  readonly #reportUnreadable: UnreadableReporter;
  #replica: Replica;
  #current: { readonly leader: Leader; readonly term: Term } | null = null;
  #following = false;
  /** When it was replaced as the leader, in elapsed time. */
  #replacedAtMs: number[] = [];

  constructor(options: Options, replica: Replica) {
    this.#options = options;
    this.#replica = replica;
    this.#onEvent = observeCommitter(options, () => ({
      now: nowOn(options.clock),
      state: this.#replica.state,
      leader: this.leading() ? (this.#current?.leader ?? null) : null,
    }));
    this.#reportUnreadable = unreadableReporter(options);
    this.#deadLetters = new Counter({
      name: "heddle_dead_letters_total",
      help: "Messages that could not be decoded.",
      labelNames: ["topic"],
      registers: [options.metrics],
    });
    this.done = this.#run().catch((error) => {
      if (error instanceof OffsetOutOfRangeError) throw new Error(`${error.message}. Input has been lost. ${remedy}`);
      if (error !== this.#stopping.signal.reason) throw error;
    });
  }

  ready(): boolean {
    return this.#following || this.#current?.term.ready === true;
  }

  leading(): boolean {
    return this.#current?.term.leading ?? false;
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.done.catch(() => {});
  }

  async #run(): Promise<void> {
    const { bus, store, clock } = this.#options;
    const { signal } = this.#stopping;
    const identity = await bus.identity();
    // There is nobody to wait for if none has ever led, or if the bus ends at this process.
    for (let vacant = identity === null || this.#replica.state.epoch === 0; ; vacant = false) {
      const goneEpoch = vacant || this.#replica.isVacant ? this.#replica.state.epoch : await this.#standBy();
      await this.#retryRead(() => catchUp(store, this.#replica));
      signal.throwIfAborted();
      // Another standby has been quicker, and a claim would only fence it.
      if (this.#replica.state.epoch !== goneEpoch) continue;
      await this.#lead(identity);
      // A leader's state is ahead of the log by whatever it could not append.
      this.#replica = await this.#retryRead(() => loadReplica(this.#options));
      const { state, isVacant } = this.#replica;
      if (state.epoch > goneEpoch + 1 && !isVacant) this.#replacedAtMs.push(clock.elapsedMs());
    }
  }

  /** Follows the log until its leader is gone, and returns that leader's epoch. */
  async #standBy(): Promise<number> {
    const { store, bus, clock, log, metrics, settings, newId } = this.#options;
    const { signal } = this.#stopping;
    const replica = this.#replica;
    const timesReplaced = (): number => {
      this.#replacedAtMs = this.#replacedAtMs.filter((atMs) => clock.elapsedMs() - atMs < remembersMs);
      return this.#replacedAtMs.length;
    };
    const watch = new LeaderWatch({ bus, clock, newId, replica, sessionMs: settings.sessionMs, timesReplaced });
    const read: Bus["read"] = (sources, follow) =>
      bus.read(sources, async (messages) => {
        await follow(messages);
        watch.hear(messages);
      });
    const follower = await followLog({
      store,
      bus: { read },
      clock,
      log,
      metrics,
      from: replica.state,
      signal,
      onBatch: (batch, hash) => replica.apply(batch, hash),
      onAnnouncement: (announcement) => replica.announce(announcement),
    });
    this.#following = true;
    try {
      watch.start();
      const closed = follower.done.then(() => Promise.reject(new Error("the bus is closed")));
      await this.#untilStopped(Promise.race([watch.gone, closed]));
      return watch.epoch;
    } finally {
      this.#following = false;
      watch.stop();
      await follower.close();
    }
  }

  async #lead(identity: string | null): Promise<void> {
    const { store, bus, clock, log, name, settings, newId, windowBytes } = this.#options;
    const replica = this.#replica;
    if (identity !== null && (replica.state.bus ?? identity) !== identity) {
      throw new Error(
        `the log was written from another Kafka cluster, or its input topics have been recreated. ${remedy}`,
      );
    }
    const unpublished = await this.#retryRead(() => unpublishedBatches(store, replica.published));
    const leader = new Leader(
      {
        replica,
        unpublished,
        name,
        settings,
        bus: identity,
        partitionCount: (topic) => bus.partitionCount(topic),
        newId,
        callSchemas: this.#options.callSchemas,
        onEvent: this.#onEvent,
        onDeadLetter: (message, error) => {
          this.#deadLetters.inc({ topic: message.topic });
          this.#reportUnreadable(message, error);
        },
      },
      nowOn(clock),
    );
    const sessionMs = identity === null ? null : settings.sessionMs;
    const term = new Term({ leader, bus, store, clock, log, windowBytes, sessionMs });
    this.#current = { leader, term };
    try {
      await this.#untilStopped(term.done);
    } finally {
      await term.end(flushMs);
      this.#current = null;
      log.info("no longer leading");
    }
  }

  /** Waits for the promise, but rejects as soon as the committer is stopping. */
  #untilStopped(awaited: Promise<void>): Promise<void> {
    const { signal } = this.#stopping;
    return new Promise((resolve, reject) => {
      const stop = (): void => reject(signal.reason);
      if (signal.aborted) stop();
      signal.addEventListener("abort", stop);
      awaited.then(resolve, reject).finally(() => signal.removeEventListener("abort", stop));
    });
  }

  /** Repeats a read for as long as the store is down. */
  #retryRead<Result>(read: () => Promise<Result>): Promise<Result> {
    const { clock, log } = this.#options;
    return retry(read, {
      backOff: outageBackOff,
      isRetriable: isOutage,
      onRetry: warnOfOutage(log, "cannot read the store"),
      signal: this.#stopping.signal,
      clock,
    });
  }
}

/** It starts from before the first batch that may be unpublished, whose output only a replay can give again. */
async function loadReplica({ store, log, loadState }: Options): Promise<Replica> {
  const published = await publishedRevision(store);
  const replica = new Replica(await loadState(store, { atMost: published, log }), published);
  await catchUp(store, replica);
  return replica;
}

async function catchUp(store: Store, replica: Replica): Promise<void> {
  for await (const { batch, hash } of readLog(store, replica.state)) replica.apply(batch, hash);
}
