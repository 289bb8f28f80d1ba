// The workloads that test/bench/yarn has too. `make bench-yarn` fails if the two sides' sizes differ.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Master } from "../../../dist/client/master.js";

const size = { cpuMilli: 1_000, memoryMiB: 4_096 };
const coresPerNode = 32;
const measuredSeconds = 5;

/** In `full-cluster`, each queue has a master for each of these sizes, and its use swings between two percentages. */
const mixed = { queues: 20, cores: [1, 1, 2, 4, 8], waiting: 64, drainedPercent: 90, fullPercent: 97 };
/** Reservations can hold the last room, so from this percentage on a cluster is also full when grants stop. */
const stall = { percent: 80, ms: 100 };
const mixedQueues = Array.from({ length: mixed.queues }, (_, i) => (i === 0 ? "default" : `q${i}`));

export const workloads = {
  fill: { nodes: 1_000, rounds: 40, run: (round) => fill(round, 100, 100) },
  "fill-large": { nodes: 5_000, rounds: 6, run: (round) => fill(round, 1_000, 1_000) },
  spread: { nodes: 1_000, rounds: 30, constraint: "NOTIN,NODE,worker", run: (round) => fill(round, 100, 100) },
  churn: { nodes: 1_000, rounds: 2, run: churn },
  singles: { nodes: 1_000, rounds: 70, run: (round) => fill(round, 100, 1) },
  // So few requests take three rounds to warm the compiler up.
  latency: { nodes: 1_000, rounds: 6, masters: 1, run: latency },
  "full-cluster": {
    nodes: 1_000,
    rounds: 5,
    // YARN, as shipped, preempts nothing.
    queues: JSON.stringify({ queues: mixedQueues.map((name) => ({ name, preemptible: false })) }),
    runIn: mixedQueues,
    requestOf(i) {
      const cores = mixed.cores[Math.floor(i / mixed.queues) % mixed.cores.length];
      return { size: { cpuMilli: cores * size.cpuMilli, memoryMiB: cores * size.memoryMiB } };
    },
    run: fullCluster,
  },
};

/** Each master has a size and a `where` of its own, so that the allocators' time goes into scoring nodes. */
const scoring = {
  nodes: 2_000,
  gpus: 8,
  rounds: 30,
  queues: "queues: [{name: default, strategy: defragment}]",
  constraint: "NOTIN,NODE,worker",
  requestOf: (i) => ({
    size: { cpuMilli: 1_000 + 250 * (i % 7), memoryMiB: 4_096, gpuMilli: [100, 250, 500, 700, 1_000][i % 5] },
    where: `generation != ${i % 10}`,
  }),
  run: (round) => fill(round, 50, 50),
};

const pools = ["p0", "p1", "p2", "p3"];

/** Four pools in which 25 masters each always want more than there is, with the sizes and rules of `scoring`. */
const fullPools = {
  ...scoring,
  pools,
  nodes: 1_000,
  gpus: 4,
  rounds: 4,
  requestOf: (i) => ({ ...scoring.requestOf(i), pool: pools[i % pools.length] }),
  run: churnWhileFull,
};

/** Those that YARN's harness does not have. `prepare` gets masters that stay for all the rounds. */
export const scaleWorkloads = {
  scale: {
    ...workloads["fill-large"],
    nodes: 50_000,
    rounds: 10,
    heartbeatMs: 10_000,
    committerFlags: ["--node-timeout", "5m"],
    prepare: (round) => fill(round, 10_000, 10_000),
    weighState: true,
  },
  "scoring-1": { ...scoring, allocators: 1 },
  "scoring-4": { ...scoring, allocators: 4 },
  "full-pools-1": { ...fullPools, allocators: 1 },
  "full-pools-4": { ...fullPools, allocators: 4 },
  backlog: {
    ...workloads.fill,
    // Half can never fit, and half wait for a queue's max.
    queues: "queues: [{name: default}, {name: closed, max: {cpu: 0.5}}]",
    prepareIn: ["default", "closed"],
    async prepare(round) {
      for (let call = 0; call < 10; call++) {
        const requests = (where) => Array.from({ length: 100 }, (_, i) => ({ id: `b${call}-${i}`, size, where }));
        await Promise.all(
          round.masters.map(({ master }, i) => master.ask(...requests(i % 2 === 0 ? "missing" : null))),
        );
      }
      await sleep(15_000);
    },
  },
};

/** A fresh set of masters. */
export class Round {
  masters = [];
  asked = 0;
  received = 0;
  largestAsk = 0;
  onGranted = () => {};
  #onCollected = () => {};

  /** `meter` is started and stopped around the measured time. */
  constructor(workload, meter) {
    this.workload = workload;
    this.meter = meter;
  }

  async register(connection, name, queues = ["default"]) {
    const register = async (_, i) => {
      const queue = queues[i % queues.length];
      const master = await Master.register({ application: `${name}-${i}`, connection, queue });
      const own = this.workload.requestOf?.(i);
      const entry = {
        master,
        queue,
        own,
        cores: (own?.size ?? size).cpuMilli / 1_000,
        held: [],
        waiting: 0,
        requests: 0,
      };
      master.onNotice((notice) => {
        assert.notEqual(notice.type, "Rejected");
        if (notice.type !== "Granted") return;
        for (const { id } of notice.containers) entry.held.push(id);
        this.received += notice.containers.length;
        entry.waiting -= notice.containers.length;
        this.onGranted(entry, notice.containers.length);
        if (this.received === this.asked) this.#onCollected();
      });
      return entry;
    };
    this.masters = await Promise.all(Array.from({ length: this.workload.masters ?? 100 }, register));
  }

  /** One call, which asks for more containers and gives back the oldest. */
  allocate(entry, count, released) {
    const { constraint } = this.workload;
    const requests =
      count > 0 ? [{ id: `r${++entry.requests}`, role: "worker", count, size, constraint, ...entry.own }] : [];
    this.asked += count;
    entry.waiting += count;
    this.largestAsk = Math.max(this.largestAsk, count);
    return entry.master.allocate({ requests, release: entry.held.splice(0, released) });
  }

  /** Until the masters hold all that they asked for. */
  async collect() {
    if (this.received === this.asked) return;
    await new Promise((resolve) => {
      this.#onCollected = resolve;
    });
  }

  /** What the masters hold, checked from their side. `heddle verify` checks the log's. */
  check() {
    const perNode = new Map();
    const ids = new Set();
    for (const { master, held, cores } of this.masters) {
      const nodes = held.map((id) => master.containers.get(id).node);
      if (this.workload.constraint) assert.equal(new Set(nodes).size, nodes.length, "anti-affinity is broken");
      for (const node of nodes) perNode.set(node, (perNode.get(node) ?? 0) + cores);
      for (const id of held) assert.ok(!ids.has(id) && ids.add(id), "a container was granted twice");
    }
    assert.ok(Math.max(...perNode.values()) <= coresPerNode, "a node is over its capacity");
  }

  /** What the round has really done, under the names that YARN's side uses. */
  sizes() {
    const { masters, workload, largestAsk } = this;
    const distinct = (key) => [...new Set(masters.map((entry) => entry[key]))];
    return {
      nodes: workload.nodes,
      cores: workload.nodes * coresPerNode,
      queues: distinct("queue").length,
      masters: masters.length,
      containerCores: distinct("cores").sort((a, b) => a - b),
      largestAsk,
      apart: workload.constraint !== undefined,
      ...(this.received === this.asked && { held: masters.reduce((sum, { held }) => sum + held.length, 0) }),
    };
  }

  async finish() {
    await Promise.all(this.masters.map(({ master }) => master.finish()));
  }
}

async function fill(round, perMaster, perCall) {
  round.meter.start();
  for (let sent = 0; sent < perMaster; sent += perCall) {
    for (const entry of round.masters) round.allocate(entry, perCall, 0);
  }
  await round.collect();
  return round.meter.stop(round.received);
}

async function churn(round) {
  const inFlight = 32;
  const keep = (round.workload.nodes * coresPerNode * 0.9) / round.masters.length - inFlight / 2;
  for (const entry of round.masters) round.allocate(entry, keep, 0);
  await round.collect();
  round.onGranted = (entry) => round.allocate(entry, entry.held.length - keep, entry.held.length - keep);
  for (const entry of round.masters) round.allocate(entry, inFlight, 0);
  await sleep(2_000);
  const before = round.received;
  round.meter.start();
  await sleep(measuredSeconds * 1_000);
  const result = round.meter.stop(round.received - before);
  round.onGranted = () => {};
  await round.collect();
  return { ...result, sizes: { seconds: measuredSeconds } };
}

/** Every master always waits for more. Whenever the cluster is full, its oldest containers end. */
async function fullCluster(round) {
  const { masters, workload } = round;
  const { waiting, drainedPercent, fullPercent } = mixed;
  const [drainedCores, fullCores] = [drainedPercent, fullPercent].map(
    (part) => (workload.nodes * coresPerNode * part) / 100,
  );
  /** The holder of each container, oldest first. */
  const holders = [];
  let [heldCores, receivedCores, onFull] = [0, 0, () => {}];
  let [stallTimer, stalls] = [null, 0];
  const percentCores = (workload.nodes * coresPerNode) / 100;
  round.onGranted = (entry, count) => {
    stallTimer?.refresh();
    for (let i = 0; i < count; i++) holders.push(entry);
    heldCores += count * entry.cores;
    receivedCores += count * entry.cores;
    if (heldCores >= fullCores) onFull();
  };
  const untilFull = () =>
    new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(`the cluster stays at ${heldCores} cores`)), 120_000);
      onFull = () => {
        clearTimeout(timer);
        clearTimeout(stallTimer);
        stallTimer = null;
        resolve();
      };
      stallTimer = setTimeout(() => {
        if (heldCores < stall.percent * percentCores) return;
        stalls++;
        onFull();
      }, stall.ms);
    });
  const waves = async (seconds) => {
    for (const endMs = performance.now() + seconds * 1_000; performance.now() < endMs; await untilFull()) {
      let count = 0;
      const keep = Math.min(drainedCores, heldCores - percentCores);
      while (heldCores > keep) heldCores -= holders[count++].cores;
      const ending = new Map();
      for (const entry of holders.splice(0, count)) ending.set(entry, (ending.get(entry) ?? 0) + 1);
      for (const entry of masters) {
        const more = Math.max(0, waiting - entry.waiting);
        if (more > 0 || ending.has(entry)) round.allocate(entry, more, ending.get(entry) ?? 0);
      }
    }
  };
  for (const entry of masters)
    round.allocate(entry, Math.floor(drainedCores / masters.length / entry.cores) + waiting, 0);
  await untilFull();
  await waves(2);
  const [before, coresBefore] = [round.received, receivedCores];
  stalls = 0;
  round.meter.start();
  await waves(measuredSeconds);
  const grants = round.received - before;
  return {
    ...round.meter.stop(grants),
    stalls,
    coresPerGrant: +((receivedCores - coresBefore) / grants).toFixed(2),
    sizes: {
      seconds: measuredSeconds,
      backlog: waiting * masters.length,
      stallMs: stall.ms,
      percent: [stall.percent, drainedPercent, fullPercent],
    },
  };
}

/** Each master asks for a container on every node of its pool, which overfills it, and then swaps a few at a time. */
async function churnWhileFull(round) {
  const { nodes, pools } = round.workload;
  const settle = async () => {
    for (let before = -1; round.received !== before || before === 0; await sleep(2_000)) before = round.received;
  };
  const swapSome = (entry) => {
    const count = Math.min(4, entry.held.length);
    return round.allocate(entry, count, count);
  };
  for (const entry of round.masters) round.allocate(entry, nodes / pools.length, 0);
  await settle();
  const before = round.received;
  round.meter.start();
  for (let swap = 0; swap < 50; swap++) {
    await Promise.all([sleep(200), ...round.masters.map(swapSome)]);
  }
  const result = round.meter.stop(round.received - before);
  await settle();
  const waiting = round.masters.filter(({ held }) => held.length < nodes / pools.length);
  assert.equal(new Set(waiting.map(({ own }) => own.pool)).size, pools.length, "a pool was not full");
  return result;
}

async function latency(round) {
  const [entry] = round.masters;
  for (const untilMs = performance.now() + 3_000; performance.now() < untilMs; await round.collect()) {
    round.allocate(entry, 1, entry.held.length);
  }
  const samplesMs = [];
  for (let i = 0; i < 200; i++) {
    round.allocate(entry, 0, 1);
    await sleep(10 + 20 * Math.random());
    const startMs = performance.now();
    round.allocate(entry, 1, 0);
    await round.collect();
    samplesMs.push(performance.now() - startMs);
  }
  samplesMs.sort((a, b) => a - b);
  return { p50Ms: samplesMs[99], p99Ms: samplesMs[197], sizes: { samples: samplesMs.length } };
}
