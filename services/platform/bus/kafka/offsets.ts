import { present } from "../../../core/errors.js";
import type { Cluster, TopicPartition } from "./cluster.js";
import { RetriableError } from "./errors.js";
import { requests } from "./kafkajs.js";
import type { Layout } from "./layout.js";
import { groupBy } from "./protocol.js";

/** The special timestamps by which ListOffsets is asked for the two ends of a partition. */
const [earliest, latest] = [-2, -1];

export interface OffsetRange {
  /** The oldest offset that is kept. */
  readonly start: number;
  /** The offset that the next message will get. */
  readonly end: number;
}

/** The partitions with their ranges, in the order given. It waits through an outage. */
export function withOffsetRanges<Item extends TopicPartition>(
  cluster: Cluster,
  layout: Layout,
  topicPartitions: readonly Item[],
): Promise<(Item & OffsetRange)[]> {
  for (const topicPartition of topicPartitions) layout.checkPartition(topicPartition);
  return cluster.retryForever(async () => {
    await cluster.refresh();
    for (const { topic } of topicPartitions) layout.checkUnchanged(topic);
    const starts = await listOffsets(cluster, topicPartitions, earliest);
    const ends = await listOffsets(cluster, topicPartitions, latest);
    return topicPartitions.map((topicPartition) => ({
      ...topicPartition,
      start: present(starts.get(topicPartition), "a start offset"),
      end: present(ends.get(topicPartition), "an end offset"),
    }));
  });
}

async function listOffsets(
  cluster: Cluster,
  topicPartitions: readonly TopicPartition[],
  timestamp: number,
): Promise<Map<TopicPartition, number>> {
  const offsets = new Map<TopicPartition, number>();
  for (const [address, led] of groupBy(topicPartitions, (topicPartition) => cluster.leaderOf(topicPartition))) {
    if (address === null) throw new RetriableError("a partition has no leader");
    const byName = groupBy(led, (topicPartition) => cluster.nameOf(topicPartition.topic));
    const topics = [...byName].map(([topic, own]) => ({
      topic,
      partitions: own.map(({ partition }) => ({ partition, timestamp })),
    }));
    const { responses } = await cluster.pool.send(address, requests.listOffsets({ isolationLevel: 0, topics }));
    for (const { topic, partitions } of responses) {
      for (const { partition, offset } of partitions) {
        const topicPartition = byName.get(topic)?.find((candidate) => candidate.partition === partition);
        offsets.set(present(topicPartition, "a partition that was asked for"), Number(offset));
      }
    }
  }
  return offsets;
}
