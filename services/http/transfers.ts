/** Bodies that are too large to hold, and pass through as streams. */
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { FastifyReply, FastifyRequest } from "fastify";
import { formatBytes } from "../formats/units.js";
import { HttpError } from "./http-error.js";

/** A transfer may take any time, but is cut after this long without a byte. */
const silenceMs = 120_000;

/** The body of a route with `streamsBody`. `chunks` throws if the connection ends before the body does. */
export function incomingBody(
  { headers, raw }: FastifyRequest,
  mostBytes: number,
): { bytes: number; chunks: AsyncIterable<Buffer> } {
  const bytes = Number(headers["content-length"] ?? 0);
  if (bytes === 0) throw new HttpError("INVALID", "send the file as the body, with a Content-Length");
  if (bytes > mostBytes) {
    throw new HttpError("TOO_LARGE", `it takes ${formatBytes(bytes)}, and the limit is ${formatBytes(mostBytes)}`);
  }
  raw.setTimeout(silenceMs, () => raw.destroy());
  async function* chunks(): AsyncIterable<Buffer> {
    try {
      yield* raw;
    } catch {
      throw new HttpError("INVALID", "the connection ended before the body did");
    }
  }
  return { bytes, chunks: chunks() };
}

/** A failure on either side cuts the other, and the stated length tells the reader that it has only a part. */
export async function sendArchive(reply: FastifyReply, bytes: number, source: Readable): Promise<void> {
  reply.hijack();
  reply.raw.setTimeout(silenceMs, () => reply.raw.destroy());
  reply.raw.writeHead(200, {
    "content-type": "application/x-tar",
    "content-length": bytes,
    "x-content-type-options": "nosniff",
  });
  await pipeline(source, reply.raw).catch(() => {});
}
