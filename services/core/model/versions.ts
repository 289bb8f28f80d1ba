import { IndexSet } from "../collections/index-set.js";
import type { LiveRequest } from "./applications.js";
import type { Container } from "./containers.js";
import { wantedOf } from "./withholding.js";

/**
 * Each version of a service is a request of its own, such as `web` and `web@2`, so it has its own size, placement and
 * retries. A roll hands the indexes to the current version one at a time. Until an index is handed over, the version
 * that has it keeps it running.
 */
export interface Version {
  /** The service's id in the job file. */
  readonly name: string;
  /** Whether another version is the current one. */
  readonly superseded: boolean;
  /** Of the current version, until it has every index. */
  roll: Roll | null;
}

export interface Roll {
  /** The index whose new copy is on trial. */
  readonly index: number | null;
  /** Why the roll has stopped. */
  readonly failure: string | null;
}

/** The request's id in the job file. */
export function declaredIdOf({ version, spec }: LiveRequest): string {
  return version?.name ?? spec.id;
}

export function isCurrent({ version }: LiveRequest): boolean {
  return version?.superseded !== true;
}

/** Of one service, oldest first. */
export function versionsOf(request: LiveRequest): LiveRequest[] {
  const name = declaredIdOf(request);
  return request.job?.requests.filter((other) => declaredIdOf(other) === name) ?? [request];
}

/** One more than the highest index that it has been granted or wants. */
export function countOf(request: LiveRequest): number {
  return request.nextIndex + wantedOf(request) - (request.reopened?.size ?? 0);
}

/** The indexes that it has yet to be granted, without those that back off before a retry. */
export function ungrantedIndexes(request: LiveRequest): IndexSet {
  const indexes = IndexSet.range(request.nextIndex, countOf(request));
  for (const more of [request.reopened, request.stage?.unreleased]) if (more) indexes.addAll(more);
  return indexes;
}

/** The indexes that run, or are still to run. */
export function unfinishedIndexes(request: LiveRequest): IndexSet {
  const indexes = ungrantedIndexes(request);
  for (const { index, dismissed } of request.containers) if (!dismissed) indexes.add(index);
  for (const index of request.runs?.retries.keys() ?? []) indexes.add(index);
  for (const { index } of request.runs?.undecided.values() ?? []) indexes.add(index);
  return indexes;
}

/** A copy without a health check counts as healthy once it has started. */
export function isHealthy({ launch, stopping, startedAtMs, healthySinceMs }: Container): boolean {
  return stopping === null && (launch?.health ? healthySinceMs : startedAtMs) !== null;
}

/** Its node is draining, and another copy has been asked for in its place. */
export function isMoving({ dismissed, stopping }: Container): boolean {
  return dismissed && stopping === null;
}
