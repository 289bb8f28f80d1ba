import { text } from "node:stream/consumers";
import type { ContainerView } from "../../api/types.js";
import type { Client } from "../../client/client.js";

export type Stream = "stdout" | "stderr";
export const streams = ["stdout", "stderr"] as const;

/** A position in each of a container's streams. */
export type Offsets = Record<Stream, number>;

const newline = 0x0a;
const guessedLineBytes = 256;

/**
 * The turns in which a container wrote: in each, stdout up to its offset, and then stderr up to its. Without them the
 * output is still whole, so a failure is left for the copying of the streams to report.
 */
export async function readTurns(
  client: Client,
  { application, id }: ContainerView,
  signal: AbortSignal,
): Promise<Offsets[]> {
  const order = await client
    .log(application, id, { stream: "order", signal })
    .then(({ chunks }) => text(chunks))
    .catch(() => "");
  return Array.from(order.matchAll(/^(\d+) (\d+)\n/gm), ([, out, err]) => ({
    stdout: Number(out),
    stderr: Number(err),
  }));
}

/** Where the last `count` lines of the two streams together begin. */
export async function findTail(
  client: Client,
  container: ContainerView,
  turns: readonly Offsets[],
  count: number,
): Promise<Offsets> {
  const [stdout, stderr] = await Promise.all([
    lastLines(client, container, "stdout", count),
    lastLines(client, container, "stderr", count),
  ]);
  const found = { stdout, stderr };
  const from = { stdout: stdout.end, stderr: stderr.end };
  let wanted = count;
  for (const before of [...turns].reverse().concat({ stdout: 0, stderr: 0 })) {
    for (const stream of ["stderr", "stdout"] as const) {
      const { starts } = found[stream];
      for (; wanted > 0 && (starts.at(-1) ?? -1) >= before[stream]; wanted--) from[stream] = starts.pop() ?? 0;
    }
  }
  return from;
}

/** The offsets at which at least the last `count` lines of a stream start, or all of them. */
async function lastLines(
  client: Client,
  { application, id }: ContainerView,
  stream: Stream,
  count: number,
): Promise<{ starts: number[]; end: number }> {
  for (let tailBytes = (count + 1) * guessedLineBytes; ; tailBytes *= 8) {
    const { offset, chunks } = await client.log(application, id, { stream, tailBytes });
    const starts: number[] = [];
    let end = offset;
    for await (const chunk of chunks) {
      for (let at = chunk.indexOf(newline); at >= 0; at = chunk.indexOf(newline, at + 1)) starts.push(end + at + 1);
      if (starts.length > 2 * count + 2) starts.splice(0, starts.length - count - 1);
      end += chunk.length;
    }
    if (starts.at(-1) === end) starts.pop();
    if (starts.length >= count) return { starts, end };
    // From 0, so that the reader is told if the start is no longer kept.
    if (end - offset < tailBytes) return { starts: end > 0 ? [0, ...starts] : [], end };
  }
}
