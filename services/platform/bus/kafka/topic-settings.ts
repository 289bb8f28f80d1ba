import { InputError, present } from "../../../core/errors.js";
import type { Topic } from "../bus.js";
import type { Cluster } from "./cluster.js";
import { codeOf, errorCodes } from "./errors.js";
import { requests, type SettingEntry } from "./kafkajs.js";

const hourMs = 3_600_000;
const dayMs = 24 * hourMs;

/** What a new topic gets. Only input has to be kept for long: all else is sent again or comes from the store. */
export const topicPlans: Record<Topic, { readonly partitions: number; readonly retentionMs: number }> = {
  // Twelve divides evenly among 1, 2, 3, 4 or 6 allocators.
  requests: { partitions: 12, retentionMs: 7 * dayMs },
  forwarded: { partitions: 2, retentionMs: 7 * dayMs },
  admin: { partitions: 1, retentionMs: 7 * dayMs },
  heartbeats: { partitions: 2, retentionMs: hourMs },
  proposals: { partitions: 1, retentionMs: hourMs },
  events: { partitions: 1, retentionMs: dayMs },
  replies: { partitions: 4, retentionMs: dayMs },
  assignments: { partitions: 8, retentionMs: hourMs },
  starts: { partitions: 8, retentionMs: hourMs },
  "dead-letters": { partitions: 1, retentionMs: 30 * dayMs },
};

/** Their order is total, or they are too quiet to need more. */
const singlePartitionTopics: readonly Topic[] = ["admin", "proposals", "events", "dead-letters"];

export function hasOnePartition(cluster: Cluster, topic: Topic): boolean {
  return cluster.options.team !== undefined || singlePartitionTopics.includes(topic);
}

/** Kafka's own default. */
const leastMessageBytes = 1_048_588;

/** What Heddle cannot work without. */
const requiredSettings: readonly (SettingEntry & { accepts?(value: string): boolean })[] = [
  // Compaction would drop all but the last call of each application.
  { name: "cleanup.policy", value: "delete" },
  { name: "max.message.bytes", value: `${leastMessageBytes}`, accepts: (value) => Number(value) >= leastMessageBytes },
];

/** What a new topic gets, where the brokers allow it. */
export function preferredSettings(topic: Topic, replicas: number): SettingEntry[] {
  const retentionMs = `${topicPlans[topic].retentionMs}`;
  return [
    ...requiredSettings,
    // The broker then unpacks what a producer compressed, and tells that producer if it is too large.
    { name: "compression.type", value: "uncompressed" },
    // With two replicas, asking for both would stop the cluster whenever either is down.
    { name: "min.insync.replicas", value: replicas >= 3 ? "2" : "1" },
    { name: "unclean.leader.election.enable", value: "false" },
    // A producer's wrong clock then neither gets its messages refused nor has them deleted early.
    { name: "message.timestamp.type", value: "LogAppendTime" },
    { name: "retention.ms", value: retentionMs },
    { name: "retention.bytes", value: "-1" },
    // Only whole segments are deleted.
    { name: "segment.ms", value: retentionMs },
  ];
}

/** Those in effect, as far as the brokers tell. */
export type TopicSettings = ReadonlyMap<string, string>;

export async function readSettings(cluster: Cluster, topic: Topic): Promise<TopicSettings> {
  const request = requests.describeConfigs({ resources: [{ type: 2, name: cluster.nameOf(topic) }] });
  const { resources } = await cluster.retryForever(() => cluster.sendToAny(request));
  const entries = present(resources[0], "a topic's settings").configEntries;
  return new Map(entries.map((entry) => [entry.configName, entry.configValue]));
}

/** The required settings that the topic is known to lack. */
export function lackingSettings(settings: TopicSettings): SettingEntry[] {
  return requiredSettings.filter(({ name, value, accepts }) => {
    const actual = settings.get(name) ?? value;
    return accepts ? !accepts(actual) : actual !== value;
  });
}

export function checkPartitionCount(cluster: Cluster, topic: Topic): void {
  const count = cluster.describe(topic).partitions.length;
  if (count === 1 || !hasOnePartition(cluster, topic)) return;
  const name = cluster.nameOf(topic);
  throw new InputError(`${name} has ${count} partitions, but must have 1. Delete it, and run ${cluster.setUpCommand}.`);
}

export async function checkTopic(cluster: Cluster, topic: Topic): Promise<void> {
  const name = cluster.nameOf(topic);
  checkPartitionCount(cluster, topic);
  try {
    const settings = await readSettings(cluster, topic);
    const [wanted] = lackingSettings(settings);
    if (wanted === undefined) return;
    const actual = `${wanted.name}=${settings.get(wanted.name)}`;
    throw new InputError(
      `${name} has ${actual}, but needs ${wanted.value}. Run ${cluster.setUpCommand} to correct it.`,
    );
  } catch (error) {
    if (codeOf(error) !== errorCodes.topicDenied) throw error;
    cluster.options.log?.warn({ topic: name }, "cannot check the topic's settings without the ACL DescribeConfigs");
  }
}
