import { vi } from "vitest";
import type { Bus, Incoming, Outgoing, Source, Topic } from "./bus.js";

export const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 55_000, interval: 10 });

export const message = (topic: Topic, text: string, key: string | null = null): Outgoing => ({
  topic,
  key,
  value: Buffer.from(text),
});

export const numbered = (count: number) => Array.from({ length: count }, (_, at) => String(at));

export const textsOf = (messages: readonly Incoming[]) => messages.map(({ value }) => value?.toString() ?? null);

/** Reads every partition of a topic into a list. */
export async function collect(bus: Bus, topic: Topic, from: Source["from"] = "end") {
  const received: Incoming[] = [];
  const sources = Array.from({ length: bus.partitionCount(topic) }, (_, partition) => ({ topic, partition, from }));
  const subscription = await bus.read(sources, (messages) => {
    for (const one of messages) received.push(one);
  });
  return { received, subscription };
}

export async function takeShare(bus: Bus) {
  const held: number[] = [];
  return { held, subscription: await bus.share((partitions) => held.splice(0, held.length, ...partitions)) };
}
