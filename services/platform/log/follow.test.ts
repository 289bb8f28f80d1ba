import { randomUUID } from "node:crypto";
import fc from "fast-check";
import { Registry } from "prom-client";
import { expect, onTestFinished, test, vi } from "vitest";
import { createInProcessBus } from "../bus/in-process.js";
import { batchSchema, hashBatch } from "../codec/batch.js";
import { codecs } from "../codec/codecs.js";
import { fingerprintOf } from "../codec/fingerprint.js";
import { headerOf } from "../codec/single-object.js";
import { logStart } from "./chain.js";
import { followLog } from "./follow.js";
import { history, silent, storeOf } from "./log.fixture.js";

const batches = history(8);
const announce = (revision) =>
  codecs.Announcement.encode({ revision, epoch: 1, clockMs: 0, sessionMs: 1_200, probe: null });

async function follow(store, options = {}) {
  const bus = createInProcessBus();
  const seen = [];
  const subscription = await followLog({
    store,
    bus,
    from: logStart,
    log: silent,
    metrics: new Registry(),
    onBatch: (batch) => seen.push(batch.revision),
    onAnnouncement: ({ revision }) => seen.push(`idle at ${revision}`),
    ...options,
  });
  onTestFinished(() => subscription.close());
  return {
    seen,
    subscription,
    publish: (...values) => bus.send(values.map((value) => ({ topic: "events", key: null, value }))),
    sees: (expected) => vi.waitFor(() => expect(seen).toEqual(expected), { timeout: 20_000, interval: 2 }),
  };
}

/** Makes each read fail after that many batches. */
function breakReads(store, after) {
  const read = store.read.bind(store);
  return vi.spyOn(store, "read").mockImplementation(async function* (from) {
    let left = after;
    for await (const batch of read(from)) {
      if (left-- === 0) throw new Error("connection reset");
      yield batch;
    }
  });
}

test("reads the store first, and then needs only the topic", async () => {
  const store = storeOf(batches.slice(0, 3));
  const onCaughtUp = vi.fn();
  const { seen, publish, sees } = await follow(store, { from: batches[0], onCaughtUp });
  expect(seen).toEqual([2, 3]);
  expect(onCaughtUp).toHaveBeenCalledTimes(1);
  const reads = breakReads(store, 0);
  await publish(batches[3].bytes, batches[4].bytes, announce(5));
  await sees([2, 3, 4, 5, "idle at 5"]);
  expect(onCaughtUp).toHaveBeenCalledTimes(2);
  expect(reads).not.toHaveBeenCalled();
});

test("misses nothing that is appended while it subscribes", async () => {
  const store = storeOf(batches.slice(0, 1));
  const bus = createInProcessBus();
  const read = (...parameters) => {
    store.appendNow(batches[1]);
    return bus.read(...parameters);
  };
  expect((await follow(store, { bus: { read } })).seen).toEqual([1, 2]);
});

test("gives each batch once and in order, whatever the topic loses, repeats or adds", async () => {
  const garbage = [Buffer.alloc(0), Buffer.from("text"), batches[2].bytes.subarray(0, 30), announce(1).subarray(0, 11)];
  const values = [...batches, ...history(8, "other").slice(1)].map((batch) => batch.bytes).concat(garbage);
  await fc.assert(
    fc.asyncProperty(fc.array(fc.array(fc.constantFrom(...values))), async (sends) => {
      const store = storeOf([]);
      const { publish, sees } = await follow(store);
      store.batches.push(...batches);
      for (const send of sends) await publish(...send);
      await publish(announce(3 * batches.length), announce(8));
      await sees([1, 2, 3, 4, 5, 6, 7, 8, "idle at 8"]);
    }),
    { seed: 1 },
  );
});

test("rides out an outage of the store, and reads that break off", async () => {
  const store = storeOf([]);
  const { publish, sees } = await follow(store);
  store.batches.push(...batches);
  const reads = breakReads(store, 0);
  await publish(batches[7].bytes);
  await vi.waitFor(() => expect(reads.mock.calls.length).toBeGreaterThan(1), 20_000);
  reads.mockRestore();
  breakReads(store, 3);
  await sees([1, 2, 3, 4, 5, 6, 7, 8]);
});

test("can be closed, and its start given up, while the store is down", async () => {
  const store = storeOf(batches);
  const { publish, subscription } = await follow(store);
  const reads = breakReads(store, 0);
  await publish(announce(9));
  await vi.waitFor(() => expect(reads).toHaveBeenCalled(), 20_000);
  await subscription.close();
  await expect(subscription.done).resolves.toBeUndefined();
  await expect(follow(store, { signal: AbortSignal.timeout(10) })).rejects.toThrow(/abort/);
});

test("loads the schema of a leader of another version", async () => {
  const store = storeOf(batches.slice(0, 1));
  const { publish, sees } = await follow(store);
  const schema = JSON.parse(batchSchema);
  schema.fields.unshift({ name: "added", type: "int", default: 1 });
  const fingerprint = fingerprintOf(schema);
  const bytes = Buffer.concat([headerOf(fingerprint), Buffer.of(2), batches[1].bytes.subarray(10)]);
  await store.keepSchema(fingerprint, JSON.stringify(schema));
  await store.append({ revision: 2, id: randomUUID(), hash: hashBatch(bytes), bytes });
  await publish(bytes);
  await sees([1, 2]);
});

test.each([
  ["a shorter log", 2, (last) => last.bytes],
  ["a shorter log whose leader is idle", 2, (last) => announce(last.revision)],
  ["a log that has grown as long", 6, (last) => last.bytes],
  ["a log that has grown longer", 9, (last) => last.bytes],
])("dies when the store is restored to %s", async (_, added, message) => {
  const store = storeOf(batches);
  const { publish, subscription, seen } = await follow(store);
  store.batches.splice(2, 6, ...history(added, "after the restore", batches[1]));
  await publish(message(await store.head()));
  await expect(subscription.done).rejects.toThrow(/no longer holds the history .* revision 8: it was restored/);
  expect(seen).toHaveLength(8);
});

test("dies when its consumer throws", async () => {
  const store = storeOf([]);
  const { publish, subscription } = await follow(store, { onBatch: () => expect.unreachable("a bug") });
  store.batches.push(...batches);
  await publish(announce(8));
  await expect(subscription.done).rejects.toThrow(/a bug/);
});
