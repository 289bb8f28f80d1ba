/**
 * Guesses how long work without a time limit will run, from what its user has lately run. An allocator learns this from
 * the ends that it sees in the log, so one that has just started has no guesses yet.
 */

import type { LiveRequest } from "../../core/model/applications.js";
import type { Container } from "../../core/model/containers.js";
import { runsForever } from "../../core/reservations/outlook.js";

/** Requests and not containers, or one gang or sweep would be all that is known of a user. */
const requestsRemembered = 8;
const usersRemembered = 10_000;

interface RecentRuns {
  /** The longest run of each request, by its ordinal, in the order of their first ends. */
  readonly byRequest: Map<number, number>;
  longestMs: number;
}

export class RunTimes {
  /** In the order of their last ends. */
  readonly #byUser = new Map<string, RecentRuns>();

  ended({ request, sinceMs, launch, startedAtMs }: Container, clockMs: number): void {
    if (runsForever(request) || (launch !== null && startedAtMs === null)) return;
    const { user } = request.application;
    const runs = this.#byUser.get(user) ?? { byRequest: new Map<number, number>(), longestMs: 0 };
    const runMs = clockMs - sinceMs;
    if (runMs <= (runs.byRequest.get(request.ordinal) ?? -1)) return;
    keepLast(runs.byRequest.set(request.ordinal, runMs), requestsRemembered);
    runs.longestMs = Math.max(...runs.byRequest.values());
    this.#byUser.delete(user);
    keepLast(this.#byUser.set(user, runs), usersRemembered);
  }

  /** The longest of the user's recent runs, or Infinity if none is known. */
  longestMsOf(user: string): number {
    return this.#byUser.get(user)?.longestMs ?? Infinity;
  }

  expectedRunMs(request: LiveRequest): number {
    return runsForever(request) ? Infinity : this.longestMsOf(request.application.user);
  }

  /** Work that has outlasted its guess, or has none, is taken to be half way through. */
  expectedEndMs({ request, sinceMs }: Container, clockMs: number): number {
    const endMs = sinceMs + this.expectedRunMs(request);
    return clockMs < endMs && endMs < Infinity ? endMs : clockMs + (clockMs - sinceMs);
  }
}

function keepLast<Key>(map: Map<Key, unknown>, count: number): void {
  if (map.size > count) map.delete(map.keys().next().value as Key);
}
