import { existsSync } from "node:fs";
import Database from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { isLocalContainer } from "../../services/core/model/ids.js";
import { history } from "../../services/platform/log/log.fixture.js";
import { encodeSnapshot } from "../../services/platform/log/snapshot-file.js";
import { loadState, replayState } from "../../services/platform/log/snapshots.js";
import { newDatabasePath } from "../../services/platform/store/sqlite.fixture.js";
import { collect } from "../../services/platform/store/store.contract.js";
import { canRunPostgres, startPostgres } from "../support/postgres.js";
import { heddle, logAt, newCluster, newUrl, open, refused, said } from "./commands.fixture.js";
import { startDouble } from "./eventstoredb-double.js";

test.skipIf(!canRunPostgres())("a log moves through PostgreSQL and the EventStoreDB double unchanged", async () => {
  const [postgres, double, { url, store, writer }] = await Promise.all([startPostgres(), startDouble(), newCluster()]);
  onTestFinished(() => postgres.dispose().then(double.stop));
  await writer.appendRandom(100);
  await store.writeSnapshot(103, [await encodeSnapshot(writer.state)]);
  const [first, second, last] = [
    await postgres.createDatabase(),
    `esdb://127.0.0.1:${double.port}?tls=false`,
    newUrl(),
  ];
  const backup = await heddle("backup", "--store", url, "--to", first);
  expect(backup).toEqual(said("Copied 103 batches"));
  expect(backup.stdout).not.toContain(new URL(first).password || "@");
  expect(await heddle("restore", "--from", first, "--store", second, "--complete")).toEqual(said("Copied 103"));
  expect(await heddle("backup", "--store", second, "--to", last)).toEqual(said(writer.state.hash.toString("hex")));
  const copy = await open(last);
  expect(await logAt(last)).toEqual(await logAt(url));
  expect(await copy.schemas()).toEqual(await store.schemas());
  expect((await loadState(copy)).revision).toBe(103);
});

test("a backup copies only what is new, and never overwrites or cuts back", async () => {
  const [{ url, store, writer }, to] = [await newCluster(), newUrl()];
  expect(await heddle("backup", "--store", url, "--to", to)).toEqual(said("Copied 3 batches"));
  await writer.append();
  expect(await heddle("backup", "--store", to, "--to", url)).toEqual(refused("check the order"));
  expect(await heddle("backup", "--store", url, "--to", to)).toEqual(said("Copied 1 batch."));
  expect(await logAt(to)).toEqual(await logAt(url));

  await (await open(to)).append(history(1, "other", await store.head())[0]);
  await writer.appendRandom(2);
  const before = await logAt(to);
  expect(await heddle("backup", "--store", url, "--to", to)).toEqual(refused("another history"));
  expect(await heddle("restore", "--from", url, "--store", to, "--yes")).toEqual(refused("another history"));
  expect(await logAt(to)).toEqual(before);
});

test("a backup stops at damage, and does not pass it on", async () => {
  const [{ url }, to] = [await newCluster(), newUrl()];
  const tamper = "UPDATE batches SET bytes = CAST(replace(bytes, 'spark', 'shark') AS BLOB) WHERE revision = 3";
  new Database(url.slice("sqlite:".length)).exec(tamper).close();
  expect(await heddle("backup", "--store", url, "--to", to)).toEqual(refused("revision 3", 1));
  expect(await logAt(to)).toEqual((await logAt(url)).slice(0, 2));
});

test("a mistyped source is an error, not an empty backup", async () => {
  const to = newDatabasePath();
  expect(await heddle("backup", "--store", newUrl(), "--to", `sqlite:${to}`)).toEqual(refused("no Heddle store"));
  expect(existsSync(to)).toBe(false);
});

test("a restore says what is lost, waits for --yes, and then starts one new generation", async () => {
  const [{ url, store }, path] = [await newCluster(), newDatabasePath()];
  const restore = (to, ...flags) => heddle("restore", "--from", url, "--store", `sqlite:${to}`, ...flags);
  const warning = await restore(path);
  expect(warning).toEqual(refused("--yes"));
  expect(warning.stdout).toMatch(/revision 3, written at 2030-01-01T00:00:03.*2 live containers.*spark \(ann\)/s);
  expect(existsSync(path)).toBe(false);

  // As an interrupted restore leaves it.
  const target = await open(`sqlite:${path}`);
  await target.append((await collect(store.read(1)))[0]);
  expect(await restore(path, "--yes")).toEqual(said("Copied 2 batches"));
  expect(await restore(path, "--yes")).toEqual(said("already restored"));
  const state = await replayState(target);
  expect([state.revision, state.epoch, state.containers.size]).toEqual([4, 2, 0]);
  expect(state.applications.get("spark").stopping.outcome).toBe("FAILED");
  expect(state.applications.get("job").kind.job.retrying.size).toBe(1);
  expect(state.nextContainer).toBeGreaterThan(2 ** 40);
  expect(isLocalContainer(state.nextContainer + 2 ** 49)).toBe(false);

  const again = newDatabasePath();
  await restore(again, "--yes");
  expect((await replayState(await open(`sqlite:${again}`))).nextContainer).toBeGreaterThan(state.nextContainer);
});
