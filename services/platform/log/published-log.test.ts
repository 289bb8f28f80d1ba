import { expect, test } from "vitest";
import { codecs } from "../codec/codecs.js";
import { releases } from "../codec/releases.js";
import { batchAfter, history, storeOf } from "./log.fixture.js";
import { PublishedLog } from "./published-log.js";

/** A double of a bus whose `events` topic holds these batches and values, from offset 100 on. */
function topicOf(items) {
  const messages = items.map((item, index) => ({ offset: 100 + index, value: item.bytes ?? item }));
  return {
    offsetRange: async () => ({ start: 100, end: 100 + items.length }),
    async read([{ from }], handler) {
      const handled = handler(messages.filter(({ offset }) => offset >= from));
      return { done: handled.then(() => new Promise(() => {})), close: async () => {} };
    },
  };
}

async function rollForward(backedUp, items) {
  const [store, end] = [storeOf(backedUp), backedUp.at(-1)];
  const base = { ...end, epoch: codecs.Batch.decode(end.bytes).epoch };
  const { published, reach } = await PublishedLog.read(topicOf(items), store, base);
  await published.appendTo(store, end);
  return { store, reach, highestEpoch: published.highestEpoch };
}

const announced = (revision, epoch = 1) =>
  codecs.Announcement.encode({ revision, epoch, clockMs: 0, sessionMs: 1, probe: null });
const hashesOf = (batches) => batches.map(({ hash }) => hash.toString("hex"));

const a = history(6);
const [a1, a2, a3, a4, a5, a6] = a;
const lateLeader = batchAfter(a6, [], { epoch: 9 });
/** Restored to revision 2. */
const b3 = batchAfter(a2, [{ type: "GenerationStarted", author: "ann", nextContainer: 2 ** 40 }], { epoch: 2 });
const b4 = batchAfter(b3, [], { epoch: 3 });
const b5 = batchAfter(b4, [], { epoch: 3 });
const b = [a1, a2, b3, b4, b5];
const unknown = Buffer.from("c301001122334455667700", "hex");
const complete = { type: "complete" };

test.for([
  ["batches in order", [a1, a2], [...a, announced(6)], a, complete],
  ["repeats and garbage", [a1, a2], [a3, a4, a3, Buffer.from("x"), unknown, a4, a5, a6, a5, announced(4)], a, complete],
  ["a backup that is ahead of the topic", a, [a4, a5, announced(5)], a, complete],
  ["a cluster that has been idle for longer than the topic keeps", a, [announced(6)], a, complete],
  ["an empty topic", a, [], a, { type: "empty" }],
  ["a backup that is older than the topic", [a1], [a3, a4], [a1], { type: "gap", revision: 4 }],
  ["a missing batch", [a1], [a2, a3, a5, a6], [a1, a2, a3], { type: "gap", revision: 6 }],
  ["a missing last batch", [a1], [a2, announced(3)], [a1, a2], { type: "gap", revision: 3 }],
  ["a deposed leader's batch after the gap", [a1], [a3, a2], [a1, a2], { type: "gap", revision: 3 }],
  ["a later version's batch", [a1], [a2, unknown, announced(3)], [a1, a2], { type: "laterVersion" }],
  ["an earlier restore, even to a lower epoch", [a1], [...a, lateLeader, b3, b4, b3, b5], b, complete],
  ["a backup from after an earlier restore", [a1, a2, b3, b4], [...a, lateLeader, b3, b4, b5], b, complete],
  ["a backup of the history that a restore gave up", a, [...a, b3, b4, announced(4, 3)], a, { type: "diverged" }],
  [
    "an earlier restore whose first batch is missing",
    [a1],
    [...a, lateLeader, b4, b5],
    [...a, lateLeader],
    { type: "diverged" },
  ],
  ["a larger cluster's topic", [a1, a2], history(5, "other"), [a1, a2], { type: "diverged" }],
  ["a smaller cluster's topic", a, history(3, "other"), a, { type: "diverged" }],
])("rolling forward with %s", async ([, backedUp, items, expected, reach]) => {
  const result = await rollForward(backedUp, items);
  expect(hashesOf(result.store.batches)).toEqual(hashesOf(expected));
  expect(result.reach).toEqual(reach);
});

test("the highest epoch is that of any history", async () => {
  expect((await rollForward([a1], [...a, announced(7, 9), b3, b4])).highestEpoch).toBe(9);
});

test("the store gets the schema of each batch that is added", async () => {
  const first = releases()[0].fingerprints.Batch.fingerprint;
  const old = codecs.Batch.encodeAs(first, codecs.Batch.decode(a2.bytes));
  const { store } = await rollForward([a1], [old]);
  expect([...(await store.schemas()).keys()]).toEqual([first]);
  expect(JSON.parse((await store.schemas()).get(first)).fields.map(({ name }) => name)).not.toContain("format");
});
