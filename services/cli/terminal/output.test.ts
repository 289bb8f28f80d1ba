import { expect, test } from "vitest";
import { ranges, roughDuration, table } from "./output.js";

test("a table lines up, leaves out empty columns, and lets no text steer the terminal", () => {
  const rows = [
    ["a\u001b[2J\nb", null, 0],
    ["c", "", null],
  ];
  expect(table(["NAME", "NOTE", "N"], rows).split("\n")).toEqual(["NAME     N", "a\uFFFD[2J b  0", "c        -"]);
});

test("indexes are told as ranges", () => {
  expect(ranges([12, 7, 8, 3, 9, 100])).toBe("3, 7-9, 12, 100");
});

test("durations are told in their largest units", () => {
  expect([420, 61_400, 3_725_000, 90_100_000].map(roughDuration)).toEqual(["0.4s", "1m1s", "1h2m", "1d1h"]);
});
