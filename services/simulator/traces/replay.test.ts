import { describe, expect, test } from "vitest";
import { readQueueFile } from "../../formats/queue-file.js";
import { assertVerified } from "../../verify/verify.js";
import { readNodes, readTrace } from "./read.js";
import { replay } from "./replay.js";

async function play(text: string, nodesText?: string, queuesText?: string) {
  const trace = readTrace(text, "trace", nodesText ? readNodes(nodesText, "nodes") : null);
  const queues = queuesText ? readQueueFile(queuesText, "queues") : undefined;
  const { report, cluster } = replay(trace, { nodes: trace.nodes ?? [], queues });
  await assertVerified(cluster.store);
  return report;
}

const swfJob = (submit: number, run: number, processors: number, asked = -1, queue = -1) =>
  `1 ${submit} -1 ${run} ${processors} -1 -1 -1 ${asked} -1 1 1 1 -1 ${queue} -1 -1 -1`;
const swf = (nodes: number, processors: number, ...jobs: string[]) =>
  [`; MaxNodes: ${nodes}`, `; MaxProcs: ${processors}`, ...jobs].join("\n");
const objects = (...values: object[]) => values.map((value) => JSON.stringify(value, null, 1)).join("\n");
const slsJob = (tasks: object[], more = {}) => ({ "job.start.ms": 0, "job.tasks": tasks, ...more });
const twoCores = "- {name: n, cpu: 2, memory: 8Gi}";
const podHeader = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time,scheduled_time";

describe("SWF", () => {
  test("a job waits until all its processors are free", async () => {
    const report = await play(swf(2, 4, swfJob(1000, 100, 3), swfJob(1010, 50, 2), swfJob(1150, 0, 4)));
    expect(report).toMatchObject({ jobs: 3, containers: 9, skipped: 0, meanWaitSeconds: 30, spanSeconds: 150 });
    expect(report.utilizationPercent).toBeCloseTo((100 * (300 + 100)) / (4 * 150), 2);
  });

  test("requested times let a short job go ahead, and cut no job short", async () => {
    const report = await play(swf(4, 4, swfJob(0, 100, 3, 60), swfJob(10, 50, 4, 50), swfJob(20, 30, 1, 30)));
    expect(report).toMatchObject({ meanWaitSeconds: 30, spanSeconds: 150 });
  });

  test("further columns are passed over", async () => {
    expect(await play(swf(4, 4, `${swfJob(0, 100, 3)} 7 gpu`))).toMatchObject({ jobs: 1, spanSeconds: 100 });
  });

  test("every job is either replayed or counted with its reason", async () => {
    const jobs = [swfJob(0, 10, 1), swfJob(0, -1, 1), swfJob(0, -1, 2), swfJob(0, 5, -1), "5 6 7", swfJob(0, 5, 9)];
    const report = await play(swf(4, 4, ...jobs));
    expect([report.jobs, report.skipped]).toEqual([1, 5]);
    expect(report.skippedBecause.map(({ line, count, reason }) => [line, count, reason])).toEqual([
      [4, 2, "the run time is unknown"],
      [6, 1, "the processor count is unknown"],
      [7, 1, "the line does not have 18 fields"],
      [8, 1, "it can never fit the nodes or its queue"],
    ]);
  });

  test.each([
    [4_200, 8_400],
    [417, 10_007],
    [3, 10],
  ])("a job can take all of %i nodes with %i processors", async (nodes, processors) => {
    const report = await play(swf(nodes, processors, swfJob(0, 10, processors), swfJob(0, 10, processors - 1)));
    expect(report).toMatchObject({ jobs: 2, meanWaitSeconds: 5, spanSeconds: 20 });
    expect(report.utilizationPercent).toBeCloseTo(100 - 50 / processors, 2);
  });

  test("a gang that is preempted runs again, whole", async () => {
    const queues = "queues: [{name: q1}, {name: q2}]";
    const report = await play(
      swf(4, 4, swfJob(0, 100, 2, -1, 1), swfJob(1, 100, 2, -1, 1), swfJob(10, 20, 2, -1, 2)),
      undefined,
      queues,
    );
    expect(report).toMatchObject({ jobs: 3, containers: 8, preemptions: 2 });
    expect(report.spanSeconds).toBeCloseTo(10 + 15 + 20 + 100, -0.5);
  });
});

describe("YARN", () => {
  test("reduces follow maps, and counts and delays are kept", async () => {
    const tasks = [
      { count: 3, "container.duration.ms": 10_000 },
      { "container.start.ms": 500, "container.end.ms": 5_500, "container.type": "reduce" },
      { "duration.ms": 1_000, "container.request.delay": 30_000 },
    ];
    expect(await play(objects(slsJob(tasks)), twoCores)).toMatchObject({
      containers: 5,
      spanSeconds: 36,
      meanWaitSeconds: 2,
    });
  });

  test("a trace can state its machine, and repeat a job", async () => {
    const job = slsJob([{ count: 10, "container.duration.ms": 1_000 }], { "job.count": 3 });
    expect(await play(objects({ "num.nodes": 3 }, job))).toMatchObject({ nodes: 3, jobs: 3, utilizationPercent: 100 });
  });

  test("opportunistic tasks wait their turn on the node", async () => {
    const task = { count: 4, "container.duration.ms": 10_000, "container.execution.type": "OPPORTUNISTIC" };
    expect(await play(objects(slsJob([task])), twoCores)).toMatchObject({ spanSeconds: 20, utilizationPercent: 100 });
  });

  test("a job may have more tasks than one call carries", async () => {
    const tasks = Array.from({ length: 1_500 }, () => ({ "container.duration.ms": 1_000 }));
    expect(await play(objects(slsJob(tasks)), "- {name: n, cpu: 750, memory: 750Gi}")).toMatchObject({
      containers: 1_500,
      spanSeconds: 2,
    });
  });

  test("Rumen takes a task's last attempt, and skips a job whose task has none", async () => {
    const attempts = [
      { startTime: 0, finishTime: 99_000 },
      { hostName: "/r/n", startTime: 5_000, finishTime: 12_000 },
    ];
    const job = { jobID: "a", queue: "root.x.etl", submitTime: 1e12, mapTasks: [{ attempts }], reduceTasks: [] };
    const report = await play(objects(job, { ...job, mapTasks: [{ attempts: [] }] }), twoCores);
    expect(report).toMatchObject({
      format: "rumen",
      jobs: 1,
      skipped: 1,
      spanSeconds: 7,
      queues: [{ queue: "root.etl" }],
    });
  });

  test("a node file has defaults, labels and empty entries", () => {
    const nodes = readNodes(
      objects({ rack: "r", nodes: [{ node: "a" }, {}, { node: "b", vcores: 2, labels: "x, y(exclusive=false)" }] }),
      "nodes",
    );
    expect(nodes.map(({ spec }) => [spec.capacity.cpuMilli, spec.attributes.map(({ name }) => name)])).toEqual([
      [10_000, []],
      [2_000, ["x", "y"]],
    ]);
  });
});

describe("Alibaba", () => {
  const nodes = "sn,cpu_milli,memory_mib,gpu,model\nt,8000,1024,1,T4\nv,8000,1024,1,V100";
  const rows = [
    "a,1000,0,1,600,T4|T4,0,130,30",
    "b,1000,1,1,600,A10|T4,0,100,",
    "c,x,1,0,0,,0,1,0",
    "d,1000,1,1,1000,G9,0,1,0",
  ];
  const text = [podHeader, ...rows].join("\n");

  test("pods keep to their models and to one device", async () => {
    const report = await play(text, nodes);
    expect(report).toMatchObject({ jobs: 2, skipped: 2, meanWaitSeconds: 50, utilizationPercentOf: { gpu: 30 } });
    expect(report.skippedBecause[0]).toMatchObject({ line: 4, reason: "cpu_milli is not a number" });
  });

  test.each(["Total", "TOTAL:", "Grand Total", "Subtotal", "Sum"])("a row called %j is no node", (label) => {
    expect(readNodes(`${nodes}\n${label},16000,2048,2,`, "nodes")).toEqual(readNodes(nodes, "nodes"));
  });

  test("a spreadsheet's copy reads the same", () => {
    const saved = `Pods of March;;\n\n${text.replaceAll(",", ";").replace("cpu_milli", '"CPU_MILLI"')}\n;;;\n`;
    const tasks = (from: string) => readTrace(from, "trace", null).jobs.map((job) => job.tasks);
    expect(tasks(saved)).toEqual(tasks(text));
  });
});

test.each([
  ["\nhello", "trace:2: this is not the start of a trace"],
  ["; MaxProcs: 4\n1 2 3", "trace:2: the line does not have 18 fields (it has 3); none"],
  ["; x\n; MaxProcs: many", "trace:2: MaxProcs must be a whole number"],
  ['{"num.nodes": 1}\n{\n"job.id": "a"\n"job.user": "b"}', "trace:4: this is not JSON"],
  ['{"num.nodes": 1}\n{"job.tasks": [', "trace:2: the object that starts here"],
  ['{"rack": "r", "nodes": []}', "trace:1: this is a file of nodes"],
  ["name,cpu_milli,memory_mib,num_gpu,gpu_milli\na,1,1,0,0", "is for heddle pack"],
  [`${podHeader}\n"a,1`, "trace:2: Quote Not Closed"],
])("a wrong trace gets its line and cause: %j", (text, message) => {
  expect(() => readTrace(text, "trace", null)).toThrow(message);
});

test.each([
  ["- {name: a, cpu: 1, memory: 1Gi}\n- {name: b, cpu: lots, memory: 1Gi}", "nodes:2: "],
  ["sn,cpu_milli,memory_mib,gpu\na,1,1,0\na,1,1,0", "nodes:3: there is already a node a"],
  ["sn,cpu_milli,memory_mib,gpu\na,1,,0", "nodes:2: memory_mib is missing"],
  ["nodes: []", "the file has no nodes"],
])("a wrong node file gets its line and cause: %j", (text, message) => {
  expect(() => readNodes(text, "nodes")).toThrow(message);
});
