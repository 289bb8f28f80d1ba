import { expect, test } from "vitest";
import { assertVerified } from "../verify/verify.js";
import { jobOf, nodesOf } from "./cluster.fixture.js";
import { seededRandom } from "./random.js";
import { Recorder } from "./recorder.js";
import { standInOf } from "./stand-in.js";
import { defaultOriginMs, VirtualCluster } from "./virtual-cluster.js";

const ana = { user: "ana" };
const dayMs = 86_400_000;

function start(options = {}) {
  const recorder = new Recorder(defaultOriginMs);
  const spawned = [];
  const standIn = (order) => {
    spawned.push(order.container);
    return standInOf(order.launch.command);
  };
  const cluster = new VirtualCluster({ nodes: nodesOf(4, 2), observer: recorder, standIn, ...options });
  return { cluster, spawned, rows: () => recorder.results(cluster.state).containers };
}

const completedIndexes = (rows) =>
  rows
    .filter(({ endReason }) => endReason === "COMPLETED")
    .map(({ index }) => index)
    .sort((a, b) => a - b);

test("each hop costs the latency", () => {
  const { cluster, rows } = start({ latencyMs: 100 });
  cluster.submit("a", ana, jobOf(1, 60_000));
  expect(cluster.runUntilIdle(dayMs)).toBe(true);
  expect(rows()).toMatchObject([{ grantedAt: 0.3, startedAt: 0.5, endedAt: 60.5, endReason: "COMPLETED" }]);
});

test("the seed alone decides the log", () => {
  const hashWith = (seed) => {
    const { cluster } = start({ seed, allocators: 3 });
    for (const name of ["a", "b", "c"]) cluster.submit(name, { user: name }, jobOf(9, 1_000));
    cluster.runUntil(60_000);
    return Buffer.from(cluster.state.hash).toString("hex");
  };
  expect(hashWith(7)).toBe(hashWith(7));
  expect(hashWith(7)).not.toBe(hashWith(8));
});

test("a year in which nothing happens adds nothing to the log, even after a node was lost", () => {
  const { cluster, rows } = start();
  cluster.submit("a", ana, jobOf(8, 365 * dayMs, { timeLimit: "400d" }));
  cluster.at(1_000, () => cluster.disconnectNode("n1"));
  cluster.runUntil(8 * dayMs);
  const { revision } = cluster.state;
  cluster.runUntil(364 * dayMs);
  expect([cluster.state.revision, cluster.committer.probing]).toEqual([revision, false]);
  expect(rows().filter(({ endReason }) => endReason === "NODE_LOST")).toHaveLength(2);
});

test("a node that returns after it was lost stops what it ran", () => {
  const { cluster } = start({ nodes: nodesOf(1, 2) });
  cluster.submit("a", ana, jobOf(1, null));
  cluster.at(1_000, () => cluster.disconnectNode("n1"));
  cluster.runUntil(60_000);
  expect([cluster.node("n1").running, cluster.state.containers.size]).toEqual([[1], 0]);
  cluster.reconnectNode("n1");
  cluster.runUntil(70_000);
  expect(cluster.node("n1").running).toEqual([2]);
});

test("a short absence loses no order", () => {
  const { cluster, rows } = start({ nodes: nodesOf(1, 2) });
  cluster.disconnectNode("n1");
  cluster.submit("a", ana, jobOf(1, 1_000));
  cluster.at(700, () => cluster.reconnectNode("n1"));
  cluster.runUntil(60_000);
  expect(rows()).toMatchObject([{ endReason: "COMPLETED" }]);
});

test("a new machine can take a silent node's name", () => {
  const { cluster, rows } = start({ nodes: nodesOf(1, 2) });
  cluster.submit("a", ana, jobOf(1, null));
  cluster.at(1_000, () => cluster.addNode(nodesOf(1, 2)[0]));
  expect(cluster.runUntilIdle(30 * dayMs)).toBe(true);
  expect(rows().map(({ endReason }) => endReason)).toEqual(["NODE_LOST", null]);
});

test.each([
  ["the committer", (cluster) => cluster.committer.crash(), (cluster) => cluster.committer.start()],
  ["the allocator", (cluster) => cluster.allocators[0].crash(), (cluster) => cluster.allocators[0].start()],
  ["an agent", (cluster) => cluster.crashAgent("n2"), (cluster) => cluster.startAgent("n2")],
])("a crash of %s, at any hop, runs each index once", async (_, crash, restart) => {
  for (let crashAtMs = 0; crashAtMs <= 12; crashAtMs++) {
    const { cluster, spawned, rows } = start();
    cluster.submit("a", ana, jobOf(20, 2_000));
    cluster.at(crashAtMs, () => crash(cluster));
    cluster.at(crashAtMs + 300 * (crashAtMs % 2 ? 1 : 10), () => restart(cluster));
    expect(cluster.runUntilIdle(dayMs)).toBe(true);
    expect(completedIndexes(rows()), `crash at ${crashAtMs} ms`).toEqual([...new Array(20).keys()]);
    expect(spawned).toHaveLength(20);
    await assertVerified(cluster.store);
  }
});

test("dropped, delayed and repeated messages start nothing twice", async () => {
  const { cluster, spawned, rows } = start({ allocators: 2 });
  const random = seededRandom(1, "faults");
  const fates = [[], [0], [0], [40], [0, 25]];
  cluster.submit("a", ana, jobOf(40, 1_000));
  cluster.interfere(() => fates[Math.floor(random() * fates.length)]);
  cluster.at(30_000, () => cluster.interfere(null));
  cluster.runUntil(120_000);
  expect(completedIndexes(rows())).toEqual([...new Array(40).keys()]);
  expect(new Set(spawned).size).toBe(spawned.length);
  await assertVerified(cluster.store);
});
