import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { present } from "../../../core/errors.js";
import { type Topic, topics } from "../bus.js";
import { mayPass, messageOf } from "./errors.js";
import type { Exchange } from "./kafkajs.js";
import { answerTimeoutMs, Links } from "./links.js";
import { checkOptions, defaultConnectTimeoutMs, type KafkaOptions } from "./options.js";
import { type Metadata, metadata, type TopicMetadata } from "./protocol.js";

const firstBackOffMs = 20;
/** Bounds how long work lags behind a broker's return. */
const maxBackOffMs = 500;
const askAnotherAfterMs = 3_000;
const warningIntervalMs = 10_000;

export interface Place {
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
    await cluster.persist(() => cluster.refresh());
    return cluster;
  } catch (error) {
    const timedOut = cluster.closed;
    cluster.close();
    if (!timedOut) throw error;
    throw new Error(
      `cannot reach Kafka at ${options.brokers.join(",")} within ${timeoutMs / 1000} s (${cluster.lastTrouble}). ` +
        "Check the address, and whether the brokers expect TLS or SASL.",
    );
  } finally {
    clearTimeout(deadline);
  }
}

/** What is known of the brokers and of who leads each partition, and the patience to wait for them. */
export class Cluster {
  readonly options: KafkaOptions;
  /** For requests that are answered at once. */
  readonly links: Links;
  lastTrouble = "no answer";
  private readonly closing = new AbortController();
  private known: Metadata | null = null;
  private refreshing: Promise<Metadata> | null = null;
  /** Picks the broker to ask, and moves on when that one fails. */
  private turn = 0;
  private warnedAtMs = Number.NEGATIVE_INFINITY;

  constructor(options: KafkaOptions) {
    this.options = options;
    this.links = new Links(options);
    setMaxListeners(0, this.closing.signal);
  }

  get closed(): boolean {
    return this.closing.signal.aborted;
  }

  get metadata(): Metadata {
    return present(this.known, "Kafka's metadata");
  }

  nameOf(topic: Topic): string {
    return this.options.prefix + topic;
  }

  describe(topic: Topic): TopicMetadata {
    return present(this.metadata.topics.get(this.nameOf(topic)), `the metadata of ${topic}`);
  }

  leaderOf({ topic, partition }: Place): string | null {
    return this.metadata.brokers.get(this.describe(topic).partitions[partition]?.leader ?? -1) ?? null;
  }

  /** Tries once. Callers that overlap share one request. */
  refresh(): Promise<Metadata> {
    this.refreshing ??= this.askAny(metadata(topics.map((topic) => this.nameOf(topic))))
      .then((answer) => {
        this.known = answer;
        return answer;
      })
      .finally(() => {
        this.refreshing = null;
      });
    return this.refreshing;
  }

  /** Tries once, on a broker that answered last time if there is one. */
  async askAny<Response>(exchange: Exchange<Response>): Promise<Response> {
    const address = this.favourite();
    try {
      const hasOthers = (this.known?.brokers.size ?? 0) > 1;
      return await this.links.ask(address, exchange, hasOthers ? askAnotherAfterMs : answerTimeoutMs);
    } catch (error) {
      this.suspect(address);
      throw error;
    }
  }

  /** Another broker is asked from now on, so that one that hangs is not waited for twice. */
  suspect(address: string | null): void {
    if (address === this.favourite()) this.turn++;
  }

  /** Repeats the attempt until it succeeds, fails for good, or the cluster is closed. */
  async persist<Result>(attempt: () => Promise<Result>): Promise<Result> {
    for (let failures = 0; ; failures++) {
      try {
        return await attempt();
      } catch (error) {
        if (!mayPass(error)) throw error;
        await this.backOff(failures, error);
      }
    }
  }

  /** Waits before another try. Rejects once the cluster is closed. */
  async backOff(earlierFailures: number, cause: unknown): Promise<void> {
    if (this.closed) throw new Error("the bus is closed");
    this.lastTrouble = messageOf(cause);
    const delayMs = Math.min(firstBackOffMs * 2 ** earlierFailures, maxBackOffMs);
    // A few quick failures are how a change of leader shows, and are not worth a line.
    if (delayMs === maxBackOffMs && performance.now() - this.warnedAtMs > warningIntervalMs) {
      this.warnedAtMs = performance.now();
      this.options.log?.warn({ cause: this.lastTrouble }, "waiting for Kafka");
    }
    // At random, so that a cluster's nodes do not all come back in the same instant.
    await sleep(delayMs * (0.5 + Math.random() / 2), undefined, { signal: this.closing.signal }).catch(() => {
      throw new Error("the bus is closed");
    });
  }

  close(): void {
    this.closing.abort();
    this.links.close();
  }

  private favourite(): string {
    const addresses = [...new Set([...this.options.brokers, ...(this.known?.brokers.values() ?? [])])];
    return present(addresses[this.turn % addresses.length], "a broker");
  }
}
