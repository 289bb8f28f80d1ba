import { setMaxListeners } from "node:events";
import { present } from "../../../core/errors.js";
import { sleep, systemClock } from "../../../lifecycle/clock.js";
import { type BackOff, backOffMs, retry } from "../../../lifecycle/retry.js";
import { masterTopics, type Topic, teamPrefix, topics } from "../bus.js";
import { ConnectionPool, requestTimeoutMs } from "./connection-pool.js";
import { isRetriable, messageOf } from "./errors.js";
import type { Exchange } from "./kafkajs.js";
import { checkOptions, defaultConnectTimeoutMs, type KafkaOptions } from "./options.js";
import { type Metadata, metadata, type TopicMetadata } from "./protocol.js";

/** The longest delay bounds how long work lags behind a broker's return. */
const backOff: BackOff = { firstDelayMs: 20, longestDelayMs: 500, jitter: true };
/** A few quick failures are how a change of leader shows, and are not worth a warning. */
const failuresBeforeWarning = 5;
const tryAnotherAfterMs = 3_000;
const warningIntervalMs = 10_000;

export interface TopicPartition {
  readonly topic: Topic;
  readonly partition: number;
}

/** Connects to Kafka, or says why that failed. The topics need not exist. */
export async function openCluster(options: KafkaOptions): Promise<Cluster> {
  checkOptions(options);
  const cluster = new Cluster(options);
  const timeoutMs = options.connectTimeoutMs ?? defaultConnectTimeoutMs;
  const deadline = setTimeout(() => cluster.close(), timeoutMs);
  try {
    await cluster.retryForever(() => cluster.refresh());
    return cluster;
  } catch (error) {
    const timedOut = cluster.closed;
    cluster.close();
    if (!timedOut) throw error;
    throw new Error(
      `cannot reach Kafka at ${options.brokers.join(",")} within ${timeoutMs / 1000} s (${cluster.lastFailure}). ` +
        "Check the address, and whether the brokers expect TLS or SASL.",
    );
  } finally {
    clearTimeout(deadline);
  }
}

/** The cluster's metadata: its brokers, and the leader of each partition. It also has the retry policy for outages. */
export class Cluster {
  readonly options: KafkaOptions;
  /** For requests that are answered at once. */
  readonly pool: ConnectionPool;
  lastFailure = "no answer";
  readonly #closing = new AbortController();
  #known: Metadata | null = null;
  #refreshing: Promise<Metadata> | null = null;
  /** Selects the broker for requests that any can answer. It moves on to the next when that one fails. */
  #preferredIndex = 0;
  #warnedAtMs = Number.NEGATIVE_INFINITY;

  constructor(options: KafkaOptions) {
    this.options = options;
    this.pool = new ConnectionPool(options);
    setMaxListeners(0, this.#closing.signal);
  }

  get closed(): boolean {
    return this.#closing.signal.aborted;
  }

  get metadata(): Metadata {
    return present(this.#known, "Kafka's metadata");
  }

  get topics(): readonly Topic[] {
    return this.options.team !== undefined || this.options.forMasters ? masterTopics : topics;
  }

  /** The command that makes and corrects these topics, in quotes. */
  get setUpCommand(): string {
    return this.options.team === undefined ? '"heddle init"' : '"heddle teams add"';
  }

  nameOf(topic: Topic): string {
    const { prefix, team } = this.options;
    return prefix + (team === undefined ? "" : teamPrefix(team)) + topic;
  }

  describe(topic: Topic): TopicMetadata {
    return present(this.metadata.topics.get(this.nameOf(topic)), `the metadata of ${topic}`);
  }

  leaderOf({ topic, partition }: TopicPartition): string | null {
    return this.metadata.brokers.get(this.describe(topic).partitions[partition]?.leader ?? -1) ?? null;
  }

  /** Fetches the metadata, without retrying. Callers that overlap share one request. */
  refresh(): Promise<Metadata> {
    this.#refreshing ??= this.sendToAny(metadata(this.topics.map((topic) => this.nameOf(topic))))
      .then((answer) => {
        this.#known = answer;
        return answer;
      })
      .finally(() => {
        this.#refreshing = null;
      });
    return this.#refreshing;
  }

  /** Sends a request that any broker can answer to the preferred one, without retrying. */
  async sendToAny<Response>(exchange: Exchange<Response>): Promise<Response> {
    const address = this.#preferredBroker();
    try {
      const hasOthers = (this.#known?.brokers.size ?? 0) > 1;
      return await this.pool.send(address, exchange, hasOthers ? tryAnotherAfterMs : requestTimeoutMs);
    } catch (error) {
      this.avoidBroker(address);
      throw error;
    }
  }

  /** If this is the preferred broker, prefers the next from now on, so that one that hangs is not waited for twice. */
  avoidBroker(address: string | null): void {
    if (address === this.#preferredBroker()) this.#preferredIndex++;
  }

  /** Repeats the attempt until it succeeds, fails with an error that is not retriable, or the cluster is closed. */
  retryForever<Result>(attempt: () => Promise<Result>): Promise<Result> {
    const onRetry = (error: unknown, earlierFailures: number): void => this.#noteFailure(error, earlierFailures);
    return retry(attempt, { backOff, isRetriable, onRetry, signal: this.#closing.signal });
  }

  /**
   * The delay of `retryForever` alone, for a caller that counts failures by partition. Rejects once the cluster is
   * closed.
   */
  async backOff(earlierFailures: number, cause: unknown): Promise<void> {
    this.#noteFailure(cause, earlierFailures);
    await sleep(systemClock, backOffMs(backOff, earlierFailures), this.#closing.signal);
    this.#closing.signal.throwIfAborted();
  }

  close(): void {
    this.#closing.abort(new Error("the bus is closed"));
    this.pool.close();
  }

  #noteFailure(error: unknown, earlierFailures: number): void {
    if (this.closed) return;
    this.lastFailure = messageOf(error);
    if (earlierFailures < failuresBeforeWarning || performance.now() - this.#warnedAtMs <= warningIntervalMs) return;
    this.#warnedAtMs = performance.now();
    this.options.log?.warn({ cause: this.lastFailure }, "waiting for Kafka");
  }

  #preferredBroker(): string {
    const addresses = [...new Set([...this.options.brokers, ...(this.#known?.brokers.values() ?? [])])];
    return present(addresses[this.#preferredIndex % addresses.length], "a broker");
  }
}
