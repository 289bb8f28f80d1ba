import { type Amounts, amountOf, copyOf, dominantShare, nothing, resourceNames, setAmount } from "../amounts.js";
import type { Share } from "../messages.generated.js";
import type { Queue } from "../queues.js";
import type { State } from "../state.js";

/** Turns the queues' percentages, weights and absolute sizes into amounts of the cluster as it is now. */
export function refreshShares(state: State): void {
  if (!state.sharesStale) return;
  state.sharesStale = false;
  const total = copyOf(state.total);
  Object.assign(state.root, { guarantee: total, max: total, userMax: total });
  divide(state.root, resourceNames(total));
}

/** Use relative to the guarantee, in the dominant resource: 1 is exactly at it. Without a guarantee it is infinite. */
export function useOfGuarantee(queue: Queue): number {
  const { cpuMilli, memoryMiB, gpuMilli, named } = queue.guarantee;
  if (cpuMilli + memoryMiB + gpuMilli === 0 && !named?.size) return Infinity;
  return dominantShare(queue.used, queue.guarantee);
}

function divide(parent: Queue, resources: readonly string[]): void {
  for (const child of parent.children) {
    child.max = limitOf(child.spec.max, parent.max, resources);
    child.userMax = limitOf(child.spec.userMax, child.max, resources);
    child.guarantee = nothing();
  }
  const active = parent.children.filter((child) => !child.removed);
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
      setAmount(child.guarantee, resource, Math.min(amount, amountOf(child.max, resource)));
    }
  }
  for (const child of parent.children) divide(child, resources);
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
