import { probeIntervalMs } from "../../services/committer/settings.js";
import { present } from "../../services/core/errors.js";
import type { Incoming, Outgoing, Source, Topic } from "../../services/platform/bus/bus.js";
import { partitionOf } from "../../services/platform/bus/partition.js";
import type { Process } from "./process.js";
import { longestDelayMs, type World } from "./world.js";

interface Partition {
  readonly messages: Incoming[];
  readonly readers: Set<() => void>;
}

/** One process's unacknowledged messages for one partition, in order. */
interface Link {
  readonly sender: Process;
  readonly topic: Topic;
  readonly partition: number;
  readonly queue: { readonly value: Buffer; readonly stored: () => void }[];
}

const retryMs = 100;

/** The topics of the one team are a partition of this number in `requests` and `replies`, which nobody else reads. */
export const teamPartition = 100;

export function partitionCount(topic: Topic): number {
  if (topic === "requests") return 3;
  return topic === "heartbeats" || topic === "replies" || topic === "assignments" ? 2 : 1;
}

/** A double of Kafka: durable partitions, each with its own delays, and sends that are retried. */
export class FaultyBroker {
  /** Sees each message at the moment when the broker stores it. */
  onStored: (message: Incoming, sender: Process) => void = () => {};
  readonly #world: World;
  readonly #partitions = new Map<string, Partition>();
  readonly #links = new WeakMap<Process, Map<Partition, Link>>();
  #downUntilMs = 0;
  #downMs = 0;
  #unvouchedMs = 0;

  constructor(world: World) {
    this.#world = world;
  }

  get up(): boolean {
    return this.#downUntilMs <= this.#world.nowMs;
  }

  /** A clock that stands still during an outage. */
  get upMs(): number {
    return Math.max(this.#world.nowMs, this.#downUntilMs) - this.#downMs;
  }

  /**
   * The most time that markers can have vouched for. The first that comes back after an outage vouches for up to a probe
   * interval of it, so this clock stands still only for the rest.
   */
  get vouchedMs(): number {
    return Math.max(this.#world.nowMs, this.#downUntilMs) - this.#unvouchedMs;
  }

  fail(durationMs: number): void {
    if (!this.up) return;
    this.#downUntilMs = this.#world.nowMs + durationMs;
    this.#downMs += durationMs;
    this.#unvouchedMs += Math.max(0, durationMs - probeIntervalMs);
  }

  send(sender: Process, messages: readonly Outgoing[], acknowledged?: () => void): void {
    let missing = messages.length;
    const stored = (): void => {
      if (--missing === 0 && acknowledged) sender.after(this.#world.latencyMs(), acknowledged);
    };
    for (const { topic, key, partition, value } of messages) {
      const link = this.#link(sender, topic, partition ?? (key === null ? 0 : partitionOf(key, partitionCount(topic))));
      if (link.queue.push({ value, stored }) === 1) this.#transmit(link);
    }
  }

  /** Runs the action once the broker has answered the process. */
  roundTrip(process: Process, action: () => void): void {
    if (this.up && process.partitionedUntilMs <= this.#world.nowMs) process.after(this.#world.latencyMs(), action);
    else process.after(retryMs, () => this.roundTrip(process, action));
  }

  /** Returns a function that ends the subscription. */
  read(reader: Process, sources: readonly Source[], handler: (messages: Incoming[]) => void): () => void {
    let open = true;
    for (const { topic, partition, from } of sources) {
      const { messages, readers } = this.#partition(topic, partition);
      let next = from === "end" ? messages.length : from === "start" ? 0 : from;
      let fetching = false;
      const deliver = (): void => {
        if (!open) return;
        if (!this.up || !reader.reachable) {
          reader.after(retryMs, deliver);
          return;
        }
        const fetched = messages.slice(next);
        next = messages.length;
        fetching = false;
        handler(fetched);
      };
      const fetch = (): void => {
        if (!open || !reader.alive) readers.delete(fetch);
        else if (!fetching && next < messages.length) {
          fetching = true;
          reader.after(this.#world.latencyMs(), deliver);
        }
      };
      readers.add(fetch);
      fetch();
    }
    return () => {
      open = false;
    };
  }

  /** All that waits travels as one request. A sender that dies leaves any part of it on the wire. */
  #transmit(link: Link): void {
    const world = this.#world;
    const { sender, queue } = link;
    const again = (): void => sender.after(retryMs, () => this.#transmit(link));
    world.after(world.latencyMs(), () => {
      if (!this.up || sender.partitionedUntilMs > world.nowMs) return again();
      const request = queue.slice(0, sender.alive ? queue.length : world.random.between(0, queue.length));
      const append = (): void => {
        for (const { value } of request) this.#append(link, value);
      };
      if (world.random.chance(world.probabilities.lostAcknowledgement)) {
        world.fault("lost acknowledgement of the bus");
        // The request that was given up may also arrive long after its repeat, and after later ones.
        if (world.random.chance(0.3)) world.after(world.random.between(100, longestDelayMs), () => this.up && append());
        else append();
        return again();
      }
      append();
      for (const { stored } of queue.splice(0, request.length)) stored();
    });
  }

  #append({ sender, topic, partition }: Link, value: Buffer): void {
    const { messages, readers } = this.#partition(topic, partition);
    const message = { topic, partition, offset: messages.length, key: null, value };
    messages.push(message);
    this.onStored(message, sender);
    for (const fetch of readers) fetch();
  }

  #link(sender: Process, topic: Topic, partition: number): Link {
    const links = this.#links.get(sender) ?? new Map<Partition, Link>();
    this.#links.set(sender, links);
    const target = this.#partition(topic, partition);
    if (!links.has(target)) links.set(target, { sender, topic, partition, queue: [] });
    return present(links.get(target), "the link");
  }

  #partition(topic: Topic, partition: number): Partition {
    const name = `${topic}/${partition}`;
    if (!this.#partitions.has(name)) this.#partitions.set(name, { messages: [], readers: new Set() });
    return present(this.#partitions.get(name), "the partition");
  }
}

/** The end of the one partition that holds this key's messages. */
export function sourceFor(topic: Topic, key: string, partition = partitionOf(key, partitionCount(topic))): Source[] {
  return [{ topic, partition, from: "end" }];
}

/** Decodes each message once, however many read it. */
export function decodedOnce<Value>(decode: (bytes: Buffer | null) => Value): (message: Incoming) => Value {
  const known = new WeakMap<Incoming, Value>();
  return (message) => {
    const value = known.get(message) ?? decode(message.value);
    known.set(message, value);
    return value;
  };
}
