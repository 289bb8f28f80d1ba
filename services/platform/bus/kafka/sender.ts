import { setTimeout as sleep } from "node:timers/promises";
import { present } from "../../../core/errors.js";
import type { Outgoing, Topic } from "../bus.js";
import { createLifetime, type Lifetime } from "../lifetime.js";
import { partitionOf } from "../partition.js";
import type { Cluster, Place } from "./cluster.js";
import { Dispatcher } from "./dispatcher.js";
import { partitionError } from "./errors.js";
import type { Layout } from "./layout.js";
import { answerTimeoutMs, Links } from "./links.js";
import { type ProducePart, produce } from "./protocol.js";
import { type OutgoingRecord, recordOverheadBytes } from "./record-batch.js";

/** Of one message's key and value, and about that of one partition's batch. It is below a topic's max.message.bytes. */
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

interface Lane extends Place {
  readonly name: string;
  /** A message stays here until the broker has acknowledged it. */
  readonly waiting: Waiting[];
}

/**
 * Sends in order and at least once. It is not an idempotent producer: a batch whose answer is lost is sent again,
 * and the protocol's own numbers make the repeat harmless.
 */
export class Sender {
  private readonly layout: Layout;
  private readonly links: Links;
  private readonly dispatcher: Dispatcher<Lane>;
  private readonly lanes = new Map<Topic, Lane[]>();
  private waitingBytes = 0;
  private waitingMessages = 0;
  private onEmpty: (() => void) | null = null;

  constructor(cluster: Cluster, layout: Layout) {
    this.layout = layout;
    this.links = new Links(cluster.options);
    this.dispatcher = new Dispatcher<Lane>(cluster, layout, {
      links: this.links,
      wanted: (lane) => lane.waiting.length > 0,
      serve: (address, lanes) => this.serve(address, lanes),
      giveUp: (lane, error) => this.giveUp(lane, error),
    });
    for (const topic of layout.visibleTopics()) {
      const name = cluster.nameOf(topic);
      const lanes = layout.topic(topic).partitions.map((_, partition) => ({ topic, partition, name, waiting: [] }));
      this.lanes.set(topic, lanes);
    }
  }

  /** Takes all the messages, or throws and takes none. */
  send(messages: readonly Outgoing[]): Promise<void> {
    if (messages.length === 0) return Promise.resolve();
    const call = { unacknowledged: messages.length, outcome: createLifetime() };
    let callBytes = 0;
    const routed = messages.map((message) => {
      const { key, value } = message;
      const lane = this.laneOf(message);
      const keyBytes = key === null ? -1 : Buffer.byteLength(key);
      const size = Math.max(keyBytes, 0) + value.length;
      if (size > maxMessageBytes) {
        throw new Error(`a message of ${size} bytes for ${lane.name} passes the limit of ${maxMessageBytes}`);
      }
      callBytes += size + recordOverheadBytes;
      return { key, keyBytes, value, bytes: size + recordOverheadBytes, call, lane };
    });
    if (this.waitingBytes + callBytes > maxWaitingBytes || this.waitingMessages + routed.length > maxWaitingMessages) {
      throw new Error("too much is waiting to be sent: Kafka is away or is not keeping up");
    }
    this.waitingBytes += callBytes;
    this.waitingMessages += routed.length;
    for (const message of routed) if (message.lane.waiting.push(message) === 1) this.dispatcher.wake(message.lane);
    return call.outcome.done;
  }

  /** Gives what is waiting a moment to leave, and then fails it. */
  async close(): Promise<void> {
    if (this.waitingMessages > 0) {
      const emptied = new AbortController();
      this.onEmpty = () => emptied.abort();
      await sleep(closeGraceMs, undefined, { signal: emptied.signal }).catch(() => {});
    }
    for (const lane of [...this.lanes.values()].flat()) this.giveUp(lane, new Error("the bus is closed"));
    this.links.close();
  }

  private laneOf({ topic, key, partition: chosen }: Outgoing): Lane {
    const lanes = this.lanes.get(topic) ?? [];
    const partition = chosen ?? (key === null ? 0 : partitionOf(key, lanes.length));
    const lane = lanes[partition];
    if (lane === undefined) this.layout.checkPlace({ topic, partition });
    return present(lane, "a lane");
  }

  private async serve(address: string, lanes: readonly Lane[]): Promise<Map<Lane, unknown>> {
    const parts = new Map<Lane, ProducePart>();
    // Each lane gets its part of a full request, so that none can starve another.
    const roomBytes = Math.min(maxMessageBytes, maxRequestBytes / lanes.length);
    for (const lane of lanes) parts.set(lane, nextPart(lane, roomBytes));
    const request = produce([...parts.values()], replicationTimeoutMs);
    const { refused } = await this.links.ask(address, request, replicationTimeoutMs + answerTimeoutMs);
    const failures = new Map<Lane, unknown>();
    for (const [lane, { records }] of parts) {
      const refusal = refused.find(({ name, partition }) => name === lane.name && partition === lane.partition);
      if (refusal) {
        failures.set(lane, partitionError(refusal.errorCode, `write ${lane.name}`));
        continue;
      }
      for (const { call } of this.take(lane, records.length)) if (--call.unacknowledged === 0) call.outcome.finish();
    }
    return failures;
  }

  /** Fails all of the lane, so that nothing sent after a lost message arrives as if it had not been. */
  private giveUp(lane: Lane, error: unknown): void {
    for (const { call } of this.take(lane, lane.waiting.length)) call.outcome.fail(error);
  }

  private take(lane: Lane, count: number): Waiting[] {
    const taken = lane.waiting.splice(0, count);
    for (const { bytes } of taken) this.waitingBytes -= bytes;
    this.waitingMessages -= taken.length;
    if (this.waitingMessages === 0) this.onEmpty?.();
    return taken;
  }
}

/** The lane's first message, and as many more as fit. */
function nextPart({ name, partition, waiting }: Lane, roomBytes: number): ProducePart {
  let [count, bytes] = [0, 0];
  for (const message of waiting) {
    if (count > 0 && bytes + message.bytes > roomBytes) break;
    count++;
    bytes += message.bytes;
  }
  return { name, partition, records: waiting.slice(0, count), bytes };
}
