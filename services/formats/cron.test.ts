import { expect, test } from "vitest";
import { completeSettings } from "../core/defaults.generated.js";
import { nextTime, scheduleProblem } from "./cron.js";

function times(schedule, timeZone, from, count) {
  let atMs = Date.parse(`2027-${from}Z`);
  return Array.from({ length: count }, () => {
    atMs = nextTime({ schedule, timeZone }, atMs);
    return new Date(atMs).toISOString().slice(5, 16);
  }).join(" ");
}

// Berlin's clocks go forward at 01:00 UTC on 28 March 2027, and back at 01:00 UTC on 31 October.
test.each([
  ["a skipped time comes an hour later", "30 2 * * *", "03-27T00:00", "03-27T01:30 03-28T01:30 03-29T00:30"],
  ["so do two of them", "0,30 2 * * *", "03-27T23:00", "03-28T01:00 03-28T01:30 03-29T00:00"],
  ["and one that meets a real time is one", "30 2,3 * * *", "03-27T23:00", "03-28T01:30 03-29T00:30 03-29T01:30"],
  ["a repeated time comes once", "0,30 2 * * *", "10-30T23:00", "10-31T00:00 10-31T00:30 11-01T01:00"],
  ["also when asked in the repeated hour", "30 2 * * *", "10-31T01:10", "11-01T01:30 11-02T01:30 11-03T01:30"],
  ["every hour means every real hour", "*/30 * * * *", "10-31T00:10", "10-31T00:30 10-31T01:00 10-31T01:30"],
  ["in spring too", "@hourly", "03-27T23:10", "03-28T00:00 03-28T01:00 03-28T02:00"],
])("%s", (_name, schedule, from, expected) => {
  expect(times(schedule, "Europe/Berlin", from, 3)).toBe(expected);
});

test("a daily time comes once on each day of a year, even where midnight is skipped", () => {
  for (const zone of ["America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"]) {
    const days = times("0 0 * * *", zone, "01-01T00:00", 364).split(" ");
    expect(new Set(days.map((time) => time.slice(0, 5))).size).toBe(364);
    expect(days.at(-1)).toMatch(/^12-30/);
  }
});

test.each([
  ["* * * * * *", "UTC", "five fields"],
  ["61 * * * *", "UTC", "minute: 61"],
  ["0 0 30 2 *", "UTC", "never comes"],
  ["@reboot", "UTC", "not a cron expression"],
  ["0 2 * * *", "Berlin", "IANA name"],
])("refuses %s in %s", (schedule, timeZone, cause) => {
  expect(scheduleProblem(completeSettings({ schedule, timeZone }), 0)?.message).toContain(cause);
});
