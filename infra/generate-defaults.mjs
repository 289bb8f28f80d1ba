// Writes a function for each record that users write by hand, which fills in the schema's defaults. As plain code it is
// fast enough for a master's every request, and needs no schema file at run time.

/** These, and the records inside them that have a default. */
const roots = ["Request", "ApplicationSettings"];
const shortNames = { ApplicationSettings: "Settings" };

/** The text of services/core/defaults.generated.ts. `named` has the contract's named types. */
export function defaultsModule(named) {
  const declarations = new Map();

  /** What follows `complete` in the name of a record's function, or null if the type has no defaults to fill in. */
  function completerOf(type) {
    const record = named.get(type.name ?? type);
    if (!record?.fields?.some((field) => field.default !== undefined || conversionOf(field.type, ""))) return null;
    const short = shortNames[record.name] ?? record.name;
    if (!declarations.has(record.name)) declarations.set(record.name, declare(record, short));
    return short;
  }

  /** The input's type and the expression that completes it, or null if `value` is taken as it is. */
  function conversionOf(type, value) {
    if (Array.isArray(type)) {
      const branches = type.filter((branch) => branch !== "null");
      const inner = branches.length === 1 ? conversionOf(branches[0], value) : null;
      return inner && { type: `${inner.type} | null`, code: `${value} ? ${inner.code} : null` };
    }
    const short = completerOf(type.items ?? type);
    if (short === null) return null;
    if (type.items) return { type: `readonly ${short}Input[]`, code: `${value}.map(complete${short})` };
    return { type: `${short}Input`, code: `complete${short}(${value})` };
  }

  function declare({ name, fields }, short) {
    const members = fields.map((field) => {
      const given = `input.${field.name}`;
      const value = withDefault(given, field);
      const conversion = conversionOf(field.type, field.default === null ? given : value);
      const type = conversion?.type ?? `messages.${name}["${field.name}"]`;
      const optional = field.default === undefined ? "" : "?";
      return {
        declared: `  /** ${field.doc?.replaceAll("*/", "*\\/")} */\n  readonly ${field.name}${optional}: ${type};\n`,
        assigned: `    ${field.name}: ${conversion?.code ?? value},\n`,
      };
    });
    const all = (part) => members.map((member) => member[part]).join("");
    return (
      `/** As \`${name}\`, but a field that has a default may be left out. */\n` +
      `export interface ${short}Input {\n${all("declared")}}\n\n` +
      `export function complete${short}(input: ${short}Input): messages.${name} {\n  return {\n${all("assigned")}  };\n}`
    );
  }

  for (const root of roots) completerOf(root);
  const parts = [
    "// Generated from schemas/*.avsc by `make generate`. Do not edit.",
    'import type * as messages from "./messages.generated.js";',
    "const none: readonly never[] = [];",
    ...declarations.values(),
  ];
  return `${parts.join("\n\n")}\n`;
}

function withDefault(value, field) {
  if (field.default === undefined) return value;
  const literal = JSON.stringify(field.default);
  // Where null is a value of its own, it must not give way to another default.
  if (Array.isArray(field.type) && field.default !== null) return `(${value} === undefined ? ${literal} : ${value})`;
  return `(${value} ?? ${literal === "[]" ? "none" : literal})`;
}
