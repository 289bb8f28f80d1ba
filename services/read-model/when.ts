import { InputError } from "../core/errors.js";
import { parseDuration } from "../formats/units.js";

export type When = { readonly revision: number } | { readonly timeMs: number };

const forms = 'a revision such as 1200, a time such as "2030-01-31 14:30" or 2030-01-31T13:30:00Z, or "10m ago"';
const timestamp =
  /^(?:(\d{4})-(\d\d)-(\d\d))?(?:(?:^|t|\s+)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(z|utc|[-+]\d\d(?::?[0-5]\d)?)?)?$/;
const unitWords = /\s*(?:(s)ec(?:ond)?|(m)in(?:ute)?|(h)(?:ou)?r|(d)ay|(w)eek)s?\s*/g;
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
  if (text.endsWith("ago")) {
    const duration = text.slice(0, -3).replace(unitWords, "$1$2$3$4$5").trim();
    return nowMs - parseDuration(duration.replace(/^(\d+)\s*w/, (_all, weeks) => `${7 * weeks}d`));
  }
  const parts = text === "" ? null : timestamp.exec(text);
  if (parts === null) return null;
  const part = (index: number, otherwise = 0): number => Number(parts[index] ?? otherwise);
  const date = [part(1, now.getFullYear()), part(2, now.getMonth() + 1) - 1, part(3, now.getDate())] as const;
  const time = [part(4), part(5), part(6), Number(`${parts[7] ?? ""}000`.slice(0, 3))] as const;
  // Date carries 30 February over into March.
  if (new Date(Date.UTC(...date)).getUTCMonth() !== date[1] || time[0] > 23 || time[1] > 59 || time[2] > 59)
    return null;
  const zone = parts[8]?.replace(":", "");
  if (zone === undefined) return new Date(...date, ...time).getTime();
  const minutes = /\d/.test(zone) ? Number(zone.slice(1, 3)) * 60 + Number(zone.slice(3)) : 0;
  return Date.UTC(...date, ...time) - (zone.startsWith("-") ? -minutes : minutes) * 60_000;
}
