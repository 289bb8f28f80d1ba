/// <reference lib="es2024.string" />
import { isUtf8 } from "node:buffer";
import { type AvroType, avroTypes, type Options, type Resolver, type Tap } from "./avsc-internals.js";
import type { EnumSchema } from "./schemas.js";

/*
 * avsc trusts the bytes that it reads. These subclasses check them in the same pass, so that whatever decodes can be
 * encoded again at no greater size, and no message costs more than a constant times its length.
 * Resolution skips a field that the reader lacks, so skipping makes the same checks as reading.
 * Comparisons are written so that NaN, which an overlong number decodes to, fails them.
 */

/** The longs that avsc's floating-point arithmetic carries exactly. */
export const longRange = { min: -(2 ** 52), max: 2 ** 53 - 2 } as const;

export const truncated = "the bytes end before the value does";

/** For a value that the writer's schema has and the reader's lacks. */
export function unknownToReader(what: string): Error {
  return new Error(`${what} is unknown to this version of Heddle, which must be upgraded to read it`);
}

export class CheckedInt extends avroTypes.IntType {
  override _read(tap: Tap): number {
    const value = tap.readLong();
    if ((value | 0) !== value) throw new Error("an int does not fit 32 bits");
    return value;
  }
}

export class CheckedLong extends avroTypes.LongType {
  override _read(tap: Tap): number {
    // The sign is the lowest bit, which rounding loses first.
    const negative = (tap.buf[tap.pos] ?? 0) & 1;
    const value = tap.readLong();
    if (negative ? value < 0 && value >= longRange.min : value <= longRange.max) return value;
    throw new Error(`a long is outside ${longRange.min} to ${longRange.max}`);
  }

  override _write(tap: Tap, value: unknown): void {
    if ((value as number) < longRange.min) throw new Error(`the long ${value} is below ${longRange.min}`);
    super._write(tap, value);
  }
}

export class CheckedString extends avroTypes.StringType {
  override _read(tap: Tap): string {
    const start = tap.pos;
    const text = tap.readString();
    if (text === undefined) throw new Error(truncated);
    if (text.includes("\ufffd")) {
      const end = tap.pos;
      tap.pos = start;
      tap.readLong();
      if (!isUtf8(tap.buf.subarray(tap.pos, end))) throw new Error("a string is not UTF-8");
      tap.pos = end;
    }
    return text;
  }

  override _skip(tap: Tap): void {
    this._read(tap);
  }

  /** avsc would write half of a surrogate pair, as left by cutting a text short, as bytes that are not UTF-8. */
  override _write(tap: Tap, value: unknown): void {
    super._write(tap, typeof value === "string" ? value.toWellFormed() : value);
  }
}

export class CheckedArray extends avroTypes.ArrayType {
  /** avsc also calls this on a resolver, which has `itemsType` and no other member. */
  override _read(tap: Tap): unknown[] {
    let items: unknown[] | null = null;
    let length = 0;
    const end = tap.buf.length;
    for (let count = tap.readLong(); count !== 0; count = tap.readLong()) {
      if (count < 0) {
        count = -count;
        tap.readLong(); // A negative count is followed by the block's size in bytes.
      }
      if (!(count <= end - tap.pos)) throw new Error(`an array claims ${count} items, more than there are bytes left`);
      // An array that grows by itself takes room for 17 items, and most of these have one.
      items ??= new Array<unknown>(count);
      for (; count > 0; count--) {
        const start = tap.pos;
        items[length++] = this.itemsType._read(tap);
        if (!(tap.pos <= end)) throw new Error(truncated);
        // Each block of such items could claim the same remaining bytes again. The contract has none.
        if (tap.pos === start) throw new Error("an array has items that take no bytes");
      }
    }
    return items ?? [];
  }

  override _skip(tap: Tap): void {
    this._read(tap);
  }
}

/** Takes any Uint8Array, as the generated types promise. */
export class Bytes extends avroTypes.FixedType {
  override _write(tap: Tap, value: unknown): void {
    super._write(tap, value instanceof Uint8Array ? Buffer.from(value) : value);
  }
}

export class OpenEnum extends avroTypes.EnumType {
  readonly #fallbacks: ReadonlyMap<unknown, string>;

  /** `fallbacks` are for the symbols that were added after this schema. */
  constructor(schema: EnumSchema, options: Options, fallbacks: EnumSchema["fallbacks"] = {}) {
    super(schema, options);
    this.#fallbacks = new Map(Object.entries(fallbacks).filter(([symbol]) => !schema.symbols.includes(symbol)));
  }

  override _write(tap: Tap, value: unknown): void {
    const fallback = this.#fallbacks.get(value);
    if (fallback === undefined) super._write(tap, value);
    else this._write(tap, fallback);
  }

  /** A symbol that only the writer knows fails the messages that use it, not the whole schema. */
  override createResolver(writer: AvroType, options?: object): Resolver {
    if (writer.typeName !== "enum" || writer.name !== this.name) return super.createResolver(writer, options);
    return {
      _read: (tap) => {
        const symbol = writer._read(tap) as string;
        if (!this.symbols.includes(symbol)) throw unknownToReader(`${symbol} of ${this.name}`);
        return symbol;
      },
    };
  }
}
