import avro from "avsc";

/*
 * avsc publishes its type classes but declares none of the members that a subclass overrides. These are the ones used
 * here, as they are in the exact version that package.json pins. The codec's tests exercise each.
 */

/** A cursor. It runs past the end of its buffer without an error, so callers compare `pos` with the length. */
export interface Tap {
  readonly buf: Buffer;
  pos: number;
  readLong(): number;
  writeLong(value: number): void;
  readString(): string | undefined;
}

export interface Resolver {
  _read(tap: Tap): unknown;
}

export interface AvroType extends Resolver {
  readonly name: string | undefined;
  readonly typeName: string;
  _write(tap: Tap, value: unknown): void;
  _skip(tap: Tap): void;
  createResolver(writer: AvroType, options?: object): Resolver;
  /** The position after the value, or minus the number of bytes that the buffer lacks. */
  encode(value: unknown, buffer: Buffer, position: number): number;
  toBuffer(value: unknown): Buffer;
  /** The offset is -1 if the bytes end before the value does. */
  decode(bytes: Buffer, position: number, resolver?: Resolver): { value: unknown; offset: number };
}

export interface Options {
  readonly registry: Record<string, AvroType>;
  readonly wrapUnions: "never";
  readonly omitRecordMethods: true;
  typeHook(schema: unknown, options: Options): AvroType | undefined;
}

export interface RecordType extends AvroType {
  readonly recordConstructor: { prototype: object };
  field(name: string): { readonly type: AvroType };
}

export interface ArrayType extends AvroType {
  readonly itemsType: AvroType;
}

type Class<Instance> = new (schema?: unknown, options?: Options) => Instance;

export const avroTypes = avro.types as unknown as {
  readonly NullType: Class<AvroType>;
  readonly IntType: Class<AvroType>;
  readonly LongType: Class<AvroType>;
  readonly StringType: Class<AvroType>;
  readonly FixedType: Class<AvroType>;
  readonly EnumType: Class<AvroType & { readonly symbols: readonly string[] }>;
  readonly ArrayType: Class<ArrayType>;
  readonly RecordType: Class<RecordType>;
  readonly UnwrappedUnionType: Class<AvroType>;
  readonly WrappedUnionType: Class<AvroType & { readonly types: readonly AvroType[] }>;
};

export const forSchema = avro.Type.forSchema as unknown as (schema: unknown, options: Options) => AvroType;
