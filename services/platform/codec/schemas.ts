import { readFileSync } from "node:fs";
import { present } from "../../core/errors.js";

/** The part of Avro's schema language that the contract uses. */
export type Schema = string | readonly Schema[] | { readonly type: "array"; readonly items: Schema } | NamedSchema;

export type NamedSchema =
  RecordSchema | EnumSchema | { readonly type: "fixed"; readonly name: string; readonly size: number };

export interface EnumSchema {
  readonly type: "enum";
  readonly name: string;
  readonly symbols: readonly string[];
  /** By symbol, the one that is written for a reader that lacks it. */
  readonly fallbacks?: Readonly<Record<string, string>>;
}

export interface RecordSchema {
  readonly type: "record";
  readonly name: string;
  readonly fields: readonly { readonly name: string; readonly type: Schema; readonly default?: unknown }[];
  /** For a reader whose union lacks this record: the `type` to write instead, and values for that type's other fields. */
  readonly fallback?: { readonly type: string };
}

/** The file in schemas/ that defines each message. */
export const schemaFiles = {
  Call: "requests.avsc",
  Reply: "replies.avsc",
  AdminCall: "admin.avsc",
  Heartbeat: "heartbeats.avsc",
  Assignments: "assignments.avsc",
  Signed: "signed.avsc",
  TrustUpdate: "trust.avsc",
  Proposal: "proposals.avsc",
  Batch: "events.avsc",
  Marker: "marker.avsc",
  Announcement: "announcement.avsc",
  DeadLetter: "dead-letters.avsc",
  SnapshotRecord: "snapshot.avsc",
} as const;

export type MessageName = keyof typeof schemaFiles;

/** Every named type of the contract is in this one namespace. */
export const namespace = "heddle";

export interface Definitions {
  readonly named: Map<string, NamedSchema>;
  /** The records that carry their name in a `type` property, because some union needs it to tell them apart. */
  readonly tagged: Set<string>;
}

export function isUnion(schema: Schema): schema is readonly Schema[] {
  return Array.isArray(schema);
}

/** Whether a union's values need a tag: it is more than an optional value. */
export function isTagged(union: readonly Schema[]): boolean {
  return union.filter((branch) => branch !== "null").length > 1;
}

export function nameOf(schema: Schema): string {
  if (typeof schema === "string") return schema;
  return isUnion(schema) ? "union" : schema.type === "array" ? "array" : schema.name;
}

export function definitionsIn(schemas: readonly Schema[]): Definitions {
  const definitions: Definitions = { named: new Map(), tagged: new Set() };
  const visit = (schema: Schema): void => {
    if (typeof schema === "string") return;
    if (isUnion(schema)) {
      if (isTagged(schema)) for (const branch of schema) definitions.tagged.add(nameOf(branch));
      schema.forEach(visit);
    } else if (schema.type === "array") {
      visit(schema.items);
    } else {
      definitions.named.set(schema.name, schema);
      if (schema.type === "record") for (const field of schema.fields) visit(field.type);
    }
  };
  schemas.forEach(visit);
  return definitions;
}

export const schemaFolder = new URL("../../../schemas/", import.meta.url);

export function readJson<T>(folder: URL, file: string): T {
  return JSON.parse(readFileSync(new URL(file, folder), "utf8"));
}

let loaded: Definitions | undefined;

/** The named types of all files, which refer to one another's. */
export function contract(): Definitions {
  loaded ??= definitionsIn(Object.values(schemaFiles).map((file) => readJson(schemaFolder, file)));
  return loaded;
}

/** A record's schema with each named type defined where it is first used, so that any Avro library can load it. */
export function resolvedSchema(message: string, { named }: Definitions = contract()): RecordSchema {
  const defined = new Set<string>();
  const resolve = (written: Schema): Schema => {
    const schema = typeof written === "string" ? (named.get(written) ?? written) : written;
    if (typeof schema === "string") return schema;
    if (isUnion(schema)) return schema.map(resolve);
    if (schema.type === "array") return { ...schema, items: resolve(schema.items) };
    if (defined.has(schema.name)) return schema.name;
    defined.add(schema.name);
    if (schema.type !== "record") return schema;
    return { ...schema, fields: schema.fields.map((field) => ({ ...field, type: resolve(field.type) })) };
  };
  return resolve(present(named.get(message), `the schema of ${message}`)) as RecordSchema;
}
