const polynomial = 0x82f63b78;

/** Eight tables of 256: table n holds the remainder of a byte that has n zero bytes after it. */
const tables = new Int32Array(8 * 256);

function lookUp(table: number, byte: number): number {
  return tables[(table << 8) | (byte & 0xff)] as number;
}

for (let byte = 0; byte < 256; byte++) {
  let remainder = byte;
  for (let bit = 0; bit < 8; bit++) remainder = (remainder >>> 1) ^ (remainder & 1 ? polynomial : 0);
  tables[byte] = remainder;
}
for (let at = 256; at < tables.length; at++) {
  const shorter = tables[at - 256] as number;
  tables[at] = (shorter >>> 8) ^ lookUp(0, shorter);
}

/** The checksum of a record batch, as a signed number. It takes eight bytes a step, as every byte sent comes by. */
export function crc32c(bytes: Buffer): number {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let crc = -1;
  let at = 0;
  for (const last = bytes.length - 8; at <= last; at += 8) {
    const low = crc ^ view.getInt32(at, true);
    const high = view.getInt32(at + 4, true);
    crc = lookUp(7, low) ^ lookUp(6, low >>> 8) ^ lookUp(5, low >>> 16) ^ lookUp(4, low >>> 24);
    crc ^= lookUp(3, high) ^ lookUp(2, high >>> 8) ^ lookUp(1, high >>> 16) ^ lookUp(0, high >>> 24);
  }
  for (; at < bytes.length; at++) crc = (crc >>> 8) ^ lookUp(0, crc ^ view.getUint8(at));
  return ~crc;
}
