import { expect, test } from "vitest";
import { sizeSuggestions } from "./sizing.js";

const idle = {
  ...{ request: "main", size: { cpuMilli: 8_000, memoryMiB: 16_384 }, endReason: "COMPLETED" },
  ...{ startedAtMs: 0, endedAtMs: 100_000, cpuSeconds: 100, peakMemoryMiB: 300 },
};

test("a great excess gets sizes that fit the largest container", () => {
  expect(sizeSuggestions([idle, { ...idle, peakMemoryMiB: 1_024, cpuSeconds: 140 }])).toEqual([
    "main used at most 1Gi of its 16Gi; --memory 2Gi would do",
    "main used 1.4 of its 8 cores on average; try --cpu 2",
  ]);
});

test("running out of memory gets twice as much", () => {
  expect(sizeSuggestions([idle, { ...idle, endReason: "OUT_OF_MEMORY" }])).toEqual([
    "main ran out of its 16Gi; try --memory 32Gi",
  ]);
});

test.each([
  ["used its size", [idle, { ...idle, cpuSeconds: 700, peakMemoryMiB: 9_000 }]],
  ["was not measured", [idle, { ...idle, cpuSeconds: null, peakMemoryMiB: null }]],
  ["failed before its peak", [idle, { ...idle, endReason: "FAILED" }]],
  ["was short", [{ ...idle, endedAtMs: 5_000, cpuSeconds: 0 }]],
])("nothing is suggested if one %s", (_, containers) => {
  expect(sizeSuggestions(containers)).toEqual([]);
});
