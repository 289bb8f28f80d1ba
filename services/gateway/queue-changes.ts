import type { QueueChange } from "../api/types.js";
import type { QueueSpec } from "../core/messages.generated.js";
import { plainQueueSpec, type Queue } from "../core/queues/tree.js";
import { queueSettings } from "../formats/queue-writer.js";

/** What applying these queues would change, in the words of the queue file. */
export function queueChanges(queues: ReadonlyMap<string, Queue>, specs: readonly QueueSpec[]): QueueChange[] {
  const changes: QueueChange[] = [];
  for (const spec of specs) {
    const queue = queues.get(spec.path);
    const before = queue && !queue.removed ? queue.spec : null;
    const [from, to] = [settingsOf(before ?? plainQueueSpec(spec.path)), settingsOf(spec)];
    const settings = [...new Set([...to.keys(), ...from.keys()])]
      .map((name) => ({ name, from: from.get(name) ?? null, to: to.get(name) ?? null }))
      .filter((setting) => setting.from !== setting.to);
    if (before && settings.length === 0) continue;
    changes.push({
      path: spec.path,
      change: before ? "CHANGED" : "ADDED",
      settings,
      applications: queue?.applications ?? 0,
    });
  }
  const kept = new Set(specs.map(({ path }) => path));
  for (const queue of queues.values()) {
    if (!queue.parent || queue.removed || kept.has(queue.path)) continue;
    changes.push({ path: queue.path, change: "REMOVED", settings: [], applications: queue.applications });
  }
  return changes;
}

/** Each as one line of text. What the file leaves out is missing. */
function settingsOf(spec: QueueSpec): Map<string, string> {
  return new Map(Object.entries(queueSettings(spec)).map(([name, value]) => [name, describeValue(value)]));
}

/** A mapping's keys are sorted, because their order means nothing. */
function describeValue(value: unknown): string {
  if (Array.isArray(value)) return JSON.stringify(value);
  if (typeof value !== "object" || value === null) return String(value);
  const entries = value instanceof Map ? [...value] : Object.entries(value);
  const pairs = entries.map(([key, inner]) => `${key}: ${describeValue(inner)}`);
  return `{${pairs.sort().join(", ")}}`;
}
