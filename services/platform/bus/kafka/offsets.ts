import { present } from "../../../core/errors.js";
import type { Cluster, Place } from "./cluster.js";
import { PassingError } from "./errors.js";
import { requests } from "./kafkajs.js";
import type { Layout } from "./layout.js";
import { groupBy } from "./protocol.js";

/** Kafka's stand-ins for a time. */
const [earliest, latest] = [-2, -1];

export interface OffsetRange {
  /** The oldest offset that is kept. */
  readonly start: number;
  /** The offset that the next message will get. */
  readonly end: number;
}

/** The places with their ranges, in the order given. It waits through an outage. */
export function withOffsetRanges<Item extends Place>(
  cluster: Cluster,
  layout: Layout,
  places: readonly Item[],
): Promise<(Item & OffsetRange)[]> {
  for (const place of places) layout.checkPlace(place);
  return cluster.persist(async () => {
    await cluster.refresh();
    for (const { topic } of places) layout.checkUnchanged(topic);
    const starts = await listOffsets(cluster, places, earliest);
    const ends = await listOffsets(cluster, places, latest);
    return places.map((place) => ({
      ...place,
      start: present(starts.get(place), "a start offset"),
      end: present(ends.get(place), "an end offset"),
    }));
  });
}

async function listOffsets(cluster: Cluster, places: readonly Place[], timestamp: number): Promise<Map<Place, number>> {
  const offsets = new Map<Place, number>();
  for (const [address, led] of groupBy(places, (place) => cluster.leaderOf(place))) {
    if (address === null) throw new PassingError("a partition has no leader");
    const byName = groupBy(led, (place) => cluster.nameOf(place.topic));
    const topics = [...byName].map(([topic, own]) => ({
      topic,
      partitions: own.map(({ partition }) => ({ partition, timestamp })),
    }));
    const { responses } = await cluster.links.ask(address, requests.listOffsets({ isolationLevel: 0, topics }));
    for (const { topic, partitions } of responses) {
      for (const { partition, offset } of partitions) {
        const place = byName.get(topic)?.find((candidate) => candidate.partition === partition);
        offsets.set(present(place, "a partition that was asked for"), Number(offset));
      }
    }
  }
  return offsets;
}
