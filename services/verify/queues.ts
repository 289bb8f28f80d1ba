/** The verifier's own reading of the queue file: what each queue is guaranteed, and may hold, in a pool. */

import type { QueueSpec, Share } from "../core/messages.generated.js";
import type { Account, Application, Model, Pool, Tally } from "./model.js";

type ShareKey = "guarantee" | "max" | "userMax";

export function accountsOf(pool: Pool, { queue, user }: Application): Account[] {
  const accounts: Account[] = [];
  const paths = queue.split(".").map((_, depth, names) => names.slice(0, depth + 1).join("."));
  for (let depth = paths.length - 1; depth > 0; depth--) {
    const path = paths[depth] as string;
    for (const limit of ["max", "userMax"] as const) {
      const key = limit === "max" ? path : `${path} ${user}`;
      const account = pool.accounts.get(key) ?? {
        path,
        lineage: paths.slice(1, depth + 1),
        limit,
        used: new Map(),
        ahead: new Map(),
      };
      pool.accounts.set(key, account);
      accounts.push(account);
    }
  }
  return accounts;
}

/** The most of a resource that the account may hold, or null if its own queue sets no such limit in the pool. */
export function limitOf(model: Model, pool: Pool, { path, lineage, limit }: Account, resource: string): number | null {
  const share = shareIn(model, pool, path, limit);
  if (share === null) return null;
  const max = maxOf(model, pool, lineage, resource);
  return limit === "max" ? max : partOf(share, max, resource);
}

/** Of the last queue in the lineage. */
export function guaranteeOf(model: Model, pool: Pool, lineage: readonly string[], resource: string): number {
  let whole: Tally<string> = pool.size;
  for (const [depth, path] of lineage.entries()) {
    const parent = whole;
    const most = (name: string): number => maxOf(model, pool, lineage.slice(0, depth + 1), name);
    whole = new Map(
      [...parent.keys()].map((name) => [name, Math.min(most(name), partOfParent(model, pool, path, parent, name))]),
    );
  }
  return whole.get(resource) ?? 0;
}

/** Siblings with a guarantee come first, and shrink together if they must. The others split the rest by weight. */
function partOfParent(model: Model, pool: Pool, path: string, parent: Tally<string>, resource: string): number {
  const queue = model.queues.get(path);
  if (!queue?.siblings) return 0;
  const whole = parent.get(resource) ?? 0;
  const askedBy = ({ percent, absolute }: Share): number => {
    if (percent !== null) return (whole * percent) / 100;
    const fractions = absolute.map(({ name, amount }) =>
      parent.get(name) ? amount / (parent.get(name) as number) : 0,
    );
    return absolute.find(({ name }) => name === resource)?.amount ?? whole * Math.min(1, Math.max(0, ...fractions));
  };
  let [promised, weights] = [0, 0];
  for (const sibling of queue.siblings) {
    const share = shareIn(model, pool, sibling, "guarantee");
    if (share === null) weights += model.queues.get(sibling)?.spec.weight ?? 0;
    else promised += askedBy(share);
  }
  const own = shareIn(model, pool, path, "guarantee");
  if (own === null) return weights > 0 ? (Math.max(0, whole - promised) * queue.spec.weight) / weights : 0;
  return promised > whole ? (askedBy(own) * whole) / promised : askedBy(own);
}

export function isPreemptible(model: Model, path: string): boolean {
  return model.queues.get(path)?.preemptible ?? true;
}

function maxOf(model: Model, pool: Pool, lineage: readonly string[], resource: string): number {
  let max = pool.size.get(resource) ?? 0;
  for (const path of lineage) max = partOf(shareIn(model, pool, path, "max"), max, resource);
  return max;
}

function partOf(share: Share | null, whole: number, resource: string): number {
  if (share === null) return whole;
  if (share.percent !== null) return (whole * share.percent) / 100;
  return Math.min(whole, share.absolute.find(({ name }) => name === resource)?.amount ?? whole);
}

/** Amounts hold only in the queue's own pool. Elsewhere they guarantee nothing, and limit nothing. */
function shareIn(model: Model, pool: Pool, path: string, key: ShareKey): Share | null {
  const queue = model.queues.get(path);
  if (queue === undefined) return null;
  const share = queue.spec.pools.find((entry) => entry.pool === pool.name)?.[key];
  if (share) return share;
  if (queue.spec[key]?.percent !== null || queue.pool === pool.name) return queue.spec[key];
  return key === "guarantee" ? { percent: 0, absolute: [] } : null;
}

export function applyQueues(model: Model, specs: readonly QueueSpec[]): void {
  for (const queue of model.queues.values()) queue.siblings = null;
  const children = new Map<string, string[]>();
  for (const spec of specs) {
    const parentPath = spec.path.slice(0, spec.path.lastIndexOf("."));
    const parent = model.queues.get(parentPath);
    const siblings = children.get(parentPath) ?? [];
    children.set(parentPath, siblings);
    siblings.push(spec.path);
    const preemptible = spec.preemptible ?? parent?.preemptible ?? true;
    model.queues.set(spec.path, { spec, pool: spec.pool ?? parent?.pool ?? "default", preemptible, siblings });
  }
}
