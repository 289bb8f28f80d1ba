/** The verifier's own reading of the queue file: what each queue may hold in a pool. */

import type { QueueSpec, Share } from "../core/messages.generated.js";
import type { Account, Application, Model, Pool } from "./model.js";

type ShareKey = "guarantee" | "max" | "userMax";

export function accountsOf(pool: Pool, { queue, user }: Application): Account[] {
  const accounts: Account[] = [];
  const paths = queue.split(".").map((_, depth, names) => names.slice(0, depth + 1).join("."));
  for (let depth = paths.length - 1; depth > 0; depth--) {
    const path = paths[depth] as string;
    for (const limit of ["max", "userMax"] as const) {
      const key = limit === "max" ? path : `${path} ${user}`;
      const account = pool.accounts.get(key) ?? { path, lineage: paths.slice(1, depth + 1), limit, used: new Map() };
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
  for (const spec of specs) {
    const parent = model.queues.get(spec.path.slice(0, spec.path.lastIndexOf(".")));
    model.queues.set(spec.path, { spec, pool: spec.pool ?? parent?.pool ?? "default" });
  }
}
