// Writes what follows from schemas/*.avsc: the TypeScript types, the defaults, schemas/fingerprints.json,
// schemas/standalone/, and what each released agent cannot read.
// It fails if a change to the schemas would cut off a release in schemas/released/.
// With --check it writes nothing, and fails if a file is out of date or if a type or field has no doc.
// With --release VERSION it also adds today's schemas to schemas/released/.
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import avro from "avsc";
import { defaultsModule } from "./generate-defaults.mjs";
import { breakingChanges, orderGaps } from "./schema-changes.mjs";

const root = new URL("../", import.meta.url);
const primitives = new Map([
  ["null", "null"],
  ["boolean", "boolean"],
  ["int", "number"],
  ["long", "number"],
  ["double", "number"],
  ["string", "string"],
  ["bytes", "Uint8Array"],
]);
const aliases = {
  CallBody: 'Call["body"]',
  Answer: 'Reply["answers"][number]',
  Notice: 'Reply["notices"][number]',
  Report: 'Heartbeat["reports"][number]',
  Order: 'NodeOrders["orders"][number]',
  Event: 'Batch["events"][number]',
};

function readSchemas(folder) {
  const files = readdirSync(new URL(folder, root)).filter((name) => name.endsWith(".avsc"));
  return files.sort().map((file) => {
    try {
      return { file, schema: JSON.parse(readFileSync(new URL(folder + file, root), "utf8")) };
    } catch (cause) {
      throw new Error(`${folder}${file}: ${cause.message}`, { cause });
    }
  });
}

/** The named types, each after those that it contains, and the names of those that carry a `type` tag. */
function collect(messages, requireDocs) {
  const named = new Map();
  const tagged = new Set();
  const faults = [];
  const visit = (schema, file) => {
    const fault = (text) => faults.push(`schemas/${file}: ${text}`);
    if (typeof schema === "string") return;
    if (Array.isArray(schema)) {
      const branches = schema.filter((branch) => branch !== "null");
      if (branches.length > 1) for (const branch of branches) tagged.add(branch.name ?? branch.type ?? branch);
      for (const branch of branches) visit(branch, file);
    } else if (schema.type === "array") {
      visit(schema.items, file);
    } else if (["record", "enum", "fixed"].includes(schema.type)) {
      if (requireDocs && !schema.doc?.trim()) fault(`${schema.name} has no doc`);
      for (const field of schema.fields ?? []) {
        if (requireDocs && !field.doc?.trim()) fault(`${schema.name}.${field.name} has no doc`);
        if (field.name === "type") fault(`${schema.name} has a field named type, which is kept for the tag`);
        visit(field.type, file);
      }
      if (named.has(schema.name)) fault(`${schema.name} is defined twice`);
      named.set(schema.name, schema);
    } else {
      fault(`the codec does not support ${JSON.stringify(schema.type)} here`);
    }
  };
  for (const { file, schema } of messages) visit(schema, file);
  for (const name of tagged) {
    if (named.get(name)?.type !== "record") faults.push(`${name} is in a union of several types, but is no record`);
  }
  if (faults.length > 0) throw new Error(faults.join("\n"));
  return { named, tagged };
}

function typeScript({ named, tagged }) {
  const comment = ({ doc = "" }) => `/** ${doc.replaceAll("*/", "*\\/")} */`;
  const typeOf = (schema) => {
    if (Array.isArray(schema)) return `(${schema.map(typeOf).join(" | ")})`;
    if (schema.type === "array") return `readonly (${typeOf(schema.items)})[]`;
    const name = schema.name ?? schema;
    if (named.has(name)) return named.get(name).type === "fixed" ? "Uint8Array" : name;
    if (primitives.has(name)) return primitives.get(name);
    throw new Error(`the type ${name} is neither defined in schemas/ nor a primitive that the codec supports`);
  };
  const declare = (schema) => {
    if (schema.type === "enum") return `export type ${schema.name} = "${schema.symbols.join('" | "')}";`;
    const tag = tagged.has(schema.name) ? `  readonly type: "${schema.name}";\n` : "";
    const fields = schema.fields.map(
      (field) => `  ${comment(field)}\n  readonly ${field.name}: ${typeOf(field.type)};\n`,
    );
    return `export interface ${schema.name} {\n${tag}${fields.join("")}}`;
  };
  const parts = [
    "// Generated from schemas/*.avsc by `make generate`. Do not edit.",
    ...[...named.values()].filter(({ type }) => type !== "fixed").map((type) => `${comment(type)}\n${declare(type)}`),
    ...Object.entries(aliases).map(([name, type]) => `export type ${name} = ${type};`),
  ];
  return `${parts.join("\n\n")}\n`;
}

/**
 * CRC-64-AVRO over avsc's canonical form, in wire order. This runs before the codec can be built, so it shares no code
 * with it, and a test compares the two. Loading the schema also has avsc check its names and defaults.
 */
function fingerprint(schema, named) {
  // Whichever file defines a named type, it is defined where this message first uses it.
  const typeHook = (written, options) => {
    const name = written.name ?? written;
    if (!named.has(name)) return undefined;
    const defined = options.registry[`${schema.namespace}.${name}`];
    return defined ?? (written === name ? avro.Type.forSchema(named.get(name), options) : undefined);
  };
  const canonical = JSON.stringify(avro.Type.forSchema(schema, { wrapUnions: true, typeHook }).schema());
  const polynomial = 0xc15d213aa4d7a795n;
  let crc = polynomial;
  for (const byte of Buffer.from(canonical)) {
    crc ^= BigInt(byte);
    for (let bit = 0; bit < 8; bit++) crc = (crc >> 1n) ^ (crc & 1n ? polynomial : 0n);
  }
  return Buffer.from(crc.toString(16).padStart(16, "0"), "hex").reverse().toString("hex");
}

/** The messages of the events topic, each with every named type defined where it is first used. */
function standaloneSchemas(named) {
  const resolve = (written, defined) => {
    const schema = named.get(written) ?? written;
    if (typeof schema === "string") return schema;
    if (Array.isArray(schema)) return schema.map((branch) => resolve(branch, defined));
    if (schema.type === "array") return { ...schema, items: resolve(schema.items, defined) };
    if (defined.has(schema.name)) return schema.name;
    defined.add(schema.name);
    return { ...schema, fields: schema.fields?.map((field) => ({ ...field, type: resolve(field.type, defined) })) };
  };
  const fileOf = (name) => [
    `schemas/standalone/${name}.avsc`,
    `${JSON.stringify(resolve(name, new Set()), null, 1)}\n`,
  ];
  return Object.fromEntries(["Batch", "Announcement"].filter((name) => named.has(name)).map(fileOf));
}

function readVersion(folder, requireDocs) {
  const messages = readSchemas(folder);
  const definitions = collect(messages, requireDocs);
  const types = typeScript(definitions);
  const fingerprints = Object.fromEntries(
    messages.map(({ file, schema }) => [schema.name, { file, fingerprint: fingerprint(schema, definitions.named) }]),
  );
  return { named: definitions.named, types, fingerprints, listing: `${JSON.stringify(fingerprints, null, 2)}\n` };
}

function readReleases() {
  const released = new URL("schemas/released/", root);
  return (existsSync(released) ? readdirSync(released) : []).map((version) => {
    const release = readVersion(`schemas/released/${version}/`, false);
    if (release.listing !== readFileSync(new URL(`${version}/fingerprints.json`, released), "utf8")) {
      throw new Error(`schemas/released/${version}/ no longer has its fingerprints. A release is never edited.`);
    }
    return { version, ...release };
  });
}

function gapTable(releases, today) {
  const rows = releases.flatMap((release) => {
    const gaps = orderGaps(release, today);
    return gaps.length === 0 ? [] : `  ${JSON.stringify([release.fingerprints.Assignments.fingerprint, gaps])},\n`;
  });
  return `// Generated from schemas/ by \`make generate\`. Do not edit.

/** A place in a start order, and in the request that it comes from, where an older agent reads less than today's. */
export type OrderGap =
  /** The agent lacks the field, and acts as if it had this value. */
  | { readonly path: readonly string[]; readonly default: unknown }
  /** The agent lacks this symbol, or this record of a union. */
  | { readonly path: readonly string[]; readonly unknown: string };

/** By order format. A format that is not here carries every start order whole. */
export const orderGaps = new Map<string, readonly OrderGap[]>([\n${[...new Set(rows)].join("")}]);
`;
}

function addRelease(version, { fingerprints }) {
  if (!/^\d+\.\d+\.\d+$/.test(version)) throw new Error(`${version} is not a version such as 1.2.0`);
  const folder = `schemas/released/${version}/`;
  if (existsSync(new URL(folder, root))) throw new Error(`${folder} exists. Raise the version in package.json.`);
  for (const file of ["fingerprints.json", ...Object.values(fingerprints).map((message) => message.file)]) {
    cpSync(new URL(`schemas/${file}`, root), new URL(folder + file, root));
  }
}

function main() {
  const { values } = parseArgs({ options: { check: { type: "boolean" }, release: { type: "string" } } });
  const today = readVersion("schemas/", values.check);
  const releases = readReleases();
  const faults = releases.flatMap((release) => breakingChanges(release, today));
  if (faults.length > 0) throw new Error(faults.join("\n"));
  const outputs = {
    "services/core/messages.generated.ts": today.types,
    "services/core/order-gaps.generated.ts": gapTable(releases, today),
    "services/core/defaults.generated.ts": defaultsModule(today.named),
    "schemas/fingerprints.json": today.listing,
    ...standaloneSchemas(today.named),
  };
  const stale = Object.keys(outputs).filter((path) => {
    const file = new URL(path, root);
    return !existsSync(file) || readFileSync(file, "utf8") !== outputs[path];
  });
  if (values.check && stale.length > 0) throw new Error(`out of date: ${stale.join(", ")}. Run: make generate`);
  for (const path of stale) {
    mkdirSync(new URL(".", new URL(path, root)), { recursive: true });
    writeFileSync(new URL(path, root), outputs[path]);
  }
  if (values.release !== undefined) addRelease(values.release, today);
}

try {
  main();
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
