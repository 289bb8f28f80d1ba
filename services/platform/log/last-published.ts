import type { Bus } from "../bus/bus.js";
import type { BatchReader } from "../codec/batch.js";
import { codecs, DecodeError } from "../codec/codecs.js";

/** Enough to see past the repeats of a new leader and the last words of a deposed one. */
const messagesRead = 100;

export interface Progress {
  readonly revision: number;
  readonly epoch: number;
}

/** How far the cluster had come, by the end of the `events` topic, whose offsets are given. Null if nothing says. */
export async function lastPublished(
  bus: Pick<Bus, "read">,
  { start, end }: { readonly start: number; readonly end: number },
  reader: BatchReader,
): Promise<Progress | null> {
  if (start === end) return null;
  let latest: Progress | null = null;
  let finish = (): void => {};
  const finished = new Promise<void>((resolve) => {
    finish = resolve;
  });
  const source = { topic: "events", partition: 0, from: Math.max(start, end - messagesRead) } as const;
  const subscription = await bus.read([source], (messages) => {
    for (const { value, offset } of messages) {
      const seen = progressOf(value, reader);
      if (seen !== null && (latest === null || (seen.epoch - latest.epoch || seen.revision - latest.revision) > 0)) {
        latest = seen;
      }
      if (offset >= end - 1) finish();
    }
  });
  try {
    await Promise.race([finished, subscription.done]);
  } finally {
    await subscription.close();
  }
  return latest;
}

function progressOf(value: Buffer | null, reader: BatchReader): Progress | null {
  try {
    const { revision, epoch } = codecs.Announcement.matches(value)
      ? codecs.Announcement.decode(value)
      : reader.decode(value);
    return { revision, epoch };
  } catch (error) {
    if (error instanceof DecodeError) return null;
    throw error;
  }
}
