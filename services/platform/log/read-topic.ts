import type { Bus, Incoming, Source } from "../bus/bus.js";
import { createLifetime } from "../bus/lifetime.js";

/**
 * Hands over the messages from `from` up to `end`, one at a time. Only for topics without transactions, in which the
 * offset before `end` is a message.
 */
export async function readTopic(
  bus: Pick<Bus, "read">,
  { end, ...source }: Source & { readonly from: number; readonly end: number },
  take: (message: Incoming) => void | Promise<void>,
): Promise<void> {
  if (source.from >= end) return;
  const finished = createLifetime();
  const subscription = await bus.read([source], async (messages) => {
    for (const message of messages) {
      if (message.offset < end) await take(message);
      if (message.offset >= end - 1) finished.finish();
    }
  });
  await Promise.race([finished.done, subscription.done]).finally(() => subscription.close());
}
