import { expect, test } from "vitest";
import { formatWhen, parseWhen } from "./when.js";

const nowMs = new Date(2030, 5, 15, 12).getTime();

test.each([
  ["now", nowMs],
  ["10m ago", nowMs - 600_000],
  [" 10 Minutes ago ", nowMs - 600_000],
  ["1h30m ago", nowMs - 5_400_000],
  ["1 hour 30 min ago", nowMs - 5_400_000],
  ["2 weeks ago", nowMs - 14 * 86_400_000],
  ["yesterday", new Date(2030, 5, 14).getTime()],
  ["9:05", new Date(2030, 5, 15, 9, 5).getTime()],
  ["2030-01-31", new Date(2030, 0, 31).getTime()],
  ["2030-01-31 14:30:05.5", new Date(2030, 0, 31, 14, 30, 5, 500).getTime()],
  ["2030-01-31T14:30:05.123456Z", Date.UTC(2030, 0, 31, 14, 30, 5, 123)],
  ["2030-01-31T14:30-03:30", Date.UTC(2030, 0, 31, 18)],
  ["2030-01-31 14:30:00 +0100", Date.UTC(2030, 0, 31, 13, 30)],
])("%s", (text, timeMs) => {
  expect(parseWhen(text, nowMs)).toEqual({ timeMs });
  expect(parseWhen(formatWhen({ timeMs }), 0)).toEqual({ timeMs });
});

test("a bare number is a revision", () => {
  expect(parseWhen("2030", nowMs)).toEqual({ revision: 2030 });
});

test.each(["", "10m", "-5", "01/02/2030", "2030-02-30", "2030-01-31T25:00", "soon"])(
  "%j is refused with the forms",
  (text) => {
    expect(() => parseWhen(text, nowMs)).toThrow(/is not a moment.*10m ago/);
  },
);
