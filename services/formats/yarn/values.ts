/** The values of the CapacityScheduler's settings. The readers throw an `InputError`. */
import { InputError } from "../../core/errors.js";
import type { Quantity } from "../../core/messages.generated.js";
import { quote } from "../fields.js";
import { parseMemory } from "../units.js";

export type Capacity =
  | { readonly type: "Percent"; readonly percent: number }
  | { readonly type: "Weight"; readonly weight: number }
  | { readonly type: "Absolute"; readonly amounts: Quantity[] }
  /** A vector that treats its resources differently, such as [memory=50%,vcores=2w]. */
  | { readonly type: "Mixed" };

export function readCapacity(value: string): Capacity {
  const text = value.trim();
  const vector = /^\[(.*)\]$/s.exec(text)?.[1];
  if (vector === undefined) return readRelative(text);
  const parts = readList(vector).map((part) => part.split("=").map((side) => side.trim()));
  if (parts.length === 0 || parts.some((part) => part.length !== 2)) throw notCapacity(text);
  const amounts = parts.map(([, amount]) => amount ?? "");
  if (amounts.some((amount) => /[%w]$/.test(amount))) {
    return new Set(amounts).size === 1 ? readRelative(amounts[0] ?? "") : { type: "Mixed" };
  }
  return { type: "Absolute", amounts: parts.map(([name = "", amount = ""]) => readQuantity(name, amount)) };
}

export function readDecimal(value: string): number {
  if (/^-?(\d+(\.\d*)?|\.\d+)$/.test(value.trim())) return Number(value);
  throw new InputError(`${quote(value.trim())} is not a number`);
}

export function readBoolean(value: string): boolean {
  if (/^(true|false)$/i.test(value.trim())) return value.trim().toLowerCase() === "true";
  throw new InputError(`${quote(value.trim())} is neither true nor false`);
}

export function readStopped(value: string): boolean {
  if (/^(running|stopped)$/i.test(value.trim())) return value.trim().toLowerCase() === "stopped";
  throw new InputError(`${quote(value.trim())} is neither RUNNING nor STOPPED`);
}

export function readList(value: string): string[] {
  return value
    .split(",")
    .map((item) => item.trim())
    .filter((item) => item !== "");
}

/** Users, a space, then groups. A lone space is nobody. */
export function readAcl(value: string): string[] {
  if (value.trim() === "*") return ["*"];
  // An editor that wraps the value in line breaks has not turned the users into groups.
  const text = value.replace(/^\s*\n\s*/, "").trimEnd();
  const [users = "", ...groups] = text.replace(/\s*,\s*/g, ",").split(/\s+/);
  return [...readList(users), ...readList(groups.join(",")).map((group) => `group:${group}`)];
}

function readRelative(text: string): Capacity {
  const match = /^(\d+(?:\.\d*)?|\.\d+)\s*([%w]?)$/.exec(text);
  if (!match) throw notCapacity(text);
  const amount = Number(match[1]);
  if (match[2] === "w") return amount > 0 ? { type: "Weight", weight: amount } : { type: "Percent", percent: 0 };
  if (amount > 100) throw new InputError(`${text} is more than 100 percent`);
  return { type: "Percent", percent: amount };
}

function readQuantity(name: string, amount: string): Quantity {
  if (name === "memory" || name === "memory-mb") {
    return { name: "memory", amount: parseMemory(/\d$/.test(amount) ? `${amount}Mi` : amount, "down") };
  }
  if (name === "vcores") return { name: "cpu", amount: Math.floor(readDecimal(amount) * 1000) };
  if (name === "yarn.io/gpu" || name === "gpu") return { name: "gpu", amount: Math.floor(readDecimal(amount) * 1000) };
  return { name: name.replace(/^.*\//, ""), amount: Math.floor(readDecimal(amount)) };
}

function notCapacity(text: string): InputError {
  return new InputError(`${quote(text)} is not a capacity, such as 12.5, 2w or [memory=10240,vcores=12]`);
}
