import { randomUUID } from "node:crypto";
import { pino } from "pino";
import { createState } from "../../core/model/state.js";
import { applyBatch } from "../../core/replay.js";
import { randomEvents } from "../../core/snapshot/random-events.fixture.js";
import { hashBatch } from "../codec/batch.js";
import { codecs } from "../codec/codecs.js";
import { MemoryStore } from "../store/memory.js";
import { logStart } from "./chain.js";

export const silent = pino({ level: "silent" });

/** The batch that follows `previous`, as a store keeps it. */
export function batchAfter(previous, events = [], header = {}) {
  const revision = previous.revision + 1;
  const bytes = codecs.Batch.encode({
    revision,
    epoch: 1,
    timeMs: Date.UTC(2030, 0, 1) + revision * 1000,
    clockMs: revision * 1000,
    published: previous.revision,
    previousHash: Buffer.from(previous.hash),
    offsets: [],
    events,
    ...header,
  });
  return { revision, id: randomUUID(), hash: hashBatch(bytes), bytes };
}

/** Histories of different leaders differ from their first batch on. */
export function history(count, leader = "first", from = logStart) {
  const batches = [];
  for (let i = 0; i < count; i++) {
    batches.push(batchAfter(batches.at(-1) ?? from, [{ type: "EpochStarted", leader, bus: null }]));
  }
  return batches;
}

export function storeOf(batches) {
  const store = new MemoryStore();
  store.batches.push(...batches);
  return store;
}

/** Appends a batch for each list of events, and keeps the state that they make. */
export function logWriter(store) {
  const state = createState();
  async function append(...events) {
    const stored = batchAfter(state, events);
    applyBatch(state, codecs.Batch.decode(stored.bytes), stored.hash);
    await store.append(stored);
  }
  const nextEvents = randomEvents(1);
  return {
    state,
    append,
    async appendRandom(count) {
      for (let i = 0; i < count; i++) await append(...nextEvents(state));
    },
  };
}
