import { setImmediate } from "node:timers/promises";
import { present } from "../../../core/errors.js";
import { type Incoming, OffsetOutOfRangeError, type Source, type Subscription } from "../bus.js";
import { createLifetime } from "../lifetime.js";
import type { Cluster } from "./cluster.js";
import { ConnectionPool, requestTimeoutMs } from "./connection-pool.js";
import { Dispatcher } from "./dispatcher.js";
import { errorCodes, partitionError, RetriableError } from "./errors.js";
import type { Layout } from "./layout.js";
import { withOffsetRanges } from "./offsets.js";
import { type FetchedPartition, fetch, groupBy } from "./protocol.js";
import { type Cursor, readBatches } from "./record-batch.js";

/**
 * How long a broker holds a fetch that has nothing to give. A message ends the wait at once, and so does `close`.
 * It delays only a partition whose new leader is already holding a fetch for other partitions.
 */
const fetchWaitMs = 1_000;

type Handler = (messages: Incoming[]) => void | Promise<void>;

/** Where the next fetch of a partition starts. */
interface FetchPosition extends Cursor {
  readonly topicId: string;
}

/** Reads chosen partitions straight from their leaders. It is in no group, so no other process can pause it. */
export async function startReader(
  cluster: Cluster,
  layout: Layout,
  sources: readonly Source[],
  handler: Handler,
): Promise<Subscription> {
  const ranges = await withOffsetRanges(cluster, layout, sources);
  const positions = ranges.map(({ topic, partition, from, start, end }) => {
    const next = typeof from === "number" ? from : { start, end }[from];
    if (next < start || next > end) {
      const place = `${cluster.nameOf(topic)} partition ${partition}`;
      throw new OffsetOutOfRangeError(`offset ${next} of ${place} is out of its range, ${start} to ${end}`);
    }
    return { topic, partition, next, topicId: layout.topic(topic).id };
  });
  return new Reader(cluster, layout, positions, handler);
}

class Reader implements Subscription {
  readonly #lifetime = createLifetime();
  readonly done = this.#lifetime.done;
  readonly #cluster: Cluster;
  readonly #pools: ConnectionPool[] = [];
  readonly #handler: Handler;
  /** Fetched, and waiting for the handler. */
  readonly #arrived: Incoming[][] = [];
  /** Resolves when the last scheduled call of the handler is over. It never rejects. */
  #handled: Promise<void> = Promise.resolve();
  #ended = false;

  constructor(cluster: Cluster, layout: Layout, positions: readonly FetchPosition[], handler: Handler) {
    this.#cluster = cluster;
    this.#handler = handler;
    // A fetch costs the broker and this process in step with its partitions, so each topic is fetched apart.
    // The frequent fetches of `heartbeats` then need not list the partitions of `requests`, and never delay a proposal.
    for (const ofTopic of groupBy(positions, ({ topic }) => topic).values()) {
      const pool = new ConnectionPool(cluster.options);
      this.#pools.push(pool);
      const dispatcher = new Dispatcher<FetchPosition>(cluster, layout, {
        pool,
        needsRequest: () => !this.#ended,
        serve: (address, due) => this.#serve(pool, address, due),
        giveUp: (_position, error) => this.#die(error),
      });
      for (const position of ofTopic) dispatcher.wake(position);
    }
  }

  async close(): Promise<void> {
    this.#lifetime.finish();
    this.#ended = true;
    for (const pool of this.#pools) pool.close();
  }

  #die(error: unknown): void {
    this.#lifetime.fail(error);
    void this.close();
  }

  async #serve(
    pool: ConnectionPool,
    address: string,
    positions: readonly FetchPosition[],
  ): Promise<Map<FetchPosition, unknown>> {
    // The broker fills its response in the order of the request, so the order rotates, or the last could starve.
    const first = Math.floor(Math.random() * positions.length);
    const request = fetch([...positions.slice(first), ...positions.slice(0, first)], fetchWaitMs);
    const result = await pool.send(address, request, fetchWaitMs + requestTimeoutMs);
    if (result.errorCode !== 0) throw partitionError(result.errorCode, `read from ${address}`);
    const failures = new Map<FetchPosition, unknown>();
    const messages: Incoming[] = [];
    for (const { topicId, partition, errorCode, aborted, batches, diverged } of result.partitions) {
      if (errorCode === 0 && !batches?.length && !diverged) continue;
      const asked = positions.find((position) => position.partition === partition && position.topicId === topicId);
      const position = present(asked, "a partition that was asked for");
      if (errorCode !== 0) failures.set(position, this.#explain(position, errorCode));
      else if (diverged) this.#goBack(position, diverged);
      else if (batches && !(await readBatches(batches, aborted, position, messages)))
        failures.set(position, this.#corrupt(position));
    }
    if (messages.length > 0) {
      await this.#deliver(messages);
      // What the handler has sent is more urgent than the next fetch.
      await setImmediate();
    }
    return failures;
  }

  /**
   * Fetches that end together, or while the handler is busy, share its next call, which lets a committer batch them.
   */
  #deliver(messages: Incoming[]): Promise<void> {
    if (this.#arrived.push(messages) > 1) return this.#handled;
    this.#handled = this.#handled
      .then(() => setImmediate())
      .then(() => {
        const all = ([] as Incoming[]).concat(...this.#arrived.splice(0));
        return this.#ended ? undefined : this.#handler(all);
      })
      .catch((error) => this.#die(error));
    return this.#handled;
  }

  /** The broker has lost the end of the partition, and gives those offsets to new messages, which must be read. */
  #goBack(position: FetchPosition, { epoch, endOffset }: NonNullable<FetchedPartition["diverged"]>): void {
    const { topic, partition, next, epoch: read } = position;
    // Nothing that was read under an epoch that the broker lacks is still there.
    position.next = Math.min(next, endOffset, read !== undefined && read.number > epoch ? read.from : next);
    position.epoch = { number: epoch, from: position.next };
    const place = { topic: this.#cluster.nameOf(topic), partition, from: position.next, to: next - 1 };
    this.#cluster.options.log?.warn(place, "Kafka has lost messages that were read; reading those in their place");
  }

  /** The batch is fetched again, and never skipped: the damage may be from the network, or on one replica only. */
  #corrupt({ topic, partition, next }: FetchPosition): Error {
    return new RetriableError(
      `the checksum at offset ${next} of ${this.#cluster.nameOf(topic)} partition ${partition} is wrong`,
    );
  }

  #explain({ topic, partition, next }: FetchPosition, code: number): Error {
    const name = this.#cluster.nameOf(topic);
    if (code !== errorCodes.offsetOutOfRange) return partitionError(code, `read ${name}`);
    return new OffsetOutOfRangeError(`offset ${next} of ${name} partition ${partition} is no longer in its range`);
  }
}
