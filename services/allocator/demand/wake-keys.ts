/**
 * A blocked unit sleeps on keys, and is woken when one of them is raised. Both halves are here: which keys follow from
 * what a request's rules say can change their answer, and which keys a placement or an end raises.
 */

import type { LiveRequest } from "../../core/model/applications.js";
import type { State } from "../../core/model/state.js";
import { limitPassed } from "../../core/placement/rules/queue-limits.js";
import type { Change } from "../../core/placement/rules/rule.js";
import { classOf } from "../../core/placement/scheduling-class.js";
import type { QueueAccount } from "../../core/queues/accounts.js";
import { countersRead, type TagCounter } from "../../core/usage/tags.js";
import type { CandidateSet } from "../node-index/node-index.js";
import type { NodeSearch } from "../node-index/node-search.js";

export type WakeKey =
  /** A node has joined, changed, or begun or ceased to take work. */
  | "nodes"
  /** Any container has ended. */
  | "anyRoom"
  /** Anything has happened that could change the fair order, or release held room. */
  | "order"
  /** It has gained a node. */
  | CandidateSet
  /** A container that it counts has been placed, or has ended. */
  | TagCounter
  /** A container in it has ended. */
  | QueueAccount
  /** A container of it has ended. */
  | LiveRequest;

/** What could help a request for which this search has found no node. */
export function keysAfterSearch(search: NodeSearch): WakeKey[] {
  if (!search.everFits) return ["nodes"];
  // While no node has room, no other rule's answer matters.
  if (!search.seesRoom) return [search.candidates, "nodes"];
  const changes = [...classOf(search.request).changesWith];
  return [search.candidates, ...changes.flatMap((change) => keysOf(change, search))];
}

/** The queue whose limit one more container would pass, if any. */
export function keysOfLimits(state: State, request: LiveRequest): WakeKey[] {
  const passed = classOf(request).changesWith.has("queueUse") ? limitPassed(state, request, request.size) : null;
  return passed === null ? [] : [passed.account.queue];
}

export function keysRaisedByPlacement(request: LiveRequest): readonly WakeKey[] {
  return request.counters;
}

/** All that a container of the request may have stood in the way of. The index reports the room on its node. */
export function keysRaisedByEnd(request: LiveRequest): WakeKey[] {
  const keys: WakeKey[] = [request, "anyRoom", "order", ...request.counters];
  for (const { queue } of request.account.users) keys.push(queue);
  return keys;
}

function keysOf(change: Change, { request, metHeldRoom, metGuards }: NodeSearch): readonly WakeKey[] {
  switch (change) {
    case "nodes":
      return [change];
    case "guards":
      return [...metGuards].flatMap((guard) => [guard, ...countersRead(guard.constraints)]);
    case "room":
      return metHeldRoom ? ["order"] : [];
    case "ownContainers":
      return [request];
    case "tags":
      return countersRead(request.constraints);
    // See `keysOfLimits`, which holds whether or not a node has room.
    case "queueUse":
    // The pass sets an alarm for when the preference next relaxes.
    case "time":
    // It wakes every waiting request of the application, including those that it has only now come to bind.
    case "avoidance":
      return [];
  }
}
