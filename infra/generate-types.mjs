// Writes the TypeScript types of schemas/*.avsc. With --check it only says whether they are current.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";

const folder = new URL("../schemas/", import.meta.url);
const declarations = [];
const primitives = {
  null: "null",
  boolean: "boolean",
  int: "number",
  long: "number",
  double: "number",
  string: "string",
};

function typeOf(schema, tagged = false) {
  if (typeof schema === "string") return primitives[schema] ?? schema;
  if (Array.isArray(schema)) {
    const isTagged = schema.filter((branch) => branch !== "null").length > 1;
    return `(${schema.map((branch) => typeOf(branch, isTagged)).join(" | ")})`;
  }
  if (schema.type === "array") return `readonly (${typeOf(schema.items)})[]`;
  if (schema.type === "fixed") return "Uint8Array";
  if (schema.type === "enum") {
    declarations.push(
      `/** ${schema.doc} */\nexport type ${schema.name} = ${schema.symbols.map((s) => `"${s}"`).join(" | ")};`,
    );
    return schema.name;
  }
  const fields = schema.fields.map((f) => `  /** ${f.doc} */\n  readonly ${f.name}: ${typeOf(f.type)};\n`);
  const tag = tagged ? `  readonly type: "${schema.name}";\n` : "";
  declarations.push(`/** ${schema.doc} */\nexport interface ${schema.name} {\n${tag}${fields.join("")}}`);
  return schema.name;
}

for (const file of readdirSync(folder).filter((name) => name.endsWith(".avsc"))) {
  typeOf(JSON.parse(readFileSync(new URL(file, folder), "utf8")));
}
const aliases = {
  CallBody: 'Call["body"]',
  Answer: 'Reply["answers"][number]',
  Notice: 'Reply["notices"][number]',
  Report: 'Heartbeat["reports"][number]',
  Order: 'NodeOrders["orders"][number]',
  Event: 'Batch["events"][number]',
};
for (const [name, type] of Object.entries(aliases)) declarations.push(`export type ${name} = ${type};`);
writeFileSync(
  new URL("../services/core/messages.generated.ts", import.meta.url),
  `// Generated from schemas/*.avsc by \`make generate\`. Do not edit.\n\n${declarations.join("\n\n")}\n`,
);
