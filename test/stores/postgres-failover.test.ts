import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { openStore } from "../../services/platform/store/open.js";
import { anyBatch } from "../../services/platform/store/store.contract.js";
import { canRunStandby, query, startPrimaryAndStandby } from "../support/postgres.js";

describe.skipIf(!canRunStandby())("PostgreSQL with a synchronous standby", async () => {
  const { primary, standby } = canRunStandby() ? await startPrimaryAndStandby() : {};
  afterAll(() => Promise.all([primary?.dispose(), standby?.dispose()]));

  const waits = async () => {
    const sql = "SELECT wait_event FROM pg_stat_activity WHERE application_name = 'heddle' AND state = 'active'";
    return (await query(primary.url, sql)).map((row) => row.wait_event);
  };
  const untilWaitingForStandby = () => vi.waitFor(async () => expect(await waits()).toEqual(["SyncRep"]), 30_000);

  test("an append is acknowledged only once the standby has it, through a restart of the primary", async () => {
    await vi.waitUntil(async () => {
      return (await query(primary.url, "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'")).length === 1;
    }, 30_000);
    const store = await openStore(primary.url);
    onTestFinished(() => store.close());
    expect(await store.append(anyBatch(1))).toBe("appended");

    await standby.stop();
    const batch = anyBatch(2);
    const first = store.append(batch).catch(() => "unknown");
    await untilWaitingForStandby();
    // A repeat that has failed leaves nothing waiting on the server.
    await expect(store.append(batch)).rejects.toThrow();
    expect(await waits()).toEqual(["SyncRep"]);

    // The restarted primary takes the batch for committed, though it alone has it.
    await primary.kill();
    await primary.start();
    expect(await first).toBe("unknown");
    expect(await vi.waitFor(() => store.head(), 30_000)).toEqual(batch);
    const repeat = vi.waitFor(() => store.append(batch), 90_000);
    await untilWaitingForStandby();
    await standby.start();
    expect(await repeat).toBe("appended");

    await primary.kill();
    await query(standby.url, "SELECT pg_promote()");
    const promoted = await openStore(standby.url);
    onTestFinished(() => promoted.close());
    expect(await promoted.head()).toEqual(batch);
    expect(await promoted.append(anyBatch(3))).toBe("appended");
  });
});
