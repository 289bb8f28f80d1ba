import type { QueueChange } from "../api/types.js";
import type { QueueSpec, Share } from "../core/messages.generated.js";
import { plainQueueSpec, type Queue } from "../core/queues/tree.js";
import { formatDuration, formatMemory } from "../formats/units.js";

/** What applying these queues would change, in the words of the queue file. */
export function queueChanges(queues: ReadonlyMap<string, Queue>, specs: readonly QueueSpec[]): QueueChange[] {
  const changes: QueueChange[] = [];
  for (const spec of specs) {
    const queue = queues.get(spec.path);
    const before = queue && !queue.removed ? queue.spec : null;
    const from = settingsOf(before ?? plainQueueSpec(spec.path));
    const settings = Object.entries(settingsOf(spec))
      .map(([name, to]) => ({ name, from: from[name] ?? null, to }))
      .filter((setting) => setting.from !== setting.to);
    if (before && settings.length === 0) continue;
    changes.push({ path: spec.path, change: before ? "CHANGED" : "ADDED", settings, applications: workIn(queue) });
  }
  const kept = new Set(specs.map(({ path }) => path));
  for (const queue of queues.values()) {
    if (!queue.parent || queue.removed || kept.has(queue.path)) continue;
    changes.push({ path: queue.path, change: "REMOVED", settings: [], applications: workIn(queue) });
  }
  return changes;
}

function workIn(queue: Queue | undefined): number {
  return [...(queue?.members.values() ?? [])].reduce((sum, { applications }) => sum + applications, 0);
}

/** Null where the file says nothing. */
function settingsOf(spec: QueueSpec): Record<string, string | null> {
  return {
    guarantee: spec.guarantee && describeShare(spec.guarantee),
    weight: spec.weight === 1 ? null : String(spec.weight),
    max: spec.max && describeShare(spec.max),
    userMax: spec.userMax && describeShare(spec.userMax),
    order: spec.order?.toLowerCase() ?? null,
    strategy: spec.strategy,
    preemptible: spec.preemptible?.toString() ?? null,
    maxTimeLimit: spec.maxTimeLimitMs === null ? null : formatDuration(spec.maxTimeLimitMs),
    defaultTimeLimit: spec.defaultTimeLimitMs === null ? null : formatDuration(spec.defaultTimeLimitMs),
    submit: spec.submit && JSON.stringify(spec.submit),
  };
}

function describeShare({ percent, absolute }: Share): string {
  if (percent !== null) return `${percent}%`;
  const amounts = absolute.map(({ name, amount }) => {
    if (name === "memory") return `memory: ${formatMemory(amount)}`;
    return `${name}: ${name === "cpu" || name === "gpu" ? amount / 1000 : amount}`;
  });
  return `{${amounts.sort().join(", ")}}`;
}
