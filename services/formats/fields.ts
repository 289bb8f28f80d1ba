/**
 * The kinds of value that files are made of. Each reads the text that was typed, says what is wrong in users' words,
 * and describes itself for the JSON Schemas.
 */
import * as z from "zod";
import { InputError } from "../core/errors.js";
import { limits } from "../core/limits.js";
import { nearest } from "../core/validation/nearest.js";
import { mostMistakes, withoutStackTraces } from "./faults.js";
import { isMapping, type Mistake, mistakesError, type Path, type Source } from "./source.js";
import { formatDuration, parseCpu, parseDuration, parseGpu, parseMemory, type Rounding } from "./units.js";

export type Field<T> = z.ZodType<T, unknown>;

/** One value, read from its text. `read` throws an `InputError`. */
export function scalar<T>(read: (text: string) => T, jsonSchema: z.GlobalMeta): Field<T> {
  return z
    .unknown()
    .transform((value, context) => {
      try {
        if (["string", "number", "boolean"].includes(typeof value)) return read(String(value));
        throw new InputError(wrongKind(value, "one value"));
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        context.addIssue({ code: "custom", message: error.message });
        return z.NEVER;
      }
    })
    .meta(jsonSchema);
}

export const text: Field<string> = scalar((typed) => typed, { type: ["string", "number", "boolean"] });

function readDuration(typed: string): number {
  const durationMs = parseDuration(typed);
  if (durationMs <= limits.durationMs) return durationMs;
  throw new InputError(`${quote(typed)} is too long; a duration is at most ${formatDuration(limits.durationMs)}`);
}

export const duration: Field<number> = scalar(readDuration, {
  anyOf: [{ type: "string", examples: ["30s", "10m", "1h30m"] }, { const: 0 }],
});

export function cpu(rounding: Rounding): Field<number> {
  return scalar((typed) => parseCpu(typed, rounding), { type: ["number", "string"], examples: [2, "500m"] });
}

export function memory(rounding: Rounding): Field<number> {
  return scalar((typed) => parseMemory(typed, rounding), {
    anyOf: [{ type: "string", examples: ["512Mi", "2Gi"] }, { const: 0 }],
  });
}

export const gpu: Field<number> = scalar((typed) => parseGpu(typed), { type: ["number", "string"], minimum: 0 });

export function integer(minimum: number, maximum: number): Field<number> {
  return scalar((typed) => readInteger(typed, minimum, maximum), { type: "integer", minimum, maximum });
}

export function readInteger(typed: string, minimum: number, maximum: number): number {
  const value = readNumber(typed);
  if (Number.isInteger(value) && value >= minimum && value <= maximum) return value;
  throw new InputError(`${quote(typed)} is not a whole number from ${minimum} to ${maximum}`);
}

/** NaN unless the text is a decimal number. `1.000` is refused too: in many countries it is a thousand. */
export function readNumber(typed: string): number {
  const trimmed = typed.trim();
  if (/^[1-9]\d{0,2}\.000$/.test(trimmed) || !/^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(trimmed))
    return Number.NaN;
  return Number(trimmed) + 0;
}

export const flag: Field<boolean> = scalar(
  (typed) => {
    if (/^(true|yes|on)$/i.test(typed.trim())) return true;
    if (/^(false|no|off)$/i.test(typed.trim())) return false;
    throw new InputError(`${quote(typed)} is neither true nor false`);
  },
  { type: "boolean" },
);

/** One of these words, in either case. */
export function choice<const Word extends string>(...words: Word[]): Field<Word> {
  const read = (typed: string): Word => {
    const word = words.find((candidate) => candidate.toLowerCase() === typed.trim().toLowerCase());
    if (word === undefined) throw new InputError(`${quote(typed)} is not one of ${words.join(", ").toLowerCase()}`);
    return word;
  };
  return scalar(read, { enum: words.map((word) => word.toLowerCase()) });
}

export function list<T>(item: Field<T>, mostItemMistakes = mostMistakes): Field<T[]> {
  return z
    .unknown()
    .transform((value, context) => {
      if (Array.isArray(value))
        return readEntries(item, value.entries(), mostItemMistakes, context).map(([, each]) => each);
      context.addIssue({ code: "custom", message: wrongKind(value, "a list") });
      return z.NEVER;
    })
    .meta({
      type: "array",
      get items() {
        return jsonSchemaOf(item);
      },
    });
}

/** For items that have or hold an `id` in the JSON Schema, which `list` cannot refer to. It reads on after any mistake. */
export function referenceList<T>(item: Field<T>): Field<T[]> {
  return z.array(item, { error: (issue) => wrongKind(issue.input, "a list") });
}

/** Of one list of words, or one table. A file can have thousands of them. */
const mostMistakesInOneValue = 5;

/**
 * A value with two forms, told apart by a look at it. A union would not do: it cannot know which form's mistakes
 * to show.
 */
export function either<A, B>(isFirst: (value: unknown) => boolean, first: Field<A>, second: Field<B>): Field<A | B> {
  return z
    .unknown()
    .transform((value, context) => readPart<A | B>(isFirst(value) ? first : second, value, [], context))
    .meta({
      get anyOf() {
        return [jsonSchemaOf(first), jsonSchemaOf(second)];
      },
    });
}

/** A list of words. A single word needs no brackets. */
export const words: Field<string[]> = either(
  Array.isArray,
  list(text, mostMistakesInOneValue),
  scalar((typed) => [typed], { type: "string" }),
);

/** A mapping whose keys are the user's own. It becomes pairs, so that no key is special. */
export function table<T>(item: Field<T>): Field<[string, T][]> {
  return z
    .unknown()
    .transform((value, context) => {
      if (!isMapping(value)) {
        context.addIssue({ code: "custom", message: wrongKind(value, "a mapping, as in {name: value}") });
        return z.NEVER;
      }
      return readEntries(item, Object.entries(value), mostMistakesInOneValue, context);
    })
    .meta({
      type: "object",
      get additionalProperties() {
        return jsonSchemaOf(item);
      },
    });
}

/** An issue about unknown keys carries the known ones as its message. Hints are made only for those that are shown. */
const keySeparator = " ";

/** A mapping with these keys and no others. */
export function mapping<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const known = Object.keys(shape);
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? known.join(keySeparator)
        : wrongKind(issue.input, `a mapping with keys such as ${known.slice(0, 3).join(", ")}`),
  });
}

/** A key that may be left out, or left without a value. */
export function optional<T>(field: Field<T>, description: string): z.ZodOptional<Field<T | undefined>> {
  return z
    .preprocess((value) => value ?? undefined, field.optional())
    .optional()
    .describe(description);
}

/** The source's value as the field reads it, or an `InputError` with every mistake. */
export function readSource<T>(source: Source, field: Field<T>): T {
  const result = withoutStackTraces(() => field.safeParse(source.value, { jitless: true, reportInput: true }));
  if (result.success) return result.data;
  throw mistakesError(source, mistakesOf(result.error));
}

export function jsonSchemaOf(field: z.ZodType): Record<string, unknown> {
  const { $schema: _, ...schema } = z.toJSONSchema(field, { io: "input", target: "draft-7" });
  return schema;
}

export function quote(typed: string): string {
  return JSON.stringify(typed.length > 80 ? `${typed.slice(0, 80)}…` : typed);
}

function readEntries<Key extends string | number, T>(
  field: Field<T>,
  entries: Iterable<[Key, unknown]>,
  mostIssues: number,
  context: z.RefinementCtx,
): [Key, T][] {
  const read: [Key, T][] = [];
  for (const [key, value] of entries) {
    if (context.issues.length >= mostIssues) break;
    read.push([key, readPart(field, value, [key], context)]);
  }
  return read;
}

function readPart<T>(field: Field<T>, value: unknown, at: Path, context: z.RefinementCtx): T {
  const result = field.safeParse(value, { jitless: true, reportInput: true });
  if (result.success) return result.data;
  for (const { path, message } of mistakesOf(result.error)) {
    context.addIssue({ code: "custom", path: [...at, ...path], message });
  }
  return z.NEVER;
}

function mistakesOf(error: z.ZodError): Mistake[] {
  const mistakes: Mistake[] = [];
  for (const issue of error.issues) {
    if (mistakes.length >= mostMistakes) break;
    const path = issue.path.filter((step) => typeof step !== "symbol");
    if (issue.code !== "unrecognized_keys") {
      mistakes.push({ path, message: issue.message });
      continue;
    }
    const known = issue.message.split(keySeparator);
    for (const key of issue.keys.slice(0, mostMistakes - mistakes.length)) {
      mistakes.push({ path: [...path, key], message: unknownKey(key, known, issue.input?.[key]) });
    }
  }
  return mistakes;
}

function unknownKey(key: string, known: readonly string[], value: unknown): string {
  if (key.includes("\u00A0")) return "unknown key, with a no-break space in it; type a plain space in its place";
  if (value === null && key.includes(":")) return "unknown key; a colon needs a space after it";
  const suggestion = nearest(key, known);
  if (suggestion) return `unknown key; did you mean ${suggestion}?`;
  if (value === null) return "unknown key; inside { }, a value with commas needs quotes";
  return `unknown key; the keys here are ${known.join(", ")}`;
}

function wrongKind(value: unknown, expected: string): string {
  if (value === undefined) return "this key is missing";
  if (value === null) return `expected ${expected}, but there is none (text such as "" or "null" needs quotes)`;
  if (Array.isArray(value)) return `expected ${expected}, not a list`;
  if (!isMapping(value)) return `expected ${expected}, not ${quote(String(value))}`;
  const hint = expected === "a list" ? 'each item starts with "- "' : 'text that holds ": " or braces needs quotes';
  return `expected ${expected}, not a mapping (${hint})`;
}
