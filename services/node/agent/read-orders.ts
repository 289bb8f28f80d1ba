import { type Clock, sleep } from "../../lifecycle/clock.js";
import type { Bus, Incoming, Source, Subscription } from "../../platform/bus/bus.js";
import { partitionOf } from "../../platform/bus/partition.js";
import { codecs } from "../../platform/codec/codecs.js";

/** Fetches that bring nothing for this node come no closer together than this, once a burst of them is used up. */
const foreignFetchMs = 100;
const burstFetches = 100;
/** So a node that is about as busy as its neighbours never waits, unless it has more of them than this. */
const earnedPerOwnMessage = 15;

export interface OrderSource {
  readonly node: string;
  readonly bus: Pick<Bus, "read" | "partitionCount">;
  readonly clock: Clock;
}

/**
 * Reads the partitions that a node shares with perhaps hundreds of others, at a cost that hardly depends on them. Their
 * orders are dropped without being decoded, and while those are all that comes, the fetches are spaced out.
 */
export function readOrders(source: OrderSource, receive: (messages: Incoming[]) => void): Promise<Subscription> {
  const { node, bus, clock } = source;
  // Orders for a node hold its name, which Avro writes in the same way in every release.
  const name = codecs.Heartbeat.avroType.field("node").type.toBuffer(node);
  const mayConcern = ({ topic, value }: Incoming): boolean =>
    value === null || value.includes(name) || (topic === "assignments" && !codecs.Assignments.matches(value));
  let nextFetchAtMs = -Infinity;
  const sources = (["assignments", "starts"] as const).map(
    (topic): Source => ({ topic, partition: partitionOf(node, bus.partitionCount(topic)), from: "end" }),
  );
  return bus.read(sources, (messages) => {
    const own = messages.filter(mayConcern);
    if (own.length > 0) {
      // The others' messages that came along count against it: among so many, more fetches would not last to its next.
      const earned = earnedPerOwnMessage * own.length - (messages.length - own.length);
      nextFetchAtMs -= Math.max(0, earned) * foreignFetchMs;
      return receive(own);
    }
    const nowMs = clock.elapsedMs();
    nextFetchAtMs = Math.max(nextFetchAtMs, nowMs - burstFetches * foreignFetchMs) + foreignFetchMs;
    return nextFetchAtMs > nowMs ? sleep(clock, nextFetchAtMs - nowMs) : undefined;
  });
}
