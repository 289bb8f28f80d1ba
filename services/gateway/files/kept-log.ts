import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import type { LogQuery } from "../../api/containers.js";
import { findKeptStream, keptLogsHeaderBytes } from "../../formats/kept-logs.js";
import type { UserFiles } from "./user-files.js";

export interface OpenLog {
  /** Of the first byte, in the stream. */
  readonly offset: number;
  readonly source: Readable;
}

/** One stream from the copy of a container's logs, or null if there is no copy. */
export async function openKeptLog(files: UserFiles, key: string, query: LogQuery): Promise<OpenLog | null> {
  const { stream = "stdout", offset: asked = 0, tailBytes = Number.POSITIVE_INFINITY } = query;
  if (((await files.sizeOf(key)) ?? 0) < keptLogsHeaderBytes) return null;
  const kept = findKeptStream(await buffer(await files.read(key, 0, keptLogsHeaderBytes)), stream);
  const size = kept.offset + kept.bytes;
  const offset = Math.max(asked, kept.offset, size - tailBytes);
  if (offset >= size) return { offset, source: Readable.from([]) };
  return { offset, source: await files.read(key, kept.position + offset - kept.offset, kept.position + kept.bytes) };
}
