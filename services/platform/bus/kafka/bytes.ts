const twoTo32 = 2 ** 32;

export function varintLength(value: number): number {
  return value < 0 ? 1 : Math.ceil((32 - Math.clz32((value << 1) | 1)) / 7);
}

/** Writes Kafka's wire types into one buffer. Passing its capacity is a bug, and throws. */
export class ByteWriter {
  readonly buffer: Buffer;
  at = 0;

  constructor(capacity: number) {
    this.buffer = Buffer.allocUnsafe(capacity);
  }

  int8(value: number): this {
    this.buffer[this.at++] = value;
    return this;
  }

  int16(value: number): this {
    this.at = this.buffer.writeInt16BE(value, this.at);
    return this;
  }

  int32(value: number): this {
    this.at = this.buffer.writeInt32BE(value, this.at);
    return this;
  }

  int64(value: number): this {
    return this.int32(Math.floor(value / twoTo32)).int32(value | 0);
  }

  unsignedVarint(value: number): this {
    let rest = value;
    for (; rest > 0x7f; rest >>>= 7) this.int8((rest & 0x7f) | 0x80);
    return this.int8(rest);
  }

  varint(value: number): this {
    return this.unsignedVarint((value << 1) ^ (value >> 31));
  }

  /** The length of a compact array or string. */
  compactLength(length: number): this {
    return this.unsignedVarint(length + 1);
  }

  /** An empty list of tagged fields, which ends each structure in the newer requests. */
  noTags(): this {
    return this.int8(0);
  }

  bytes(value: Buffer): this {
    this.buffer.set(value, this.at);
    this.at += value.length;
    return this;
  }

  text(value: string, byteLength: number): this {
    this.buffer.write(value, this.at);
    this.at += byteLength;
    return this;
  }

  finish(): Buffer {
    if (this.at > this.buffer.length) throw new RangeError("a Kafka request outgrew its buffer");
    return this.buffer.subarray(0, this.at);
  }
}

/** Reads Kafka's wire types. Reading past the end throws. Buffers that it returns share the memory. */
export class ByteReader {
  readonly buffer: Buffer;
  at = 0;

  constructor(buffer: Buffer) {
    this.buffer = buffer;
  }

  skip(length: number): this {
    this.at += length;
    return this;
  }

  int16(): number {
    return this.skip(2).buffer.readInt16BE(this.at - 2);
  }

  int32(): number {
    return this.skip(4).buffer.readInt32BE(this.at - 4);
  }

  int64(): number {
    return this.int32() * twoTo32 + (this.int32() >>> 0);
  }

  /** The low 32 bits. A longer number is read to its end. */
  unsignedVarint(): number {
    let value = 0;
    for (let shift = 0; ; shift += 7) {
      const byte = this.buffer[this.at++];
      if (byte === undefined) throw new RangeError("a Kafka response ends too soon");
      if (shift < 32) value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
  }

  varint(): number {
    const zigzag = this.unsignedVarint();
    return (zigzag >>> 1) ^ -(zigzag & 1);
  }

  /** Null for a negative length. */
  bytes(length: number): Buffer | null {
    if (length < 0) return null;
    if (this.at + length > this.buffer.length) throw new RangeError("a Kafka response ends too soon");
    return this.skip(length).buffer.subarray(this.at - length, this.at);
  }

  /** The length of a compact array, string or bytes: -1 for null. */
  compactLength(): number {
    return this.unsignedVarint() - 1;
  }

  text(length: number): string {
    return this.bytes(length)?.toString() ?? "";
  }

  uuid(): string {
    return this.skip(16).buffer.toString("hex", this.at - 16, this.at);
  }

  /** A compact array of structures, each followed by tagged fields, which `readTag` may read. */
  structures<Item>(readItem: () => Item, readTag?: (tag: number, item: Item) => void): Item[] {
    const items: Item[] = [];
    for (let left = this.compactLength(); left > 0; left--) {
      const item = readItem();
      items.push(item);
      this.skipTags(readTag && ((tag) => readTag(tag, item)));
    }
    return items;
  }

  skipTags(readTag?: (tag: number) => void): this {
    for (let left = this.unsignedVarint(); left > 0; left--) {
      const tag = this.unsignedVarint();
      const end = this.unsignedVarint() + this.at;
      readTag?.(tag);
      this.at = end;
    }
    return this;
  }
}
