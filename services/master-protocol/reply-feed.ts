import type { Reply } from "../core/messages.generated.js";
import type { Bus, Incoming, Subscription } from "../platform/bus/bus.js";
import { partitionOf } from "../platform/bus/partition.js";
import { codecs, type DecodeError } from "../platform/codec/codecs.js";
import { framingOf } from "../platform/codec/framings.js";

export interface ReplyFeedOptions {
  /** One reader for the whole topic suits many applications. Otherwise a partition is read once it is needed. */
  readonly allPartitions: boolean;
  /** A reply could not be decoded, and was passed over. */
  onUndecodable(message: Incoming, error: DecodeError): void;
  /** A reader has died, so replies no longer come. */
  onDeath(error: unknown): void;
}

const everyPartition = -1;

/** Reads the replies topic from its end, and decodes only the replies that someone listens for. */
export class ReplyFeed {
  readonly #bus: Pick<Bus, "read" | "partitionCount">;
  readonly #options: ReplyFeedOptions;
  readonly #readers = new Map<number, Promise<Subscription>>();
  readonly #listeners = new Map<string, readonly ((reply: Reply) => void)[]>();

  constructor(bus: Pick<Bus, "read" | "partitionCount">, options: ReplyFeedOptions) {
    this.#bus = bus;
    this.#options = options;
  }

  /** Returns the function that ends it. Replies are sure to come only once `reading` has resolved. */
  listen(key: string, listener: (reply: Reply) => void): () => void {
    this.#listeners.set(key, [...(this.#listeners.get(key) ?? []), listener]);
    return () => {
      const others = this.#listeners.get(key)?.filter((other) => other !== listener) ?? [];
      if (others.length > 0) this.#listeners.set(key, others);
      else this.#listeners.delete(key);
    };
  }

  /** Resolves once every later reply under this key will be read. */
  reading(key: string): Promise<unknown> {
    const count = this.#bus.partitionCount("replies");
    const slot = this.#slotOf(key);
    const running = this.#readers.get(slot);
    if (running) return running;
    const partitions = slot === everyPartition ? Array.from({ length: count }, (_, partition) => partition) : [slot];
    const reader = this.#bus.read(
      partitions.map((partition) => ({ topic: "replies", partition, from: "end" })),
      (messages) => this.#deliver(messages),
    );
    this.#readers.set(slot, reader);
    reader.then(
      (subscription) => subscription.done.catch((error) => this.#options.onDeath(error)),
      () => this.#readers.delete(slot),
    );
    return reader;
  }

  /** Stops reading the partitions in which nobody listens. */
  async closeIdle(): Promise<void> {
    if (this.#options.allPartitions) return;
    const needed = new Set([...this.#listeners.keys()].map((key) => this.#slotOf(key)));
    await this.#close([...this.#readers.keys()].filter((slot) => !needed.has(slot)));
  }

  close(): Promise<void> {
    return this.#close([...this.#readers.keys()]);
  }

  async #close(slots: readonly number[]): Promise<void> {
    const readers = slots.map((slot) => this.#readers.get(slot));
    for (const slot of slots) this.#readers.delete(slot);
    await Promise.allSettled(readers.map(async (reader) => (await reader)?.close()));
  }

  #slotOf(key: string): number {
    return this.#options.allPartitions ? everyPartition : partitionOf(key, this.#bus.partitionCount("replies"));
  }

  #deliver(messages: readonly Incoming[]): void {
    if (this.#listeners.size === 0) return;
    for (const message of messages) {
      const { key, value } = message;
      const listeners = key && this.#listeners.get(key.toString());
      if (!listeners) continue;
      // Another framing is for a caller that talks to Kafka itself.
      const framing = value && framingOf(value);
      if (framing === "json" || framing === "confluent") continue;
      let reply: Reply;
      try {
        reply = codecs.Reply.decode(value);
      } catch (error) {
        this.#options.onUndecodable(message, error as DecodeError);
        continue;
      }
      for (const listener of listeners) listener(reply);
    }
  }
}
