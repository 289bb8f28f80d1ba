import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import { describeProblem, quote } from "../../core/validation/problem.js";
import { longRange } from "./checked-types.js";
import { contract, isTagged, isUnion, nameOf, type RecordSchema, type Schema } from "./schemas.js";

type Path = (string | number)[];

/**
 * A value of one of the contract's named types, such as "Call" or "Request", from parsed JSON: with every default
 * filled in, and nothing that the schema lacks. It can be encoded, but core/validation has not seen it.
 */
export function fromJson<T>(typeName: string, json: unknown): T {
  return convert(typeName, json, []) as T;
}

/** Counts before anything is built, since two bytes of JSON can become a hundred of memory. */
export function hasTooManyValues(json: string): boolean {
  let values = 0;
  let objects = 0;
  let inString = false;
  for (let index = 0; index < json.length; index++) {
    const character = json[index];
    if (character === '"') inString = !inString;
    else if (inString) index += character === "\\" ? 1 : 0;
    else if (character === "," || character === "[") values++;
    else if (character === "{") objects++;
  }
  return values + objects > limits.bodyValues || objects > limits.bodyObjects;
}

/** The contract has no recursive type, so the schema bounds the depth. `path` is left as it is by a throw. */
function convert(written: Schema, json: unknown, path: Path): unknown {
  const schema = typeof written === "string" ? (contract().named.get(written) ?? written) : written;
  if (typeof schema === "string") return convertPrimitive(schema, json, path);
  if (isUnion(schema)) return convertUnion(schema, json, path);
  switch (schema.type) {
    case "record":
      return convertRecord(schema, json, path);
    case "array":
      if (!Array.isArray(json)) throw mismatch(path, "a list", json);
      return Array.from(json, (item, index) => convertAt(index, schema.items, item, path));
    case "enum":
      if (!schema.symbols.includes(json as string)) throw mismatch(path, `one of ${schema.symbols.join(", ")}`, json);
      return json;
    case "fixed":
      if (typeof json !== "string" || json.length !== 2 * schema.size || !/^[0-9a-f]*$/i.test(json)) {
        throw mismatch(path, `${2 * schema.size} hexadecimal digits`, json);
      }
      return Buffer.from(json, "hex");
  }
}

function convertAt(step: string | number, schema: Schema, json: unknown, path: Path): unknown {
  path.push(step);
  const value = convert(schema, json, path);
  path.pop();
  return value;
}

const intRange = { min: -(2 ** 31), max: 2 ** 31 - 1 } as const;

function convertPrimitive(type: string, json: unknown, path: Path): unknown {
  switch (type) {
    case "string":
      if (typeof json !== "string") throw mismatch(path, "a string", json);
      return json;
    case "boolean":
      if (typeof json !== "boolean") throw mismatch(path, "true or false", json);
      return json;
    case "double":
      if (!Number.isFinite(json)) throw mismatch(path, "a number", json);
      return json;
    case "int":
    case "long": {
      if (typeof json !== "number" || !Number.isInteger(json)) throw mismatch(path, "a whole number", json);
      const { min, max } = type === "int" ? intRange : longRange;
      if (json < min || json > max) throw mismatch(path, `a number from ${min} to ${max}`, json);
      return json;
    }
    default:
      throw new Error(`the contract has no type ${type}`);
  }
}

function convertUnion(union: readonly Schema[], json: unknown, path: Path): unknown {
  if (json === null && union.includes("null")) return null;
  const branches = union.filter((branch) => branch !== "null");
  const tag = isTagged(union) ? objectAt(path, json).type : undefined;
  const branch = isTagged(union) ? branches.find((candidate) => nameOf(candidate) === tag) : branches[0];
  if (branch === undefined) throw mismatch([...path, "type"], `one of ${branches.map(nameOf).join(", ")}`, tag);
  return convert(branch, json, path);
}

function convertRecord(schema: RecordSchema, json: unknown, path: Path): unknown {
  const given = objectAt(path, json);
  const record: Record<string, unknown> = contract().tagged.has(schema.name) ? { type: schema.name } : {};
  // Unknown keys come first, because a misspelt key is the likeliest reason for a missing one.
  for (const key of Object.keys(given)) {
    if (key === "type" && record.type !== undefined) {
      if (given.type !== record.type) throw mismatch([...path, key], schema.name, given.type);
    } else if (!schema.fields.some((field) => field.name === key)) {
      const known = schema.fields.map((field) => field.name).join(", ");
      throw failure(path, `unknown key ${describe(key)}; the keys of ${schema.name} are: ${known}`);
    }
  }
  for (const field of schema.fields) {
    const value = given[field.name] === undefined ? field.default : given[field.name];
    if (value === undefined) throw failure([...path, field.name], "is required");
    record[field.name] = convertAt(field.name, field.type, value, path);
  }
  return record;
}

function objectAt(path: Path, json: unknown): Record<string, unknown> {
  if (typeof json !== "object" || json === null || Array.isArray(json)) throw mismatch(path, "an object", json);
  return json as Record<string, unknown>;
}

function mismatch(path: Path, expected: string, found: unknown): InputError {
  return failure(path, `expected ${expected}, found ${describe(found)}`);
}

function failure(path: Path, message: string): InputError {
  return new InputError(describeProblem({ path, message }));
}

function describe(json: unknown): string {
  if (json === undefined) return "nothing";
  if (typeof json === "string") return quote(json);
  if (typeof json === "object" && json !== null) return Array.isArray(json) ? "a list" : "an object";
  return String(json);
}
