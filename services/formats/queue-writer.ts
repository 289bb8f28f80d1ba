import { Document, isScalar, visit } from "yaml";
import { present } from "../core/errors.js";
import type { QueueSpec, Share } from "../core/messages.generated.js";
import type { ShareSettings } from "../core/queues/pool-settings.js";
import { formatDuration, formatMemory } from "./units.js";

const builtIn = ["cpu", "memory", "gpu"];

interface Entry {
  [key: string]: unknown;
  queues?: Entry[];
}

/** The queue file that `readQueueFile` turns back into these queues. Settings at their default are left out. */
export function formatQueueFile(specs: readonly QueueSpec[]): string {
  const root: Entry = { queues: [] };
  const entries = new Map([["root", root]]);
  for (const spec of specs) {
    const dot = spec.path.lastIndexOf(".");
    const parent = present(entries.get(spec.path.slice(0, dot)), `the parent of ${spec.path}`);
    const entry = { name: spec.path.slice(dot + 1), ...queueSettings(spec) };
    entries.set(spec.path, entry);
    parent.queues ??= [];
    parent.queues.push(entry);
  }
  const document = new Document(root, { aliasDuplicateObjects: false });
  visit(document, {
    Collection(key, collection, parents) {
      const pair = parents.at(-1);
      if (key === "value" && pair && "key" in pair && isScalar(pair.key)) collection.flow = pair.key.value !== "queues";
    },
  });
  return document.toString({ flowCollectionPadding: false, lineWidth: 120 });
}

/** By their keys in the queue file, with the values that it would have. Those at their default are left out. */
export function queueSettings(spec: QueueSpec): Record<string, unknown> {
  const duration = (ms: number | null): string | null => (ms === null ? null : formatDuration(ms));
  const { guarantee, ...limits } = shareValues(spec);
  return withoutNulls({
    guarantee,
    weight: spec.guarantee || spec.weight === 1 ? null : spec.weight,
    ...limits,
    pool: spec.pool,
    pools:
      spec.pools.length === 0 ? null : new Map(spec.pools.map((own) => [own.pool, withoutNulls(shareValues(own))])),
    order: spec.order?.toLowerCase() ?? null,
    halfLife: duration(spec.halfLifeMs),
    maxPriority: spec.maxPriority,
    strategy: spec.strategy,
    preemptible: spec.preemptible,
    maxTimeLimit: duration(spec.maxTimeLimitMs),
    defaultTimeLimit: duration(spec.defaultTimeLimitMs),
    maxKillGrace: duration(spec.maxKillGraceMs),
    submit: spec.submit,
  });
}

function shareValues({ guarantee, max, userMax }: ShareSettings): Record<keyof ShareSettings, unknown> {
  return {
    guarantee: guarantee && shareValue(guarantee),
    max: max && shareValue(max),
    userMax: userMax && shareValue(userMax),
  };
}

function withoutNulls(settings: Record<string, unknown>): Record<string, unknown> {
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== null));
}

function shareValue(share: Share): unknown {
  if (share.percent !== null) return `${share.percent}%`;
  const amounts = new Map<string, unknown>();
  const named = new Map<string, number>();
  for (const { name, amount } of share.absolute.toSorted((a, b) => builtIn.indexOf(a.name) - builtIn.indexOf(b.name))) {
    if (name === "memory") amounts.set(name, formatMemory(amount));
    else if (name === "cpu" || name === "gpu") amounts.set(name, amount / 1000);
    else named.set(name, amount);
  }
  return named.size > 0 ? amounts.set("resources", named) : amounts;
}
