/** Quantities as people write them. The parsers throw an `InputError` that says what to write instead. */
import { InputError } from "../core/errors.js";

/** Requests round up and capacities round down, so that rounding never overcommits a node. */
export type Rounding = "up" | "down";

const mebibyte = 2 ** 20;

const bytesByUnit = new Map([
  ["b", 1],
  ...["k", "m", "g", "t", "p"].flatMap((prefix, index): [string, number][] => [
    [prefix, 1000 ** (index + 1)],
    [`${prefix}b`, 1000 ** (index + 1)],
    [`${prefix}i`, 1024 ** (index + 1)],
    [`${prefix}ib`, 1024 ** (index + 1)],
  ]),
]);

/** Largest first. The first name of each is the one that is printed. */
const durationUnits: readonly (readonly [number, string, ...string[]])[] = [
  [86_400_000, "d", "day", "days"],
  [3_600_000, "h", "hr", "hrs", "hour", "hours"],
  [60_000, "m", "min", "mins", "minute", "minutes"],
  [1_000, "s", "sec", "secs", "second", "seconds"],
  [1, "ms"],
];

const msByUnit = new Map<string, number>([
  ...durationUnits.flatMap(([ms, ...names]) => names.map((name): [string, number] => [name, ms])),
  ...["w", "week", "weeks"].map((name): [string, number] => [name, 7 * 86_400_000]),
]);

const numberPattern = String.raw`(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?`;
const quantityPattern = new RegExp(String.raw`^\+?(${numberPattern})\s*([a-z%]*)$`, "i");
const longestQuantity = 64;

/** Milliseconds, from `500ms`, `1.5h` or `1h30m`. Only zero may go without a unit. */
export function parseDuration(input: string | number): number {
  const text = String(input).trim();
  const refuse = refuser(text, "a duration", "500ms, 30s, 10m, 1h30m or 7d");
  if (text.length > longestQuantity) refuse();
  let totalMs = 0;
  const parts = text.split(/(?<=[a-df-z]|[a-z]e)\s*(?=[\d.])/i);
  for (const part of parts) {
    const [amount, unit] = split(part) ?? refuse();
    if (unit === "" && amount !== 0) throw new InputError(`${quote(text)} needs a unit, as in ${part}s or ${part}m`);
    // A capital M could be meant as months.
    totalMs += unit === "" ? 0 : amount * ((unit === "M" ? undefined : msByUnit.get(unit.toLowerCase())) ?? refuse());
  }
  return whole(totalMs, "up", text);
}

/** Thousandths of a core, from `2`, `0.5` or `500m`. */
export function parseCpu(input: string | number, rounding: Rounding = "up"): number {
  return parseThousandths(input, rounding, "a number of cores", "2, 0.5 or 500m");
}

/**
 * Thousandths of a GPU, from `2`, `0.5`, `500m` or `1/3`. A part of one device rounds down, though not to nothing, so
 * that three thirds share it.
 */
export function parseGpu(input: string | number, rounding: Rounding = "up"): number {
  const text = String(input).trim();
  const [, parts, of] = /^(\d{1,9})\s*\/\s*([1-9]\d{0,8})$/.exec(text) ?? [];
  const amount = of === undefined ? text : Number(parts) / Number(of);
  const rounded = (to: Rounding): number => parseThousandths(amount, to, "a number of GPUs", "2, 0.5 or 1/3");
  const down = rounded("down");
  return down > 0 && down < 1000 ? down : rounded(rounding);
}

/** MiB, from `512Mi`, `2GB` or `1.5 Gi`. Only zero may go without a unit. */
export function parseMemory(input: string | number, rounding: Rounding = "up"): number {
  const text = String(input).trim();
  const refuse = refuser(text, "an amount of memory", "512Mi, 2Gi or 2GB");
  const [amount, unit] = split(text) ?? refuse();
  if (unit === "" && amount === 0) return 0;
  if (unit === "") throw new InputError(`${quote(text)} needs a unit, as in ${text}Mi or ${text}Gi`);
  return whole((amount * (bytesByUnit.get(unit.toLowerCase()) ?? refuse())) / mebibyte, rounding, text);
}

/** The number of percent, from `60%`. */
export function parsePercent(input: string | number): number {
  const text = String(input).trim();
  const refuse = refuser(text, "a percentage", "60% or 12.5%");
  const [amount, unit] = split(text) ?? refuse();
  if (unit === "" && amount !== 0) throw new InputError(`${quote(text)} needs a percent sign, as in 60%`);
  return (unit === "%" || unit === "") && Number.isFinite(amount) ? amount : refuse();
}

/** Exact, so that `parseDuration` gives the same number back: `1h30m`, `2s500ms`. */
export function formatDuration(durationMs: number): string {
  let leftMs = Math.round(durationMs);
  let text = "";
  for (const [unitMs, name] of durationUnits) {
    if (leftMs >= unitMs) text += `${Math.floor(leftMs / unitMs)}${name}`;
    leftMs %= unitMs;
  }
  return text || "0s";
}

export function formatCpu(cpuMilli: number): string {
  return String(cpuMilli / 1000);
}

export function formatGpu(gpuMilli: number): string {
  return String(gpuMilli / 1000);
}

/** Exact, in the largest unit that needs at most two decimals: `1.5Gi`, `1100Mi`. */
export function formatMemory(memoryMiB: number): string {
  if (memoryMiB >= 2 ** 20 && memoryMiB % 2 ** 18 === 0) return `${memoryMiB / 2 ** 20}Ti`;
  if (memoryMiB >= 2 ** 10 && memoryMiB % 2 ** 8 === 0) return `${memoryMiB / 2 ** 10}Gi`;
  return `${memoryMiB}Mi`;
}

/** Rounded to a tenth of its unit: `812 B`, `1.5 GiB`. */
export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function parseThousandths(input: string | number, rounding: Rounding, what: string, examples: string): number {
  const text = String(input).trim();
  const refuse = refuser(text, what, examples);
  const [amount, unit] = split(text) ?? refuse();
  if (unit !== "" && unit !== "m") refuse();
  return whole(unit === "m" ? amount : amount * 1000, rounding, text);
}

function split(text: string): [amount: number, unit: string] | null {
  const match = text.length > longestQuantity ? null : quantityPattern.exec(text);
  return match && [Number(match[1]), match[2] ?? ""];
}

function whole(amount: number, rounding: Rounding, text: string): number {
  // 1.1 * 1000 is a hair above 1100 in binary, and must not round up to 1101.
  const exact = Number(amount.toPrecision(15));
  const rounded = rounding === "up" ? Math.ceil(exact) : Math.floor(exact);
  if (!Number.isSafeInteger(rounded)) throw new InputError(`${quote(text)} is too large`);
  return rounded;
}

function refuser(text: string, what: string, examples: string): () => never {
  return () => {
    if (/^-[\d.]/.test(text)) throw new InputError(`${quote(text)} is negative`);
    throw new InputError(`${quote(text)} is not ${what}, such as ${examples}`);
  };
}

function quote(text: string): string {
  return JSON.stringify(text.length > longestQuantity ? `${text.slice(0, longestQuantity)}…` : text);
}
