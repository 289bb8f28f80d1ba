import type { Node, Spot } from "../../core/state.js";
import { occupy } from "../../core/usage/usage.js";
import type { Member } from "../demand/units.js";

/** Placements of one request that count as taken although the log does not have them. */
export interface Hold {
  readonly member: Member;
  readonly opportunistic: boolean;
  readonly spots: Spot[];
}

export interface HoldWatcher {
  /** The spot has been taken or given back. */
  touched(spot: Spot): void;
  /** Part of the hold has been given back, and what sleeps behind it may have a chance. */
  released(hold: Hold): void;
}

const mostFlights = 16;
/** A lost proposal is given up after this long. */
const flightMs = 5_000;
/** Room that the line gives to another allocator's unit is left to it for this long. */
const shadowMs = 500;

/**
 * What an allocator lays over the log's state: its own proposals in flight, and shadows. A shadow is a placement that
 * the line gives to another allocator's application. That allocator computes the same line from the same log and
 * proposes it, so the two neither collide nor take each other's turn.
 */
export class Holds {
  readonly #watcher: HoldWatcher;
  /** By proposal, oldest first. */
  readonly #flights = new Map<number, { readonly holds: readonly Hold[]; readonly untilMs: number }>();
  readonly #shadows = new Map<Member, Hold[]>();
  /** Oldest first. */
  #shadowPasses: { readonly holds: readonly Hold[]; readonly untilMs: number }[] = [];
  /** The holds of the last pass that all allocators made alike, until the log answers any of them. */
  readonly #round = new Set<Hold>();

  constructor(watcher: HoldWatcher) {
    this.#watcher = watcher;
  }

  /** Whether the next pass must wait for the log. */
  get full(): boolean {
    return this.#flights.size >= mostFlights || this.#round.size > 0;
  }

  get nextExpiryMs(): number {
    const [flight] = this.#flights.values();
    return Math.min(flight?.untilMs ?? Infinity, this.#shadowPasses[0]?.untilMs ?? Infinity);
  }

  inFlight(proposal: number): boolean {
    return this.#flights.has(proposal);
  }

  open(member: Member): Hold {
    const { request, unit } = member;
    const hold = { member, opportunistic: request.opportunistic && unit.promotion === null, spots: [] };
    request.tentative = (request.tentative ?? new Set()).add(hold);
    return hold;
  }

  add(hold: Hold, spot: Spot): void {
    hold.spots.push(spot);
    this.#count(hold, spot, 1);
  }

  /** Takes back a hold that nobody has had the chance to sleep behind. */
  undo(hold: Hold): void {
    for (const spot of hold.spots) this.#count(hold, spot, -1);
    hold.spots.length = 0;
    hold.member.request.tentative?.delete(hold);
  }

  keep(proposal: number | null, own: readonly Hold[], shadows: readonly Hold[], nowMs: number): void {
    if (proposal !== null) this.#flights.set(proposal, { holds: own, untilMs: nowMs + flightMs });
    if (shadows.length > 0) this.#shadowPasses.push({ holds: shadows, untilMs: nowMs + shadowMs });
    for (const hold of shadows) this.#shadows.set(hold.member, [...(this.#shadows.get(hold.member) ?? []), hold]);
  }

  /**
   * A pass that builds on wrong shadows makes more wrong ones, and a busy cluster would never get over one difference
   * between its allocators. So they go in rounds, each of which starts from what the log made of the last.
   */
  beginRound(holds: readonly Hold[]): void {
    for (const hold of holds) this.#round.add(hold);
  }

  answered(proposal: number): void {
    for (const hold of this.#flights.get(proposal)?.holds ?? []) this.#release(hold);
    this.#flights.delete(proposal);
  }

  /** The member's owner has had containers granted on these nodes, or with null refused. Each settles one shadow. */
  settleShadows(member: Member, nodes: () => readonly (Node | null)[]): void {
    const holds = this.#shadows.get(member);
    if (holds === undefined) return;
    member.unit.unclaimed = 0;
    const elsewhere = nodes().filter((node) => !this.#settleOne(holds, (spot) => spot.node === node));
    for (const _ of elsewhere) this.#settleOne(holds, () => true);
    for (const hold of holds) {
      if (hold.spots.length === 0) this.#release(hold);
    }
  }

  expire(nowMs: number): void {
    for (const [proposal, { untilMs }] of this.#flights) if (untilMs <= nowMs) this.answered(proposal);
    while (this.#shadowPasses[0] !== undefined && this.#shadowPasses[0].untilMs <= nowMs) {
      for (const hold of this.#shadowPasses.shift()?.holds ?? []) {
        if (hold.spots.length === 0) continue;
        hold.member.unit.unclaimed++;
        this.#release(hold);
      }
    }
  }

  releaseAll(): void {
    for (const proposal of this.#flights.keys()) this.answered(proposal);
    for (const hold of [...this.#shadows.values()].flat()) this.#release(hold);
    this.#shadowPasses = [];
  }

  #settleOne(holds: readonly Hold[], matches: (spot: Spot) => boolean): boolean {
    for (const hold of holds) {
      const index = hold.spots.findIndex(matches);
      if (index < 0) continue;
      for (const spot of hold.spots.splice(index, 1)) this.#count(hold, spot, -1);
      this.#released(hold);
      return true;
    }
    return false;
  }

  #release(hold: Hold): void {
    const { member } = hold;
    this.undo(hold);
    const others = this.#shadows.get(member)?.filter((other) => other !== hold);
    if (others?.length) this.#shadows.set(member, others);
    else this.#shadows.delete(member);
    this.#released(hold);
  }

  #released(hold: Hold): void {
    if (this.#round.has(hold)) this.#round.clear();
    this.#watcher.released(hold);
  }

  #count({ member, opportunistic }: Hold, spot: Spot, times: 1 | -1): void {
    occupy(spot, opportunistic, times);
    if (opportunistic) spot.node.queued += times;
    member.pending += times;
    this.#watcher.touched(spot);
  }
}
