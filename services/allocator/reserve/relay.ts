/**
 * Collecting room for a gang takes a run of the work in its way. If the room then went to the next reservation however
 * soon the gang ended, a user with a hundred short gangs would wait for a hundred long runs of others. So the user's next
 * gang of that size takes over the place, for as long as the room took to collect.
 */

import { empty, lacking } from "../../core/model/amounts.js";
import { type LiveRequest, waitStartMs } from "../../core/model/applications.js";
import { sizeOfTurn } from "../../core/reservations/precedence.js";
import type { Backlog } from "../demand/backlog.js";
import type { Unit } from "../demand/units.js";
import type { Hold } from "./holds.js";

/** How many of a user's waiting requests are looked through for the next gang. */
const mostLooks = 100;

export interface Relay {
  /** The gang that has just started. */
  readonly last: LiveRequest;
  /** The reservations that it stays ahead of. Held weakly, since each may have a relay of its own. */
  readonly later: WeakSet<Hold>;
  /** When the first gang started, and until when another may take over, on the cluster's clock. */
  readonly startMs: number;
  readonly untilMs: number;
}

/** For a hold that has been placed. Null if its time is up, if no other user waits behind it, or if a certain start would be delayed. */
export function relayAfter(hold: Hold, later: readonly Hold[], clockMs: number): Relay | null {
  const { request, collectingSinceMs } = hold;
  const { startMs, untilMs } = hold.relay ?? { startMs: clockMs, untilMs: clockMs + (clockMs - collectingSinceMs) };
  if (request.gang === null || clockMs >= untilMs || later.some(({ plan }) => plan.certain)) return null;
  const othersWait = later.some((other) => other.request.account.users[0] !== request.account.users[0]);
  return othersWait ? { last: request, later: new WeakSet(later), startMs, untilMs } : null;
}

/** The user's longest-waiting gang of the same size, of those that waited when the relay began. */
export function nextInRelay(
  { last, startMs }: Relay,
  backlog: Backlog,
  canReserve: (unit: Unit) => boolean,
): Unit | null {
  const size = sizeOfTurn(last);
  const follows = (unit: Unit): boolean => {
    const { request } = unit;
    if (request.gang === null || waitStartMs(request) > startMs || !canReserve(unit)) return false;
    const own = sizeOfTurn(request);
    return lacking(size, empty, own) === null && lacking(own, empty, size) === null;
  };
  let looks = 0;
  const unit = backlog.longestWaitingOf(last.account.users[0], (each) => ++looks === mostLooks || follows(each));
  return unit !== undefined && follows(unit) ? unit : null;
}
