import { expect, onTestFinished, test, vi } from "vitest";
import { startCluster } from "../support/cluster.js";
import { canRunPostgres, query, startOwnPostgres } from "../support/postgres.js";

test.runIf(canRunPostgres())("a service is not ready while the store fails it, and is again afterwards", async () => {
  const postgres = await startOwnPostgres();
  onTestFinished(() => postgres.dispose());
  const store = await postgres.createDatabase();
  const cluster = await startCluster({ store, allocators: 1, nodes: 0 });
  onTestFinished(() => cluster.close());
  const probed = [cluster.service("committer-1").metricsUrl, cluster.service("allocator-1").metricsUrl, cluster.url];
  const answer = (statuses) =>
    vi.waitFor(async () => {
      expect(await Promise.all(probed.map(async (url) => (await fetch(`${url}/readyz`)).status))).toEqual(statuses);
    }, 60_000);

  await answer([200, 200, 200]);
  await postgres.stop();
  await answer([503, 503, 503]);
  await postgres.start();
  await answer([200, 200, 200]);

  // Reads work and writes fail, as on a full disk.
  await query(store, "ALTER TABLE heddle_batches ADD CONSTRAINT no_more CHECK (false) NOT VALID");
  const submitted = cluster.heddle(["run", "-d", "--", "true"]);
  await answer([503, 200, 200]);
  await query(store, "ALTER TABLE heddle_batches DROP CONSTRAINT no_more");
  await answer([200, 200, 200]);
  expect(await submitted).toMatchObject({ status: 0 });
});
