import { completeSettings } from "../../client/requests.js";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import type { QueueSpec } from "../../core/messages.generated.js";
import { plainQueueSpec } from "../../core/queues/tree.js";
import type { VirtualCluster } from "../virtual-cluster.js";
import type { NamedNode } from "../virtual-node.js";
import { type Measures, rounded } from "./meter.js";
import { Playback, type Progress } from "./playback.js";
import { lastName, leafFinder, openQueues } from "./queue-choice.js";
import { idOf, type Skip, type Task, type Trace, type TraceJob } from "./trace.js";
import type { Change, PlannedApplication } from "./workload.js";

export interface ReplayOptions {
  readonly nodes: readonly NamedNode[];
  readonly queues?: readonly QueueSpec[] | undefined;
  readonly strategy?: string | undefined;
  readonly onProgress?: Progress | undefined;
}

export interface ReplayReport
  extends Pick<Measures, "utilizationPercent" | "utilizationPercentOf" | "preemptions" | "queues"> {
  readonly format: Trace["format"];
  readonly nodes: number;
  readonly jobs: number;
  readonly containers: number;
  readonly skipped: number;
  /** Over jobs, each of which waits the mean of its containers' waits. */
  readonly meanWaitSeconds: number;
  readonly maxWaitSeconds: number;
  /** From the first submission to the last event. */
  readonly spanSeconds: number;
  /** Jobs that were replayed, but have containers that nothing could hold. */
  readonly incomplete: number;
  readonly skippedBecause: readonly Skip[];
  readonly assumptions: readonly string[];
}

const sliceMs = 86_400_000;

/** Jobs that turn out not to run are added to the trace's `skipped`. */
export function replay(trace: Trace, options: ReplayOptions): { report: ReplayReport; cluster: VirtualCluster } {
  const { skipped } = trace;
  const { nodes, onProgress } = options;
  const queues = openQueues(options.queues ?? ownQueues(trace), options.strategy);
  const findLeaf = leafFinder(queues);
  const sorted = trace.jobs.toSorted((a, b) => a.submitMs - b.submitMs);
  const firstMs = sorted[0]?.submitMs ?? 0;
  const planned = sorted.flatMap((job, index) => {
    const queue = findLeaf(job.queue) ?? findLeaf(queueNameOf(job)) ?? findLeaf("default");
    if (queue === null) skipped.add(job.line, { reason: "neither its queue nor default is a leaf", detail: job.queue });
    else if (job.submitMs - firstMs > limits.durationMs) {
      skipped.add(job.line, { reason: "it is submitted more than ten years after the first job", detail: "" });
    } else return { line: job.line, plan: planOf(job, `job${index + 1}`, queue, job.submitMs - firstMs) };
    return [];
  });

  const applications = planned.map(({ plan }) => plan);
  const playback = new Playback({ nodes, queues, applications, onProgress });
  const { cluster, failures } = playback;
  const startMs = cluster.wallMs;
  const waits = new Map<string, { containers: number; totalMs: number }>();
  const meter = playback.measure(startMs, ({ request: { application } }, waitMs) => {
    const wait = waits.get(application.id) ?? { containers: 0, totalMs: 0 };
    wait.containers++;
    wait.totalMs += waitMs;
    waits.set(application.id, wait);
  });
  runOut(
    cluster,
    applications.reduce((latest, { asks }) => Math.max(latest, asks.at(-1)?.atMs ?? 0), 0),
  );

  const { state } = cluster;
  let incomplete = 0;
  for (const { line, plan } of planned) {
    const [stuck] = state.applications.get(plan.id)?.waiting ?? [];
    if (waits.has(plan.id)) incomplete += stuck || failures.has(plan.id) ? 1 : 0;
    else if (stuck)
      skipped.add(line, { reason: "it can never fit the nodes or its queue", detail: stuck.wait?.message ?? "" });
    else skipped.add(line, { reason: "the scheduler refused it", detail: failures.get(plan.id) ?? "" });
  }
  const endMs = Math.max(startMs, state.timeMs);
  const measures = meter.finish(endMs, ({ application }) => waits.has(application.id));
  const jobWaits = [...waits.values()].map(({ containers, totalMs }) => totalMs / containers / 1000);
  const report = {
    format: trace.format,
    nodes: nodes.length,
    jobs: waits.size,
    containers: measures.granted,
    skipped: skipped.count,
    meanWaitSeconds: rounded(jobWaits.reduce((sum, wait) => sum + wait, 0) / (waits.size || 1)),
    maxWaitSeconds: rounded(jobWaits.reduce((most, wait) => Math.max(most, wait), 0)),
    utilizationPercent: measures.utilizationPercent,
    utilizationPercentOf: measures.utilizationPercentOf,
    preemptions: measures.preemptions,
    spanSeconds: (endMs - startMs) / 1000,
    incomplete,
    queues: measures.queues,
    skippedBecause: skipped.list,
    assumptions: trace.assumptions,
  };
  return { report, cluster };
}

/** Until nothing runs, nothing is to come, and whatever still waits has had a day to be granted. */
function runOut(cluster: VirtualCluster, lastAskMs: number): void {
  for (;;) {
    const { revision } = cluster.state;
    if (cluster.runUntilIdle(cluster.nowMs + sliceMs)) return;
    if (cluster.nowMs > lastAskMs && cluster.state.containers.size === 0 && cluster.state.revision === revision) return;
  }
}

/** YARN's traces name queues that shared the cluster. In the others a queue is only a label. */
function ownQueues({ format, jobs }: Trace): QueueSpec[] {
  const names = new Set(format === "sls" || format === "rumen" ? jobs.map(queueNameOf) : ["default"]);
  if (names.size >= limits.queues)
    throw new InputError(`the trace names ${names.size} queues, which is too many; give --queues`);
  // Spread over nodes that share their cores, small jobs would leave no node whole for a large one.
  const strategy = format === "swf" ? "pack" : null;
  return [...names].map((name) => ({ ...plainQueueSpec(`root.${name}`), preemptible: false, strategy }));
}

function queueNameOf({ queue }: TraceJob): string {
  return idOf(lastName(queue)).replace(/[@+]/g, "_");
}

function planOf({ user, tasks }: TraceJob, id: string, queue: string, openMs: number): PlannedApplication {
  const stages = new Map<Task["after"], Change[]>();
  for (const { spec, runMs, after } of tasks) {
    const changes = stages.get(after) ?? [];
    changes.push({ work: { spec, runsMs: [], otherRunsMs: runMs }, by: spec.count });
    stages.set(after, changes);
  }
  const asks = [...stages]
    .flatMap(([after, changes]) => (after === "others" ? [] : { atMs: openMs + after, changes }))
    .sort((a, b) => a.atMs - b.atMs);
  return { id, user, settings: completeSettings({ queue }), openMs, asks, lastStage: stages.get("others") ?? [] };
}
