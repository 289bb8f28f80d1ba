import { join } from "node:path";
import Database from "better-sqlite3";
import { expect, onTestFinished, test, vi } from "vitest";
import { startCluster } from "./cluster.fixture.js";

test("a gateway is not ready while its history file takes no writes", async () => {
  const cluster = await startCluster();
  onTestFinished(() => cluster.stop());
  const historyPath = join(cluster.folder, "history.db");
  const { url } = await cluster.startGateway({ historyPath });
  const answers = (status) =>
    vi.waitFor(async () => expect((await fetch(`${url}/readyz`)).status).toBe(status), 60_000);
  await answers(200);

  // A trigger stands in for a full disk.
  const history = new Database(historyPath);
  onTestFinished(() => void history.close());
  history.exec("CREATE TRIGGER full BEFORE INSERT ON batches BEGIN SELECT RAISE(ABORT, 'the disk is full'); END");
  const client = await cluster.client("alice");
  onTestFinished(() => client.close());
  await client.submit({ requests: [{ id: "a", launch: { command: ["true"] } }] });
  await answers(503);
  history.exec("DROP TRIGGER full");
  await answers(200);
});
