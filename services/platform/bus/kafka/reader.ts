import { present } from "../../../core/errors.js";
import { type Incoming, OffsetOutOfRangeError, type Source, type Subscription } from "../bus.js";
import { createLifetime } from "../lifetime.js";
import type { Cluster } from "./cluster.js";
import { Dispatcher } from "./dispatcher.js";
import { errorCodes, partitionError } from "./errors.js";
import type { Layout } from "./layout.js";
import { answerTimeoutMs, Links } from "./links.js";
import { withOffsetRanges } from "./offsets.js";
import { fetch } from "./protocol.js";
import { type Cursor, readBatches } from "./record-batch.js";

/**
 * How long a broker holds a fetch that has nothing to give. A message ends the wait at once, and `close` cuts it,
 * so it delays only a partition that has moved to a broker already being asked.
 */
const fetchWaitMs = 1_000;

type Handler = (messages: Incoming[]) => void | Promise<void>;

interface Lane extends Cursor {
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
  const lanes = ranges.map(({ topic, partition, from, start, end }) => {
    const next = typeof from === "number" ? from : { start, end }[from];
    if (next < start || next > end) {
      const place = `${cluster.nameOf(topic)} partition ${partition}`;
      throw new OffsetOutOfRangeError(`offset ${next} of ${place} is out of its range, ${start} to ${end}`);
    }
    return { topic, partition, next, topicId: layout.topic(topic).id };
  });
  return new Reader(cluster, layout, lanes, handler);
}

class Reader implements Subscription {
  private readonly lifetime = createLifetime();
  readonly done = this.lifetime.done;
  private readonly cluster: Cluster;
  private readonly links: Links;
  private readonly handler: Handler;
  /** Fetches from several brokers take turns at the handler. It never rejects. */
  private handled: Promise<void> = Promise.resolve();
  private fetches = 0;
  private ended = false;

  constructor(cluster: Cluster, layout: Layout, lanes: readonly Lane[], handler: Handler) {
    this.cluster = cluster;
    this.links = new Links(cluster.options);
    this.handler = handler;
    const dispatcher = new Dispatcher<Lane>(cluster, layout, {
      links: this.links,
      wanted: () => !this.ended,
      serve: (address, due) => this.serve(address, due),
      giveUp: (_lane, error) => this.die(error),
    });
    for (const lane of lanes) dispatcher.wake(lane);
  }

  async close(): Promise<void> {
    this.lifetime.finish();
    this.ended = true;
    this.links.close();
  }

  private die(error: unknown): void {
    this.lifetime.fail(error);
    void this.close();
  }

  private async serve(address: string, lanes: readonly Lane[]): Promise<Map<Lane, unknown>> {
    // The broker fills its answer in the order asked, so each partition gets its turn at the front.
    const first = this.fetches++ % lanes.length;
    const request = fetch([...lanes.slice(first), ...lanes.slice(0, first)], fetchWaitMs);
    const result = await this.links.ask(address, request, fetchWaitMs + answerTimeoutMs);
    if (result.errorCode !== 0) throw partitionError(result.errorCode, `read from ${address}`);
    const failures = new Map<Lane, unknown>();
    const messages: Incoming[] = [];
    for (const { topicId, partition, errorCode, batches } of result.partitions) {
      if (errorCode === 0 && !batches?.length) continue;
      const asked = lanes.find((lane) => lane.partition === partition && lane.topicId === topicId);
      const lane = present(asked, "a partition that was asked for");
      if (errorCode !== 0) failures.set(lane, this.explain(lane, errorCode));
      else if (batches) readBatches(batches, lane, messages);
    }
    if (messages.length > 0) {
      this.handled = this.handled
        .then(() => (this.ended ? undefined : this.handler(messages)))
        .catch((error) => this.die(error));
      await this.handled;
    }
    return failures;
  }

  private explain({ topic, partition, next }: Lane, code: number): Error {
    const name = this.cluster.nameOf(topic);
    if (code !== errorCodes.offsetOutOfRange) return partitionError(code, `read ${name}`);
    return new OffsetOutOfRangeError(`offset ${next} of ${name} partition ${partition} is no longer in its range`);
  }
}
