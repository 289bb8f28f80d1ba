/** What a user wrote, as plain values, with the way back from a value to its line. */
import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from "yaml";
import { InputError } from "../../core/errors.js";

export type Path = readonly (string | number)[];

export interface Mistake {
  readonly path: Path;
  readonly message: string;
}

export interface Source {
  /** The file's name, or whatever else tells the user where the value came from. */
  readonly name: string;
  readonly value: unknown;
  /** The line of the value at the path, or of the nearest one around it. Null without a file. */
  lineOf(path: Path): number | null;
}

const deepestNesting = 64;
const mostAliasUses = 100_000;
const mostMistakesShown = 20;

const quoteIt = "put the whole value in quotes";
const syntaxCauses = new Map([
  ["TAB_AS_INDENT", "this line is indented with a tab; YAML needs spaces"],
  ["MULTIPLE_DOCS", "a second document starts here; a file holds one"],
  ["BLOCK_AS_IMPLICIT_KEY", `check the indentation, or if a value holds ": ", ${quoteIt}`],
  ["TAG_RESOLVE_FAILED", `YAML gives a leading ! a meaning of its own; ${quoteIt}`],
  ["BAD_ALIAS", `YAML gives a leading * or & a meaning of its own; ${quoteIt}`],
  ["MULTILINE_IMPLICIT_KEY", 'expected "key: value" on this line, with a space after the colon'],
  ["RESOURCE_EXHAUSTION", `values are nested more than ${deepestNesting} deep`],
]);

const foreignComment = /^\s*\/[/*]/;

/** What comes along from web pages and chats, by the look of the line that fails. */
const pastedCauses: readonly [RegExp, string][] = [
  [/^\s*```/, "remove the ``` lines around the file"],
  [foreignComment, "a comment starts with #"],
  [/\u00A0/, "this line has a no-break space; type a plain space in its place"],
];

/** Parses YAML, and so JSON. Numbers and booleans stay the text that was typed, so `1.10` and `007` lose nothing. */
export function textSource(text: string, name: string): Source {
  if (text.includes("\0")) throw new InputError(`${name}: this is not UTF-8 text; save it as UTF-8`);
  const lines = new LineCounter();
  const plain = text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  const document = parseDocument(plain, {
    lineCounter: lines,
    merge: true,
    prettyErrors: false,
    uniqueKeys: false,
    logLevel: "error",
  });
  const lineAt = (offset: number): number => lines.linePos(offset).line;
  const faults = keepTypedText(document, lineAt);
  // One syntax error sets off others that only mislead.
  const [error] = [...document.errors].sort((a, b) => a.pos[0] - b.pos[0]);
  if (error) {
    const line = lineAt(error.pos[0]);
    const typed = plain.slice(lines.lineStarts[line - 1], lines.lineStarts[line]);
    const pasted = pastedCauses.find(([pattern]) => pattern.test(typed))?.[1];
    const first = { line, message: pasted ?? syntaxCauses.get(error.code) ?? error.message };
    throw refusal(name, [faults.find((fault) => fault.line === first.line) ?? first]);
  }
  // Compact JSON has no ": ", so YAML reads it and a comment above it as one text.
  const top = document.contents;
  if (isScalar(top) && foreignComment.test(top.source ?? "")) {
    faults.push({ line: lineAt(top.range[0]), message: "a comment starts with #" });
  }
  if (faults.length > 0) throw refusal(name, faults);
  let value: unknown;
  try {
    value = document.toJS({ maxAliasCount: mostAliasUses });
  } catch (cause) {
    throw new InputError(`${name}: ${printable((cause as Error).message)}`);
  }
  if (value === null) throw new InputError(`${name}: the file is empty`);
  return { ...valueSource(value, name), lineOf: (path) => lineAt(offsetOf(document, path)) };
}

/** For a value that is already parsed, such as the body of an HTTP call. */
export function valueSource(value: unknown, name: string): Source {
  if (isNestedDeeper(value, deepestNesting)) {
    throw new InputError(`${name}: values are nested more than ${deepestNesting} deep`);
  }
  return { name, value: withoutExtensions(value), lineOf: () => null };
}

/** Throws one `InputError` with a line for each mistake, if there are any. */
export function refuseMistakes(source: Source, mistakes: readonly Mistake[]): void {
  if (mistakes.length > 0) throw mistakesError(source, mistakes);
}

export function mistakesError(source: Source, mistakes: readonly Mistake[]): InputError {
  const faults = mistakes.map(({ path, message }) => ({
    line: source.lineOf(path),
    message: path.length === 0 ? message : `${describePath(path)}: ${message}`,
  }));
  return refusal(source.name, faults);
}

/** Mistakes found in a part of a file, seen from the whole. */
export function within(path: Path, mistakes: readonly Mistake[]): Mistake[] {
  return mistakes.map((mistake) => ({ path: [...path, ...mistake.path], message: mistake.message }));
}

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Users' text must not steer the terminal that shows it. Line breaks stay. */
export function printable(text: string): string {
  return text.replace(/(?!\n)\p{Cc}/gu, "\uFFFD");
}

export interface Fault {
  readonly line: number | null;
  readonly message: string;
}

export function refusal(name: string, faults: readonly Fault[]): InputError {
  const sorted = faults.toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0));
  const shown = sorted
    .slice(0, mostMistakesShown)
    .map(({ line, message }) => `${name}${line === null ? "" : `:${line}`}: ${message}`);
  if (sorted.length > shown.length) shown.push(`and ${sorted.length - shown.length} more`);
  return new InputError(printable(shown.join("\n")));
}

/** Also finds what YAML would take silently but no user means. */
function keepTypedText(document: Document, lineAt: (offset: number) => number): Fault[] {
  const faults: Fault[] = [];
  const anchors = new Set<string>();
  visit(document, {
    Node(_, node, parents) {
      const add = (message: string, at = node): void => void faults.push({ line: lineAt(at.range?.[0] ?? 0), message });
      // Each level of a mapping is two parents: the mapping and the pair.
      if (parents.length > 2 * deepestNesting) {
        add(`values are nested more than ${deepestNesting} deep`);
        return visit.BREAK;
      }
      if (node.tag?.startsWith("!")) add(`YAML gives a leading ! a meaning of its own; ${quoteIt}`);
      if (isAlias(node)) {
        if (!anchors.has(node.source)) add(`there is no anchor &${node.source} above; if this is text, ${quoteIt}`);
        else if (parents.some((parent) => isNode(parent) && parent.anchor === node.source)) {
          add(`*${node.source} stands inside the value that it names`);
        }
      } else if (node.anchor) anchors.add(node.anchor);
      if (isScalar(node) && ["number", "boolean"].includes(typeof node.value)) node.value = node.source;
      if (!isMap(node)) return undefined;
      const seen = new Map<string, number>();
      for (const { key } of node.items) {
        if (!isScalar(key)) add(`a key must be plain text; if the braces belong to a value, ${quoteIt}`);
        if (!isScalar(key) || typeof key.value === "symbol") continue;
        const text = key.source ?? "";
        const earlier = seen.get(text);
        if (earlier !== undefined) add(`${JSON.stringify(text)} is already set on line ${earlier}`, key);
        seen.set(text, lineAt(key.range?.[0] ?? 0));
      }
      return undefined;
    },
  });
  return faults;
}

function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const step of path) {
    const child = childOf(document, node, step);
    if (!child) break;
    if (isNode(child.mark)) offset = child.mark.range?.[0] ?? offset;
    node = child.value;
  }
  return offset;
}

/** Follows aliases and merge keys, so that a mistake is shown where it was typed. */
function childOf(document: Document, parent: unknown, step: string | number): { mark: unknown; value: unknown } | null {
  const node = isAlias(parent) ? parent.resolve(document) : parent;
  if (isSeq(node) && typeof step === "number") return { mark: node.items[step], value: node.items[step] };
  if (!isMap(node)) return null;
  const pair = node.items.find(({ key }) => isScalar(key) && key.source === String(step));
  if (pair) return { mark: pair.key, value: pair.value };
  const merged = node.items
    .filter(({ key }) => isScalar(key) && key.source === "<<")
    .flatMap(({ value }) => (isSeq(value) ? value.items : [value]));
  return merged.map((other) => childOf(document, other, step)).find((child) => child !== null) ?? null;
}

function describePath(path: Path): string {
  return path.map((step, index) => (typeof step === "number" ? `[${step}]` : index ? `.${step}` : step)).join("");
}

function isNestedDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((child) => isNestedDeeper(child, levels - 1));
}

/** Top-level `x-` keys are a place for anchors, and `$schema` is for editors. */
function withoutExtensions(value: unknown): unknown {
  if (!isMapping(value)) return value;
  return Object.fromEntries(Object.entries(value).filter(([key]) => key !== "$schema" && !key.startsWith("x-")));
}
