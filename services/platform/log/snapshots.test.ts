import { randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { expect, test, vi } from "vitest";
import { saveState } from "../../core/snapshot/save.js";
import { MemoryStore } from "../store/memory.js";
import { collect } from "../store/store.contract.js";
import { history, logWriter, storeOf } from "./log.fixture.js";
import { decodeSnapshot, encodeSnapshot } from "./snapshot-file.js";
import { planSnapshots, replayBytes } from "./snapshot-plan.js";
import { loadState, replayState } from "./snapshots.js";

const recordsOf = (state) => [...saveState(state)];

/** As release 0.1.0 began a snapshot, and then a megabyte that does not compress. */
const releasedCache = gzipSync(Buffer.concat([Buffer.from("heddle snapshot 2 "), randomBytes(2 ** 20)]));

/** 300 batches, with snapshots at 100 and 200. */
async function snapshottedStore() {
  const store = new MemoryStore();
  const writer = logWriter(store);
  for (const revision of [100, 200]) {
    await writer.appendRandom(100);
    await store.writeSnapshot(revision, [await encodeSnapshot(writer.state)]);
  }
  await writer.appendRandom(100);
  return store;
}

test("the state at any revision is the same with snapshots as without", async () => {
  const store = await snapshottedStore();
  for (const [atMost, snapshot] of [
    [0, 0],
    [99, 0],
    [100, 100],
    [199, 100],
    [250, 200],
    [undefined, 200],
  ]) {
    expect((await loadState(store, { atMost })).revision).toBe(snapshot);
    const state = await replayState(store, { atMost });
    expect(state.revision).toBe(atMost ?? 300);
    expect(recordsOf(state)).toEqual(recordsOf(await replayState(storeOf(store.batches), { atMost })));
  }
});

test.each([
  ["has a changed byte", (bytes) => Buffer.from(bytes).fill(bytes[500] ^ 1, 500, 501)],
  ["is cut short", (bytes) => bytes.subarray(0, -1)],
  ["is empty", () => Buffer.alloc(0)],
  ["is release 0.1.0's cache", () => releasedCache],
  ["is of another log", async () => encodeSnapshot(await replayState(storeOf(history(200))))],
  ["stands under the wrong revision", (_, store) => buffer(store.readSnapshot(100))],
])("a snapshot that %s is passed over, and then deleted", async (_, spoil) => {
  const store = await snapshottedStore();
  await store.writeSnapshot(200, [await spoil(await buffer(store.readSnapshot(200)), store)]);
  const log = { warn: vi.fn() };
  expect((await loadState(store, { log })).revision).toBe(100);
  expect(log.warn).toHaveBeenCalledExactlyOnceWith(expect.objectContaining({ revision: 200 }), expect.any(String));
  expect(await collect(planSnapshots(store, 1e9))).toMatchObject([{ type: "delete", revision: 200 }, { type: "done" }]);
});

test("of snapshots that cannot be used, only the beginning is read, and one warning is given", async () => {
  const store = await snapshottedStore();
  const partBytes = 2 ** 14;
  let readBytes = 0;
  vi.spyOn(store, "readSnapshot").mockImplementation(async function* () {
    for (let start = 0; start < releasedCache.length; start += partBytes, readBytes += partBytes) {
      yield releasedCache.subarray(start, start + partBytes);
    }
  });
  const log = { warn: vi.fn() };
  expect((await replayState(store, { log })).revision).toBe(300);
  expect(readBytes).toBeLessThan(releasedCache.length / 4);
  expect(log.warn).toHaveBeenCalledOnce();
});

test("a snapshot is the same in pieces of any size, and with records larger than a piece", async () => {
  const writer = logWriter(new MemoryStore());
  await writer.appendRandom(100);
  for (let i = 0; i < 40_000; i++) writer.state.revokedTokens.add(`a-revoked-token-${i}`);
  const bytes = await encodeSnapshot(writer.state);
  for (const size of [97, bytes.length]) {
    const pieces = Array.from({ length: bytes.length / size + 1 }, (_, i) => bytes.subarray(i * size, (i + 1) * size));
    expect(recordsOf(await decodeSnapshot(pieces))).toEqual(recordsOf(writer.state));
  }
});

test("a snapshot beyond the end of a restored log is passed over", async () => {
  const store = await snapshottedStore();
  store.batches.length = 150;
  expect((await loadState(store)).revision).toBe(100);
});

test("a snapshot that merely cannot be fetched is not deleted", async () => {
  const store = await snapshottedStore();
  vi.spyOn(store, "readSnapshot").mockImplementationOnce(async function* () {
    yield await Promise.reject(new Error("connection reset"));
  });
  expect(await collect(planSnapshots(store, 1e9))).toMatchObject([{ type: "done", revision: 300 }]);
});

test("snapshots fall at even distances, however often the writer looks", async () => {
  const batches = history(60, "a long name".repeat(100));
  const intervalBytes = 18 * replayBytes(batches[0]);
  for (const batchesPerLook of [7, 60]) {
    const store = storeOf([]);
    while (store.batches.length < batches.length) {
      store.batches.push(...batches.slice(store.batches.length).slice(0, batchesPerLook));
      for await (const step of planSnapshots(store, intervalBytes)) {
        if (step.type === "write") await store.writeSnapshot(step.revision, [step.bytes]);
      }
    }
    expect(await store.snapshotRevisions()).toEqual([54, 36, 18]);
  }
});

test("a large state is saved less often, so that snapshots stay smaller than the log", async () => {
  const store = new MemoryStore();
  await logWriter(store).appendRandom(2_000);
  const written = (await collect(planSnapshots(store, 1))).filter((step) => step.type === "write");
  const snapshotBytes = written.slice(0, -1).reduce((sum, step) => sum + step.bytes.length, 0);
  expect(written.length).toBeGreaterThan(5);
  expect(snapshotBytes).toBeLessThan(store.batches.reduce((sum, batch) => sum + replayBytes(batch), 0) / 2);
});
