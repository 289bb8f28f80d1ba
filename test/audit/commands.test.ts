import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import avro from "avsc";
import Database from "better-sqlite3";
import { parse } from "csv-parse/sync";
import { Registry } from "prom-client";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { createKey, loadKey } from "../../services/auth/key-file.js";
import { issueToken } from "../../services/auth/tokens.js";
import { startGateway } from "../../services/gateway/gateway.js";
import { createInProcessBus } from "../../services/platform/bus/in-process.js";
import { silent } from "../../services/platform/log/log.fixture.js";
import { openStore } from "../../services/platform/store/open.js";
import {
  ends,
  finishes,
  grants,
  hourMs,
  joins,
  launch,
  Story,
  size,
  submits,
} from "../../services/read-model/story.fixture.js";

const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "heddle-audit-"));
const storeFlags = ["--store", `sqlite:${join(folder, "log.db")}`];
const bus = createInProcessBus();
const flags = { store: storeFlags, gateway: [], stranger: [] };
const closers = [];
let story: Story;

function start(...words) {
  const env = { PATH: process.env.PATH, TZ: "Asia/Kolkata", XDG_CACHE_HOME: join(folder, "cache") };
  return spawn(process.execPath, [main, ...words.flat()], { env, cwd: folder });
}

async function heddle(...words) {
  const child = start(...words);
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
  return { status, stdout, stderr };
}

beforeAll(async () => {
  story = new Story(await openStore(storeFlags[1]));
  closers.push(() => story.store.close());
  story.nowMs = Date.UTC(2025, 0, 1);
  const wait = { application: "sweep", request: "r", cause: "NO_ROOM", message: "1 lacks \u001b[2Jcpu" };
  const secret = { ...launch, command: ["s3cret"] };
  await story.tell([joins("n1")]);
  await story.tell([submits("sweep", { count: 2, size: size(6), launch: secret }, { user: '=a,"b"' })]);
  await story.tell([grants("sweep", 1, "n1", { index: 0 }), { type: "RequestWaits", wait }]);
  await story.pass(2 * hourMs).tell([ends(1), grants("sweep", 2, "n1", { index: 1 })]);
  await story.pass(2 * hourMs).tell([ends(2), finishes("sweep")]);

  await createKey(join(folder, "key"));
  const key = await loadKey(join(folder, "key"));
  const gateway = await startGateway({ bus, store: story.store, key, log: silent, metrics: new Registry() });
  closers.push(() => gateway.stop());
  const as = async (role) => [
    "--url",
    gateway.url,
    "--token",
    await issueToken(key, { user: "bob", groups: [], role, ttlMs: hourMs }),
  ];
  flags.gateway = await as("operator");
  flags.stranger = await as("user");
});

afterAll(async () => {
  for (const close of closers.reverse()) await close();
  await bus.close();
  rmSync(folder, { recursive: true });
});

describe.each(["gateway", "store"])("through the %s", (source) => {
  const run = (...words) => heddle(...words, flags[source]);
  // In the zone of the commands, one hour into the log.
  const during = "2025-01-01 06:30";

  test("history gives local times and harmless lines, or JSON", async () => {
    const { stdout } = await run("history", "sweep", "--to", during);
    expect(stdout).toMatch(/^2025-01-01 05:30:00.000 +2 +ApplicationOpened +=a,"b" submitted sweep/);
    expect(stdout).toMatch(/sweep\/r waits: 1 lacks \uFFFD\[2Jcpu\n$/);
    const { events } = JSON.parse((await run("history", "--type", "ContainerEnded", "--json")).stdout);
    expect(events).toMatchObject([4, 5].map((revision) => ({ revision, applications: ["sweep"], nodes: ["n1"] })));
    expect(JSON.parse((await run("history", "nobody", "--json")).stdout)).toEqual({ events: [] });
  });

  test("state and why answer for a past moment", async () => {
    expect((await run("state", "--at", during)).stdout).toMatch(/^1 +sweep +r +0 +n1 +STARTING/m);
    const state = JSON.parse((await run("state", "--at", "4", "--json")).stdout);
    expect(state).toMatchObject({ revision: 4, applications: [{ id: "sweep" }], containers: [{ id: 2 }] });
    expect((await run("why", "sweep", "--at", during)).stdout).toContain(
      "r: 1 of 2 waiting for 6 CPUs and 6Gi of memory each. 1 lacks",
    );
    expect(await run("state", "--at", "99")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("no revision 99"),
    });
  });

  test("usage as CSV holds no formula", async () => {
    expect((await run("usage", "--from", during, "--by", "user", "--csv")).stdout).toBe(
      `user,cpuHours,memoryGiBHours,gpuHours\n"'=a,""b""",18.000000,18.000000,0.000000\n`,
    );
  });

  test("a table has a row for each run, and holds no formula", async () => {
    await run("export", "--table", "containers", "--from", during, `${source}.csv`);
    const rows = parse(readFileSync(join(folder, `${source}.csv`)), { columns: true });
    expect(rows).toMatchObject([
      { container: "1", user: `'=a,"b"`, endedAt: "2025-01-01T02:00:00.000Z", outcome: "COMPLETED", cpuHours: "6.0" },
      { container: "2", node: "n1", "node.rack": "r1", cpus: "6.0", cpuHours: "12.0" },
    ]);
    const application = JSON.parse((await run("export", "--table", "applications")).stdout);
    expect(application).toMatchObject({ user: '=a,"b"', outcome: "SUCCEEDED", containers: 2, cpuHours: 24 });
  });

  test("verify prints a head that it later expects", async () => {
    const head = /head: (.*)/.exec((await run("verify")).stdout)[1];
    expect(JSON.parse((await run("verify", "--expect", head, "--json")).stdout)).toMatchObject({ ok: true, grants: 2 });
    const wrong = await run("verify", "--expect", `3:${"0".repeat(64)}`);
    expect([wrong.status, wrong.stderr]).toEqual([1, expect.stringContaining("at revision 3")]);
  });

  test("export writes what a plain Avro reader takes, and the same as JSON Lines", async () => {
    const period = ["--from", "2", "--to", "4"];
    await run("export", `${source}.avro`, period);
    const records = await avro.createFileDecoder(join(folder, `${source}.avro`)).toArray();
    const lines = (await run("export", period)).stdout.trim().split("\n").map(JSON.parse);
    expect(records.map(({ revision }) => revision)).toEqual([2, 3, 4]);
    expect(records.map(({ events }) => Object.keys(events[0])[0].split(".").at(-1))).toEqual(
      lines.map(({ events }) => events[0].type),
    );
    expect(records[1].previousHash.toString("hex")).toBe(lines[0].hash);
  });

  test("history --follow shows what comes later", async () => {
    const child = start("history", "--last", "1", "--follow", "--json", flags[source]);
    let output = "";
    child.stdout.on("data", (chunk) => (output += chunk));
    try {
      await vi.waitUntil(() => output.endsWith("\n"), 60_000);
      await story.tell([joins(source)]);
      await bus.send([{ topic: "events", partition: 0, key: null, value: (await story.store.head()).bytes }]);
      await vi.waitUntil(() => output.split("\n").length === 3, 60_000);
      expect(JSON.parse(output.split("\n")[1]).text).toContain(`node ${source} joined`);
    } finally {
      child.kill();
    }
  });
});

test("another user sees no commands, and may not export", async () => {
  const { stdout } = await heddle("history", "--json", flags.stranger);
  expect(stdout).toContain("RequestsAdded");
  expect(stdout).not.toContain("s3cret");
  expect(await heddle("export", "denied.jsonl", flags.stranger)).toMatchObject({ status: 1 });
  expect(readdirSync(folder).filter((name) => name.startsWith("denied"))).toEqual([]);
});

test("any user may fetch the tables, and usage as the CSV that the command prints", async () => {
  const [, url, , token] = flags.stranger;
  const get = (path) => fetch(url + path, { headers: { authorization: `Bearer ${token}` } });
  const usage = await get("/v1/usage.csv?by=queue,rack&depth=1&measured=true");
  expect(usage.headers.get("content-type")).toMatch(/^text\/csv/);
  const printed = await heddle("usage", "--by", "queue,rack", "--depth", "1", "--measured", "--csv", storeFlags);
  expect(printed.stdout).toContain("root.default,r1,24.000000,");
  expect(await usage.text()).toBe(printed.stdout);
  expect(await (await get("/v1/usage?by=rack")).json()).toMatchObject({ rows: [{ rack: "r1", cpuHours: 24 }] });
  const table = await (await get("/v1/export/containers?format=csv")).text();
  expect(table).toContain("sweep");
  expect(table).not.toContain("s3cret");
});

test.each([
  [["state", "--at", "teatime"], '--at: "teatime" is not a moment'],
  [["usage", "--by", "team"], "one of user, queue, execution"],
  [["usage", "--by", "user", "--depth", "1"], "a depth needs usage grouped by queue"],
  [["export", "log.csv"], "CSV needs --table"],
  [["export", "--table", "containers", "rows.avro"], "csv or jsonl"],
  [["why", "nobody"], "no application nobody"],
  [["export", "log.db"], "log.db exists"],
  [["verify", "--url", "http://127.0.0.1:1"], "not both"],
])("%j is refused with its cause", async (words, cause) => {
  expect(await heddle(words, storeFlags)).toMatchObject({ status: 2, stderr: expect.stringContaining(cause) });
});

test("verify and export stop at a byte that was changed on disk", async () => {
  const log = new Database(join(folder, "log.db"));
  await log.backup(join(folder, "changed.db"));
  log.close();
  const copy = new Database(join(folder, "changed.db"));
  copy.exec("UPDATE batches SET bytes = CAST(replace(bytes, 's3cret', 's4cret') AS BLOB) WHERE revision = 2").close();
  expect(readFileSync(join(folder, "changed.db")).includes("s4cret")).toBe(true);

  const { status, stdout } = await heddle("verify", "--json", "--store", "sqlite:changed.db");
  expect([status, JSON.parse(stdout)]).toMatchObject([1, { ok: false, problem: { revision: 2, rule: "chain" } }]);
  expect(await heddle("export", "cut.jsonl", "--store", "sqlite:changed.db")).toMatchObject({ status: 1 });
  expect(readdirSync(folder).filter((name) => name.startsWith("cut"))).toEqual([]);
});
