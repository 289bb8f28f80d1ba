const seed = 0x9747b28c;
const multiplier = 0x5bd1e995;

/** The partition that Kafka's Java client picks for this key: murmur2 of its UTF-8 bytes. */
export function partitionOf(key: string, count: number): number {
  if (count === 1) return 0;
  return (murmur2(Buffer.from(key)) & 0x7fffffff) % count;
}

function murmur2(bytes: Buffer): number {
  const rest = bytes.length % 4;
  const whole = bytes.length - rest;
  let hash = seed ^ bytes.length;
  for (let at = 0; at < whole; at += 4) {
    const word = Math.imul(bytes.readInt32LE(at), multiplier);
    hash = Math.imul(hash, multiplier) ^ Math.imul(word ^ (word >>> 24), multiplier);
  }
  if (rest > 0) hash = Math.imul(hash ^ bytes.readUIntLE(whole, rest), multiplier);
  hash = Math.imul(hash ^ (hash >>> 13), multiplier);
  return hash ^ (hash >>> 15);
}
