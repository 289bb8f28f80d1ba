/**
 * Past use orders the children or the users of a queue that has a `halfLife`. It is a moving average of what each has
 * held in a pool, in which a moment loses half its weight with every half-life. It is brought up to date only when what
 * is held changes, and so needs no timer. Unlike an account, it outlives the user's applications.
 */

import { type Amounts, add, nothing, resourcesIn } from "../model/amounts.js";
import type { Container } from "../model/containers.js";
import type { State } from "../model/state.js";
import type { QueueAccount, UserAccount } from "./accounts.js";

export interface PastUse {
  readonly pool: string;
  /** The path of the user's queue, or of the child itself. */
  readonly queue: string;
  /** Null for a child queue. */
  readonly user: string | null;
  halfLifeMs: number;
  /** By the log's guaranteed containers, since `sinceMs`. */
  readonly held: Amounts;
  /** As of `sinceMs`. */
  average: Amounts;
  sinceMs: number;
}

export type Holder = Pick<PastUse, "pool" | "queue" | "user">;

/** By then a millionth is left. */
const forgottenAfterHalfLives = 20;
/** Time passes in steps for the order, so that it changes only when a share does or a step ends. */
const stepsPerHalfLife = 128;
/** What holding the present use for two more steps would add. It makes those with equal pasts take turns. */
const presentWeight = 1 - 2 ** (-2 / stepsPerHalfLife);

export function pastUseKey({ pool, queue, user }: Holder): string {
  return user === null ? `${pool} ${queue}` : `${pool} ${queue} ${user}`;
}

/** To be called when a guaranteed container of the log comes, or with -1 goes. */
export function chargePastUse(state: State, { request }: Container, times: 1 | -1): void {
  const { users } = request.account;
  const own = users[0].queue.queue.spec.halfLifeMs;
  if (own !== null) add(openPastUse(state, holderOf(users[0]), own).held, request.size, times);
  for (const { queue } of users) {
    const halfLifeMs = queue.queue.parent?.spec.halfLifeMs ?? null;
    if (halfLifeMs !== null) add(openPastUse(state, holderOf(queue), halfLifeMs).held, request.size, times);
  }
}

/** To be called when the queues have changed. Past use counts from when a queue gets its half-life. */
export function reviewPastUse(state: State): void {
  for (const [key, use] of state.pastUse) {
    const queue = state.queues.get(use.queue);
    const halfLifeMs = (use.user === null ? queue?.parent : queue)?.spec.halfLifeMs ?? null;
    advance(use, state.clockMs);
    Object.assign(use, { halfLifeMs, held: nothing() });
    if (halfLifeMs === null) state.pastUse.delete(key);
  }
  if ([...state.queues.values()].every(({ spec }) => spec.halfLifeMs === null)) return;
  for (const container of state.containers) if (!container.opportunistic) chargePastUse(state, container, 1);
}

/** What the account is ordered by: its past use, and a little of its present use, tentative placements included. */
export function weighedUse(state: State, account: QueueAccount | UserAccount): Amounts {
  const past = state.pastUse.get(pastUseKey(holderOf(account)));
  const stepMs = (past?.halfLifeMs ?? 0) / stepsPerHalfLife;
  const weighed = past ? averageAt(past, Math.floor(state.clockMs / stepMs) * stepMs) : nothing();
  add(weighed, account.used, presentWeight);
  return weighed;
}

/** When `weighedUse` next changes by time alone, or Infinity. */
export function nextStepMs({ queues, clockMs }: State): number {
  let nextMs = Infinity;
  for (const { spec } of queues.values()) {
    const stepMs = (spec.halfLifeMs ?? Infinity) / stepsPerHalfLife;
    nextMs = Math.min(nextMs, (Math.floor(clockMs / stepMs) + 1) * stepMs);
  }
  return nextMs;
}

export function averageAt({ average, held, sinceMs, halfLifeMs }: PastUse, clockMs: number): Amounts {
  const kept = 2 ** (-Math.max(0, clockMs - sinceMs) / halfLifeMs);
  const result = nothing();
  add(result, average, kept);
  add(result, held, 1 - kept);
  return result;
}

function holderOf(account: QueueAccount | UserAccount): Holder {
  const [{ pool, queue }, user] = "user" in account ? [account.queue, account.user] : [account, null];
  return { pool: pool.name, queue: queue.path, user };
}

function openPastUse(state: State, holder: Holder, halfLifeMs: number): PastUse {
  const key = pastUseKey(holder);
  let use = state.pastUse.get(key);
  if (use === undefined) {
    forgetFaded(state);
    use = { ...holder, halfLifeMs, held: nothing(), average: nothing(), sinceMs: state.clockMs };
    state.pastUse.set(key, use);
  }
  advance(use, state.clockMs);
  return use;
}

function advance(use: PastUse, clockMs: number): void {
  use.average = averageAt(use, clockMs);
  use.sinceMs = clockMs;
}

/** Each newcomer has two others looked at in turn, so the faded ones never pile up. */
function forgetFaded({ pastUse, clockMs }: State): void {
  const [first, second] = pastUse;
  for (const [key, use] of [first, second].filter((entry) => entry !== undefined)) {
    const isFaded = clockMs - use.sinceMs > forgottenAfterHalfLives * use.halfLifeMs;
    pastUse.delete(key);
    if (!isFaded || resourcesIn(use.held).length > 0) pastUse.set(key, use);
  }
}
