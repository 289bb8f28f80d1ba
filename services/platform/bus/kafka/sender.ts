import { setTimeout as sleep } from "node:timers/promises";
import { present } from "../../../core/errors.js";
import type { Outgoing, Topic } from "../bus.js";
import { createLifetime, type Lifetime } from "../lifetime.js";
import { partitionOf } from "../partition.js";
import type { Cluster, TopicPartition } from "./cluster.js";
import { ConnectionPool, requestTimeoutMs } from "./connection-pool.js";
import { Dispatcher } from "./dispatcher.js";
import { partitionError } from "./errors.js";
import type { Layout } from "./layout.js";
import { type ProducePart, produce } from "./protocol.js";
import { headerBytesOf, type OutgoingRecord, recordOverheadBytes } from "./record-batch.js";

/**
 * The most bytes in one message's key and value, and roughly in one partition's batch. It is below max.message.bytes.
 */
export const maxMessageBytes = 1_000_000;
const maxRequestBytes = 4 * 1024 * 1024;
export const maxWaitingBytes = 128 * 1024 * 1024;
const maxWaitingMessages = 1_000_000;
/** How long the leader may wait for its replicas. */
const replicationTimeoutMs = 5_000;
const closeGraceMs = 2_000;

/** One call of `send`. */
interface Call {
  unacknowledged: number;
  readonly outcome: Lifetime;
}

interface Waiting extends OutgoingRecord {
  readonly bytes: number;
  readonly call: Call;
}

/** The messages that wait for one partition. */
interface PartitionQueue extends TopicPartition {
  readonly name: string;
  /** A message stays here until the broker has acknowledged it. */
  readonly waiting: Waiting[];
}

/**
 * Sends in order and at least once. It is not an idempotent producer: a batch whose answer is lost is sent again,
 * and the protocol's own numbers make the repeat harmless.
 */
export class Sender {
  readonly #layout: Layout;
  readonly #pool: ConnectionPool;
  readonly #dispatcher: Dispatcher<PartitionQueue>;
  readonly #queues = new Map<Topic, PartitionQueue[]>();
  #waitingBytes = 0;
  #waitingMessages = 0;
  #onEmpty: (() => void) | null = null;

  constructor(cluster: Cluster, layout: Layout) {
    this.#layout = layout;
    this.#pool = new ConnectionPool(cluster.options);
    this.#dispatcher = new Dispatcher<PartitionQueue>(cluster, layout, {
      pool: this.#pool,
      needsRequest: (queue) => queue.waiting.length > 0,
      serve: (address, queues) => this.#serve(address, queues),
      giveUp: (queue, error) => this.#giveUp(queue, error),
    });
    for (const topic of layout.visibleTopics()) {
      const name = cluster.nameOf(topic);
      const queues = layout.topic(topic).partitions.map((_, partition) => ({ topic, partition, name, waiting: [] }));
      this.#queues.set(topic, queues);
    }
  }

  /** Takes all the messages, or throws and takes none. */
  send(messages: readonly Outgoing[]): Promise<void> {
    if (messages.length === 0) return Promise.resolve();
    const call = { unacknowledged: messages.length, outcome: createLifetime() };
    let callBytes = 0;
    const routed = messages.map((message) => {
      const { key, value, type } = message;
      const queue = this.#queueOf(message);
      const keyBytes = key === null ? -1 : Buffer.byteLength(key);
      const size = Math.max(keyBytes, 0) + value.length;
      if (size > maxMessageBytes) {
        throw new Error(`a message of ${size} bytes for ${queue.name} passes the limit of ${maxMessageBytes}`);
      }
      const bytes = size + headerBytesOf(type) + recordOverheadBytes;
      callBytes += bytes;
      return { key, keyBytes, value, type, bytes, call, queue };
    });
    if (
      this.#waitingBytes + callBytes > maxWaitingBytes ||
      this.#waitingMessages + routed.length > maxWaitingMessages
    ) {
      throw new Error("too much is waiting to be sent: Kafka is away or is not keeping up");
    }
    this.#waitingBytes += callBytes;
    this.#waitingMessages += routed.length;
    for (const message of routed) if (message.queue.waiting.push(message) === 1) this.#dispatcher.wake(message.queue);
    return call.outcome.done;
  }

  /** Gives what is waiting a moment to leave, and then fails it. */
  async close(): Promise<void> {
    if (this.#waitingMessages > 0) {
      const emptied = new AbortController();
      this.#onEmpty = () => emptied.abort();
      await sleep(closeGraceMs, undefined, { signal: emptied.signal }).catch(() => {});
    }
    for (const queue of [...this.#queues.values()].flat()) this.#giveUp(queue, new Error("the bus is closed"));
    this.#pool.close();
  }

  #queueOf({ topic, key, partition: chosen }: Outgoing): PartitionQueue {
    const queues = this.#queues.get(topic) ?? [];
    const partition = chosen ?? (key === null ? 0 : partitionOf(key, queues.length));
    const queue = queues[partition];
    if (queue === undefined) this.#layout.checkPartition({ topic, partition });
    return present(queue, "a partition");
  }

  async #serve(address: string, queues: readonly PartitionQueue[]): Promise<Map<PartitionQueue, unknown>> {
    const parts = new Map<PartitionQueue, ProducePart>();
    // Each partition gets an equal part of a full request, so that none can starve another.
    const roomBytes = Math.min(maxMessageBytes, maxRequestBytes / queues.length);
    for (const queue of queues) parts.set(queue, nextPart(queue, roomBytes));
    const request = produce([...parts.values()], replicationTimeoutMs);
    const { refused } = await this.#pool.send(address, request, replicationTimeoutMs + requestTimeoutMs);
    const failures = new Map<PartitionQueue, unknown>();
    for (const [queue, { records }] of parts) {
      const refusal = refused.find(({ name, partition }) => name === queue.name && partition === queue.partition);
      if (refusal) {
        failures.set(queue, partitionError(refusal.errorCode, `write ${queue.name}`));
        continue;
      }
      for (const { call } of this.#take(queue, records.length)) if (--call.unacknowledged === 0) call.outcome.finish();
    }
    return failures;
  }

  /** Fails all that waits for the partition, so that no later message arrives with a gap before it. */
  #giveUp(queue: PartitionQueue, error: unknown): void {
    for (const { call } of this.#take(queue, queue.waiting.length)) call.outcome.fail(error);
  }

  #take(queue: PartitionQueue, count: number): Waiting[] {
    const taken = queue.waiting.splice(0, count);
    for (const { bytes } of taken) this.#waitingBytes -= bytes;
    this.#waitingMessages -= taken.length;
    if (this.#waitingMessages === 0) this.#onEmpty?.();
    return taken;
  }
}

/** The partition's first message, and as many more as fit. */
function nextPart({ name, partition, waiting }: PartitionQueue, roomBytes: number): ProducePart {
  let [count, bytes] = [0, 0];
  for (const message of waiting) {
    if (count > 0 && bytes + message.bytes > roomBytes) break;
    count++;
    bytes += message.bytes;
  }
  return { name, partition, records: waiting.slice(0, count), bytes };
}
