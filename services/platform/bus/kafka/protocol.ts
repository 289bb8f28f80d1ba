// The requests that Heddle encodes itself: Produce and Fetch for speed, Metadata because kafkajs's versions have no
// topic ids, the only sign that a topic was deleted and made again, and one that kafkajs lacks. Topic names are ASCII.
import { ByteReader, ByteWriter } from "./bytes.js";
import { type Exchange, ownExchange, type SettingEntry } from "./kafkajs.js";
import { type AbortedTransaction, batchHeaderBytes, type OutgoingRecord, writeBatch } from "./record-batch.js";

const produceApi = { apiName: "Produce", apiKey: 0, apiVersion: 7 };
const metadataApi = { apiName: "Metadata", apiKey: 3, apiVersion: 10 };
const alterApi = { apiName: "IncrementalAlterConfigs", apiKey: 44, apiVersion: 0 };
/** The newest of the versions that Heddle uses. It came with Kafka 3.1. */
export const fetchApi = { apiName: "Fetch", apiKey: 1, apiVersion: 13 };

/** Room for a request's fixed fields, or for those of one topic and partition. */
const fieldBytes = 64;
const allReplicas = -1;
const readCommitted = 1;
const divergingEpochTag = 0;
const topicResource = 2;
const fetchBytes = 4 * 1024 * 1024;
const partitionFetchBytes = 1024 * 1024;

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export interface ProducePart {
  readonly name: string;
  readonly partition: number;
  readonly records: readonly OutgoingRecord[];
  /** At least what the records take, with their overhead. */
  readonly bytes: number;
}

export interface ProduceResult {
  readonly refused: { readonly name: string; readonly partition: number; readonly errorCode: number }[];
  /** kafkajs holds the connection's next request back for this long. */
  readonly clientSideThrottleTime: number;
}

export function produce(parts: readonly ProducePart[], timeoutMs: number): Exchange<ProduceResult> {
  const capacity = parts.reduce((sum, part) => sum + fieldBytes + part.name.length + batchHeaderBytes + part.bytes, 0);
  const writer = new ByteWriter(fieldBytes + capacity);
  const byTopic = groupBy(parts, (part) => part.name);
  const nowMs = Date.now();
  // No transactional id.
  writer.int16(-1).int16(allReplicas).int32(timeoutMs).int32(byTopic.size);
  for (const [name, partitions] of byTopic) {
    writer.int16(name.length).text(name, name.length).int32(partitions.length);
    for (const { partition, records } of partitions) {
      const start = writer.int32(partition).int32(0).at;
      writeBatch(writer, records, nowMs);
      writer.buffer.writeInt32BE(writer.at - start, start - 4);
    }
  }
  return ownExchange(produceApi, writer.finish(), (bytes) => {
    const reader = new ByteReader(bytes);
    const refused: ProduceResult["refused"] = [];
    for (let topicsLeft = reader.int32(); topicsLeft > 0; topicsLeft--) {
      const name = reader.text(reader.int16());
      for (let left = reader.int32(); left > 0; left--) {
        const [partition, errorCode] = [reader.int32(), reader.int16()];
        // Past the base offset, the time and the start offset.
        reader.skip(24);
        if (errorCode !== 0) refused.push({ name, partition, errorCode });
      }
    }
    return { refused, clientSideThrottleTime: reader.int32() };
  });
}

export interface FetchPart {
  readonly topicId: string;
  readonly partition: number;
  readonly next: number;
  /** The leader epoch of the message before `next`, by which the broker checks that it still has that message. */
  readonly epoch?: { readonly number: number };
}

export interface FetchedPartition {
  readonly topicId: string;
  readonly partition: number;
  readonly errorCode: number;
  readonly aborted: readonly AbortedTransaction[];
  readonly batches: Buffer | null;
  /** If the broker lacks messages that were read: the last epoch that both sides have, and where it ends there. */
  diverged?: { readonly epoch: number; readonly endOffset: number };
}

export interface FetchResult {
  readonly clientSideThrottleTime: number;
  readonly errorCode: number;
  readonly partitions: readonly FetchedPartition[];
}

export function fetch(parts: readonly FetchPart[], waitMs: number): Exchange<FetchResult> {
  const writer = new ByteWriter(fieldBytes * (parts.length + 1));
  const byTopic = groupBy(parts, (part) => part.topicId);
  // Not a replica; answer at the first byte.
  writer.noTags().int32(-1).int32(waitMs).int32(1).int32(fetchBytes);
  // No fetch session.
  writer.int8(readCommitted).int32(0).int32(-1).compactLength(byTopic.size);
  for (const [topicId, partitions] of byTopic) {
    writer.bytes(Buffer.from(topicId, "hex")).compactLength(partitions.length);
    for (const { partition, next, epoch } of partitions) {
      // The fields at -1 are the leader's present epoch and a start offset.
      writer.int32(partition).int32(-1).int64(next);
      writer.int32(epoch?.number ?? -1);
      writer.int64(-1).int32(partitionFetchBytes).noTags();
    }
    writer.noTags();
  }
  // No forgotten topics and no rack.
  writer.compactLength(0).compactLength(0).noTags();
  return ownExchange(fetchApi, writer.finish(), (bytes) => {
    const reader = new ByteReader(bytes).skipTags();
    const [clientSideThrottleTime, errorCode] = [reader.int32(), reader.int16()];
    const partitions = reader.skip(4).structures(() => {
      const topicId = reader.uuid();
      const readPartition = (): FetchedPartition => {
        const [partition, errorCode] = [reader.int32(), reader.int16()];
        // Past three offsets, and after the aborted transactions past the preferred replica.
        const aborted = reader.skip(24).structures(() => ({ producerId: reader.int64(), firstOffset: reader.int64() }));
        return { topicId, partition, errorCode, aborted, batches: reader.skip(4).bytes(reader.compactLength()) };
      };
      return reader.structures(readPartition, (tag, fetched) => {
        if (tag === divergingEpochTag) fetched.diverged = { epoch: reader.int32(), endOffset: reader.int64() };
      });
    });
    return { clientSideThrottleTime, errorCode, partitions: partitions.flat() };
  });
}

export interface TopicMetadata {
  readonly errorCode: number;
  readonly id: string;
  /** By partition number. The leader is a broker's id, or -1. */
  readonly partitions: readonly { readonly leader: number; readonly replicas: number }[];
}

export interface Metadata {
  readonly clusterId: string;
  /** `host:port` by id, of those that are up. */
  readonly brokers: ReadonlyMap<number, string>;
  readonly controller: number;
  readonly topics: ReadonlyMap<string, TopicMetadata>;
}

export function metadata(names: readonly string[]): Exchange<Metadata> {
  const writer = new ByteWriter(fieldBytes * (names.length + 1) + names.join("").length);
  writer.noTags().compactLength(names.length);
  // By name, so with an id of zeros.
  for (const name of names) writer.int64(0).int64(0).compactLength(name.length).text(name, name.length).noTags();
  // Create no topic, and list no rights.
  writer.int8(0).int8(0).int8(0).noTags();
  return ownExchange(metadataApi, writer.finish(), (bytes) => {
    const reader = new ByteReader(bytes).skipTags().skip(4);
    const text = (): string => reader.text(reader.compactLength());
    const brokers = reader.structures((): [number, string] => {
      const [id, host, port, _rack] = [reader.int32(), text(), reader.int32(), text()];
      return [id, `${host}:${port}`];
    });
    const [clusterId, controller] = [text(), reader.int32()];
    const topics = reader.structures((): [string, TopicMetadata] => {
      const [errorCode, name, id] = [reader.int16(), text(), reader.uuid()];
      const partitions = reader.skip(1).structures(() => readPartition(reader));
      reader.skip(4);
      return [name, { errorCode, id, partitions: partitions.sort((a, b) => a.partition - b.partition) }];
    });
    return { clusterId, brokers: new Map(brokers), controller, topics: new Map(topics) };
  });
}

function readPartition(reader: ByteReader): { partition: number; leader: number; replicas: number } {
  const [_errorCode, partition, leader, _epoch] = [reader.int16(), reader.int32(), reader.int32(), reader.int32()];
  const skipBrokers = (): number => {
    const count = reader.compactLength();
    reader.skip(4 * count);
    return count;
  };
  const [replicas, _inSync, _offline] = [skipBrokers(), skipBrokers(), skipBrokers()];
  return { partition, leader, replicas };
}

/** Changes these settings of a topic, which are ASCII, and leaves its others. */
export function alterSettings(
  name: string,
  settings: readonly SettingEntry[],
): Exchange<{ readonly errorCode: number; readonly errorMessage: string }> {
  const writer = new ByteWriter(fieldBytes + name.length + JSON.stringify(settings).length);
  const text = (value: string): ByteWriter => writer.int16(value.length).text(value, value.length);
  writer.int32(1).int8(topicResource);
  text(name).int32(settings.length);
  for (const setting of settings) {
    // The operation 0 sets a value.
    text(setting.name).int8(0);
    text(setting.value);
  }
  // It is not only to be validated.
  writer.int8(0);
  return ownExchange(alterApi, writer.finish(), (bytes) => {
    // Past the throttle time and the count of topics.
    const reader = new ByteReader(bytes).skip(8);
    return { errorCode: reader.int16(), errorMessage: reader.text(reader.int16()) };
  });
}
