import { mkdtempSync, rmSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { plainQueueSpec } from "../../services/core/queues/tree.js";
import { logWriter } from "../../services/platform/log/log.fixture.js";
import { MemoryStore } from "../../services/platform/store/memory.js";
import { hourColumns } from "../../services/read-model/accounting/hours.js";
import { StoreAudit } from "../../services/read-model/store-audit.js";
import {
  ends,
  finishes,
  grants,
  hourMs,
  joins,
  Story,
  size,
  startMs,
  starts,
  submits,
} from "../../services/read-model/story.fixture.js";

const folder = mkdtempSync(join(tmpdir(), "heddle-accounting-"));
const duckDb = await (await DuckDBInstance.create(":memory:")).connect();
const ask = async (sql) => (await duckDb.runAndReadAll(sql)).getRowObjectsJS();
const at = (hours) => new Date(startMs + hours * hourMs).toISOString();
let files = 0;

afterAll(() => {
  duckDb.closeSync();
  rmSync(folder, { recursive: true });
});

/** The file's name, as DuckDB takes it with no options. */
async function exported(audit, table, query) {
  const path = join(folder, `${files++}.${query.format}`);
  await writeFile(path, await audit.exportTable(table, query));
  return `'${path}'`;
}

async function expectSumsOfUsage(audit, table, keys, query, columns = ["cpuHours", "memoryGiBHours", "gpuHours"]) {
  const groups = keys.map((key) => `"${["rack", "gpu.model"].includes(key) ? `node.${key}` : key}" AS "${key}"`);
  const sums = await ask(`SELECT ${[...groups, ...columns.map((name) => `sum(${name}) AS ${name}`)]}
    FROM ${await exported(audit, table, query)} GROUP BY ALL HAVING sum(cpuHours + memoryGiBHours + gpuHours + ${columns.join(" + ")}) > 0`);
  const { rows } = await audit.usage({ ...query, by: keys.join(), measured: columns.includes("measuredCpuHours") });
  expect(rows.length).toBeGreaterThan(0);
  expect(sums).toHaveLength(rows.length);
  for (const row of rows) {
    const sum = sums.find((each) => keys.every((key) => each[key] === row[key]));
    for (const name of columns) expect(sum[name]).toBeCloseTo(row[name], 8);
  }
}

describe("a cluster that loses a node, refits it, and moves a job", () => {
  const withModel = (name, value) => {
    const event = joins(name);
    return { ...event, spec: { ...event.spec, pool: "gpus", attributes: [{ name: "gpu.model", value }] } };
  };
  let audit: StoreAudit;

  beforeAll(async () => {
    const story = new Story();
    audit = await story.follow();
    const queues = ["root.ml", "root.ml.train", "root.ml.tune", "root.default"].map(plainQueueSpec);
    await story.tell([withModel("g1", "A100"), joins("c1"), { type: "QueuesApplied", author: "op", queues }]);
    await story.tell([
      submits("train", { size: size(4, 2), retries: 1 }, { queue: "root.ml.train" }),
      grants("train", 1, "g1", { index: 0, gpus: [0, 1] }),
      submits("etl", { execution: "OPPORTUNISTIC" }, { user: "bob" }),
      grants("etl", 2, "c1", { index: 0 }),
    ]);
    await story.pass(hourMs).tell([starts(1), starts(2)]);
    await story.pass(2 * hourMs).tell([
      { type: "NodeLost", node: "g1", message: "" },
      { type: "ContainerPromoted", container: 2, gpus: [] },
    ]);
    await story
      .pass(hourMs)
      .tell([
        withModel("g1", "H100"),
        { type: "ApplicationUpdated", application: "train", author: "op", queue: "root.ml.tune", priority: 0 },
        { type: "RequestRetried", application: "train", request: "r", indexes: [0] },
        grants("train", 3, "g1", { index: 0, gpus: [0, 1] }),
        { ...ends(2), cpuSeconds: 5400, peakMemoryMiB: 512 },
        finishes("etl"),
      ]);
    await story.pass(hourMs).tell([submits("etl", {}, { user: "bob" })]);
    story.pass(4 * hourMs);
    return () => audit.close();
  });

  test("usage counts each run under the model, pool and queue of its time", async () => {
    const rows = async (query) => (await audit.usage(query)).rows;
    expect(await rows({ by: "gpu.model" })).toMatchObject([
      { "gpu.model": null, cpuHours: 3, gpuHours: 0 },
      { "gpu.model": "A100", gpuHours: 6 },
      { "gpu.model": "H100", gpuHours: 10 },
    ]);
    expect(await rows({ by: "queue,pool", from: at(2), to: at(6) })).toMatchObject([
      { queue: "root.default", pool: "default", cpuHours: 2 },
      { queue: "root.ml.train", pool: "gpus", gpuHours: 2 },
      { queue: "root.ml.tune", pool: "gpus", gpuHours: 4 },
    ]);
    expect(await rows({ by: "Application, execution", measured: true })).toMatchObject([
      { application: "etl", execution: "GUARANTEED", cpuHours: 1, measuredCpuHours: 1.5, peakMemoryGiBHours: 1.5 },
      { application: "etl", execution: "OPPORTUNISTIC", cpuHours: 2, measuredCpuHours: 0 },
      { application: "train", gpuHours: 16 },
    ]);
    expect(await rows({ by: "queue", depth: 1 })).toMatchObject([{ cpuHours: 3 }, { queue: "root.ml", gpuHours: 16 }]);
    await expect(rows({ by: "gpu.modle" })).rejects.toThrow('pool, gpu.model, rack, ssd, not "gpu.modle"');
  });

  test.each(["csv", "jsonl"])("as %s, a lost node's container has an end, and the tables join", async (format) => {
    const [containers, applications] = [
      await exported(audit, "containers", { format }),
      await exported(audit, "applications", { format }),
    ];
    expect(
      await ask(`SELECT c.outcome, run::INT AS run, epoch(c.endedAt - c.grantedAt) / 3600 AS hours, a.outcome AS job
        FROM ${containers} c JOIN ${applications} a USING (submission) ORDER BY container`),
    ).toEqual([
      { outcome: "NODE_LOST", run: 1, hours: 3, job: null },
      { outcome: "COMPLETED", run: 1, hours: 4, job: "SUCCEEDED" },
      { outcome: null, run: 2, hours: null, job: null },
    ]);
    for (const period of [{}, { from: at(0.5), to: at(3.5) }, { from: at(3.5) }]) {
      const query = { format, ...period };
      await expectSumsOfUsage(audit, "containers", ["user", "queue"], query);
      await expectSumsOfUsage(audit, "containers", ["gpu.model"], query, ["measuredCpuHours", "peakMemoryGiBHours"]);
      await expectSumsOfUsage(audit, "applications", ["user"], query);
    }
  });
});

test("the rows of a random log add up to the running totals, in any period", async () => {
  const store = new MemoryStore();
  await logWriter(store).appendRandom(3_000);
  const audit = await StoreAudit.open({ store, path: null, nowMs: () => 0 });
  for (const period of [{}, { to: "700" }, { from: "700", to: "1900" }, { from: "1900" }]) {
    await expectSumsOfUsage(audit, "containers", ["user", "queue"], { format: "csv", ...period });
    await expectSumsOfUsage(audit, "containers", ["node", "pool", "rack"], { format: "csv", ...period }, hourColumns);
    await expectSumsOfUsage(audit, "applications", ["user"], { format: "jsonl", ...period });
    const totals = (await audit.usage({ by: "queue,execution", ...period })).rows;
    expect((await audit.usage({ by: "queue,execution", measured: true, ...period })).rows).toMatchObject(
      totals.map(({ queue, execution, cpuHours }) => ({ queue, execution, cpuHours: expect.closeTo(cpuHours, 8) })),
    );
  }
  audit.close();
});

test("a fraction and a comma are read rightly after more rows than DuckDB guesses types from", async () => {
  const count = 30_000;
  const story = new Story();
  const audit = await story.follow();
  const containers = Array.from({ length: count }, (_, index) => ({ id: index + 1, index, node: "n1", gpus: [] }));
  await story.tell([joins("n1"), submits("many", { count }), { ...grants("many", 1, "n1"), containers }]);
  await story.tell([
    submits("half", { size: size(1, 0.5) }, { user: 'Doe, "J"' }),
    grants("half", count + 1, "n1", { gpus: [0] }),
  ]);
  story.pass(hourMs);
  for (const format of ["csv", "jsonl"]) await expectSumsOfUsage(audit, "containers", ["user"], { format });
  // They are also more than are added up in one turn.
  expect((await audit.usage({ by: "", measured: true })).rows).toMatchObject([{ cpuHours: count + 1, gpuHours: 0.5 }]);
  audit.close();
});

test("past use grows and fades while the log is silent", async () => {
  const story = new Story();
  const audit = await story.follow();
  const queues = ["root.ml", "root.ml.train"].map((path) => ({ ...plainQueueSpec(path), halfLifeMs: hourMs }));
  const pastUse = async (query) => [
    (await audit.queueUsers(query)).users[0].pastUsePercent,
    (await audit.queues(query)).queues.find(({ name }) => name === "train").pools[0].pastUsePercent,
  ];
  await story.tell([joins("n1"), { type: "QueuesApplied", author: "op", queues }]);
  await story.tell([
    submits("all", { size: size(8) }, { queue: "root.ml.train" }),
    grants("all", 1, "n1", { index: 0 }),
  ]);
  story.pass(hourMs);
  expect(await pastUse()).toEqual([50, 50]);
  await story.tell([ends(1), finishes("all")]);
  story.pass(2 * hourMs);
  expect(await pastUse()).toEqual([12.5, 12.5]);
  expect(await pastUse({ at: at(2) })).toEqual([25, 25]);
  audit.close();
});
