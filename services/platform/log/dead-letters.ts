import type { DeadLetter } from "../../core/messages.generated.js";
import type { Bus } from "../bus/bus.js";
import { codecs } from "../codec/codecs.js";
import { readTopic } from "./read-topic.js";

/** The latest dead letters, oldest first, and whether Kafka keeps earlier ones. */
export async function readDeadLetters(
  bus: Pick<Bus, "read" | "offsetRange">,
  limit: number,
): Promise<{ deadLetters: DeadLetter[]; more: boolean }> {
  const place = { topic: "dead-letters", partition: 0 } as const;
  const { start, end } = await bus.offsetRange(place);
  const from = Math.max(start, end - limit);
  // The committer may send one twice.
  const letters = new Map<string, DeadLetter>();
  await readTopic(bus, { ...place, from, end }, ({ value }) => {
    if (codecs.DeadLetter.matches(value)) letters.set(`${value?.toString("hex")}`, codecs.DeadLetter.decode(value));
  });
  return { deadLetters: [...letters.values()], more: from > start };
}
