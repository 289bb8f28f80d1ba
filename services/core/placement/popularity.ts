import type { Request } from "../messages.generated.js";

/**
 * Which shapes of request are common. It is part of the state, so that every allocator has the same answer at the same
 * revision, whether it read the whole log or started from a snapshot.
 *
 * Its constants are not part of the log's format, and may change: it only guides where allocators propose to place
 * work. No event depends on it to be applied or checked, and no answer about the past shows it.
 */
export interface Popularity {
  /** Guaranteed containers asked for, by shape. Older demand weighs less. */
  readonly tally: Map<string, WeighedShape>;
  /** How many times demand has been counted. */
  asks: number;
  /** The value of `asks` at which `common` is next compared with the tally. */
  reviewAt: number;
  /** The heaviest of the tally as it stood at a review, heaviest first, with weights that add up to 1. */
  common: readonly Readonly<WeighedShape>[];
  /** Rises with each new `common`. That costs the allocators a look at every node, so it is rare. */
  version: number;
}

export interface WeighedShape {
  readonly cpuMilli: number;
  readonly memoryMiB: number;
  readonly gpuMilli: number;
  readonly where: string | null;
  weight: number;
}

export const mostTallied = 1_024;
export const mostCommon = 256;
/** One huge array job must not drown all else. */
const heaviestAsk = 100;
/** Reviews come at 1, 2, 4, … asks, and then this far apart. */
const asksPerReview = 1_024;
/** What is left of a weight after that many asks: a half-life of about 7,000. */
const keptPerReview = 0.9;
/** The part of the demand that must have moved to other shapes for a new `common`. */
const leastDrift = 0.05;

export function createPopularity(): Popularity {
  return { tally: new Map(), asks: 0, reviewAt: 1, common: [], version: 0 };
}

export function countDemand(popularity: Popularity, { size, where, execution }: Request, containers: number): void {
  if (containers <= 0 || execution === "OPPORTUNISTIC") return;
  const { tally } = popularity;
  const key = keyOf(size, where);
  let shape = tally.get(key);
  if (shape === undefined) {
    if (tally.size >= mostTallied) for (const [light] of byWeight(tally).slice(mostTallied / 2)) tally.delete(light);
    shape = { cpuMilli: size.cpuMilli, memoryMiB: size.memoryMiB, gpuMilli: size.gpuMilli, where, weight: 0 };
    tally.set(key, shape);
  }
  shape.weight += Math.min(containers, heaviestAsk);
  if (++popularity.asks >= popularity.reviewAt) review(popularity);
}

function review(popularity: Popularity): void {
  const { tally, asks } = popularity;
  popularity.reviewAt = asks + Math.min(asks, asksPerReview);
  const heaviest = byWeight(tally).slice(0, mostCommon);
  const total = heaviest.reduce((sum, [, { weight }]) => sum + weight, 0);
  const before = new Map(popularity.common.map((shape) => [keyOf(shape, shape.where), shape.weight]));
  const unmoved = heaviest.reduce((sum, [key, { weight }]) => sum + Math.min(weight / total, before.get(key) ?? 0), 0);
  if (1 - unmoved >= leastDrift) {
    popularity.common = heaviest.map(([, shape]) => ({ ...shape, weight: shape.weight / total }));
    popularity.version++;
  }
  if (asks > asksPerReview) for (const shape of tally.values()) shape.weight *= keptPerReview;
}

function byWeight(tally: Popularity["tally"]): [string, WeighedShape][] {
  return [...tally].sort(([, a], [, b]) => b.weight - a.weight);
}

function keyOf(size: Pick<WeighedShape, "cpuMilli" | "memoryMiB" | "gpuMilli">, where: string | null): string {
  return `${size.cpuMilli} ${size.memoryMiB} ${size.gpuMilli} ${where ?? ""}`;
}
