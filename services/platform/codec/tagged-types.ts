import { type AvroType, avroTypes, type Options, type Resolver, type Tap } from "./avsc-internals.js";
import { unknownToReader } from "./checked-types.js";
import type { RecordSchema } from "./schemas.js";

/**
 * A record's `type` property, as a field that takes no bytes. avsc's own constructor then builds the tagged value in
 * one step, with no wrapper to take off.
 */
export class Tag extends avroTypes.NullType {
  readonly #tag: string;

  constructor(tag: string) {
    super();
    this.#tag = tag;
  }

  override _read(): string {
    return this.#tag;
  }

  override _write(): void {}

  override createResolver(): Resolver {
    return this;
  }
}

/** A union of records, whose branch is chosen by the value's `type` property. */
export class TaggedUnion extends avroTypes.WrappedUnionType {
  readonly #indexes = new Map<unknown, number>();
  readonly #fallbackOf: (tag: unknown) => RecordSchema["fallback"];

  /** `fallbackOf` is for the records that were added after this schema. */
  constructor(branches: unknown, options: Options, fallbackOf: (tag: unknown) => RecordSchema["fallback"]) {
    super(branches, options);
    this.#fallbackOf = fallbackOf;
    for (const [index, branch] of this.types.entries()) this.#indexes.set(tagOf(branch), index);
  }

  override _read(tap: Tap): unknown {
    return readBranch(this.types, tap);
  }

  override _write(tap: Tap, value: unknown): void {
    const tag = value === null ? null : (value as { type?: unknown } | undefined)?.type;
    const index = this.#indexes.get(tag);
    if (index !== undefined) {
      tap.writeLong(index);
      this.types[index]?._write(tap, value);
      return;
    }
    const fallback = this.#fallbackOf(tag);
    if (fallback === undefined) throw new Error(`${JSON.stringify(tag)} is not a type of this union`);
    this._write(tap, { ...(value as object), ...fallback });
  }

  /** A branch that only the writer knows fails the messages that use it, not the whole schema. */
  override createResolver(writer: AvroType, options?: object): Resolver {
    const resolve = (written: AvroType): Resolver => {
      const branch = this.types[this.#indexes.get(tagOf(written)) ?? -1];
      if (branch !== undefined) return branch.createResolver(written, options);
      return {
        _read: () => {
          throw unknownToReader(String(tagOf(written)));
        },
      };
    };
    if (!(writer instanceof TaggedUnion)) return resolve(writer);
    const resolvers = writer.types.map(resolve);
    return { _read: (tap) => readBranch(resolvers, tap) };
  }
}

/** A union whose first branch is null, which most values are. avsc would look the branch up by the kind of each. */
export class Optional extends avroTypes.UnwrappedUnionType {
  override _write(tap: Tap, value: unknown): void {
    if (value === null) tap.writeLong(0);
    else super._write(tap, value);
  }
}

function tagOf(branch: AvroType): string | null {
  return branch.name?.slice(branch.name.lastIndexOf(".") + 1) ?? null;
}

function readBranch(branches: readonly Resolver[], tap: Tap): unknown {
  const index = tap.readLong();
  const branch = branches[index];
  if (branch === undefined) throw new Error(`invalid union index: ${index}`);
  return branch._read(tap);
}
