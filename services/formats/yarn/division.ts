/** How YARN's capacities divide one partition: the nodes without a label, or those of one label. */

import type { Share } from "../../core/messages.generated.js";
import type { Settings } from "./settings.js";
import { type Capacity, readCapacity, readDecimal } from "./values.js";

/** In percent of the whole partition; null where an absolute size makes that depend on the cluster. */
export interface Percentages {
  readonly guaranteedPercent: number | null;
  readonly maxPercent: number | null;
}

export interface Portion extends Percentages {
  readonly capacity: Capacity;
  readonly percentOfParent: number | null;
  /** Null for a weight. */
  readonly guarantee: Share | null;
  readonly max: Share | null;
}

export const wholePartition: Percentages = { guaranteedPercent: 100, maxPercent: 100 };

/** YARN lets sibling percentages miss 100 by this much. */
const slackPercent = 0.05;

/** A portion for each of the siblings. `prefixes` are their paths, followed by the label's part of the key if there is one. */
export function divide(
  settings: Settings,
  prefixes: readonly string[],
  parent: Percentages,
  refuse: (message: string) => void,
): Portion[] {
  const capacities = prefixes.map((prefix) => capacityOf(settings, prefix));
  const total = sum(capacities.map((capacity) => (capacity.type === "Percent" ? capacity.percent : 0)));
  const weights = sum(capacities.map((capacity) => (capacity.type === "Weight" ? capacity.weight : 0)));
  const hasAbsolute = capacities.some(({ type }) => type === "Absolute");
  if (total > 100 + slackPercent) refuse(`the capacities of these queues add up to ${tidy(total)}%`);
  return capacities.map((written, i) => {
    let capacity = written;
    let percentOfParent: number | null = null;
    if (written.type === "Percent") {
      percentOfParent = total > 100 + 1e-9 ? Math.floor((written.percent / total) * 1e8) / 1e6 : written.percent;
      capacity = { ...written, percent: percentOfParent };
    } else if (written.type === "Weight" && !hasAbsolute) {
      percentOfParent = (Math.max(0, 100 - total) * written.weight) / weights;
    }
    const max = maxOf(settings, prefixes[i] as string);
    return {
      capacity,
      percentOfParent,
      guarantee: toShare(capacity),
      max,
      guaranteedPercent: partOf(parent.guaranteedPercent, percentOfParent),
      maxPercent: partOf(parent.maxPercent, max ? max.percent : 100),
    };
  });
}

/** Root's own capacities can say nothing else. */
export function takeRootCapacities(settings: Settings, prefix: string): void {
  for (const name of ["capacity", "maximum-capacity"]) {
    if (settings.take(prefix, name, (value) => Number(value)) !== 100) {
      settings.decline(prefix, name, "root is always the whole cluster");
    }
  }
}

/** YARN caps a user at a multiple of the guarantee; a userMax is a part of the max. */
export function userMaxOf(settings: Settings, path: string, portion: Portion): Share | null {
  const { guarantee, guaranteedPercent, maxPercent } = portion;
  const factor = settings.take(path, "user-limit-factor", readDecimal);
  if (factor === null || factor < 0 || guaranteedPercent === 0) return null;
  if (guarantee?.percent === null) {
    const absolute = guarantee.absolute.map(({ name, amount }) => ({ name, amount: Math.floor(amount * factor) }));
    return { percent: null, absolute };
  }
  if (guaranteedPercent === null || !maxPercent) {
    settings.decline(path, "user-limit-factor", "with absolute sizes, it depends on the cluster's size");
    return null;
  }
  const percent = Math.ceil(tidy((guaranteedPercent * factor * 10_000) / maxPercent)) / 100;
  return percent >= 100 ? null : { percent, absolute: [] };
}

function capacityOf(settings: Settings, prefix: string): Capacity {
  const capacity = settings.take(prefix, "capacity", readCapacity) ?? { type: "Percent", percent: 0 };
  if (capacity.type !== "Mixed") return capacity;
  settings.decline(prefix, "capacity", "a share treats all resources alike; the queue has weight 1 instead");
  return { type: "Weight", weight: 1 };
}

function maxOf(settings: Settings, prefix: string): Share | null {
  const max = settings.take(prefix, "maximum-capacity", (value) => (Number(value) === -1 ? null : readCapacity(value)));
  const share = max && toShare(max);
  if (max && !share) settings.decline(prefix, "maximum-capacity", "a max is one percentage, or absolute");
  return share?.percent === 100 ? null : share;
}

function toShare(capacity: Capacity): Share | null {
  if (capacity.type === "Percent") return { percent: capacity.percent, absolute: [] };
  return capacity.type === "Absolute" ? { percent: null, absolute: capacity.amounts } : null;
}

function partOf(whole: number | null, percent: number | null): number | null {
  return whole === null || percent === null ? null : tidy((whole * percent) / 100);
}

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** Without the noise of binary fractions. */
function tidy(value: number): number {
  return Number(value.toPrecision(12));
}
