/** What a user wrote, as plain values, with the way back from a value to its line. */
import { InputError } from "../core/errors.js";
import { mostMistakes, refusal } from "./faults.js";
import { deepestNesting, localFileLimits, type SizeLimits } from "./size-limits.js";
import { foreignComment, nestedTooDeep, parseYaml } from "./yaml-syntax.js";
import { YamlValues } from "./yaml-values.js";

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

/** Parses YAML, and so JSON. Numbers and booleans stay the text that was typed, so `1.10` and `007` lose nothing. */
export function textSource(text: string, name: string, sizeLimits: SizeLimits = localFileLimits): Source {
  if (text.includes("\0")) throw new InputError(`${name}: this is not UTF-8 text; save it as UTF-8`);
  const syntax = parseYaml(text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n"), name, sizeLimits);
  const values = new YamlValues(syntax, name, sizeLimits);
  const { root, faults } = values;
  const { error } = syntax;
  if (error) throw refusal(name, [faults.find((fault) => fault.line === error.line) ?? error]);
  // Compact JSON has no ": ", so YAML reads it and a comment above it as one text.
  if (typeof root === "string" && foreignComment.test(root)) {
    faults.push({ line: values.lineOf([]), message: "a comment starts with #" });
  }
  if (faults.length > 0) throw refusal(name, faults);
  if (root === null) throw new InputError(`${name}: the file is empty`);
  return { ...valueSource(root, name), lineOf: (path) => values.lineOf(path) };
}

/** For a value that is already parsed, such as the body of an HTTP call. */
export function valueSource(value: unknown, name: string): Source {
  if (isNestedDeeper(value, deepestNesting)) throw new InputError(`${name}: ${nestedTooDeep}`);
  return { name, value: withoutExtensions(value), lineOf: () => null };
}

/** Throws one `InputError` with a line for each mistake, if there are any. */
export function refuseMistakes(source: Source, mistakes: readonly Mistake[]): void {
  if (mistakes.length > 0) throw mistakesError(source, mistakes);
}

export function mistakesError(source: Source, mistakes: readonly Mistake[]): InputError {
  const faults = mistakes.slice(0, mostMistakes).map(({ path, message }) => ({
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
