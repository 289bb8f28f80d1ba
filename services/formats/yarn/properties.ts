/** Hadoop's configuration format: a flat list of names and values. */
import { XMLParser, XMLValidator } from "fast-xml-parser";
import type { InputError } from "../../core/errors.js";
import { refusal } from "../faults.js";
import { isMapping } from "../source.js";

export interface Property {
  readonly key: string;
  /** Not trimmed: in an ACL, a space separates the users from the groups. */
  readonly value: string;
  readonly line: number;
}

/** In the order of the file. A key can occur more than once. */
export function readProperties(fileText: string, fileName: string): Property[] {
  const text = fileText.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  const fail = (line: number | null, message: string): InputError => refusal(fileName, [{ line, message }]);
  if (text.includes("\0")) throw fail(null, "this is not UTF-8 text; save it as UTF-8");
  if (text.trim() === "") throw fail(null, "the file is empty");
  // Blank lines above the declaration come with pasting, and XML forbids them.
  const body = text.replace(/^(\s*)<\?xml\s[^>]*\?>/, (declaration) => declaration.replace(/[^\n]/g, " "));
  const validity = XMLValidator.validate(body);
  if (validity !== true) throw fail(validity.err.line, `this is not well-formed XML: ${validity.err.msg}`);

  let document: Record<string, unknown>;
  try {
    document = new XMLParser({
      ignoreAttributes: false,
      attributeNamePrefix: "",
      parseTagValue: false,
      trimValues: false,
      htmlEntities: true,
      captureMetaData: true,
      isArray: (name) => name === "property",
    }).parse(body);
  } catch (error) {
    throw fail(null, `this XML cannot be read: ${(error as Error).message}`);
  }
  const { configuration } = document;
  if (configuration === undefined) throw fail(null, "expected Hadoop's <configuration> as the outermost element");
  if (!isMapping(configuration)) return [];
  const stray = Object.keys(configuration).find((name) => /(^|:)include$|^configuration$/.test(name));
  if (stray) throw fail(null, `<${stray}> is not followed; move its properties into the outer <configuration>`);

  let line = 1;
  let counted = 0;
  return ((configuration.property ?? []) as unknown[]).filter(isMapping).map((element) => {
    const start: number = Reflect.get(element, XMLParser.getMetaDataSymbol() as symbol)?.startIndex ?? counted;
    for (; counted < start; counted++) if (body[counted] === "\n") line++;
    const key = textOf(element.name)?.trim();
    const value = textOf(element.value ?? "");
    if (!key || value === null) throw fail(line, "a <property> needs one <name> and at most one <value>");
    return { key, value, line };
  });
}

function textOf(content: unknown): string | null {
  if (isMapping(content)) return String(content["#text"] ?? "");
  return typeof content === "string" ? content : null;
}
