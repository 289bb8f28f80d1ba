import { expect, test } from "vitest";
import { backOffMs, retry } from "./retry.js";

const backOff = { firstDelayMs: 10, longestDelayMs: 35 };

/** A double of the clock, which notes each delay and does not wait for it. */
function hastyClock() {
  const delaysMs = [];
  const after = (delayMs, action) => {
    delaysMs.push(delayMs);
    const immediate = setImmediate(action);
    return { cancel: () => clearImmediate(immediate) };
  };
  return { delaysMs, after };
}

const failing = (times) => (earlierFailures) => {
  if (earlierFailures < times) throw new Error(`failure ${earlierFailures}`);
  return "done";
};

test("the delay doubles up to the longest, until an attempt succeeds", async () => {
  const clock = hastyClock();
  expect(await retry(failing(4), { backOff, clock })).toBe("done");
  expect(clock.delaysMs).toEqual([10, 20, 35, 35]);
});

test("an error that is not retriable is thrown as it is", async () => {
  const isRetriable = ({ message }) => message !== "failure 1";
  await expect(retry(failing(4), { backOff, isRetriable, clock: hastyClock() })).rejects.toThrow("failure 1");
});

test("an abort cuts the delay short, and no attempt follows", async () => {
  const stopping = new AbortController();
  const forever = { firstDelayMs: Infinity, longestDelayMs: Infinity };
  const result = retry(failing(1), { backOff: forever, signal: stopping.signal });
  stopping.abort(new Error("stopped"));
  await expect(result).rejects.toThrow("stopped");
});

test("jitter takes off at most half, even after more failures than a number can double", () => {
  const delaysMs = Array.from({ length: 100 }, () => backOffMs({ ...backOff, jitter: true }, 5_000));
  expect(Math.min(...delaysMs)).toBeGreaterThanOrEqual(17.5);
  expect(Math.max(...delaysMs)).toBeLessThanOrEqual(35);
  expect(new Set(delaysMs).size).toBeGreaterThan(1);
});
