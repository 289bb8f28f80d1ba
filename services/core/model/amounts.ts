import type { Resources } from "../messages.generated.js";

/** An amount of each resource, to count with. Whole numbers, except in a queue's guarantee and limits. */
export interface Amounts {
  cpuMilli: number;
  memoryMiB: number;
  gpuMilli: number;
  /** Null for none, which spares nearly every container a map. No entry is zero. */
  named: Map<string, number> | null;
}

export const milliPerDevice = 1000;

/** Shares are computed in floating point, so 70% of 100 must still admit 70. */
export const tolerance = 1e-9;

export function nothing(): Amounts {
  return { cpuMilli: 0, memoryMiB: 0, gpuMilli: 0, named: null };
}

/** To compare with, and never to add to. */
export const empty: Amounts = nothing();

export function amountsOf({ cpuMilli, memoryMiB, gpuMilli, named }: Resources): Amounts {
  const amounts: Amounts = { cpuMilli, memoryMiB, gpuMilli, named: null };
  for (const { name, amount } of named) setAmount(amounts, name, amount);
  return amounts;
}

export function copyOf({ cpuMilli, memoryMiB, gpuMilli, named }: Amounts): Amounts {
  return { cpuMilli, memoryMiB, gpuMilli, named: named && new Map(named) };
}

export function add(into: Amounts, amounts: Amounts, times: number): void {
  into.cpuMilli += times * amounts.cpuMilli;
  into.memoryMiB += times * amounts.memoryMiB;
  into.gpuMilli += times * amounts.gpuMilli;
  if (amounts.named === null) return;
  for (const [name, amount] of amounts.named) setAmount(into, name, amountOf(into, name) + times * amount);
}

export function sumOf(parts: Iterable<Amounts>): Amounts {
  const sum = nothing();
  for (const part of parts) add(sum, part, 1);
  return sum;
}

/** The first resource in which `size` does not fit beside `used`, or null if it fits. */
export function lacking(capacity: Amounts, used: Amounts, size: Amounts): string | null {
  const slack = 1 + Number.EPSILON * 16;
  if (size.gpuMilli > 0 && used.gpuMilli + size.gpuMilli > capacity.gpuMilli * slack) return "gpu";
  if (size.cpuMilli > 0 && used.cpuMilli + size.cpuMilli > capacity.cpuMilli * slack) return "cpu";
  if (size.memoryMiB > 0 && used.memoryMiB + size.memoryMiB > capacity.memoryMiB * slack) return "memory";
  if (size.named === null) return null;
  for (const [name, amount] of size.named) {
    if (amountOf(used, name) + amount > amountOf(capacity, name) * slack) return name;
  }
  return null;
}

/** The largest part of `whole` that `used` takes in any resource. Infinite if it uses one that `whole` lacks. */
export function dominantShare(used: Amounts, whole: Amounts): number {
  let share = used.cpuMilli > 0 ? used.cpuMilli / whole.cpuMilli : 0;
  if (used.memoryMiB > 0) share = Math.max(share, used.memoryMiB / whole.memoryMiB);
  if (used.gpuMilli > 0) share = Math.max(share, used.gpuMilli / whole.gpuMilli);
  if (used.named === null) return share;
  for (const [name, amount] of used.named) share = Math.max(share, amount / amountOf(whole, name));
  return share;
}

export function resourceNames(amounts: Amounts): string[] {
  return ["cpu", "memory", "gpu", ...(amounts.named?.keys() ?? [])];
}

/** Those of which there is any. */
export function resourcesIn(amounts: Amounts): string[] {
  return resourceNames(amounts).filter((resource) => amountOf(amounts, resource) > 0);
}

export function amountOf(amounts: Amounts, resource: string): number {
  if (resource === "cpu") return amounts.cpuMilli;
  if (resource === "memory") return amounts.memoryMiB;
  if (resource === "gpu") return amounts.gpuMilli;
  return amounts.named?.get(resource) ?? 0;
}

export function setAmount(amounts: Amounts, resource: string, amount: number): void {
  if (resource === "cpu") amounts.cpuMilli = amount;
  else if (resource === "memory") amounts.memoryMiB = amount;
  else if (resource === "gpu") amounts.gpuMilli = amount;
  else if (amount === 0) amounts.named?.delete(resource);
  else amounts.named = (amounts.named ?? new Map<string, number>()).set(resource, amount);
}
