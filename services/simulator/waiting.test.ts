/** Over random clusters, queues and streams of work: waiting ends, and room does not idle without a start in sight. */
import { describe, expect, test } from "vitest";
import { completeSettings } from "../client/requests.js";
import { plainQueueSpec } from "../core/queues/tree.js";
import { jobOf, nodesOf } from "./cluster.fixture.js";
import { seededRandom } from "./random.js";
import { VirtualCluster } from "./virtual-cluster.js";

const seeds = (count) => Array.from({ length: count }, (_, i) => i + 1);

function randomCluster(seed) {
  const random = seededRandom(seed, "waiting");
  const between = (least, most) => least + Math.floor(random() * (most - least + 1));
  const pick = (...choices) => choices[between(0, choices.length - 1)];
  const [nodes, cores] = [between(2, 4), pick(4, 6)];
  // Nothing is preempted, and the other queue's guarantee is too small to give it a right to kept room.
  const queues = Object.entries({ own: 100, other: 0 }).map(([name, percent]) => ({
    ...plainQueueSpec(`root.${name}`),
    guarantee: { percent, absolute: [] },
    preemptible: false,
  }));
  const grantedMs = new Map();
  const cluster = new VirtualCluster({
    nodes: nodesOf(nodes, cores),
    queues,
    seed,
    allocators: pick(1, 2),
    observer: { granted: ({ request }) => grantedMs.set(request.application.id, cluster.nowMs) },
  });
  const submit = (atMs, id, user, queue, job) =>
    cluster.at(atMs, () => cluster.submit(id, { user }, { ...job, settings: completeSettings({ queue }) }));
  return { cluster, nodes, cores, grantedMs, between, pick, submit };
}

test.each(seeds(24))("a large request starts within three runs of the work in its way (seed %i)", (seed) => {
  const { cluster, nodes, cores, grantedMs, between, pick, submit } = randomCluster(seed);
  const runMs = pick(30_000, 200_000, 3_600_000);
  // By then the cluster is full, but no long line of earlier work has a right to go first.
  const askedMs = 0.6 * runMs;
  const patienceMs = 60_000;
  const untilMs = askedMs + 3 * runMs + 15_000 + patienceMs;
  const limit = pick({}, { timeLimit: `${runMs}ms`, killGrace: "1s" });
  const queue = pick("own", "own", "other");
  const newcomers = pick(true, false);
  // About twice as much arrives as the cluster can run, so it is never empty by chance.
  for (let i = 0, atMs = 0; atMs < untilMs; i++, atMs += Math.ceil(runMs / (nodes * cores))) {
    const job = jobOf(between(1, 3), between(runMs / 2, runMs - 1_000), { cpu: pick(1, 1, 2), ...limit });
    submit(atMs, `small${i}`, `user${newcomers ? i : i % 3}`, queue, job);
  }
  // Its owner may hold a little, and so have a larger share than every newcomer.
  const hasNotebook = pick(true, false);
  if (hasNotebook) submit(0, "notebook", "owner", "own", jobOf(1, null, { cpu: 0.5, where: "node=n1" }));
  const large = pick(jobOf(1, 1_000, { cpu: cores }), jobOf(between(1, nodes - 1), 1_000, { cpu: cores, gang: "g" }));
  submit(askedMs, "large", "owner", "own", large);

  while (cluster.nowMs < untilMs && !grantedMs.has("large")) cluster.runUntil(cluster.nowMs + runMs / 4);
  // Nothing says that the notebook will not end, so one patience can be spent on its node.
  expect(grantedMs.get("large")).toBeLessThanOrEqual(untilMs - (hasNotebook ? 0 : patienceMs));
});

test.each(seeds(8))("borrowers of kept room add at most one of their runs to its wait (seed %i)", (seed) => {
  const { cluster, nodes, cores, grantedMs, between, submit } = randomCluster(seed);
  const [askedMs, shortMs] = [600_000, between(10, 25) * 1_000];
  // By its age it is expected to run for another ten minutes, but it ends much sooner.
  const endMs = askedMs + between(30, 200) * 1_000;
  submit(0, "long", "other", "own", jobOf(1, endMs));
  submit(0, "past", "borrower", "own", jobOf(1, shortMs + 1_000));
  submit(askedMs, "large", "owner", "own", jobOf(nodes, 1_000, { cpu: cores, gang: "g" }));
  for (let i = 0; i < 3; i++) submit(askedMs + (i + 1) * 3_000, `sweep${i}`, "borrower", "own", jobOf(1_000, shortMs));

  cluster.runUntil(askedMs + 4_000);
  expect(grantedMs.has("sweep0")).toBe(true);
  cluster.runUntil(endMs + shortMs + 2_000);
  expect(grantedMs.get("large")).toBeGreaterThanOrEqual(endMs);
});

test.each(seeds(12))("room is kept only for a minute behind work of unknown end (seed %i)", (seed) => {
  const { cluster, nodes, cores, grantedMs, between, pick, submit } = randomCluster(seed);
  const [longMs, shortMs, stepMs] = [between(20, 40) * 60_000, between(100, 300) * 1_000, 5_000];
  for (let i = between(0, 2); i >= 0; i--) submit(0, `long${i}`, `user${i}`, "own", jobOf(1, longMs - i * 300_000));
  submit(1_000, "large", "owner", "own", jobOf(nodes, 1_000, { cpu: cores, gang: "g" }));
  submit(between(2, 200) * 1_000, "sweep", "sweeper", pick("own", "other"), jobOf(10_000, shortMs));

  let idleMs = 0;
  while (cluster.nowMs < longMs - stepMs) {
    cluster.runUntil(cluster.nowMs + stepMs);
    const { used, total } = cluster.state.pools.get("default");
    if (cluster.state.applications.has("sweep") && used.cpuMilli < total.cpuMilli) idleMs += stepMs;
  }
  expect(idleMs).toBeLessThanOrEqual(60_000 + 2 * stepMs);
  cluster.runUntil(longMs + 3 * shortMs);
  expect(grantedMs.get("large")).toBeGreaterThanOrEqual(longMs);
});

test.each(seeds(12))("a large request does not wait for another user's older backlog of gangs (seed %i)", (seed) => {
  const { cluster, nodes, cores, grantedMs, between, pick, submit } = randomCluster(seed);
  const runMs = pick(30_000, 200_000, 3_600_000);
  const askedMs = 1.6 * runMs;
  for (let i = 0; i < 40 * nodes; i++)
    submit(i, `old${i}`, "sweeper", "own", jobOf(between(2, cores), between(runMs / 2, runMs - 1_000), { gang: "g" }));
  submit(0, "past", "owner", "own", jobOf(1, runMs));
  submit(askedMs, "large", "owner", "own", jobOf(nodes, 1_000, { cpu: cores, gang: "g" }));

  cluster.runUntil(askedMs + 3 * runMs);
  expect(grantedMs.has("large")).toBe(true);
});

test("a user's short gangs share one collection of room, for as long as it took", () => {
  const { cluster, nodes, cores, grantedMs, submit } = randomCluster(1);
  const whole = (runMs) => jobOf(nodes, runMs, { cpu: cores, gang: "g" });
  submit(0, "running", "other", "own", whole(50_000));
  for (let i = 0; i < 8; i++) submit(1_000 + i, `short${i}`, "short", "own", whole(10_000));
  submit(2_000, "long", "long", "own", whole(600_000));

  cluster.runUntil(2_000_000);
  expect([...grantedMs.keys()].indexOf("long")).toBe(7);
});

test("room is lent while work from an earlier reservation is in the way", () => {
  const { cluster, nodes, cores, grantedMs, submit } = randomCluster(1);
  const whole = (runMs) => jobOf(nodes, runMs, { cpu: cores, gang: "g" });
  submit(0, "pastLong", "long", "own", jobOf(1, 600_000));
  submit(0, "pastShort", "borrower", "own", jobOf(1, 10_000));
  submit(700_000, "running", "other", "own", whole(20_000));
  submit(701_000, "earlier", "long", "own", jobOf(1, 600_000, { cpu: cores, gang: "g" }));
  submit(702_000, "large", "owner", "own", whole(1_000));
  submit(725_000, "short", "borrower", "own", jobOf(1, 10_000));

  cluster.runUntil(726_000);
  expect([...cluster.state.reservations.keys()].map(({ application }) => application.id)).toEqual(["large"]);
  expect(grantedMs.has("short")).toBe(true);
});

/** Nodes of one core, and each job as `[seconds, id, user, job]`. Returns when each job got its first container. */
function startSeconds(nodes, jobs, untilSeconds, latencyMs = 2) {
  const starts = {};
  const granted = ({ request }) => {
    starts[request.application.id] ??= Math.round(cluster.nowMs / 1_000);
  };
  const cluster = new VirtualCluster({ nodes: nodesOf(nodes, 1), seed: 1, latencyMs, observer: { granted } });
  for (const [seconds, id, user, job] of jobs) cluster.at(seconds * 1_000, () => cluster.submit(id, { user }, job));
  cluster.runUntil(untilSeconds * 1_000);
  return starts;
}

const gang = (count, seconds, more = {}) => jobOf(count, seconds * 1_000, { gang: "g", ...more });
const limited = (count, seconds) => gang(count, seconds, { timeLimit: `${seconds + 1}s`, killGrace: "1s" });

describe("a user who holds more than their fair share", () => {
  const running = [
    [0, "long", "heavy", limited(4, 10_000)],
    [0, "short", "heavy", limited(2, 100)],
    [0, "notebook", "light", limited(1, 10_000)],
    [5, "large", "heavy", limited(3, 10)],
  ];
  const stream = (user) => Array.from({ length: 20 }, (_, i) => [10 + 30 * i, `small${i}`, user(i), limited(1, 200)]);

  test("keeps no room from newcomers until they have replaced the work in its way", () => {
    const starts = startSeconds(8, [...running, ...stream((i) => `user${i}`)], 1_000);
    expect(starts.small0).toBe(10);
    expect(starts.large).toBeLessThanOrEqual(3 * 200);
  });

  test("is passed by their own later work only once", () => {
    const starts = startSeconds(8, [...running, ...stream(() => "heavy")], 1_000);
    expect([starts.small0, starts.large]).toEqual([10, 210]);
    expect(starts.small1).toBeLessThanOrEqual(220);
  });
});

test.each([0, 2])("a gang reserves again when the work that it stood aside for ends (%i ms a hop)", (latencyMs) => {
  const jobs = [
    [0, "blocker", "a", gang(1, 200)],
    [1, "large", "b", gang(3, 10)],
    [2, "letIn", "c", gang(1, 300)],
    [250, "late", "d", gang(1, 1_000)],
  ];
  expect(startSeconds(3, jobs, 2_000, latencyMs)).toMatchObject({ letIn: 62, large: 362, late: 372 });
});

test("work that came with an earlier reservation gets the whole of a later one's patience", () => {
  const jobs = [
    [0, "blocker", "a", gang(8, 50)],
    [1, "first", "b", gang(7, 50)],
    [2, "second", "c", gang(3, 10)],
    [3, "small", "d", gang(1, 1_000)],
  ];
  expect(startSeconds(9, jobs, 2_000)).toMatchObject({ first: 50, second: 100, small: 100 });
});

describe("behind work that outlasts its guess", () => {
  test("room is lent to runs that are short beside it", () => {
    const jobs = [
      [0, "blocker", "a", gang(1, 1_000)],
      [0, "past", "borrower", gang(1, 10)],
      [20, "large", "b", gang(2, 10)],
      [500, "short", "borrower", gang(1, 10)],
    ];
    expect(startSeconds(2, jobs, 2_000)).toMatchObject({ short: 500, large: 1_000 });
  });

  test("nothing more is lent if other room would do", () => {
    const jobs = [
      [0, "past", "sweeper", gang(1, 6)],
      [0, "medium", "a", gang(1, 300)],
      [99, "notebook", "b", gang(1, 100_000)],
      [100, "large", "c", gang(2, 10)],
      [115, "sweep", "sweeper", jobOf(10_000, 5_000)],
    ];
    expect(startSeconds(3, jobs, 3_000).large).toBeLessThanOrEqual(2 * 300);
  });
});

test("a request that has just been granted reserves its fair share only once its grants have stopped", () => {
  const cluster = new VirtualCluster({ nodes: nodesOf(12, 4), seed: 1 });
  const submit = (atMs, user, job) => cluster.at(atMs, () => cluster.submit(user, { user }, job));
  const reservedNodes = () => [...cluster.state.reservations.values()].at(-1).spots.size;
  const more = { ...jobOf(6, 3_600_000, { cpu: 4 }).requests[0], id: "more" };
  submit(0, "small", jobOf(11, 3_600_000, { cpu: 3 }));
  submit(0, "ending", jobOf(1, 5_000, { cpu: 3 }));
  submit(1_000, "large", jobOf(1, 3_600_000, { cpu: 4 }));
  cluster.at(5_500, () => cluster.allocate("large", { user: "large" }, { sequence: 1, requests: [more] }));
  submit(10_000, "later", jobOf(1, 3_600_000, { cpu: 0.5 }));

  cluster.runUntil(9_000);
  expect(reservedNodes()).toBe(1);
  cluster.runUntil(13_000);
  expect(reservedNodes()).toBe(3);
});
