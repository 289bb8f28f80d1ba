import type { EndReason } from "../messages.generated.js";
import type { LiveRequest } from "./applications.js";

/**
 * A job runs again what ends early. The members of a gang run again together, so the `Gang` keeps the count and the
 * next run. In any other request each index runs by itself, and `IndexRuns` keeps them. These functions read either.
 */

export interface IndexRuns {
  /** By container, the ends that await the committer's decision whether to run again. */
  readonly undecided: Map<number, EndedRun>;
  /** By index, when it is to be asked for again. */
  readonly retries: Map<number, number>;
  /** By index, for those that have ended and run again. */
  readonly tries: Map<number, Tries>;
}

/** What the decision on a retry needs to know of a job's container that has ended. */
export interface EndedRun {
  readonly container: number;
  /** The request's id. */
  readonly request: string;
  readonly index: number;
  /** The node's name. */
  readonly node: string;
  readonly reason: EndReason;
  readonly exitCode: number | null;
  readonly message: string;
  readonly retriable: boolean;
  /** From its start, or from its grant if it never started. */
  readonly ranMs: number;
}

export interface Tries {
  /** How many runs have ended. */
  readonly runs: number;
  readonly failures: number;
  /** Quick ends in a row, for the back-off. */
  readonly streak: number;
  /** How many ended as NODE_LOST. */
  readonly losses: number;
  /** The names of the nodes where the latest failed or were lost, oldest first. */
  readonly failedOn: readonly string[];
}

export const noTries: Tries = { runs: 0, failures: 0, streak: 0, losses: 0, failedOn: [] };
const noEnds: ReadonlyMap<number, EndedRun> = new Map();

export function triesOf({ gang, runs }: LiveRequest, index: number): Tries {
  return gang?.tries ?? runs?.tries.get(index) ?? noTries;
}

/** By container, oldest first. */
export function undecidedEndsOf({ gang, runs }: LiveRequest): ReadonlyMap<number, EndedRun> {
  return (gang ?? runs)?.undecided ?? noEnds;
}

export function hasRetryAhead({ gang, runs }: LiveRequest, index: number): boolean {
  return gang === null ? (runs?.retries.has(index) ?? false) : gang.retryDueMs !== null;
}

/** When the back-off of its next retry is over, or Infinity. */
export function nextRetryMs({ gang, runs }: LiveRequest): number {
  let earliestMs = gang?.retryDueMs ?? Infinity;
  for (const dueMs of runs?.retries.values() ?? []) earliestMs = Math.min(earliestMs, dueMs);
  return earliestMs;
}

/** Whether the process brought it about, and not the cluster or a user. */
export function isOwnEnd(reason: EndReason): boolean {
  return reason === "COMPLETED" || reason === "FAILED" || reason === "OUT_OF_MEMORY";
}
