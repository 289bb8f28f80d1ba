import { InputError } from "../core/errors.js";
import { spokenDuration, timestampOf } from "../formats/times.js";

export type When = { readonly revision: number } | { readonly timeMs: number };

const forms = 'a revision such as 1200, a time such as "2030-01-31 14:30" or 2030-01-31T13:30:00Z, or "10m ago"';
const latestMs = Date.UTC(9999, 0);

/** A time without a zone is in this process's zone, and one without a date is today. */
export function parseWhen(input: string, nowMs: number): When {
  const text = input.trim().toLowerCase();
  if (/^\d{1,15}$/.test(text)) return { revision: Number(text) };
  const timeMs = text.length > 100 ? null : timeOf(text, nowMs);
  if (timeMs !== null && timeMs < latestMs) return { timeMs: Math.max(0, timeMs) };
  throw new InputError(`${JSON.stringify(input.slice(0, 100))} is not a moment. Give ${forms}`);
}

/** A form that means the same in any zone and at any later time. */
export function formatWhen(when: When): string {
  return "revision" in when ? String(when.revision) : new Date(when.timeMs).toISOString();
}

function timeOf(text: string, nowMs: number): number | null {
  const now = new Date(nowMs);
  if (text === "now") return nowMs;
  if (text === "today" || text === "yesterday") {
    return new Date(now.getFullYear(), now.getMonth(), now.getDate() - (text === "today" ? 0 : 1)).getTime();
  }
  if (text.endsWith("ago")) return nowMs - spokenDuration(text.slice(0, -3));
  return timestampOf(text, now);
}
