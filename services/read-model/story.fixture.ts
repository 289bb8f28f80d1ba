import { applicationOpened, launch, nodeJoined, requestSpec } from "../core/snapshot/random-events.fixture.js";
import { codecs } from "../platform/codec/codecs.js";
import { logStart } from "../platform/log/chain.js";
import { batchAfter } from "../platform/log/log.fixture.js";
import { MemoryStore } from "../platform/store/memory.js";
import { Audit } from "./audit.js";

export { launch };
export const hourMs = 3_600_000;
export const startMs = Date.UTC(2030, 0, 1);
export const operator = { user: "op", role: "operator" };

export function size(cpu, gpu = 0, named = []) {
  return { cpuMilli: cpu * 1000, memoryMiB: cpu * 1024, gpuMilli: gpu * 1000, named };
}

export function joins(name, rack = "r1", capacity = size(8, 2)) {
  const event = nodeJoined(name, rack);
  return { ...event, spec: { ...event.spec, capacity } };
}

export function asks(application, changes = {}) {
  const request = requestSpec(changes.id ?? "r", { size: size(1), launch, ...changes });
  return { type: "RequestsAdded", application, requests: [request] };
}

/** A job with one request, named r. With a `timeoutMs` among the settings it has a master. */
export function submits(application, changes = {}, settings = {}) {
  return [applicationOpened(application, settings), asks(application, changes)];
}

export function grants(application, id, node, { index = id, request = "r", gpus = [], proxy = null } = {}) {
  return { type: "ContainersGranted", application, request, containers: [{ id, index, node, gpus }], broke: [], proxy };
}

export function starts(container) {
  return { type: "ContainerStarted", container, gpus: [], ports: [] };
}

export function ends(container, reason = "COMPLETED", exitCode = 0) {
  return { type: "ContainerEnded", container, reason, exitCode, message: "", retriable: true };
}

export function finishes(application, outcome = "SUCCEEDED", exitCode = null) {
  return { type: "ApplicationFinished", application, outcome, exitCode, message: "" };
}

/** A log that is written by hand, with correct hashes and no other check. */
export class Story {
  nowMs = startMs;
  #clockMs = 0;
  #last = logStart;
  #audits = [];

  constructor(store = new MemoryStore()) {
    this.store = store;
  }

  pass(durationMs) {
    this.nowMs += durationMs;
    this.#clockMs += durationMs;
    return this;
  }

  /** One batch. Returns its revision. */
  async tell(events, header = {}) {
    const stored = batchAfter(this.#last, events.flat(), { timeMs: this.nowMs, clockMs: this.#clockMs, ...header });
    this.#last = stored;
    await this.store.append(stored);
    for (const audit of this.#audits) audit.apply(codecs.Batch.reader(new Map()).decode(stored.bytes), stored.hash);
    return stored.revision;
  }

  /** An audit that is handed each batch from now on. */
  async follow() {
    const audit = await Audit.open({ store: this.store, path: null, nowMs: () => this.nowMs });
    this.#audits.push(audit);
    return audit;
  }
}
