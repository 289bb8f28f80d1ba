import { pipeline } from "node:stream/promises";

/** Writes no faster than the reader reads, and ends quietly when it has gone, as `head` does. */
export async function printAll(chunks: AsyncIterable<string | Uint8Array>): Promise<void> {
  try {
    await pipeline(chunks, process.stdout, { end: false });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EPIPE") throw error;
  }
}
