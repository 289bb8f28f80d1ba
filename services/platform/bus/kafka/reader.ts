import { setImmediate } from "node:timers/promises";
import { present } from "../../../core/errors.js";
import { type Incoming, OffsetOutOfRangeError, type Source, type Subscription } from "../bus.js";
import { createLifetime } from "../lifetime.js";
import type { Cluster } from "./cluster.js";
import { Dispatcher } from "./dispatcher.js";
import { errorCodes, PassingError, partitionError } from "./errors.js";
import type { Layout } from "./layout.js";
import { answerTimeoutMs, Links } from "./links.js";
import { withOffsetRanges } from "./offsets.js";
import { fetch, groupBy } from "./protocol.js";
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
  private readonly links: Links[] = [];
  private readonly handler: Handler;
  /** Fetched, and waiting for the handler. */
  private readonly arrived: Incoming[][] = [];
  /** The last turn at the handler that has been planned. It never rejects. */
  private handled: Promise<void> = Promise.resolve();
  private ended = false;

  constructor(cluster: Cluster, layout: Layout, lanes: readonly Lane[], handler: Handler) {
    this.cluster = cluster;
    this.handler = handler;
    // A fetch costs the broker and this process in step with its partitions, so each topic has its own. Then the
    // steady flow of heartbeats neither pays for the partitions of requests nor keeps a proposal waiting.
    for (const ofTopic of groupBy(lanes, ({ topic }) => topic).values()) {
      const links = new Links(cluster.options);
      this.links.push(links);
      const dispatcher = new Dispatcher<Lane>(cluster, layout, {
        links,
        wanted: () => !this.ended,
        serve: (address, due) => this.serve(links, address, due),
        giveUp: (_lane, error) => this.die(error),
      });
      for (const lane of ofTopic) dispatcher.wake(lane);
    }
  }

  async close(): Promise<void> {
    this.lifetime.finish();
    this.ended = true;
    for (const links of this.links) links.close();
  }

  private die(error: unknown): void {
    this.lifetime.fail(error);
    void this.close();
  }

  private async serve(links: Links, address: string, lanes: readonly Lane[]): Promise<Map<Lane, unknown>> {
    // The broker fills its answer in the order asked, so each partition gets its chance at the front.
    const first = Math.floor(Math.random() * lanes.length);
    const request = fetch([...lanes.slice(first), ...lanes.slice(0, first)], fetchWaitMs);
    const result = await links.ask(address, request, fetchWaitMs + answerTimeoutMs);
    if (result.errorCode !== 0) throw partitionError(result.errorCode, `read from ${address}`);
    const failures = new Map<Lane, unknown>();
    const messages: Incoming[] = [];
    for (const { topicId, partition, errorCode, aborted, batches } of result.partitions) {
      if (errorCode === 0 && !batches?.length) continue;
      const asked = lanes.find((lane) => lane.partition === partition && lane.topicId === topicId);
      const lane = present(asked, "a partition that was asked for");
      if (errorCode !== 0) failures.set(lane, this.explain(lane, errorCode));
      else if (batches && !readBatches(batches, aborted, lane, messages)) failures.set(lane, this.corrupt(lane));
    }
    if (messages.length > 0) {
      await this.deliver(messages);
      // What the handler has sent is more urgent than the next fetch.
      await setImmediate();
    }
    return failures;
  }

  /** Fetches that end together, or while the handler is busy, share its next call, and so a committer's next sync. */
  private deliver(messages: Incoming[]): Promise<void> {
    if (this.arrived.push(messages) > 1) return this.handled;
    this.handled = this.handled
      .then(() => setImmediate())
      .then(() => {
        const all = ([] as Incoming[]).concat(...this.arrived.splice(0));
        return this.ended ? undefined : this.handler(all);
      })
      .catch((error) => this.die(error));
    return this.handled;
  }

  /** The batch is fetched again, and never skipped: the damage may be from the network, or on one replica only. */
  private corrupt({ topic, partition, next }: Lane): Error {
    return new PassingError(
      `the checksum at offset ${next} of ${this.cluster.nameOf(topic)} partition ${partition} is wrong`,
    );
  }

  private explain({ topic, partition, next }: Lane, code: number): Error {
    const name = this.cluster.nameOf(topic);
    if (code !== errorCodes.offsetOutOfRange) return partitionError(code, `read ${name}`);
    return new OffsetOutOfRangeError(`offset ${next} of ${name} partition ${partition} is no longer in its range`);
  }
}
