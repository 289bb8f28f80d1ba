import { expect, test } from "vitest";
import { readQueueFile } from "../../formats/queue-file.js";
import { valueSource } from "../../formats/source.js";
import { assertVerified } from "../../verify/verify.js";
import { nodesOf } from "../cluster.fixture.js";
import { seededRandom } from "../random.js";
import { runScenario } from "../run-scenario.js";
import { readScenario } from "../scenario-file.js";
import { defaultOriginMs } from "../virtual-cluster.js";
import { readRecording } from "./record.js";
import { type Overrides, whatIf } from "./what-if.js";

const job = (at: number, name: string, request: object, queue = "default") => ({
  at: `${at}s`,
  submit: { name, queue, requests: [{ id: "r", ...request }] },
});

function record(steps: object[], more = {}) {
  const scenario = { nodes: [{ name: "n", count: 2, cpu: 2, memory: "8Gi" }], steps, ...more };
  const { store } = runScenario(readScenario(valueSource(scenario, "scenario"))).cluster;
  return async (overrides: Overrides = {}, fromSeconds = 0, toSeconds = 1e6) => {
    const at = (seconds: number) => ({ timeMs: defaultOriginMs + seconds * 1000 });
    const { report, cluster } = whatIf(await readRecording(store, at(fromSeconds), at(toSeconds)), overrides);
    await assertVerified(cluster.store);
    return report;
  };
}

test("twice the nodes end the wait and halve the utilization", async () => {
  const { recorded, simulated } = await record([job(0, "a", { count: 8, duration: "100s" })])({ nodes: nodesOf(4, 2) });
  expect(recorded.meanWaitSeconds).toBeCloseTo(50, 1);
  expect(recorded.utilizationPercent).toBeCloseTo(100, 1);
  expect(simulated).toMatchObject({ granted: 8, meanWaitSeconds: 0 });
  expect(simulated.utilizationPercent).toBeCloseTo(50, 1);
});

test("what ran at the start holds its room for the rest of its time", async () => {
  const report = await record([
    job(0, "a", { count: 4, duration: "100s" }),
    job(20, "b", { count: 4, duration: "50s" }),
  ])({}, 60);
  for (const side of [report.recorded, report.simulated]) {
    expect(side.granted).toBe(4);
    expect(side.meanWaitSeconds).toBeCloseTo(40, 1);
  }
  expect(report.assumptions.join()).toMatch(/ran at the start.*\(4\)/);
});

test("a run time comes from after the period if the container ran only then", async () => {
  const ask = record([job(0, "a", { count: 4, duration: "110s" }), job(1, "b", { count: 4, duration: "20s" })]);
  const { recorded, simulated } = await ask({ nodes: nodesOf(4, 2) }, 0, 100);
  expect(recorded.stillWaiting).toBe(4);
  expect(simulated.utilizationPercent).toBeCloseTo(60, 1);
});

test("a preemption happens again as recorded, and not at all in queues that forbid it", async () => {
  const steps = [
    job(0, "a", { count: 4, duration: "100s" }, "batch"),
    job(10, "b", { count: 2, duration: "30s" }, "prod"),
  ];
  const ask = record(steps, { queues: [{ name: "batch" }, { name: "prod" }] });
  const same = await ask();
  expect(same.recorded).toMatchObject({ preemptions: 2, granted: 8 });
  expect(same.simulated).toMatchObject({ preemptions: 2, granted: 8 });
  const queues = readQueueFile("queues: [{name: default, preemptible: false}, {name: prod}]", "queues");
  const { simulated, assumptions } = await ask({ queues });
  expect(simulated).toMatchObject({ preemptions: 0, granted: 6 });
  expect(simulated.queues[1]?.meanWaitSeconds).toBeCloseTo(90, 1);
  expect(assumptions).toContain("The work of root.batch goes to root.default.");
  await expect(ask({ queues: readQueueFile("queues: [{name: prod}]", "queues") })).rejects.toThrow("root.batch");
});

test("work that was preempted is no shorter for having its next run killed", async () => {
  const steps = [
    job(0, "a", { count: 4 }, "batch"),
    job(10, "b", { count: 2, duration: "5s" }, "prod"),
    { at: "31s", kill: "a" },
  ];
  const { recorded, simulated } = await record(steps, { queues: [{ name: "batch" }, { name: "prod" }] })();
  expect(recorded.maxWaitSeconds).toBeGreaterThan(15);
  expect(simulated.queues[1]?.meanWaitSeconds).toBeCloseTo(recorded.queues[1]?.meanWaitSeconds ?? NaN, 0);
  expect(simulated.utilizationPercent).toBeCloseTo(recorded.utilizationPercent, 0);
});

test("another strategy leaves a node whole", async () => {
  const ask = record([job(0, "a", { count: 2, duration: "100s" }), job(10, "b", { cpu: 2, duration: "10s" })]);
  expect((await ask()).simulated.maxWaitSeconds).toBeCloseTo(90, 1);
  expect((await ask({ strategy: "pack" })).simulated.maxWaitSeconds).toBe(0);
});

test("cancelled demand, drains and late nodes are played too", async () => {
  const { recorded, simulated } = await record([
    { at: "0s", drainNode: "n1" },
    job(1, "a", { count: 9, duration: "100s" }),
    { at: "21s", addNode: { name: "late", cpu: 2, memory: "8Gi" } },
    { at: "50s", cancel: { application: "a", request: "r" } },
  ])();
  for (const side of [recorded, simulated]) {
    expect(side).toMatchObject({ granted: 4, stillWaiting: 0 });
    expect(side.meanWaitSeconds).toBeCloseTo(10, 1);
  }
});

test("with nothing changed, a busy log comes out close to its record", async () => {
  const random = seededRandom(1, "jobs");
  const upTo = (most: number) => 1 + Math.floor(random() * most);
  // One size, so that the choice of node cannot decide who fits next.
  const steps = Array.from({ length: 120 }, (_, i) => {
    const request = {
      count: upTo(8),
      cpu: 2,
      duration: `${20_000 + upTo(200_000)}ms`,
      gang: i % 7 ? undefined : "g",
    };
    return job(i * 15 + random(), `j${i}`, request, i % 3 ? "batch" : "prod");
  });
  const more = {
    nodes: [{ name: "n", count: 8, cpu: 8, memory: "32Gi" }],
    queues: [{ name: "batch" }, { name: "prod" }],
  };
  const { recorded, simulated } = await record(steps, more)();
  expect(recorded.preemptions).toBeGreaterThan(0);
  expect(Math.abs(simulated.utilizationPercent - recorded.utilizationPercent)).toBeLessThan(2);
  expect(Math.abs(simulated.meanWaitSeconds / recorded.meanWaitSeconds - 1)).toBeLessThan(0.15);
});

test("a period outside the log is refused with the log's span", async () => {
  await expect(record([job(0, "a", { duration: "1s" })])({}, 500, 600)).rejects.toThrow(
    /period is empty.*2025-01-01T00:00:01/,
  );
});
