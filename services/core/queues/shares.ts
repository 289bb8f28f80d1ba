/** Turns the queues' percentages, weights and absolute sizes into amounts of the cluster as it is now. */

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
import type { Queue } from "./tree.js";

export interface Shares {
  readonly guarantee: Amounts;
  readonly max: Amounts;
  readonly userMax: Amounts;
}

/** Of a queue that has left the tree. */
const noShares: Shares = { guarantee: empty, max: empty, userMax: empty };

export function sharesOf(state: State, queue: Queue): Shares {
  return allShares(state).get(queue) ?? noShares;
}

/** The same map until the cluster's size or the tree changes. It is worked out at the first read after that. */
export function allShares(state: State): ReadonlyMap<Queue, Shares> {
  if (state.shares === null) {
    const total = copyOf(state.total);
    const whole = { guarantee: total, max: total, userMax: total };
    const shares = new Map([[state.root, whole]]);
    divide(state.root, whole, resourceNames(total), shares);
    state.shares = shares;
  }
  return state.shares;
}

/** Use relative to the guarantee, in the dominant resource: 1 is exactly at it. Without a guarantee it is infinite. */
export function useOfGuarantee(state: State, queue: Queue): number {
  const { guarantee } = sharesOf(state, queue);
  const { cpuMilli, memoryMiB, gpuMilli, named } = guarantee;
  if (cpuMilli + memoryMiB + gpuMilli === 0 && !named?.size) return Infinity;
  return dominantShare(queue.used, guarantee);
}

function divide({ children }: Queue, parent: Shares, resources: readonly string[], into: Map<Queue, Shares>): void {
  for (const child of children) {
    const max = limitOf(child.spec.max, parent.max, resources);
    into.set(child, { guarantee: nothing(), max, userMax: limitOf(child.spec.userMax, max, resources) });
  }
  const own = (child: Queue): Shares => present(into.get(child), "a child's shares");
  const active = children.filter((child) => !child.removed);
  const weights = sum(active, (child) => (child.spec.guarantee === null ? child.spec.weight : 0));
  for (const resource of resources) {
    const whole = amountOf(parent.guarantee, resource);
    const asked = (child: Queue): number => guaranteed(child.spec.guarantee, parent.guarantee, resource);
    const promised = sum(active, asked);
    // Absolute guarantees can outgrow a cluster that has lost nodes. They then shrink together.
    const scale = promised > whole ? whole / promised : 1;
    const perWeight = weights > 0 ? Math.max(0, whole - promised) / weights : 0;
    for (const child of active) {
      const amount = child.spec.guarantee === null ? perWeight * child.spec.weight : asked(child) * scale;
      const { guarantee, max } = own(child);
      setAmount(guarantee, resource, Math.min(amount, amountOf(max, resource)));
    }
  }
  for (const child of children) divide(child, own(child), resources, into);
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
