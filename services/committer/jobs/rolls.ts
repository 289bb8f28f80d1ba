import { IndexSet } from "../../core/collections/index-set.js";
import { limits } from "../../core/limits.js";
import type { EndReason, Event, IndexesDropped } from "../../core/messages.generated.js";
import { type LiveRequest, preemptionsFor } from "../../core/model/applications.js";
import type { Container } from "../../core/model/containers.js";
import { type EndedRun, isOwnEnd } from "../../core/model/runs.js";
import {
  isHealthy,
  isMoving,
  type Roll,
  unfinishedIndexes,
  ungrantedIndexes,
  versionsOf,
} from "../../core/model/versions.js";
import { indexesOf } from "../../core/model/withholding.js";
import { clip } from "../decide/context.js";
import { describeEnd } from "./retries.js";

/**
 * Replaces a service's copies one at a time, for a new version or because their nodes are draining. The new copy starts
 * beside the old one, which is stopped only when the new one has proved itself. Where a roll finds no room for both,
 * the old copy makes way while others serve, and comes back if the new one fails.
 */

/** A copy has proved itself when it has been healthy this long, or for one interval of its check if that is shorter. */
const trialMs = 10_000;
/** After a new copy has waited this long for room, the old one makes way. */
const makeWayAfterMs = 5_000;
/** If it has made way in vain for this long, it comes back. */
const giveBackAfterMs = 600_000;
/** The causes of a wait that the end of the old copy can remove. */
const crowded: ReadonlySet<string> = new Set(["NO_ROOM", "CONSTRAINT", "LIMIT"]);

/** The events of the next step, or else when to look again if nothing changes meanwhile. */
export type Step = Event[] | number;

export function nextStep(request: LiveRequest, clockMs: number): Step {
  const { version } = request;
  const roll = version?.roll?.failure === null ? rollStep(request, version.roll, clockMs) : Infinity;
  if (typeof roll !== "number") return roll;
  const move = moveStep(request, clockMs);
  if (typeof move !== "number") return move;
  return isObsolete(request) ? [forget(request)] : Math.min(roll, move);
}

/** A version is bad if any of its copies ends by itself while it is rolled out. */
export function stopRollAfter(request: LiveRequest, run: EndedRun): Event[] {
  return request.version?.roll?.failure === null && isOwnEnd(run.reason) ? stopRoll(request, describeEnd(run)) : [];
}

/** Gives up the copy on trial, and gives its index back. It stays if no other version ever had that index. */
export function withdrawTrial(request: LiveRequest, message: string): Event[] {
  const index = request.version?.roll?.index ?? null;
  if (index === null) return [];
  const dropped = drop(request, only(index), "RELEASED", message);
  if (isCovered(request, index)) return dropped;
  const fallback = fallbackOf(request);
  if (fallback === undefined || !indexesOf(fallback.spec).has(index)) return [];
  return [...dropped, { type: "ReplacementAsked", ...about(fallback), index, moving: null }];
}

/** No event if it has finished with all of those indexes. */
export function drop(request: LiveRequest, indexes: IndexSet, reason: EndReason, message: string): IndexesDropped[] {
  const isLive = request.containers.toArray().some((copy) => isMoving(copy) && indexes.has(copy.index));
  if (!isLive && indexes.intersection(unfinishedIndexes(request)).size === 0) return [];
  const { size: count } = indexes.intersection(ungrantedIndexes(request));
  return [{ type: "IndexesDropped", ...about(request), indexes: String(indexes), count, reason, message }];
}

export const allIndexes = IndexSet.range(0, 2 ** 31);

function rollStep(request: LiveRequest, { index }: Roll, clockMs: number): Step {
  const others = othersOf(request);
  const own = unfinishedIndexes(request);
  const message = `replaced by ${request.spec.id}`;
  if (index !== null) {
    const copy = request.containers.toArray().find((each) => each.index === index && !each.dismissed);
    if (copy === undefined && !own.has(index)) return stopRoll(request, `index ${index} was rejected or cancelled`);
    if (copy === undefined) return roomStep(request, index, clockMs);
    const dueMs = provenAtMs(copy);
    if (dueMs > clockMs) return dueMs;
    const drops = others.flatMap((other) => drop(other, only(index), "RELEASED", message));
    return [...drops, { type: "CopyReplaced", ...about(request), index }];
  }
  const old = others.flatMap(({ containers }) => containers.toArray());
  if (old.some(({ dismissed, stopping }) => dismissed && stopping !== null)) return Infinity;

  const missing = indexesOf(request.spec);
  missing.deleteAll(own);
  // Those without a healthy copy go first, because replacing them risks nothing.
  const unserved = IndexSet.of(missing.ranges());
  for (const copy of old) if (isHealthy(copy) && copy.node.drain === null) unserved.delete(copy.index);
  const next = unserved.values().next().value ?? missing.values().next().value;
  if (next !== undefined) return [{ type: "ReplacementAsked", ...about(request), index: next, moving: null }];
  const rest = others.flatMap((other) => drop(other, allIndexes, "RELEASED", message));
  return [...rest, { type: "RollEnded", ...about(request), failure: null }];
}

/** The copy on trial has not been granted. */
function roomStep(request: LiveRequest, index: number, clockMs: number): Step {
  const { open, wait, waitingSinceMs, spec } = request;
  if (open === 0) return Infinity;
  if (!isCovered(request, index)) {
    const fallback = fallbackOf(request);
    if (fallback === undefined || !indexesOf(fallback.spec).has(index)) return Infinity;
    const dueMs = waitingSinceMs + giveBackAfterMs;
    return dueMs > clockMs
      ? dueMs
      : stopRoll(request, `index ${index} found no room: ${wait?.message ?? "it is not placed"}`);
  }
  if (!crowded.has(wait?.cause ?? "") || preemptionsFor(request).length > 0) return Infinity;
  const healthy = versionsOf(request).flatMap(({ containers }) => containers.toArray().filter(isHealthy));
  if (healthy.length > 0 && healthy.every((copy) => copy.index === index)) return Infinity;
  if (waitingSinceMs + makeWayAfterMs > clockMs) return waitingSinceMs + makeWayAfterMs;
  return othersOf(request).flatMap((other) => drop(other, only(index), "RELEASED", `it makes way for ${spec.id}`));
}

/** Whether another version has the index. */
function isCovered(request: LiveRequest, index: number): boolean {
  return othersOf(request).some((other) => unfinishedIndexes(other).has(index));
}

/** Of the other versions, the one with the most copies, and of those the oldest. */
function fallbackOf(request: LiveRequest): LiveRequest | undefined {
  return othersOf(request).sort((a, b) => unfinishedIndexes(b).size - unfinishedIndexes(a).size)[0];
}

function only(index: number): IndexSet {
  return IndexSet.range(index, index + 1);
}

function stopRoll(request: LiveRequest, cause: string): Event[] {
  const failure = clip(cause, limits.messageLength);
  return [...withdrawTrial(request, "the roll has stopped"), { type: "RollEnded", ...about(request), failure }];
}

function moveStep(request: LiveRequest, clockMs: number): Step {
  const copies = request.containers.toArray();
  const moving = copies.find(isMoving);
  if (moving === undefined) {
    if (!mayMove(request) || copies.some(({ dismissed }) => dismissed)) return Infinity;
    const copy = copies.find(({ node, stopping }) => node.drain !== null && stopping === null);
    return copy ? [{ type: "ReplacementAsked", ...about(request), index: copy.index, moving: copy.id }] : Infinity;
  }
  const { id, index, node } = moving;
  const successor = copies.find((each) => each.index === index && !each.dismissed);
  if (successor === undefined && node.drain === null) {
    const count = Number(ungrantedIndexes(request).has(index));
    return [{ type: "MoveAbandoned", ...about(request), container: id, count }];
  }
  const dueMs = provenAtMs(successor);
  if (dueMs > clockMs) return dueMs;
  return [
    { type: "ContainersStopped", containers: [id], reason: "DRAINED", message: `moved to ${successor?.node.name}` },
  ];
}

/** A gang runs whole, and an algorithm that may reject the new copy would fail the job. A roll moves copies anyway. */
function mayMove(request: LiveRequest): boolean {
  const { gang, cancelled, spec } = request;
  if (gang !== null || cancelled || !["patient", "soft"].includes(spec.algorithm)) return false;
  return request.version === null || versionsOf(request).every(({ version }) => version?.roll?.failure !== null);
}

function provenAtMs(copy: Container | undefined): number {
  if (copy === undefined || !isHealthy(copy)) return Infinity;
  return (copy.healthySinceMs ?? copy.sinceMs) + Math.min(trialMs, copy.launch?.health?.everyMs ?? trialMs);
}

/** The newest version stays, so that its number is not used again, and so does the one that a roll falls back on. */
function isObsolete(request: LiveRequest): boolean {
  if (!request.version?.superseded || request.containers.size + unfinishedIndexes(request).size > 0) return false;
  const versions = versionsOf(request);
  const rolling = versions.find(({ version }) => version?.roll);
  return versions.at(-1) !== request && (rolling === undefined || fallbackOf(rolling) !== request);
}

function forget({ application, spec }: LiveRequest): Event {
  return { type: "RequestsForgotten", application: application.id, requests: [spec.id] };
}

function othersOf(request: LiveRequest): LiveRequest[] {
  return versionsOf(request).filter((other) => other !== request);
}

export function about({ application, spec }: LiveRequest): { application: string; request: string } {
  return { application: application.id, request: spec.id };
}
