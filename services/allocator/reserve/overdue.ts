/**
 * Finds the requests that the fair order may never reach, because newcomers with smaller shares keep arriving. Each
 * user's longest-waiting request is watched. It is overdue once it would have started, had no later work passed it.
 */

import { type LiveRequest, waitStartMs } from "../../core/model/applications.js";
import type { UserAccount } from "../../core/queues/accounts.js";
import type { Pool } from "../../core/queues/pools.js";
import { runsForever } from "../../core/reservations/outlook.js";
import type { Backlog } from "../demand/backlog.js";
import type { Unit } from "../demand/units.js";

/** A shorter wait is not looked into. */
const shortestWaitMs = 10_000;
const scanEveryMs = 2_000;
const scanMsPerUnit = 1;

export interface LongestWait {
  readonly unit: Unit;
  /** Since when it has been its user's longest-waiting, on the cluster's clock. */
  readonly sinceMs: number;
}

export class Overdue {
  readonly #longest = new WeakMap<UserAccount, LongestWait>();
  /** What each user last reserved out of turn. One at a time bounds what that takes from the shares of others. */
  readonly #outOfTurn = new WeakMap<UserAccount, LiveRequest>();
  #nextScanMs = -Infinity;

  /** Those that may be overdue, longest wait first. `canWait` passes over units that no reservation could help. */
  candidates(backlog: Backlog, pool: Pool, clockMs: number, canWait: (unit: Unit) => boolean): LongestWait[] {
    if (backlog.size === 0 || clockMs < this.#nextScanMs) return [];
    let looks = 0;
    const oldest = backlog.longestWaiting(pool, (unit) => {
      looks++;
      return canWait(unit);
    });
    this.#nextScanMs = clockMs + Math.max(scanEveryMs, scanMsPerUnit * looks);
    const waits: LongestWait[] = [];
    for (const [user, unit] of oldest) {
      const wait = {
        unit,
        sinceMs: Math.max(turnMs(this.#longest.get(user), unit, clockMs), waitStartMs(unit.request)),
      };
      this.#longest.set(user, wait);
      const earlier = this.#outOfTurn.get(user);
      const running = earlier !== undefined && earlier.occupied > 0 && !runsForever(earlier);
      if (!running && clockMs - wait.sinceMs >= shortestWaitMs) waits.push(wait);
    }
    return waits.sort((a, b) => a.sinceMs - b.sinceMs);
  }

  reserved({ request }: Unit): void {
    this.#outOfTurn.set(userOf(request), request);
  }
}

/** When the unit took the place of its user's last longest-waiting, which has been granted, passed over or given up. */
function turnMs(last: LongestWait | undefined, unit: Unit, clockMs: number): number {
  if (last === undefined) return 0;
  if (last.unit === unit) return last.sinceMs;
  // One that was passed over has waited longer than the last, and takes its place back.
  if (waitStartMs(unit.request) < waitStartMs(last.unit.request) && last.unit.request.lastGrantMs === 0) return 0;
  return last.unit.request.lastGrantMs || clockMs;
}

function userOf({ account }: LiveRequest): UserAccount {
  return account.users[0];
}
