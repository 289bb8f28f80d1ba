import { Cron } from "croner";
import { InputError } from "../core/errors.js";
import type { ApplicationSettings } from "../core/messages.generated.js";
import { type Problem, problem, quote } from "../core/validation/problem.js";

/**
 * The times of a schedule. The library finds them on a calendar without daylight saving, and this file places them in
 * the zone. Left to itself, the library skips some times in the hour that is lost, and repeats some in the other.
 */

export type Schedule = Pick<ApplicationSettings, "schedule" | "timeZone">;

const hourMs = 3_600_000;
/** No zone's clocks have changed by more at once since 2011. */
const longestShiftMs = 2 * hourMs;
/** By the zone's name in lower case. Making one takes far longer than using it. */
const offsetFormats = new Map<string, Intl.DateTimeFormat>();

export function scheduleProblem({ schedule, timeZone }: ApplicationSettings, nowMs: number): Problem | null {
  if (schedule === "") return null;
  try {
    offsetMs(timeZone, nowMs);
  } catch {
    return problem(`${quote(timeZone)} is not a time zone; give an IANA name such as Europe/Berlin`, "timeZone");
  }
  try {
    return nextTime({ schedule, timeZone }, nowMs) === null
      ? problem(`${quote(schedule)} never comes`, "schedule")
      : null;
  } catch (error) {
    const cause = (error as Error).message.replace(/^CronPattern: /, "");
    return problem(`${quote(schedule)} is not a cron expression: ${cause}`, "schedule");
  }
}

/**
 * The first time after `afterMs`, or null. A time that the clocks skip comes as much later as they jump, and one that
 * they show twice comes the first time. A schedule for every hour goes by the real hours instead.
 */
export function nextTime({ schedule, timeZone }: Schedule, afterMs: number): number | null {
  const fields = schedule.trim().split(/\s+/);
  if (fields.length !== 5 && !/^@\w+$/.test(schedule.trim())) {
    throw new InputError("it needs five fields: minute, hour, day, month and weekday");
  }
  // The library would take a text with a colon for one date.
  if (schedule.includes(":")) throw new InputError("it has a colon");
  const cron = new Cron(fields.join(" "), { utcOffset: 0 });
  const isHourly = fields[1] === "*" || fields[0]?.toLowerCase() === "@hourly";
  const offsets = [-longestShiftMs, longestShiftMs].map((byMs) => offsetMs(timeZone, afterMs + byMs));
  let bestMs: number | null = null;
  // Near a change of the clocks, the order on the clock is not the order in time, so several times are tried.
  for (let shownMs = afterMs + Math.min(...offsets); ; ) {
    const next = cron.nextRun(new Date(shownMs));
    if (next === null) return bestMs;
    shownMs = next.getTime();
    const [before, after] = [-24, 24].map((hours) => offsetMs(timeZone, shownMs + hours * hourMs)) as [number, number];
    const real = [shownMs - before, shownMs - after].filter((ms) => ms + offsetMs(timeZone, ms) === shownMs);
    for (const ms of isHourly ? real : [real[0] ?? shownMs - before]) {
      if (ms > afterMs && ms < (bestMs ?? Infinity)) bestMs = ms;
    }
    if (bestMs !== null && shownMs - Math.max(before, after) >= bestMs) return bestMs;
  }
}

/** How far the zone's clocks are ahead of UTC at that time. */
function offsetMs(timeZone: string, atMs: number): number {
  const key = timeZone.toLowerCase();
  const format = offsetFormats.get(key) ?? new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  offsetFormats.set(key, format);
  const [, sign, hours = 0, minutes = 0] = /GMT([-+])(\d\d):(\d\d)/.exec(format.format(atMs)) ?? [];
  return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}
