import avro from "avsc";
import fc from "fast-check";
import { longRange } from "./checked-types.js";
import { fingerprintOf } from "./fingerprint.js";
import { contract, isUnion, nameOf, type Schema } from "./schemas.js";
import { headerOf } from "./single-object.js";

const primitives = {
  null: fc.constant(null),
  boolean: fc.boolean(),
  bytes: fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  int: fc.integer(),
  long: fc.integer(longRange),
  double: fc.double({ noNaN: true, noDefaultInfinity: true }),
  string: fc.oneof(fc.string(), fc.string({ unit: "binary", maxLength: 40 })),
};

/** Any value of a type of the contract, or of a release's. */
export function anyValue(written: Schema, definitions = contract()): fc.Arbitrary<unknown> {
  const any = (inner: Schema) => anyValue(inner, definitions);
  const schema = definitions.named.get(written as string) ?? written;
  if (typeof schema === "string") return primitives[schema];
  if (isUnion(schema)) return fc.oneof(...schema.map(any));
  switch (schema.type) {
    case "array":
      return fc.array(any(schema.items), { maxLength: 3 });
    case "enum":
      return fc.constantFrom(...schema.symbols);
    case "fixed":
      return fc.uint8Array({ minLength: schema.size, maxLength: schema.size }).map((bytes) => Buffer.from(bytes));
    case "record": {
      const tag = definitions.tagged.has(schema.name) ? { type: fc.constant(nameOf(schema)) } : {};
      const fields = Object.fromEntries(schema.fields.map((field) => [field.name, any(field.type)]));
      return fc.record({ ...tag, ...fields }, { noNullPrototype: true });
    }
  }
}

/** Encodes with avsc as it comes, as another program or another version would. */
export function foreignEncoder(schema) {
  const wrap = (type, value) => {
    if (value === null) return null;
    if (type.types) {
      const branch = type.types.find(({ name }) => name === `heddle.${value.type}`) ?? type.types[1];
      return { [branch.branchName]: wrap(branch, value) };
    }
    if (type.itemsType) return value.map((item) => wrap(type.itemsType, item));
    if (type.fields) return Object.fromEntries(type.fields.map(({ name, type }) => [name, wrap(type, value[name])]));
    return value;
  };
  const type = avro.Type.forSchema(schema, { wrapUnions: true });
  const header = headerOf(fingerprintOf(schema));
  return (value) => Buffer.concat([header, type.toBuffer(wrap(type, value))]);
}

/** An Avro long of any size, which may be outside what the codec takes. */
export function varint(value: number | bigint): number[] {
  const bytes = [];
  let rest = value < 0 ? -2n * BigInt(value) - 1n : 2n * BigInt(value);
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return [...bytes, Number(rest)];
}
