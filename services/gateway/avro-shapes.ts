import { present } from "../core/errors.js";
import { contract, isUnion, type RecordSchema, type Schema } from "../platform/codec/schemas.js";

const primitives = new Map<string, object>([
  ["null", { type: "null" }],
  ["boolean", { type: "boolean" }],
  ["int", { type: "integer", format: "int32" }],
  ["long", { type: "integer", format: "int64" }],
  ["float", { type: "number" }],
  ["double", { type: "number" }],
  ["string", { type: "string" }],
]);

function reference(name: string): object {
  return { $ref: `#/components/schemas/${name}` };
}

/** JSON Schema for these Avro types and all that they use, as they are written in HTTP bodies. */
export function avroComponents(names: readonly string[]): Record<string, object> {
  const { named, tagged } = contract();
  const components = new Map<string, object>();

  const convert = (schema: Schema): object => {
    if (typeof schema === "string") return primitives.get(schema) ?? convert(present(named.get(schema), schema));
    if (isUnion(schema)) return { anyOf: schema.map(convert) };
    if (schema.type === "array") return { type: "array", items: convert(schema.items) };
    if (schema.type === "fixed") return { type: "string" };
    if (!components.has(schema.name)) {
      const body = schema.type === "enum" ? { type: "string", enum: schema.symbols } : convertRecord(schema);
      components.set(schema.name, { ...described(schema), ...body });
    }
    return reference(schema.name);
  };

  const convertRecord = ({ name, fields }: RecordSchema): object => ({
    type: "object",
    properties: Object.fromEntries([
      ...(tagged.has(name) ? [["type", { const: name }]] : []),
      ...fields.map((field) => [field.name, { ...convert(field.type), ...described(field), default: field.default }]),
    ]),
    // The gateway fills in sentAtMs.
    required: fields
      .filter((field) => field.default === undefined && field.name !== "sentAtMs")
      .map(({ name }) => name),
  });

  names.forEach(convert);
  return Object.fromEntries(components);
}

function described(schema: object): object {
  return "doc" in schema ? { description: schema.doc } : {};
}
