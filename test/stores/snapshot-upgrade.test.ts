import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test, vi } from "vitest";
import { saveState } from "../../services/core/snapshot/save.js";
import { batchSchema } from "../../services/platform/codec/batch.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import { definitionsIn } from "../../services/platform/codec/schemas.js";
import { logWriter } from "../../services/platform/log/log.fixture.js";
import { encodeSnapshot } from "../../services/platform/log/snapshot-file.js";
import { planSnapshots } from "../../services/platform/log/snapshot-plan.js";
import { loadState, replayState } from "../../services/platform/log/snapshots.js";
import { MemoryStore } from "../../services/platform/store/memory.js";
import { collect } from "../../services/platform/store/store.contract.js";

/** A later version: a copy of the build, whose schemas have gained two fields, an event and a kind of record. */
const root = mkdtempSync(join(tmpdir(), "heddle-later-"));
afterAll(() => rmSync(root, { recursive: true }));
for (const path of ["dist", "schemas", "package.json"]) cpSync(path, join(root, path), { recursive: true });
symlinkSync(join(process.cwd(), "node_modules"), join(root, "node_modules"));

function editSchema(file, edit) {
  const path = join(root, "schemas", file);
  const schema = JSON.parse(readFileSync(path, "utf8"));
  edit(definitionsIn([schema]).named);
  writeFileSync(path, JSON.stringify(schema));
}

// Each goes first, so that it moves all that follows.
const record = (name) => ({ type: "record", name, fields: [{ name: "node", type: "string" }] });
editSchema("requests.avsc", (types) =>
  types.get("Request").fields.unshift({ name: "colour", type: "string", default: "red" }),
);
editSchema("events.avsc", (types) => types.get("Batch").fields.at(-1).type.items.unshift(record("NodePainted")));
editSchema("snapshot.avsc", (types) => {
  types.get("SavedNode").fields.unshift({ name: "coats", type: "long", default: 7 });
  types.get("SnapshotRecord").fields[0].type.unshift(record("SavedPaint"));
});

const load = (path) => createRequire(import.meta.url)(join(root, "dist", path));
const later = {
  ...load("platform/log/snapshots.js"),
  ...load("platform/log/snapshot-file.js"),
  ...load("core/snapshot/save.js"),
};

/** 300 batches of this version, with a snapshot at 200. */
async function todaysStore() {
  const store = new MemoryStore();
  await store.keepSchema(codecs.Batch.fingerprint, batchSchema);
  const writer = logWriter(store);
  await writer.appendRandom(200);
  await store.writeSnapshot(200, [await encodeSnapshot(writer.state)]);
  await writer.appendRandom(100);
  return store;
}

const withoutNewFields = (records) =>
  JSON.parse(JSON.stringify([...records], (key, value) => (key === "colour" || key === "coats" ? undefined : value)));

test("a later version starts from this one's snapshot, with defaults for what is new", async () => {
  const store = await todaysStore();
  const state = await later.loadState(store);
  expect(state.revision).toBe(200);
  const requests = [...state.applications.values()].flatMap((application) => [...application.requests.values()]);
  expect(new Set(requests.map((request) => request.spec.colour))).toEqual(new Set(["red"]));
  expect(new Set([...state.nodes.values()].map((node) => node.coats))).toEqual(new Set([7]));
  expect(withoutNewFields(later.saveState(await later.replayState(store)))).toEqual([
    ...saveState(await replayState(store)),
  ]);
});

test("a snapshot that uses what only a later version knows is passed over, and kept", async () => {
  const store = await todaysStore();
  const state = await later.replayState(store);
  for (const node of state.nodes.values()) node.coats = 8;
  await store.writeSnapshot(300, [await later.encodeSnapshot(state)]);
  const log = { warn: vi.fn() };
  expect((await loadState(store, { log })).revision).toBe(200);
  expect(log.warn.mock.calls).toMatchObject([
    [{ revision: 300, cause: expect.stringContaining("upgraded") }, expect.any(String)],
  ]);
  expect(await collect(planSnapshots(store, 1e9))).toMatchObject([{ type: "done" }]);
  expect([...(await later.loadState(store)).nodes.values()][0].coats).toBe(8);
});
