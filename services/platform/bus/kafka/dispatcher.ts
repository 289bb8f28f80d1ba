import type { Cluster, TopicPartition } from "./cluster.js";
import type { ConnectionPool } from "./connection-pool.js";
import { isRetriable, RetriableError } from "./errors.js";
import type { Layout } from "./layout.js";
import { groupBy } from "./protocol.js";

/** While a request is unanswered, this is how often to check that its broker is still the leader. */
const overdueMs = 2_000;

/** What the sender or the reader gives a dispatcher. `Partition` is its own state for one partition. */
export interface PartitionHandler<Partition> {
  /** The connections that `serve` uses. */
  readonly pool: ConnectionPool;
  /** Whether the partition needs a request. */
  needsRequest(partition: Partition): boolean;
  /** Makes one request to the leader of these partitions. Returns those that the broker refused, with the errors. */
  serve(address: string, partitions: readonly Partition[]): Promise<ReadonlyMap<Partition, unknown>>;
  /** The partition has met an error that is not retriable. */
  giveUp(partition: Partition, error: unknown): void;
}

/**
 * Routes each partition's requests to its leader. One request is in flight for each broker, and a partition is in at
 * most one, which keeps order. A partition that fails backs off alone, so a dead broker holds up only its own
 * partitions.
 */
export class Dispatcher<Partition extends TopicPartition> {
  readonly #cluster: Cluster;
  readonly #layout: Layout;
  readonly #handler: PartitionHandler<Partition>;
  /** Those that wait for a request, the longest waiting first. */
  readonly #due = new Set<Partition>();
  /** In a request, or backing off. */
  readonly #busy = new Set<Partition>();
  readonly #busyBrokers = new Set<string | null>();
  readonly #failuresInARow = new Map<Partition, number>();
  #scheduled = false;

  constructor(cluster: Cluster, layout: Layout, handler: PartitionHandler<Partition>) {
    this.#cluster = cluster;
    this.#layout = layout;
    this.#handler = handler;
  }

  /**
   * As with linger.ms=0: the request leaves in a microtask, and whatever comes while it is in flight forms the next.
   */
  wake(partition: Partition): void {
    if (this.#busy.has(partition)) return;
    this.#due.add(partition);
    if (this.#scheduled) return;
    this.#scheduled = true;
    queueMicrotask(() => {
      this.#scheduled = false;
      this.#dispatch();
    });
  }

  #dispatch(): void {
    for (const partition of this.#due) if (!this.#handler.needsRequest(partition)) this.#due.delete(partition);
    for (const [address, partitions] of groupBy(this.#due, (partition) => this.#cluster.leaderOf(partition))) {
      if (!this.#busyBrokers.has(address)) void this.#serve(address, partitions);
    }
  }

  async #serve(address: string | null, partitions: readonly Partition[]): Promise<void> {
    this.#busyBrokers.add(address);
    for (const partition of partitions) {
      this.#due.delete(partition);
      this.#busy.add(partition);
    }
    const failures = await this.#attempt(address, partitions).catch(
      (error) => new Map(partitions.map((partition) => [partition, error])),
    );
    this.#busyBrokers.delete(address);
    for (const partition of partitions) {
      if (failures.has(partition)) continue;
      this.#failuresInARow.delete(partition);
      this.#release(partition);
    }
    if (failures.size > 0) {
      this.#cluster.avoidBroker(address);
      void this.#recover(failures);
    }
    this.#dispatch();
  }

  async #attempt(address: string | null, partitions: readonly Partition[]): Promise<ReadonlyMap<Partition, unknown>> {
    if (address === null) throw new RetriableError("a partition has no leader");
    const watch = setInterval(() => this.#checkLeader(address, partitions), overdueMs).unref();
    try {
      return await this.#handler.serve(address, partitions);
    } finally {
      clearInterval(watch);
    }
  }

  /**
   * A broker that hangs or loses power closes no connection. Other brokers' metadata shows that sooner than a timeout.
   */
  async #checkLeader(address: string, partitions: readonly Partition[]): Promise<void> {
    this.#cluster.avoidBroker(address);
    // If this fails too, the request's own deadline ends the wait.
    await this.#cluster.refresh().catch(() => {});
    if (partitions.every((partition) => this.#cluster.leaderOf(partition) !== address))
      this.#handler.pool.disconnect(address, "is no longer the leader");
  }

  async #recover(failures: ReadonlyMap<Partition, unknown>): Promise<void> {
    const retrying: Partition[] = [];
    let earlierFailures = 0;
    for (const [partition, error] of failures) {
      if (isRetriable(error) && this.#handler.needsRequest(partition)) {
        const count = this.#failuresInARow.get(partition) ?? 0;
        this.#failuresInARow.set(partition, count + 1);
        earlierFailures = Math.max(earlierFailures, count);
        retrying.push(partition);
      } else {
        this.#handler.giveUp(partition, error);
        this.#release(partition);
      }
    }
    const [first] = retrying;
    if (first === undefined) return this.#dispatch();
    const refreshed = this.#cluster.backOff(earlierFailures, failures.get(first)).then(() => this.#cluster.refresh());
    for (const partition of retrying) {
      try {
        await refreshed;
        this.#layout.checkUnchanged(partition.topic);
      } catch (error) {
        if (!isRetriable(error)) this.#handler.giveUp(partition, error);
      }
    }
    for (const partition of retrying) this.#release(partition);
    this.#dispatch();
  }

  #release(partition: Partition): void {
    this.#busy.delete(partition);
    this.#due.add(partition);
  }
}
