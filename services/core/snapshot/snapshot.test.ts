import { expect, test } from "vitest";
import { codecs } from "../../platform/codec/codecs.js";
import { limits } from "../limits.js";
import { createState } from "../model/state.js";
import { applyBatch } from "../replay.js";
import { applicationOpened, launch, nodeJoined, randomEvents, requestSpec } from "./random-events.fixture.js";
import { restoreState } from "./restore.js";
import { saveState } from "./save.js";

const { encode, decode } = codecs.SnapshotRecord;
const restored = (state) => restoreState(Array.from(saveState(state), (body) => decode(encode({ body })).body));

/** Returns what an observer is told. */
function apply(state, ...events) {
  const revision = state.revision + 1;
  const offsets = [{ topic: "requests", partition: revision % 3, next: revision, team: null }];
  const batch = { revision, epoch: 1, timeMs: 1e12 + revision, clockMs: revision * 30_000, offsets, events };
  const told = [];
  applyBatch(state, structuredClone(batch), new Uint8Array(32).fill(revision), {
    notice: (application, notice) => told.push([application.id, application.lastNotice, notice]),
    order: (node, order) => told.push([node.name, order]),
    demand: (request) => told.push(request.ordinal),
  });
  return told;
}

/** Counts and indexes by key, which are made on first use and are in no particular order. */
const tallies = new Set([
  "guards",
  "named",
  "users",
  "pools",
  "accounts",
  "tagCounters",
  "requestsByTag",
  "counters",
  "failingNodes",
  "downstream",
]);

/** Everything that can be reached from the state, in its order, without knowing how snapshots are made. */
function describeState(state) {
  const pending = new Map([["state", state]]);
  const nameOf = (value) => {
    if ("victims" in value) return `preemption ${value.id}`;
    if ("namespace" in value && "total" in value)
      return `counter ${value.tag} ${value.namespace} ${value.readers.size > 0}`;
    if ("ordinal" in value) return `thing ${value.ordinal}`;
    if ("grantedAtMs" in value) return `container ${value.id}`;
    if ("children" in value) return `queue ${value.path}`;
    if ("total" in value) return `pool ${value.name}`;
    if ("users" in value && "parent" in value) return `account ${value.pool.name} ${value.queue.path}`;
    return "guards" in value ? `rack ${value.name}` : null;
  };
  function describe(value, unordered) {
    if (value === null || typeof value !== "object") return unordered && value === null ? [] : value;
    if (Symbol.iterator in value) {
      const items = [...value].map((item) => (value instanceof Map ? entry(item, unordered) : describe(item, false)));
      return unordered ? items.map((item) => JSON.stringify(item)).sort() : items;
    }
    const name = nameOf(value);
    if (name === null) return fields(value);
    if (!pending.has(name)) pending.set(name, value);
    return name;
  }
  const entry = ([key, value], unordered) => [describe(key, false), describe(value, unordered && value instanceof Map)];
  function fields(value) {
    const entries = Object.entries(value).map(([key, field]) => {
      // The rack and pool that a lost node has left may be gone, and only their names are read.
      if (/^(rack|pool)$/.test(key) && typeof value.lostSinceMs === "number") return [key, field.name];
      const ofPool = key === "nodes" && "total" in value;
      const unordered =
        tallies.has(key) || ofPool || (value !== state && field instanceof Map && /^(nodes|racks)$/.test(key));
      return [key, describe(field, unordered)];
    });
    return Object.fromEntries(entries);
  }
  const described = {};
  for (const [name, value] of pending) described[name] = fields(value);
  return described;
}

const changeNoState = ["BatchRedacted", "LostContainerReported", "SurplusStopped"];
/** No committer logs it. test/retention has its effect on snapshots. */
const ofOperators = ["ApplicationRedacted"];
/** The random batches name no format, so replaying them takes these decisions by itself. */
const suppliedByFormat1 = ["RetryScheduled", "RetryDeclined", "GangBroken", "VictimsSettled"];

test("a restored state equals the original, and goes on exactly as it does", () => {
  const kinds = new Set();
  const logged = new Set();
  for (let seed = 1; seed <= 14; seed++) {
    const nextEvents = randomEvents(seed);
    const original = createState();
    apply(original);
    for (let round = 0; round < 10; round++) {
      const copy = restored(original);
      expect(describeState(copy), `seed ${seed}`).toEqual(describeState(original));
      for (const record of saveState(original)) kinds.add(record.type);
      for (let step = 0; step < 60; step++) {
        const events = nextEvents(original);
        for (const { type } of events) logged.add(type);
        expect(apply(copy, ...events), `seed ${seed}`).toEqual(apply(original, ...events));
      }
      expect(describeState(copy), `seed ${seed}`).toEqual(describeState(original));
    }
  }
  expect(kinds.size).toBe(JSON.parse(codecs.SnapshotRecord.schema).fields[0].type.length);
  const eventTypes = JSON.parse(codecs.Batch.schema).fields.find(({ name }) => name === "events").type.items;
  const unlogged = eventTypes.map(({ name }) => name.split(".").at(-1)).filter((type) => !logged.has(type));
  expect(unlogged.sort()).toEqual([...changeNoState, ...ofOperators, ...suppliedByFormat1].sort());
});

test("a gang keeps a member that its application has dropped as used up", () => {
  const state = createState();
  const plain = Array.from({ length: 2 * limits.idleRequestsPerApplication }, (_, i) =>
    requestSpec(`r${i}`, { count: 0 }),
  );
  const requests = [requestSpec("first", { gang: "g", count: 0 }), requestSpec("second", { gang: "g" }), ...plain];
  apply(state, applicationOpened("app", { timeoutMs: 9 }), { type: "RequestsAdded", application: "app", requests });
  expect(state.applications.get("app").requests.has("first")).toBe(false);
  expect(describeState(restored(state))).toEqual(describeState(state));
});

test("an end that awaits the committer's decision is kept", () => {
  const state = createState();
  const about = { application: "app", request: "r" };
  const events = [
    nodeJoined("n1"),
    applicationOpened("app"),
    { type: "RequestsAdded", application: "app", requests: [requestSpec("r", { launch })] },
    { type: "ContainersGranted", ...about, containers: [{ id: 1, index: 0, node: "n1", gpus: [] }], broke: [] },
    { type: "NodeLost", node: "n1", message: "gone" },
  ];
  applyBatch(state, { format: 2, revision: 1, epoch: 1, timeMs: 1, clockMs: 1, offsets: [], events }, state.hash);
  expect(state.applications.get("app").requests.get("r").runs.undecided.size).toBe(1);
  expect(describeState(restored(state))).toEqual(describeState(state));
});

test("records that are cut short give no state", () => {
  expect(() => restoreState([...saveState(createState())].slice(0, -1))).toThrow(/ends early/);
});
