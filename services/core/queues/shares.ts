/** Turns the queues' percentages, weights and absolute sizes into amounts of each pool as it is now. */

import { present } from "../errors.js";
import type { Share } from "../messages.generated.js";
import {
  type Amounts,
  amountOf,
  copyOf,
  dominantShare,
  empty,
  nothing,
  resourceNames,
  setAmount,
} from "../model/amounts.js";
import type { State } from "../model/state.js";
import type { QueueAccount } from "./accounts.js";
import { type ShareSettings, settingsInPool } from "./pool-settings.js";
import type { Pool } from "./pools.js";
import type { Queue } from "./tree.js";

export interface Shares {
  readonly guarantee: Amounts;
  readonly max: Amounts;
  readonly userMax: Amounts;
}

export type SharesByPool = Map<Pool, ReadonlyMap<Queue, Shares>>;

/** Of a queue that has left the tree, and of all queues in a pool without nodes. */
const noShares: Shares = { guarantee: empty, max: empty, userMax: empty };

/** A pool's shares are worked out at the first read after a change. */
export function sharesOf(state: State, { queue, pool }: Pick<QueueAccount, "queue" | "pool">): Shares {
  if (pool.nodes.size === 0) return noShares;
  let shares = state.shares?.get(pool);
  if (shares === undefined) {
    const total = copyOf(pool.total);
    const whole = { guarantee: total, max: total, userMax: total };
    const divided = new Map([[state.root, whole]]);
    divide(state.root, pool.name, resourceNames(total), divided);
    allShares(state).set(pool, divided);
    shares = divided;
  }
  return shares.get(queue) ?? noShares;
}

/** The same map until a pool's size or the tree changes. */
export function allShares(state: State): SharesByPool {
  state.shares ??= new Map();
  return state.shares;
}

/** Use relative to the guarantee, in the dominant resource: 1 is exactly at it. Without a guarantee it is infinite. */
export function useOfGuarantee(state: State, account: QueueAccount, used: Amounts = account.used): number {
  const { guarantee } = sharesOf(state, account);
  const { cpuMilli, memoryMiB, gpuMilli, named } = guarantee;
  if (cpuMilli + memoryMiB + gpuMilli === 0 && !named?.size) return Infinity;
  return dominantShare(used, guarantee);
}

function divide(queue: Queue, pool: string, resources: readonly string[], into: Map<Queue, Shares>): void {
  const { children } = queue;
  const own = (of: Queue): Shares => present(into.get(of), "a queue's shares");
  const settings = (child: Queue): ShareSettings => settingsInPool(child, pool);
  const parent = own(queue);
  for (const child of children) {
    const max = limitOf(settings(child).max, parent.max, resources);
    into.set(child, { guarantee: nothing(), max, userMax: limitOf(settings(child).userMax, max, resources) });
  }
  const active = children.filter((child) => !child.removed);
  const weights = sum(active, (child) => (settings(child).guarantee === null ? child.spec.weight : 0));
  for (const resource of resources) {
    const whole = amountOf(parent.guarantee, resource);
    const asked = (child: Queue): number => guaranteed(settings(child).guarantee, parent.guarantee, resource);
    const promised = sum(active, asked);
    // Absolute guarantees can outgrow a pool that has lost nodes. They then shrink together.
    const scale = promised > whole ? whole / promised : 1;
    const perWeight = weights > 0 ? Math.max(0, whole - promised) / weights : 0;
    for (const child of active) {
      const amount = settings(child).guarantee === null ? perWeight * child.spec.weight : asked(child) * scale;
      const { guarantee, max } = own(child);
      setAmount(guarantee, resource, Math.min(amount, amountOf(max, resource)));
    }
  }
  for (const child of children) divide(child, pool, resources, into);
}

/** A resource that an absolute guarantee leaves out is guaranteed in the proportion of the largest that it names. */
function guaranteed(share: Share | null, parent: Amounts, resource: string): number {
  if (share === null) return 0;
  const whole = amountOf(parent, resource);
  if (share.percent !== null) return (whole * share.percent) / 100;
  const named = share.absolute.find(({ name }) => name === resource);
  if (named !== undefined) return named.amount;
  const parts = share.absolute.map(({ name, amount }) => amountOf(parent, name) && amount / amountOf(parent, name));
  return whole * Math.min(1, Math.max(0, ...parts));
}

/** A resource that an absolute limit leaves out is limited only by the parent. */
function limitOf(share: Share | null, parent: Amounts, resources: readonly string[]): Amounts {
  if (share === null) return parent;
  const limit = nothing();
  for (const resource of resources) {
    const whole = amountOf(parent, resource);
    const named = share.absolute.find(({ name }) => name === resource)?.amount ?? whole;
    setAmount(limit, resource, share.percent === null ? Math.min(named, whole) : (whole * share.percent) / 100);
  }
  return limit;
}

function sum(queues: readonly Queue[], amount: (queue: Queue) => number): number {
  return queues.reduce((total, queue) => total + amount(queue), 0);
}
