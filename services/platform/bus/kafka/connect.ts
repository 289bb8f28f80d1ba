import { present } from "../../../core/errors.js";
import type { Bus, Incoming, Outgoing, Source, Subscription, Topic } from "../bus.js";
import { isReadOnce, topics } from "../bus.js";
import { type Cluster, openCluster, type TopicPartition } from "./cluster.js";
import { GroupMember } from "./group-member.js";
import { identifyingTopics } from "./identity.js";
import { Layout } from "./layout.js";
import { type OffsetRange, withOffsetRanges } from "./offsets.js";
import type { KafkaOptions } from "./options.js";
import { startReader } from "./reader.js";
import { Sender } from "./sender.js";
import { checkTopic } from "./topic-settings.js";

export type { KafkaOptions } from "./options.js";

/** Connects, and checks that the topics are as `heddle init` makes them. */
export async function connectKafka(options: KafkaOptions): Promise<KafkaBus> {
  const cluster = await openCluster(options);
  try {
    const layout = new Layout(cluster);
    await Promise.all(layout.visibleTopics().map((topic) => checkTopic(cluster, topic)));
    return new KafkaBus(cluster, layout);
  } catch (error) {
    cluster.close();
    throw error;
  }
}

export class KafkaBus implements Bus {
  readonly #cluster: Cluster;
  readonly #layout: Layout;
  readonly #sender: Sender;
  readonly #subscriptions = new Set<Subscription>();
  #closing: Promise<void> | null = null;

  constructor(cluster: Cluster, layout: Layout) {
    this.#cluster = cluster;
    this.#layout = layout;
    this.#sender = new Sender(cluster, layout);
  }

  /** It describes the topics that this bus uses: if they are replaced later, its readers fail. */
  async identity(): Promise<string> {
    const own = identifyingTopics.filter((topic) => this.#cluster.topics.includes(topic));
    return [this.#cluster.metadata.clusterId, ...own.map((topic) => this.#layout.topic(topic).id)].join("/");
  }

  partitionCount(topic: Topic): number {
    return this.#layout.topic(topic).partitions.length;
  }

  async offsetRange(topicPartition: TopicPartition): Promise<OffsetRange> {
    const [range] = await withOffsetRanges(this.#cluster, this.#layout, [topicPartition]);
    const { start, end } = present(range, "a partition's offsets");
    return { start, end };
  }

  /** The offsets that each partition of the topics that are read exactly once holds now. */
  async inputOffsets(): Promise<(TopicPartition & OffsetRange)[]> {
    const topicPartitions = topics
      .filter(isReadOnce)
      .flatMap((topic) => Array.from({ length: this.partitionCount(topic) }, (_, partition) => ({ topic, partition })));
    return withOffsetRanges(this.#cluster, this.#layout, topicPartitions);
  }

  async send(messages: readonly Outgoing[]): Promise<void> {
    this.#checkOpen();
    await this.#sender.send(messages);
  }

  async read(
    sources: readonly Source[],
    handler: (messages: Incoming[]) => void | Promise<void>,
  ): Promise<Subscription> {
    this.#checkOpen();
    const reader = await startReader(this.#cluster, this.#layout, sources, handler);
    if (this.#closing) await reader.close();
    return this.#track(reader);
  }

  async openTeam(team: string): Promise<KafkaBus> {
    this.#checkOpen();
    return connectKafka({ ...this.#cluster.options, team });
  }

  async share(onChange: (partitions: readonly number[]) => void): Promise<Subscription> {
    this.#checkOpen();
    return this.#track(new GroupMember(this.#cluster, this.partitionCount("requests"), onChange));
  }

  close(): Promise<void> {
    this.#closing ??= Promise.all([this.#sender, ...this.#subscriptions].map((part) => part.close())).then(() =>
      this.#cluster.close(),
    );
    return this.#closing;
  }

  #track(subscription: Subscription): Subscription {
    const forget = (): boolean => this.#subscriptions.delete(subscription);
    this.#subscriptions.add(subscription);
    subscription.done.then(forget, forget);
    return subscription;
  }

  #checkOpen(): void {
    if (this.#closing) throw new Error("the bus is closed");
  }
}
