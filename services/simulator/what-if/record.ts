import { InputError } from "../../core/errors.js";
import type { Effects } from "../../core/evolve/effects.js";
import type { Event, QueueSpec } from "../../core/messages.generated.js";
import { takesWork } from "../../core/model/nodes.js";
import type { State } from "../../core/model/state.js";
import { applyBatch } from "../../core/replay.js";
import { checkpointOf, lastRevisionBefore, readLog, timeOf } from "../../platform/log/read.js";
import { replayState } from "../../platform/log/snapshots.js";
import type { Store } from "../../platform/store/store.js";
import { formatWhen, type When } from "../../read-model/when.js";
import { type Measures, Meter } from "../traces/meter.js";
import type { PlannedApplication } from "../traces/workload.js";
import type { NamedNode } from "../virtual-node.js";
import { RecordedDemand, warmUpMs } from "./recorded-demand.js";

/** One period of a log: what was wanted, what there was to meet it with, and what came of it. */
export interface Recording {
  readonly fromMs: number;
  readonly toMs: number;
  readonly measures: Measures;
  readonly applications: readonly PlannedApplication[];
  readonly counts: RecordedDemand["counts"];
  /** As at the start. */
  readonly nodes: readonly (NamedNode & { readonly takesWork: boolean })[];
  readonly queues: readonly QueueSpec[];
  /** Of the nodes and queues, in virtual time. */
  readonly changes: readonly { readonly atMs: number; readonly event: Event }[];
  /** Null if nothing was preempted. */
  readonly preemptionWarningMs: number | null;
}

const changeTypes = new Set<Event["type"]>([
  "QueuesApplied",
  "NodeJoined",
  "NodeChanged",
  "NodeLost",
  "NodeDrained",
  "NodeUndrained",
]);

/** The period is cut to the log's first and last batch. */
export async function readRecording(store: Store, from: When | undefined, to: When | undefined): Promise<Recording> {
  const head = (await store.head())?.revision;
  if (head === undefined) throw new InputError("the log is empty");
  const checkpoint = await checkpointOf(store);
  const first = Math.min(checkpoint + 1, head);
  const [firstMs, lastMs] = [await timeOf(store, first), await timeOf(store, head)];
  const momentOf = async (when: When): Promise<number> => {
    if ("timeMs" in when) return when.timeMs;
    if (when.revision > head) throw new InputError(`there is no revision ${when.revision}: the log ends at ${head}`);
    return timeOf(store, Math.max(first, when.revision));
  };
  const fromMs = Math.max(firstMs, from ? await momentOf(from) : firstMs);
  const toMs = Math.min(lastMs, to ? await momentOf(to) : lastMs);
  if (fromMs >= toMs) {
    const span = `${formatWhen({ timeMs: firstMs })} to ${formatWhen({ timeMs: lastMs })}`;
    throw new InputError(
      `the period is empty: it must start before it ends, and within the log, which runs from ${span}`,
    );
  }

  const state = await replayState(store, { atMost: await lastRevisionBefore(store, fromMs, checkpoint, head) });
  const start = setupOf(state);
  const demand = new RecordedDemand(state, fromMs);
  const meter = new Meter(state, fromMs);
  const effects = both(meter, demand);
  const changes: Recording["changes"][number][] = [];
  let preemptionWarningMs: number | null = null;
  let measures: Measures | null = null;
  for await (const { batch, hash } of readLog(store, state)) {
    // A run that is longer than the period lasts to its end wherever it starts, so no more need be known of it.
    if (batch.revision > head || batch.timeMs > toMs + (toMs - fromMs)) break;
    if (batch.timeMs > toMs && measures === null) {
      measures = meter.finish(toMs);
      demand.close();
    }
    demand.beforeBatch(batch);
    if (measures === null) meter.began(batch);
    applyBatch(state, batch, hash, measures === null ? effects : demand);
    for (const event of measures === null ? batch.events : []) {
      if (changeTypes.has(event.type)) changes.push({ atMs: Math.max(0, batch.timeMs - fromMs) + warmUpMs, event });
      if (event.type === "PreemptionWarned") preemptionWarningMs = event.warningMs;
    }
  }
  measures ??= meter.finish(toMs);
  return {
    fromMs,
    toMs,
    measures,
    applications: demand.finish(),
    counts: demand.counts,
    ...start,
    changes,
    preemptionWarningMs,
  };
}

function setupOf({ nodes, root }: State): Pick<Recording, "nodes" | "queues"> {
  const below = (queue: State["root"]): QueueSpec[] => queue.children.flatMap((child) => [child.spec, ...below(child)]);
  return {
    nodes: [...nodes.values()].flatMap((node) =>
      node.lostSinceMs === null ? { name: node.name, spec: node.spec, takesWork: takesWork(node) } : [],
    ),
    queues: below(root),
  };
}

function both(meter: Meter, demand: RecordedDemand): Effects {
  const observers = [meter, demand];
  return {
    demand(request) {
      for (const observer of observers) observer.demand(request);
    },
    granted(container) {
      for (const observer of observers) observer.granted(container);
    },
    changed(container) {
      for (const observer of observers) observer.changed(container);
    },
    ended(container, ending) {
      for (const observer of observers) observer.ended(container, ending);
    },
    finished: (application) => demand.finished(application),
  };
}
