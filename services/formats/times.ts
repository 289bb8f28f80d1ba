import { InputError } from "../core/errors.js";
import { quote } from "../core/validation/problem.js";
import { parseDuration } from "./units.js";

/** Times as people type them. */

const timestamp =
  /^(?:(\d{4})-(\d\d)-(\d\d))?(?:(?:^|t|\s+)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(z|utc|[-+]\d\d(?::?[0-5]\d)?)?)?$/;
const unitWords = /\s*(?:(s)ec(?:ond)?|(m)in(?:ute)?|(h)(?:ou)?r|(d)ay|(w)eek)s?\s*/g;
const beginForms = 'a delay such as "in 2h", or a time such as 22:00, "2030-01-31 14:30" or 2030-01-31T13:30Z';

/**
 * When a job is to begin. A time without a date is the next that the clock shows. One without a zone is in this
 * process's, and is refused unless that is known to be the user's.
 */
export function parseBegin(input: string, nowMs: number, isUsersZone: boolean): number {
  const text = input.trim().toLowerCase();
  if (/^(in |\+)?\s*[\d.]+\s*[a-z][\w. ]{0,60}$/.test(text))
    return nowMs + spokenDuration(text.replace(/^(in |\+)/, ""));
  const parts = text.length > 100 ? null : timestamp.exec(text);
  const now = new Date(nowMs);
  const dayAfter = (days: number): Date => new Date(now.getFullYear(), now.getMonth(), now.getDate() + days);
  const times = parts === null ? [] : [-1, 0, 1, 2].flatMap((days) => timestampOf(text, dayAfter(days)) ?? []);
  const timeMs = times.find((each) => each >= nowMs) ?? times[0];
  if (timeMs === undefined) throw new InputError(`${quote(input)} is not a time. Give ${beginForms}`);
  if (parts?.[8] === undefined && !isUsersZone) {
    throw new InputError(`${quote(input)} needs its zone here, as in 2030-01-31T14:30+01:00 or 22:00Z`);
  }
  return Math.max(0, timeMs);
}

/** Such as `10m`, `2 hours` or `1 week`, in lower case. */
export function spokenDuration(text: string): number {
  const duration = text.replace(unitWords, "$1$2$3$4$5").trim();
  return parseDuration(duration.replace(/^(\d+)\s*w/, (_all, weeks) => `${7 * weeks}d`));
}

/** Of a date, a time of day or both, in lower case. Without a date it is on the day of `now`. */
export function timestampOf(text: string, now: Date): number | null {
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
