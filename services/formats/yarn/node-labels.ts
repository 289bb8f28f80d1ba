/** Each of YARN's node labels becomes the pool of that name, and the nodes without one the default pool. */

import type { PoolShares, QueueSpec, Share } from "../../core/messages.generated.js";
import { defaultPool } from "../../core/queues/pools.js";
import { divide, type Percentages, type Portion, takeRootCapacities, userMaxOf, wholePartition } from "./division.js";
import type { Settings } from "./settings.js";
import { readList } from "./values.js";

const accessKey = "accessible-node-labels";
const defaultKey = "default-node-label-expression";

interface Labelled {
  readonly spec: QueueSpec;
  readonly parent: Labelled | null;
  readonly children: Labelled[];
  /** The labels that it may use, or "*". */
  readonly accessible: readonly string[];
  readonly pool: string;
  readonly pools: PoolShares[];
}

/** `queues` have their parents first, and the shares of the nodes without a label. */
export function withNodeLabels(
  settings: Settings,
  queues: readonly QueueSpec[],
): { queues: QueueSpec[]; labels: string[] } {
  const named = new Set(settings.take("root", accessKey, readList));
  const rootPool = settings.take("root", defaultKey, (value) => value.trim()) || defaultPool;
  const tree = new Map<string, Labelled>();
  for (const spec of queues) {
    const parent = tree.get(spec.path.slice(0, spec.path.lastIndexOf("."))) ?? null;
    const accessible = settings.take(spec.path, accessKey, readList) ?? parent?.accessible ?? ["*"];
    const inherited = parent?.pool ?? rootPool;
    const own = settings.take(spec.path, defaultKey, (value) => value.trim());
    const pool = (own ?? (mayUse(accessible, inherited) && inherited)) || defaultPool;
    if (pool !== defaultPool && !mayUse(accessible, pool)) {
      settings.fault(spec.path, defaultKey, `${pool} is not among the queue's ${accessKey}`);
    }
    const queue = { spec, parent, children: [], accessible, pool, pools: [] };
    tree.set(spec.path, queue);
    parent?.children.push(queue);
    for (const label of [...accessible, pool]) named.add(label);
  }
  for (const label of settings.matches(/\.accessible-node-labels\.([^.]+)\.(?:maximum-)?capacity$/)) named.add(label);
  const labels = [...named].filter((label) => label !== "*" && label !== defaultPool).sort();
  const top = [...tree.values()].filter(({ parent }) => parent === null);
  for (const label of labels) {
    takeRootCapacities(settings, prefixOf("root", label));
    divideLabel(settings, label, top, wholePartition);
  }
  return { queues: Array.from(tree.values(), toSpec), labels };
}

function divideLabel(settings: Settings, label: string, siblings: readonly Labelled[], parent: Percentages): void {
  const users = siblings.filter(({ accessible }) => mayUse(accessible, label));
  for (const { accessible, pools } of siblings) {
    // This max binds the queues below too.
    if (!mayUse(accessible, label)) pools.push({ pool: label, guarantee: percent(0), max: percent(0), userMax: null });
  }
  const prefixes = users.map(({ spec }) => prefixOf(spec.path, label));
  const refuse = (message: string): void => settings.fault(prefixes.at(-1) as string, "capacity", message);
  for (const [i, portion] of divide(settings, prefixes, parent, refuse).entries()) {
    const { spec, children, pools } = users[i] as Labelled;
    const userMax = children.length === 0 ? userMaxOf(settings, spec.path, portion) : null;
    pools.push({
      pool: label,
      guarantee: guaranteeOf(settings, prefixes[i] as string, portion),
      // Without an entry, the percentage for the unlabelled nodes would hold here too.
      max: portion.max ?? (spec.max && percent(100)),
      userMax: userMax ?? (spec.userMax && percent(100)),
    });
    divideLabel(settings, label, children, portion);
  }
}

/** A pool's entry has no weight, so a weight becomes the percentage that it comes to. */
function guaranteeOf(settings: Settings, prefix: string, { guarantee, percentOfParent }: Portion): Share {
  if (guarantee === null && percentOfParent === null) {
    settings.decline(prefix, "capacity", "a label's weight beside absolute sizes; the queue is guaranteed none of it");
  }
  return guarantee ?? percent(Math.floor((percentOfParent ?? 0) * 1e6) / 1e6);
}

function toSpec({ spec, parent, pool, pools }: Labelled): QueueSpec {
  const own = { ...spec, pool: pool === (parent?.pool ?? defaultPool) ? null : pool, pools };
  if (pool === defaultPool) return own;
  // Amounts hold in a queue's own pool, and these are meant for the unlabelled nodes.
  const amounts = (share: Share | null): Share | null => (share?.percent === null ? share : null);
  const moved = { guarantee: amounts(spec.guarantee), max: amounts(spec.max), userMax: amounts(spec.userMax) };
  return Object.values(moved).some(Boolean) ? { ...own, pools: [{ pool: defaultPool, ...moved }, ...pools] } : own;
}

function mayUse(accessible: readonly string[], label: string): boolean {
  return accessible.includes("*") || accessible.includes(label);
}

function prefixOf(path: string, label: string): string {
  return `${path}.${accessKey}.${label}`;
}

function percent(value: number): Share {
  return { percent: value, absolute: [] };
}
