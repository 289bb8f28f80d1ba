import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { pino } from "pino";
import { Registry } from "prom-client";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { tokenKeyOf } from "../../services/auth/key-file.js";
import { startCommitter } from "../../services/committer/committer.js";
import { defaultCommitterSettings } from "../../services/committer/settings.js";
import { InputError } from "../../services/core/errors.js";
import { createInProcessBus } from "../../services/platform/bus/in-process.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import { openStore } from "../../services/platform/store/open.js";
import { anyBatch, collect, describeStore } from "../../services/platform/store/store.contract.js";
import { canRunPostgres, query, startOwnPostgres, startPostgres } from "../support/postgres.js";

const postgres = process.env.POSTGRES_URL || canRunPostgres() ? await startPostgres() : null;
console.log(postgres ? `PostgreSQL ran for real: ${postgres.description}` : "PostgreSQL is not installed: skipped");
afterAll(() => postgres?.dispose());

async function open(url) {
  const store = await openStore(url);
  onTestFinished(() => store.close());
  return store;
}

/** Passes traffic on to the server. Once `loseAnswers` is set, it hangs up where it would pass an answer back. */
async function relayTo(url) {
  const { hostname, port } = new URL(url);
  const relay = { loseAnswers: false, url: "" };
  const server = createServer((client) => {
    const upstream = connect(Number(port || 5432), hostname);
    client.on("error", () => {}).on("close", () => upstream.end());
    upstream.on("error", () => {}).on("data", (data) => (relay.loseAnswers ? client.destroy() : client.write(data)));
    client.pipe(upstream);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  relay.url = Object.assign(new URL(url), { host: `127.0.0.1:${server.address().port}` }).href;
  return relay;
}

describe.skipIf(postgres === null)("PostgreSQL", () => {
  describeStore(postgres?.description, async () => {
    const url = await postgres.createDatabase();
    return () => openStore(url);
  });

  test("an append whose answer is lost is found when it is repeated", async () => {
    const url = await postgres.createDatabase();
    const relay = await relayTo(url);
    const [store, witness, batch] = [await open(relay.url), await open(url), anyBatch(1)];
    relay.loseAnswers = true;
    await expect(store.append(batch)).rejects.toThrow();
    await vi.waitFor(async () => expect(await witness.head()).toEqual(batch), 30_000);
    relay.loseAnswers = false;
    expect(await store.append(batch)).toBe("appended");
    expect(await collect(store.read(1))).toEqual([batch]);
  });

  test("a reader makes no tables, and a later format is refused", async () => {
    const url = await postgres.createDatabase();
    await expect(openStore(url, { create: false })).rejects.toThrow(/no Heddle store at postgres/);
    expect(await query(url, "SELECT FROM pg_tables WHERE tablename LIKE 'heddle%'")).toEqual([]);
    await open(url);
    await query(url, "UPDATE heddle_format SET version = 3");
    await expect(openStore(url)).rejects.toThrow(/has format 3/);
  });
});

describe.skipIf(!canRunPostgres())("a PostgreSQL server that fails", async () => {
  const own = postgres && "kill" in postgres ? postgres : canRunPostgres() ? await startOwnPostgres() : null;
  afterAll(() => own !== postgres && own?.dispose());

  test.each(["stop", "kill"])("keeps every acknowledged batch through a %s, and serves the same store", async (end) => {
    const url = await own.createDatabase();
    // The worst that an operator can set: commits acknowledged before they are on disk.
    await query(url, `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET synchronous_commit = off`);
    const store = await open(url);
    const batches = Array.from({ length: 50 }, (_, index) => anyBatch(index + 1));
    const lastPosition = "SELECT pg_current_wal_insert_lsn()::text AS position";
    for (const batch of batches.slice(0, -1)) await store.append(batch);
    const [{ position }] = await query(url, lastPosition);
    await store.append(batches.at(-1));
    expect(await query(url, `SELECT pg_current_wal_flush_lsn() > '${position}' AS synced`)).toEqual([{ synced: true }]);

    await own[end]();
    await vi.waitFor(() => expect(store.head()).rejects.toThrow(), 30_000);
    await expect(openStore(url)).rejects.toThrow(/^cannot open the store postgres:\/\/127\.0\.0\.1/);
    await own.start();
    expect(await vi.waitFor(() => collect(store.read(1)), 30_000)).toEqual(batches);
    expect(await store.append(anyBatch(51))).toBe("appended");
  });

  test("a committer whose password is withdrawn gives up the lead, and says why", async () => {
    const url = await own.createDatabase();
    await query(url, "CREATE USER committer PASSWORD 'first'; GRANT ALL ON SCHEMA public TO committer");
    const store = await open(Object.assign(new URL(url), { username: "committer", password: "first" }).href);
    const [bus, log, metrics] = [createInProcessBus(), pino({ level: "silent" }), new Registry()];
    const committer = await startCommitter({ bus, store, log, metrics, name: "a", settings: defaultCommitterSettings });
    onTestFinished(() => committer.stop());
    const ended = committer.done.catch((error) => error);
    await vi.waitUntil(() => committer.leading(), 60_000);

    await query(url, "ALTER USER committer PASSWORD 'second'");
    await query(url, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'committer'");
    const body = { type: "TrustKey", key: tokenKeyOf(randomBytes(32)).publicKey, overlapMs: null };
    const value = codecs.AdminCall.encode({ id: "one", author: "ada", body, sentAtMs: Date.now() });
    await bus.send([{ topic: "admin", key: null, value }]);
    expect((await ended).message).toMatch(/^cannot use the store postgres:.*password authentication failed/);
    expect(committer.leading()).toBe(false);
  });

  test("a wrong password or database is bad input, and the password is not shown", async () => {
    const url = await own.createDatabase();
    for (const change of [{ password: "hunter2" }, { pathname: "/absent" }]) {
      const wrong = Object.assign(new URL(url), change);
      const error = await openStore(wrong.href).catch((error) => error);
      expect(error).toBeInstanceOf(InputError);
      expect(error.message).toMatch(/password authentication failed|"absent" does not exist/);
      expect(error.stack).not.toContain(wrong.password);
    }
  });
});
