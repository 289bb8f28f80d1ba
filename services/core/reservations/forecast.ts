/**
 * When a waiting request will start. It plans for the reservations and then for the line ahead, in order, as if every
 * container ran to its time limit and nothing more arrived. So it is an estimate, and mostly a late one.
 */

import { limits } from "../limits.js";
import { dominantShare } from "../model/amounts.js";
import { firstOfGang, type LiveRequest } from "../model/applications.js";
import type { Node } from "../model/nodes.js";
import { none, type State } from "../model/state.js";
import { FairOrder } from "../queues/fair-order.js";
import type { Pool } from "../queues/pools.js";
import { countWithinLimits, limitInTheWay } from "./obstacles.js";
import { longestRunMs, neverEnds, type Occupant } from "./outlook.js";
import { outranks } from "./precedence.js";
import { promisedBy, type RoomPlan, RoomPlanner, wantedBy } from "./room-plan.js";

export interface Forecast {
  /** The requests of its pool that go before it, in order. Null if it is not in line, or the line is too long to sort. */
  readonly ahead: readonly LiveRequest[] | null;
  /** Of its next container, on the cluster's clock. Null if that depends on work of unknown end. */
  readonly startMs: number | null;
  /** How many of its containers there is room for now. */
  readonly fitNow: number;
}

export const noForecast: Forecast = { ahead: null, startMs: null, fitNow: 0 };

/** For one answer: all its forecasts share one budget. */
export class Forecaster {
  /** How many requests wait in the lines that were asked for, and were too long to sort. */
  unsorted = 0;
  readonly #state: State;
  readonly #nowMs: number;
  readonly #lines = new Map<Pool, readonly LiveRequest[]>();
  #looksLeft: number = limits.forecastLooks;

  constructor(state: State, nowMs: number) {
    this.#state = state;
    this.#nowMs = nowMs;
  }

  forecast(member: LiveRequest): Forecast {
    const request = firstOfGang(member);
    if (!this.#isInLine(request)) return noForecast;
    const line = this.lineOf(request.pool);
    const place = line.indexOf(request);
    return place < 0 ? noForecast : this.#behind(line.slice(0, place), request);
  }

  #isInLine(request: LiveRequest): boolean {
    const { open, opportunistic, wait } = request;
    return open > 0 && !opportunistic && wait?.cause !== "NEVER_FITS" && limitInTheWay(this.#state, request) === null;
  }

  /** Who goes first in a pool. It is empty if the line is too long to sort. */
  lineOf(pool: Pool): readonly LiveRequest[] {
    const known = this.#lines.get(pool);
    if (known !== undefined) return known;
    const waiting: LiveRequest[] = [];
    for (const application of this.#state.applications.values()) {
      for (const request of application.waiting)
        if (request.pool === pool && firstOfGang(request) === request) waiting.push(request);
    }
    if (waiting.length > limits.sortedLine) this.unsorted += waiting.length;
    const turns = (waiting.length > limits.sortedLine ? [] : waiting)
      .filter((request) => this.#isInLine(request))
      .map((request) => ({ request, priority: request.spec.priority, depth: 0, promotion: null }));
    const order = new FairOrder(this.#state, turns);
    const line: LiveRequest[] = [];
    for (let turn = order.first; turn !== undefined; turn = order.first) {
      line.push(turn.request);
      order.delete(turn);
    }
    // Room that is kept for a request is its own, wherever the fair order has it.
    const holders = [...this.#state.reservations.keys()].filter((holder) => line.includes(holder));
    const sorted = line.filter((request) => !this.#state.reservations.has(request));
    for (const holder of holders.toReversed()) {
      const first = sorted.findIndex((other) => !outranks(this.#state, other, holder));
      sorted.splice(first < 0 ? sorted.length : first, 0, holder);
    }
    this.#lines.set(pool, sorted);
    return sorted;
  }

  #behind(ahead: readonly LiveRequest[], request: LiveRequest): Forecast {
    const { reservations } = this.#state;
    const plans = new Map<RoomPlan, LiveRequest>();
    const planFor = (others: readonly LiveRequest[]): void => {
      for (const other of others) {
        if (this.#looksLeft <= 0) return;
        for (let left = this.#turnsBefore(other, request); left > 0; ) {
          const plan = this.#plan(other, left, [...plans.keys()]);
          if (plan === null) break;
          plans.set(plan, other);
          for (const { spots } of plan.openings.values()) left -= spots.length;
        }
      }
    };
    // One that has been found to wait, and has no reservation, keeps nobody from room that is free now.
    const keepsRoom = (other: LiveRequest): boolean => reservations.has(other) || other.wait === null;
    planFor(ahead.filter(keepsRoom));
    const endMs = this.#nowMs + longestRunMs(request);
    const binding = [...plans].flatMap(([plan, other]) =>
      plan.startMs <= this.#nowMs || (reservations.has(other) && endMs > plan.startMs) ? plan : [],
    );
    const now = request.wait === null ? this.#plan(request, this.#allowed(request), binding, true) : null;
    if (now !== null) {
      const fitNow = [...now.openings.values()].reduce((sum, { spots }) => sum + spots.length, 0);
      return { ahead, startMs: this.#nowMs, fitNow };
    }
    planFor(ahead.filter((other) => !keepsRoom(other)));
    const plan = this.#plan(request, 1, [...plans.keys()]);
    // If it waits beside free room, it has met something that a plan does not know of.
    return { ahead, startMs: plan?.certain && plan.startMs > this.#nowMs ? plan.startMs : null, fitNow: 0 };
  }

  #allowed(request: LiveRequest): number {
    const most = Math.min(request.open, (request.spec.maxRunning ?? Infinity) - request.occupied);
    return countWithinLimits(this.#state, request, most);
  }

  /** How many containers `other` gets first: all, or those that take its user's share past that of the request's. */
  #turnsBefore(other: LiveRequest, request: LiveRequest): number {
    if (other.gang !== null) return 1;
    const open = this.#allowed(other);
    if (other.application === request.application || outranks(this.#state, other, request)) return open;
    const share = ({ account, pool }: LiveRequest): number => dominantShare(account.users[0].used, pool.total);
    const reserved = [...(this.#state.reservations.get(other)?.spots.values() ?? [])].flat().length;
    const byShare = Math.ceil((share(request) - share(other)) / dominantShare(other.size, other.pool.total)) || 0;
    return Math.min(open, Math.max(1, reserved, byShare));
  }

  #plan(request: LiveRequest, count: number, before: readonly RoomPlan[], atOnce = false): RoomPlan | null {
    if (this.#looksLeft <= 0) return null;
    const nowMs = this.#nowMs;
    // After any time limit, so that room whose time is known is preferred.
    const hopedEndMs = nowMs + 2 * limits.durationMs;
    const promised = new Map<Node, Occupant[]>();
    for (const plan of before) {
      this.#looksLeft -= plan.openings.size;
      for (const node of plan.openings.keys()) {
        const occupants = promisedBy(plan, node, hopedEndMs);
        const all = atOnce ? occupants.map((occupant) => ({ ...occupant, endMs: Infinity })) : occupants;
        promised.set(node, [...(promised.get(node) ?? []), ...all]);
      }
    }
    const reserved = atOnce ? undefined : this.#state.reservations.get(request)?.spots;
    const planner = new RoomPlanner(this.#state, wantedBy(request, Math.min(count, limits.reservedContainers)), {
      nowMs,
      hopedEndMs,
      stays: (container) => atOnce || neverEnds(container),
      promised: (node) => promised.get(node) ?? none,
      favoured: reserved,
    });
    const plan = planner.plan();
    this.#looksLeft -= planner.cost;
    return plan;
  }
}
