import { expect, test } from "vitest";
import { commandLine, duration, percent, relative } from "./format.js";

test.each([
  [0, "0%"],
  [0.001, "<1%"],
  [0.375, "38%"],
  [0.999, "99%"],
  [1, "100%"],
  [1.25, "125%"],
])("a share of %d is %s", (share, text) => expect(percent(share)).toBe(text));

test.each([
  [-5, "0ms"],
  [999, "999ms"],
  [60_000, "1m"],
  [3_605_000, "1h"],
  [90_061_000, "1d 1h"],
])("%d ms is %s", (durationMs, text) => expect(duration(durationMs)).toBe(text));

test.each([
  [-300_000, "5m ago"],
  [400, "now"],
  [300_000, "in 5m"],
])("%d ms from now is %s", (timeMs, text) => expect(relative(timeMs, 0)).toBe(text));

test("a command can be pasted into a shell", () => {
  expect(commandLine(["sh", "-c", "echo 'a b' $X", ""])).toBe("sh -c 'echo '\\''a b'\\'' $X' ''");
  expect(commandLine(["sh", "-c", "echo 'a b' $X"])).toBe("echo 'a b' $X");
});
