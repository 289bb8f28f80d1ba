import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { freePorts } from "../../infra/kafka/cluster.mjs";
import { openStore } from "../../services/platform/store/open.js";
import { anyBatch, describeStore } from "../../services/platform/store/store.contract.js";
import { canRunPostgres, query, startOwnPostgres } from "../support/postgres.js";

const program = "/usr/sbin/pgbouncer";

describe.skipIf(process.env.CI !== "true" && !(existsSync(program) && canRunPostgres()))("PgBouncer", () => {
  let postgres: Awaited<ReturnType<typeof startOwnPostgres>>;
  let pooler: ReturnType<typeof spawn>;
  let folder: string;
  let port: number;
  const pooled = (url) => Object.assign(new URL(url), { port }).href;

  beforeAll(async () => {
    postgres = await startOwnPostgres();
    [port] = await freePorts(1);
    const server = new URL(postgres.url);
    folder = mkdtempSync(join(tmpdir(), "heddle-pgbouncer-"));
    chmodSync(folder, 0o755);
    const settings = [
      "[databases]",
      `* = host=127.0.0.1 port=${server.port}`,
      "[pgbouncer]",
      "listen_addr = 127.0.0.1",
      `listen_port = ${port}`,
      "unix_socket_dir =",
      "auth_type = scram-sha-256",
      "auth_file = users",
      "pool_mode = transaction",
      "default_pool_size = 2",
    ];
    writeFileSync(join(folder, "settings.ini"), `${settings.join("\n")}\n`);
    writeFileSync(join(folder, "users"), `"${server.username}" "${server.password}"\n`);
    // It refuses to run as root.
    const user = process.getuid() === 0 ? ["--user", "nobody"] : [];
    pooler = spawn(program, [...user, "settings.ini"], { cwd: folder, stdio: "ignore" });
    await vi.waitFor(() => query(pooled(postgres.url), "SELECT"), 60_000);
  });

  afterAll(async () => {
    if (pooler?.kill("SIGKILL")) await once(pooler, "exit");
    await postgres?.dispose();
    rmSync(folder, { recursive: true });
  });

  test("one store after another appends, on connections that the earlier ones have used", async () => {
    const url = pooled(await postgres.createDatabase());
    for (const revision of [1, 2, 3, 4]) {
      const store = await openStore(url);
      expect(await store.append(anyBatch(revision)).finally(() => store.close())).toBe("appended");
    }
  });

  describeStore("in transaction mode", async () => {
    const url = pooled(await postgres.createDatabase());
    return () => openStore(url);
  });
});
