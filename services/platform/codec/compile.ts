import { type AvroType, avroTypes, forSchema, type Options, type RecordType } from "./avsc-internals.js";
import { Bytes, CheckedArray, CheckedInt, CheckedLong, CheckedString, OpenEnum } from "./checked-types.js";
import {
  contract,
  definitionsIn,
  type EnumSchema,
  isTagged,
  isUnion,
  type RecordSchema,
  type Schema,
} from "./schemas.js";
import { Optional, Tag, TaggedUnion } from "./tagged-types.js";

const primitives = new Map<string, AvroType>([
  ["int", new CheckedInt()],
  ["long", new CheckedLong()],
  ["string", new CheckedString()],
]);

/**
 * The avsc type of a self-contained schema. avsc turns it into code, so it must come from the package or the store.
 * It also writes values of a `later` schema: without the fields that it lacks, and with their fallbacks in place of the
 * symbols and records that it lacks.
 */
export function compile(root: RecordSchema, later: RecordSchema = root): RecordType {
  const { named } = definitionsIn([later]);
  const fallbackOf = (tag: unknown): RecordSchema["fallback"] =>
    (named.get(tag as string) as RecordSchema | undefined)?.fallback;
  const tagged = new Set([...contract().tagged, ...definitionsIn([root]).tagged]);

  const record = (schema: RecordSchema, options: Options): RecordType => {
    const tag = tagged.has(schema.name) ? [{ name: "type", type: new Tag(schema.name) }] : [];
    const type = new avroTypes.RecordType({ ...schema, fields: [...tag, ...schema.fields] }, options);
    // Decoded records are then plain objects, equal to literals under the strictest comparison.
    type.recordConstructor.prototype = Object.prototype;
    return type;
  };

  const typeHook = (schema: Schema, options: Options): AvroType | undefined => {
    if (typeof schema === "string") return primitives.get(schema);
    if (isUnion(schema)) {
      if (isTagged(schema)) return new TaggedUnion(schema, options, fallbackOf);
      return schema[0] === "null" ? new Optional(schema, options) : undefined;
    }
    switch (schema.type) {
      case "array":
        return new CheckedArray(schema, options);
      case "enum":
        return new OpenEnum(schema, options, (named.get(schema.name) as EnumSchema | undefined)?.fallbacks);
      case "fixed":
        return new Bytes(schema, options);
      case "record":
        return record(schema, options);
    }
  };

  return forSchema(root, { registry: {}, wrapUnions: "never", omitRecordMethods: true, typeHook }) as RecordType;
}
