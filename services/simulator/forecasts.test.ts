/** What `why` and a dry run say of a full cluster, against what then happens. */
import { expect, test } from "vitest";
import { completeSettings } from "../client/requests.js";
import { limits } from "../core/limits.js";
import { plainQueueSpec } from "../core/queues/tree.js";
import { saveState } from "../core/snapshot/save.js";
import { dryRunView } from "../read-model/views/dry-run.js";
import { planView } from "../read-model/views/plan.js";
import { whyView } from "../read-model/views/why.js";
import { jobOf, nodesOf } from "./cluster.fixture.js";
import { VirtualCluster } from "./virtual-cluster.js";

function clusterOf(nodes) {
  const grantedAtMs = new Map();
  const granted = ({ request }) => grantedAtMs.set(request.application.id, cluster.wallMs);
  const cluster = new VirtualCluster({ nodes, observer: { granted } });
  return {
    cluster,
    grantedAtMs,
    submit(id, job, priority = 0) {
      cluster.submit(id, { user: `${id}-owner` }, { ...job, settings: completeSettings({ priority }) });
      cluster.runUntil(cluster.nowMs + 2_000);
    },
    why: (id) => whyView(cluster.state, cluster.state.applications.get(id), cluster.wallMs).reasons[0],
    dryRun({ requests }) {
      const settings = completeSettings({ name: "dry", queue: "root.default" });
      return dryRunView(cluster.state, { application: "dry", user: "dana", settings }, requests, cluster.wallMs)
        .reasons;
    },
  };
}

/** It runs almost to its limit. */
const limited = (minutes, more) =>
  jobOf(1, minutes * 60_000 - 500, { timeLimit: `${minutes}m`, killGrace: "0s", ...more });

test("a wait for a GPU tells the nodes that have none from the one whose GPU is in use, and names its user", () => {
  const nodes = nodesOf(3, 4);
  nodes[2].spec.capacity = { ...nodes[2].spec.capacity, gpuMilli: 1000 };
  const { submit, why } = clusterOf(nodes);
  submit("bystander", limited(10, { cpu: 3 }));
  submit("train", limited(10, { gpu: 1 }));
  submit("second", limited(10, { gpu: 1 }));
  expect(why("second").message).toContain(
    "Waiting for 1 CPU, 256Mi of memory and 1 GPU. Of 3 nodes, 2 have no GPU, and n3 has too few free GPUs; " +
      "train (user train-owner, root.default) uses 100% of the GPUs. ",
  );
});

test("places in line and expected starts come true", () => {
  const { cluster, grantedAtMs, submit, why, dryRun } = clusterOf(nodesOf(1, 4));
  submit("running", limited(10, { cpu: 2 }));
  submit("first", limited(5, { cpu: 4 }));
  submit("second", limited(20, { cpu: 3 }));
  const [foreseen] = dryRun(limited(30, { cpu: 4 }));
  submit("third", limited(30, { cpu: 4 }));
  const reasons = { first: why("first"), second: why("second"), third: why("third") };
  expect(Object.values(reasons).map(({ placeInLine }) => placeInLine)).toEqual([1, 2, 3]);
  expect(foreseen).toMatchObject({ placeInLine: 3, expectedStartAtMs: reasons.third.expectedStartAtMs });
  expect(reasons.first.message).toMatch(/reserved for it. It is next in line, and should start within 9m/);

  cluster.runUntil(3_600_000);
  for (const [id, { expectedStartAtMs }] of Object.entries(reasons))
    expect(Math.abs(grantedAtMs.get(id) - expectedStartAtMs), id).toBeLessThan(2_000);
});

test("a dry run knows what can backfill, and leaves the state as it was", () => {
  const { cluster, submit, dryRun } = clusterOf(nodesOf(1, 4));
  submit("running", limited(10, { cpu: 2 }));
  submit("wide", limited(5, { cpu: 4 }));
  const before = JSON.stringify([...saveState(cluster.state)]);
  expect(dryRun(limited(1))).toMatchObject([{ cause: "FITS", message: "1 of 1 would start at once." }]);
  expect(dryRun(limited(60))[0].message).toContain("Room is reserved for wide. It is number 2 in line");
  expect(JSON.stringify([...saveState(cluster.state)])).toBe(before);
});

test("a dry run starts no more than the queue's limit allows", () => {
  const { cluster, dryRun } = clusterOf(nodesOf(1, 8));
  const queue = { ...plainQueueSpec("root.default"), userMax: { percent: 50, absolute: [] } };
  cluster.admin({ type: "ApplyQueues", queues: [queue] });
  cluster.runUntil(1_000);
  expect(dryRun(jobOf(6, null))[0].message).toBe("At least 4 of 6 would start at once.");
});

test("behind work without a time limit no start is promised, and a higher priority is named", () => {
  const { submit, why } = clusterOf(nodesOf(1, 4));
  submit("running", jobOf(1, null, { cpu: 4 }));
  submit("modest", jobOf(1, null));
  submit("urgent", jobOf(1, null, { cpu: 4 }), 10);
  expect(why("modest").message).toContain("behind urgent (user urgent-owner), whose priority is 10 against its 0");
  expect(why("modest")).not.toHaveProperty("expectedStartAtMs");
});

test.each([
  ["NO_ROOM", "The service web of web-owner on n1 is in its way", { count: 3, gang: "g" }],
  ["NO_ROOM", "The service web of web-owner on n1 is in its way", { where: "node=n1" }],
  ["NEVER_FITS", "No rack could ever hold its gang of 3", { count: 3, gang: "g", constraint: "IN,RACK,work" }],
  ["NEVER_FITS", "No live node is in pool nowhere", { pool: "nowhere" }],
])("why and a dry run say %s: %s", (cause, text, more) => {
  const nodes = nodesOf(3, 4).map(({ name, spec }, i) => ({ name, spec: { ...spec, rack: `r${i % 2}` } }));
  const { submit, why, dryRun } = clusterOf(nodes);
  submit("web", jobOf(1, null, { retries: "always", where: "node=n1" }));
  const job = jobOf(1, null, { cpu: 4, ...more });
  const expected = { cause, message: expect.stringContaining(text) };
  expect(dryRun(job)).toMatchObject([expected]);
  submit("large", job);
  expect(why("large")).toMatchObject(expected);
});

test("the plan of a long line is its front, however late those came", () => {
  const { cluster, submit } = clusterOf(nodesOf(1, 1));
  submit("running", limited(60));
  for (let i = 0; i < limits.plannedStarts + 5; i++) submit(`old${i}`, limited(1));
  for (const id of ["urgent1", "urgent2", "urgent3"]) submit(id, limited(1), 10);
  const { items, more } = planView(cluster.state, cluster.wallMs);
  const places = items.map(({ request }) => request.placeInLine).sort((a, b) => a - b);
  expect(places).toEqual(Array.from({ length: limits.plannedStarts }, (_, i) => i + 1));
  expect(items.filter(({ application }) => application.startsWith("urgent"))).toHaveLength(3);
  expect(more).toBe(8);
});
