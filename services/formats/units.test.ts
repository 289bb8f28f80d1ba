import fc from "fast-check";
import { expect, test } from "vitest";
import { InputError } from "../core/errors.js";
import * as units from "./units.js";

const { parseCpu, parseDuration, parseGpu, parseMemory, parsePercent } = units;

test.each([
  [parseDuration, "500ms", 500],
  [parseDuration, "1.5h", 5_400_000],
  [parseDuration, "1h30m", 5_400_000],
  [parseDuration, "1 hour 30 minutes", 5_400_000],
  [parseDuration, "1 minute 2s", 62_000],
  [parseDuration, "1e3s", 1_000_000],
  [parseDuration, "1.1s", 1_100],
  [parseDuration, "2w", 1_209_600_000],
  [parseDuration, 0, 0],
  [parseCpu, "500m", 500],
  [parseCpu, 1.1, 1_100],
  [parseCpu, ".25", 250],
  [parseCpu, "0.0001", 1],
  [parseGpu, "0.07", 70],
  [parseGpu, "0.3333", 333],
  [parseGpu, "1/3", 333],
  [parseGpu, "1 / 6", 166],
  [parseGpu, "4/2", 2000],
  [parseGpu, "0.0001", 1],
  [parseMemory, "2Gi", 2_048],
  [parseMemory, "2 GiB", 2_048],
  [parseMemory, "2GB", 1_908],
  [parseMemory, "2g", 1_908],
  [parseMemory, "1k", 1],
  [parsePercent, "12.5 %", 12.5],
])("%o reads %j as %d", (parse, typed, expected) => {
  expect(parse(typed)).toBe(expected);
});

test("capacities round down", () => {
  expect([parseMemory("2GB", "down"), parseCpu("1.0019", "down"), parseCpu(4.35, "down")]).toEqual([
    1_907, 1_001, 4_350,
  ]);
});

test.each([
  [parseDuration, 30, "needs a unit, as in 30s"],
  [parseDuration, "1h30", "needs a unit"],
  [parseDuration, "1M", "is not a duration"],
  [parseDuration, "01:30:00", "is not a duration"],
  [parseDuration, "", "is not a duration"],
  [parseDuration, "-5s", "is negative"],
  [parseDuration, "1e99d", "is too large"],
  [parseMemory, 512, "needs a unit, as in 512Mi"],
  [parseMemory, "1,5Gi", "is not an amount of memory"],
  [parseCpu, "2Gi", "is not a number of cores"],
  [parseCpu, Number.NaN, "is not a number of cores"],
  [parsePercent, 0.6, "needs a percent sign"],
])("%o refuses %j: %s", (parse, typed, cause) => {
  expect(() => parse(typed)).toThrow(InputError);
  expect(() => parse(typed)).toThrow(cause);
});

test("what is formatted parses to the same number", () => {
  const amount = fc.oneof(
    fc.nat(2 ** 40),
    fc.nat(10_000).map((n) => n * 256),
  );
  fc.assert(
    fc.property(amount, (n) => {
      expect(parseDuration(units.formatDuration(n))).toBe(n);
      expect(parseMemory(units.formatMemory(n))).toBe(n);
      expect(parseCpu(units.formatCpu(n))).toBe(n);
      expect(parseGpu(units.formatGpu(n), "down")).toBe(n);
    }),
    { seed: 1, numRuns: 500 },
  );
});
