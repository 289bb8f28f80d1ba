import { expect, onTestFinished, test, vi } from "vitest";
// From the build, because it forks a file that lies beside it.
import { startSnapshots } from "../../dist/platform/log/snapshot-writer.js";
import { saveState } from "../../services/core/snapshot/save.js";
import { logWriter } from "../../services/platform/log/log.fixture.js";
import { loadState, replayState } from "../../services/platform/log/snapshots.js";
import { openStore } from "../../services/platform/store/open.js";
import { newDatabasePath } from "../../services/platform/store/sqlite.fixture.js";

async function start(options = {}) {
  const storeUrl = `sqlite:${newDatabasePath()}`;
  const store = await openStore(storeUrl);
  const log = { info: vi.fn(), warn: vi.fn() };
  const service = startSnapshots({ store, storeUrl, log, intervalBytes: 10_000, pollMs: 10, ...options });
  onTestFinished(() => service.stop().then(() => store.close()));
  return { store, log, service, writer: logWriter(store) };
}

test("takes snapshots as the log grows, and replaces a damaged one", async () => {
  const { store, log, writer } = await start();
  await store.writeSnapshot(5, [Buffer.from("damaged")]);
  for (const after of [0, 300]) {
    await writer.appendRandom(300);
    await vi.waitUntil(async () => (await loadState(store)).revision > after, 120_000);
  }
  expect(await store.snapshotRevisions()).not.toContain(5);
  expect(log.warn).toHaveBeenCalledExactlyOnceWith({ revision: 5 }, expect.stringContaining("deleted"));
  expect([...saveState(await replayState(store))]).toEqual([...saveState(writer.state)]);
});

test("goes on after a failure", async () => {
  const { store, log, writer } = await start();
  vi.spyOn(store, "writeSnapshot").mockRejectedValueOnce(new Error("disk full"));
  await writer.appendRandom(200);
  await vi.waitUntil(async () => (await store.snapshotRevisions()).length > 0, 120_000);
  expect(log.warn).toHaveBeenCalledExactlyOnceWith({ cause: "disk full" }, expect.any(String));
});

test("logs why its process failed", async () => {
  const { log, writer } = await start({ storeUrl: `sqlite:${newDatabasePath()}` });
  await writer.appendRandom(200);
  await vi.waitUntil(() => log.warn.mock.calls.length > 0, 120_000);
  expect(log.warn.mock.calls[0][0].cause).toMatch(/no Heddle store/);
});

test("stops in the middle of its work", async () => {
  const { store, log, service, writer } = await start();
  vi.spyOn(store, "writeSnapshot").mockImplementation(async () => void service.stop());
  await writer.appendRandom(600);
  await service.done;
  expect(store.writeSnapshot).toHaveBeenCalledTimes(1);
  expect(log.warn).not.toHaveBeenCalled();
});
