import { expect, test } from "vitest";
import { batchAfter, history, storeOf } from "./log.fixture.js";
import { readLog } from "./read.js";

const batches = history(4);

async function revisions(store, from) {
  const seen = [];
  for await (const { batch } of readLog(store, from)) seen.push(batch.revision);
  return seen;
}

test("reads the batches after a position", async () => {
  expect(await revisions(storeOf(batches))).toEqual([1, 2, 3, 4]);
  expect(await revisions(storeOf(batches), batches[1])).toEqual([3, 4]);
  expect(await revisions(storeOf(batches), batches[3])).toEqual([]);
});

test.each([
  ["a missing batch", batches.toSpliced(1, 1), /damaged at revision 2: the batch is missing/],
  ["a rewritten batch", batches.with(1, batchAfter(batches[0])), /damaged at revision 3: .* does not follow/],
  ["a changed last batch", batches.with(3, { ...batches[3], bytes: batchAfter(batches[2]).bytes }), /4: .* its hash/],
  ["a cut batch", batches.with(1, { ...batches[1], bytes: batches[1].bytes.subarray(0, 20) }), /batch at revision 2/],
])("names the revision of %s", async (_, damaged, message) => {
  await expect(revisions(storeOf(damaged))).rejects.toThrow(message);
});

test("refuses a position of another history", async () => {
  await expect(revisions(storeOf(batches), history(2, "other")[1])).rejects.toThrow(/no longer holds the history/);
});

test("takes a store that lacks the last batch for a moment as stale, not as restored", async () => {
  const store = storeOf(batches.slice(0, 1));
  setTimeout(() => store.batches.push(...batches.slice(1, 3)), 100);
  expect(await revisions(store, batches[1])).toEqual([3]);
});
