import { InputError } from "../../core/errors.js";
import type { QueueSpec } from "../../core/messages.generated.js";
import type { Measures } from "../traces/meter.js";
import { Playback, type Progress } from "../traces/playback.js";
import { leafFinder, openQueues } from "../traces/queue-choice.js";
import type { PlannedApplication } from "../traces/workload.js";
import type { VirtualCluster } from "../virtual-cluster.js";
import type { NamedNode } from "../virtual-node.js";
import type { Recording } from "./record.js";
import { warmUpMs } from "./recorded-demand.js";

/** What is left out stays as recorded. */
export interface Overrides {
  readonly nodes?: readonly NamedNode[] | undefined;
  readonly queues?: readonly QueueSpec[] | undefined;
  readonly strategy?: string | undefined;
  readonly onProgress?: Progress | undefined;
}

export interface WhatIfReport {
  readonly from: string;
  readonly to: string;
  readonly applications: number;
  readonly recorded: Measures;
  readonly simulated: Measures;
  readonly assumptions: readonly string[];
}

export function whatIf(recording: Recording, overrides: Overrides): { report: WhatIfReport; cluster: VirtualCluster } {
  const { fromMs, toMs, preemptionWarningMs } = recording;
  const { nodes, queues, strategy, onProgress } = overrides;
  const assumptions = assumptionsOf(recording, overrides);
  const applications = queues ? inQueues(recording.applications, queues, assumptions) : recording.applications;
  const playback = new Playback({
    nodes: nodes ?? recording.nodes,
    queues: openQueues(queues ?? recording.queues, strategy),
    applications,
    originMs: fromMs - warmUpMs,
    committer: preemptionWarningMs === null ? {} : { preemptionWarningMs },
    onProgress,
    prepare: (cluster) => planChanges(cluster, recording, overrides),
  });
  const { cluster, failures } = playback;
  cluster.runUntil(warmUpMs - 1);
  const meter = playback.measure(fromMs);
  cluster.runUntil(warmUpMs + toMs - fromMs);
  const [failure] = failures;
  if (failure)
    assumptions.push(
      `Applications with a refused call or a rejected request: ${failures.size}, such as ${failure.join(": ")}`,
    );
  const report = {
    from: new Date(fromMs).toISOString(),
    to: new Date(toMs).toISOString(),
    applications: applications.length,
    recorded: recording.measures,
    simulated: meter.finish(toMs),
    assumptions,
  };
  return { report, cluster };
}

/** A node that was lost is drained, which needs no wait for its silence and leaves run times as recorded. */
function planChanges(cluster: VirtualCluster, recording: Recording, { nodes, queues, strategy }: Overrides): void {
  const known = new Set(recording.nodes.map(({ name }) => name));
  const drained = new Set(recording.nodes.flatMap(({ name, takesWork }) => (takesWork ? [] : name)));
  const drain = (node: string): void => void cluster.admin({ type: "Drain", node, deadlineMs: null });
  if (!nodes) for (const node of drained) cluster.at(warmUpMs - 1, () => drain(node));
  for (const { atMs, event } of recording.changes) {
    cluster.at(atMs, () => {
      if (event.type === "QueuesApplied") {
        if (!queues) cluster.admin({ type: "ApplyQueues", queues: openQueues(event.queues, strategy) });
      } else if (nodes || !("node" in event)) {
        return;
      } else if (event.type === "NodeJoined" && !known.has(event.node)) {
        known.add(event.node);
        cluster.addNode({ name: event.node, spec: event.spec });
      } else if (event.type === "NodeLost" || event.type === "NodeDrained") {
        if (event.type === "NodeDrained") drained.add(event.node);
        drain(event.node);
      } else if (event.type === "NodeUndrained" || (event.type === "NodeJoined" && !drained.has(event.node))) {
        drained.delete(event.node);
        cluster.admin({ type: "Undrain", node: event.node });
      }
    });
  }
}

function inQueues(
  applications: readonly PlannedApplication[],
  queues: readonly QueueSpec[],
  assumptions: string[],
): PlannedApplication[] {
  const findLeaf = leafFinder(queues);
  const moves = new Map<string, string>();
  const moved = applications.map((application) => {
    const { settings } = application;
    const queue = findLeaf(settings.queue) ?? findLeaf("default");
    if (queue === null)
      throw new InputError(
        `--queues: the period has work in ${settings.queue}, and the file has no leaf of that name and none named default`,
      );
    if (queue !== settings.queue) moves.set(settings.queue, queue);
    return { ...application, settings: { ...settings, queue } };
  });
  for (const [from, to] of moves) assumptions.push(`The work of ${from} goes to ${to}.`);
  return moved;
}

function assumptionsOf({ counts, changes, preemptionWarningMs }: Recording, { nodes }: Overrides): string[] {
  const { alreadyRunning, alreadyWaiting, unended, neverRan, plugIns } = counts;
  const happened = (type: string): number => (nodes ? 0 : changes.filter(({ event }) => event.type === type).length);
  const counted: [number, string][] = [
    [
      alreadyRunning,
      "Containers that ran at the start are placed first, on their own nodes if they can be, for the rest of their time",
    ],
    [alreadyWaiting, "Containers that waited at the start count their wait from there, on both sides"],
    [unended, "Containers whose end is not in the log, or is far off, run to the end"],
    [
      neverRan,
      "Containers that never ran take the mean time of their request, or else their application's, or else run to the end",
    ],
    [plugIns, "Requests for a plug-in algorithm are placed as patient"],
    [happened("NodeLost"), "Nodes that were lost take no new work until they return, and keep what they run"],
    [happened("NodeChanged"), "Changes of a node's size or attributes are left out"],
  ];
  return [
    "Demand comes, and is withdrawn, when it did, even where earlier work now ends at another time.",
    "A container holds its room for as long as it did, on any node. One that is preempted starts over.",
    "The bus takes no time, and every user may submit to every queue.",
    preemptionWarningMs === null
      ? "The locality delay and the preemption warning are the defaults."
      : "The locality delay is the default, and the preemption warning is as recorded.",
    ...counted.flatMap(([count, text]) => (count > 0 ? `${text} (${count}).` : [])),
  ];
}
