import { InputError } from "../../../core/errors.js";
import { OffsetOutOfRangeError, type Topic } from "../bus.js";
import type { Cluster, TopicPartition } from "./cluster.js";
import { deniedError, errorCodes, RetriableError } from "./errors.js";
import type { TopicMetadata } from "./protocol.js";

/** A broker can lag behind the others in hearing of a topic, so one that is missing is not deleted at once. */
const missingGraceMs = 10_000;

/**
 * The ids and partition counts of the topics at the start. Offsets and partition numbers are valid only while they
 * stay.
 */
export class Layout {
  readonly #cluster: Cluster;
  /** Without those that the ACLs hide from this user. */
  readonly #pinned = new Map<Topic, TopicMetadata>();
  readonly #missingSinceMs = new Map<Topic, number>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    for (const topic of cluster.topics) {
      const described = cluster.describe(topic);
      const name = cluster.nameOf(topic);
      if (described.errorCode === errorCodes.topicDenied) continue;
      if (described.errorCode !== 0) {
        throw new InputError(
          `Kafka has no topic ${name}. Run ${cluster.setUpCommand} with the same brokers and topic prefix.`,
        );
      }
      if (/^0+$/.test(described.id)) {
        throw new InputError(
          `Kafka gives ${name} no topic id, without which Heddle cannot read it. ` +
            "Set the brokers' inter.broker.protocol.version to 3.1 or later.",
        );
      }
      this.#pinned.set(topic, described);
    }
    if (this.#pinned.size === 0) throw deniedError(`use any topic that starts with "${cluster.options.prefix}"`);
  }

  visibleTopics(): Topic[] {
    return [...this.#pinned.keys()];
  }

  topic(topic: Topic): TopicMetadata {
    const pinned = this.#pinned.get(topic);
    if (pinned === undefined) throw deniedError(`use ${this.#cluster.nameOf(topic)}`);
    return pinned;
  }

  checkPartition({ topic, partition }: TopicPartition): void {
    if (this.topic(topic).partitions[partition] === undefined) {
      throw new Error(`${this.#cluster.nameOf(topic)} has no partition ${partition}`);
    }
  }

  /** Throws unless the latest metadata shows the topic as it was. */
  checkUnchanged(topic: Topic): void {
    const [then, now, name] = [this.topic(topic), this.#cluster.describe(topic), this.#cluster.nameOf(topic)];
    if (now.errorCode === errorCodes.topicDenied) throw deniedError(`use ${name}`);
    if (now.errorCode !== 0) {
      const sinceMs = this.#missingSinceMs.get(topic) ?? performance.now();
      this.#missingSinceMs.set(topic, sinceMs);
      if (performance.now() - sinceMs < missingGraceMs) throw new RetriableError(`Kafka has no topic ${name}`);
      throw new OffsetOutOfRangeError(
        `${name} has been deleted. Run ${this.#cluster.setUpCommand}, and restart the services.`,
      );
    }
    this.#missingSinceMs.delete(topic);
    if (now.id !== then.id) throw new OffsetOutOfRangeError(`${name} has been replaced since this service started`);
    if (now.partitions.length !== then.partitions.length) {
      throw new Error(`${name} has gained partitions since this service started. Restart every service.`);
    }
  }
}
