import { IndexSet } from "../collections/index-set.js";
import type { Outcome, Request } from "../messages.generated.js";
import { firstOfGang, gangOf, type LiveRequest } from "./applications.js";

/**
 * A job's request can want containers that it does not ask for yet, because it or its job waits for something, or is
 * held. They are
 * counted in `withheld` instead of `open`, so no allocator sees them: they reserve nothing, and their wait is not counted.
 */

/** A request's place in a pipeline. Each request has one if any that was sent with it names a dependency. */
export interface Stage {
  /** Until it is released, if it has `after` or `afterAny`. */
  blocked: boolean;
  /** With `afterEach`, the indexes that are neither released nor skipped. They are not yet wanted. */
  readonly unreleased: IndexSet | null;
  /** How many of its containers have yet to complete. Above zero at its end, it has not succeeded. */
  uncompleted: number;
  /** The same by index, if another request's `afterEach` names it. */
  readonly outstanding: IndexSet | null;
}

/** What a job that has not begun waits for. A schedule never begins: its requests are the pattern of its runs. */
export interface Deferral {
  /** The applications that its `after` and `afterAny` name, with how each ended, or null until then. */
  readonly upstream: Map<string, Outcome | null>;
  /** The wall time of its beginning, or of a schedule's next run. */
  untilAtMs: number | null;
  /** Its owner's when it was submitted. Each run of a schedule is admitted with them. */
  readonly groups: readonly string[];
  /** The id of a schedule's latest run. */
  lastRun: string | null;
}

export function isWithheld({ job, stage }: LiveRequest): boolean {
  return job !== null && (job.deferral !== null || job.heldBy !== null || stage?.blocked === true);
}

/** How many more containers it wants, whether or not it asks for them yet. */
export function wantedOf({ open, withheld }: LiveRequest): number {
  return open + withheld;
}

/** How many of its containers it does not ask for yet. */
export function unaskedOf({ withheld, stage }: LiveRequest): number {
  return withheld + (stage?.unreleased?.size ?? 0);
}

/** Whether nothing of a job's request, or of its gang, runs or is still to run. */
export function hasEnded(request: LiveRequest): boolean {
  if (request.job?.retrying.has(firstOfGang(request))) return false;
  return gangOf(request).every((member) => member.open + member.containers.size + unaskedOf(member) === 0);
}

/** Of a request with a stage that has ended. */
export function hasSucceeded(request: LiveRequest): boolean {
  return gangOf(request).every(({ stage }) => stage?.uncompleted === 0);
}

export function hasDependencies({ after, afterAny, afterEach }: Request): boolean {
  return after.length + afterAny.length + afterEach.length > 0;
}

/** The indexes that a request is to run. */
export function indexesOf({ count, indexes }: Request): IndexSet {
  return indexes === null ? IndexSet.range(0, count) : IndexSet.parse(indexes);
}
