/**
 * An ended container's logs, as its node sends them and a gateway keeps them: a header, and then the end of each stream.
 * The header has for each the offset of the first byte that is kept, and how many are, as 64-bit numbers.
 */

export const keptStreams = ["stdout", "stderr", "order"] as const;

export interface KeptStream {
  readonly offset: number;
  readonly bytes: number;
}

const entryBytes = 16;
export const keptLogsHeaderBytes = keptStreams.length * entryBytes;

/** In the order of `keptStreams`. */
export function encodeKeptLogsHeader(streams: readonly KeptStream[]): Buffer {
  const header = Buffer.alloc(keptLogsHeaderBytes);
  for (const [place, { offset, bytes }] of streams.entries()) {
    header.writeBigUInt64BE(BigInt(offset), place * entryBytes);
    header.writeBigUInt64BE(BigInt(bytes), place * entryBytes + 8);
  }
  return header;
}

/** `position` is where the stream's kept bytes begin in the file. */
export function findKeptStream(
  header: Buffer,
  stream: (typeof keptStreams)[number],
): KeptStream & { position: number } {
  const numberAt = (at: number): number => Number(header.readBigUInt64BE(at));
  const entry = keptStreams.indexOf(stream) * entryBytes;
  let position = keptLogsHeaderBytes;
  for (let earlier = 0; earlier < entry; earlier += entryBytes) position += numberAt(earlier + 8);
  return { offset: numberAt(entry), bytes: numberAt(entry + 8), position };
}
