import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import Database from "better-sqlite3";
import { beforeAll, expect, test } from "vitest";
import { createState } from "../../core/model/state.js";
import { applyBatch } from "../../core/replay.js";
import { history, logWriter, storeOf } from "../../platform/log/log.fixture.js";
import { readLog } from "../../platform/log/read.js";
import { MemoryStore } from "../../platform/store/memory.js";
import { newDatabasePath } from "../../platform/store/sqlite.fixture.js";
import { Audit } from "../audit.js";
import { StoreAudit } from "../store-audit.js";
import { operator } from "../story.fixture.js";

const batches = 1_500;
const store = new MemoryStore();
const nowMs = () => 0;
let expected: unknown;

async function everything(audit) {
  const { items: applications } = await audit.applications();
  const answers = [applications, await audit.usage({ by: "user,queue,execution" }), await audit.series()];
  answers.push(await text(await audit.exportTable("containers")));
  for (const { id } of applications) {
    answers.push(await audit.application(id, operator), await audit.containers({ application: id, lastRun: true }));
    answers.push(await audit.history(operator, { application: id }));
  }
  return answers;
}

async function answersFrom(path, from = store, log = undefined) {
  const audit = await StoreAudit.open({ store: from, path, nowMs, log });
  return everything(audit).finally(() => audit.close());
}

beforeAll(async () => {
  await logWriter(store).appendRandom(batches);
  expected = await answersFrom(null);
});

test("usage, demand and each application's revisions agree with a plain replay of a random log", async () => {
  const state = createState();
  const revisionsOf = new Map();
  const opens = [];
  let cpuMilliSeconds = 0;
  const note = ({ request }) => {
    const { id } = request.application;
    revisionsOf.set(id, (revisionsOf.get(id) ?? new Set()).add(state.revision));
  };
  for await (const { batch, hash } of readLog(store)) {
    for (const { opportunistic, startedAtMs, request } of state.containers) {
      if (!opportunistic || startedAtMs !== null) cpuMilliSeconds += request.size.cpuMilli;
    }
    applyBatch(state, batch, hash, { granted: note, changed: note, ended: note });
    opens.push(
      [...state.applications.values()].flatMap(({ waiting }) => [...waiting]).reduce((sum, { open }) => sum + open, 0),
    );
  }

  const audit = await StoreAudit.open({ store, path: null, nowMs });
  expect((await audit.usage({ by: "" })).rows[0].cpuHours).toBeCloseTo(cpuMilliSeconds / 3_600_000, 9);
  expect((await audit.series({ points: batches })).points.map(({ open }) => open)).toEqual(opens);
  expect(revisionsOf.size).toBeGreaterThan(5);
  for (const [application, revisions] of revisionsOf) {
    const { items } = await audit.history(operator, { application });
    expect(items.map(({ revision }) => revision)).toEqual(expect.arrayContaining([...revisions]));
  }
  audit.close();
});

test("small pages of history add up to the whole", async () => {
  const audit = await StoreAudit.open({ store, path: null, nowMs });
  const items = [];
  for (let page = { more: true, cursor: undefined }; page.more; items.push(...page.items)) {
    page = await audit.history(operator, { user: "ann", limit: 7, cursor: page.cursor });
  }
  expect(items.length).toBeGreaterThan(100);
  expect(items).toEqual((await audit.history(operator, { user: "ann", limit: 10_000 })).items);
  expect(items.slice(-50)).toEqual((await audit.history(operator, { user: "ann", last: 50 })).items);
  audit.close();
});

test("followers that share a file, restart and write at any moment give the answers of one pass", async () => {
  const path = newDatabasePath();
  const open = () => Audit.open({ store, path, nowMs });
  const followers = [await open(), await open()];
  for (let round = 0; followers.some(({ revision }) => revision < batches); round++) {
    const follower = followers[round % 2];
    const until = follower.revision + 1 + ((round * round) % 41);
    for await (const { batch, hash } of readLog(store, follower.state)) {
      follower.apply(batch, hash);
      if (batch.revision === until) break;
    }
    if (round % 3 > 0) await follower.usage();
    if (round % 17 === 0) {
      follower.close();
      followers[round % 2] = await open();
    }
  }
  for (const follower of followers) {
    expect(await everything(follower)).toEqual(expected);
    follower.close();
  }
});

test.each([
  ["deleted", (path) => rmSync(path), /^$/],
  ["of another version", (path) => new Database(path).exec("PRAGMA user_version = 0").close(), /another version/],
  ["of another log", (path) => answersFrom(path, storeOf(history(3))), /another log/],
  ["unreadable", (path) => writeFileSync(path, "junk".repeat(999)), /unreadable/],
])("a file that is %s is built again", async (_name, spoil, warning) => {
  const path = newDatabasePath();
  await answersFrom(path);
  await spoil(path);
  const warnings = [];
  expect(await answersFrom(path, store, { warn: (_details, text) => warnings.push(text) })).toEqual(expected);
  expect(warnings.join()).toMatch(warning);
  expect(existsSync(path)).toBe(true);
});

test("another database is refused and left as it is", async () => {
  const path = newDatabasePath();
  new Database(path).exec("CREATE TABLE mine (x)").close();
  const before = readFileSync(path);
  await expect(answersFrom(path)).rejects.toThrow("not a Heddle history file");
  expect(readFileSync(path)).toEqual(before);
});

test("changes that are told before they are written are the same as those told after", async () => {
  const [lazy, eager] = await Promise.all([0, 1].map(() => Audit.open({ store, path: null, nowMs })));
  const cursors = new Map();
  let told = 0;
  for await (const { batch, hash } of readLog(store)) {
    for (const audit of [lazy, eager]) audit.apply(batch, hash);
    for (const audit of batch.revision % 50 === 0 ? [lazy, eager] : [eager]) await audit.usage();
    for (const id of batch.revision % 3 === 0 ? lazy.state.applications.keys() : []) {
      const query = { cursor: cursors.get(id), limit: 2 };
      const changes = await lazy.changes(id, query);
      expect(changes).toEqual(await eager.changes(id, query));
      cursors.set(id, changes.cursor);
      told += changes.containers.length;
    }
  }
  expect(told).toBeGreaterThan(300);
  for (const audit of [lazy, eager]) audit.close();
});
