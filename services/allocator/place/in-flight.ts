/**
 * The tentative placements that an allocator lays over the log's state, and when each is given up. There are two kinds:
 *
 * - Its own, in proposals that the committer has not answered.
 * - Shadows, which predict the placements of other allocators. Under contention every allocator computes the same order
 *   from the same log and places every unit, but proposes only its own. So they neither collide nor take each other's
 *   turn.
 */

import type { Node, Spot, State } from "../../core/model/state.js";
import { Overlay, type Tentative } from "../../core/usage/overlay.js";
import type { Member } from "../demand/units.js";

/** Containers of one request that count as placed although the log does not have them. */
export interface TentativePlacement extends Tentative {
  readonly member: Member;
}

export interface InFlightWatcher {
  /** The spot has been taken or given back. */
  touched(spot: Spot): void;
  /** Some of it has been given back, so the requests that it blocked may now fit. */
  released(placement: TentativePlacement): void;
}

const mostProposals = 16;
/** A lost proposal is given up after this long. */
const proposalTimeoutMs = 5_000;
/** A shadow that its owner has not proposed within this time is given up. */
const shadowMs = 500;

export class InFlight {
  readonly #overlay: Overlay;
  readonly #watcher: InFlightWatcher;
  /** By proposal, oldest first. */
  readonly #proposals = new Map<
    number,
    { readonly placements: readonly TentativePlacement[]; readonly untilMs: number }
  >();
  readonly #shadows = new Map<Member, TentativePlacement[]>();
  /** Oldest first. */
  #shadowPasses: { readonly placements: readonly TentativePlacement[]; readonly untilMs: number }[] = [];
  /** The placements of the last contended pass, until the log answers any of them. */
  readonly #round = new Set<TentativePlacement>();

  constructor(state: State, watcher: InFlightWatcher) {
    this.#overlay = new Overlay(state);
    this.#watcher = watcher;
  }

  /** Whether the next pass must wait for the log. */
  get full(): boolean {
    return this.#proposals.size >= mostProposals || this.#round.size > 0;
  }

  get nextExpiryMs(): number {
    const [oldest] = this.#proposals.values();
    return Math.min(oldest?.untilMs ?? Infinity, this.#shadowPasses[0]?.untilMs ?? Infinity);
  }

  has(proposal: number): boolean {
    return this.#proposals.has(proposal);
  }

  /** An empty placement, to `add` to. It must then be undone, or be given to `keep`. */
  open(member: Member): TentativePlacement {
    const { request, unit } = member;
    return { member, request, opportunistic: request.opportunistic && unit.promotion === null, spots: [] };
  }

  add(placement: TentativePlacement, spot: Spot): void {
    this.#overlay.add(placement, spot);
    placement.member.pending++;
    this.#watcher.touched(spot);
  }

  /** Rolls back a placement from this turn. No request was blocked by it, so none is woken. */
  undo(placement: TentativePlacement): void {
    this.#remove(placement);
  }

  /** Keeps what a pass placed until the log answers, or a timeout. `proposal` is null if nothing was sent. */
  keep(
    proposal: number | null,
    own: readonly TentativePlacement[],
    shadows: readonly TentativePlacement[],
    nowMs: number,
  ): void {
    if (proposal !== null) this.#proposals.set(proposal, { placements: own, untilMs: nowMs + proposalTimeoutMs });
    if (shadows.length > 0) this.#shadowPasses.push({ placements: shadows, untilMs: nowMs + shadowMs });
    for (const placement of shadows)
      this.#shadows.set(placement.member, [...(this.#shadows.get(placement.member) ?? []), placement]);
  }

  /**
   * Predictions of other allocators' placements can be wrong, and errors compound. So after a contended pass there is
   * no other until the committer has answered some of these. That is one round.
   */
  beginRound(placements: readonly TentativePlacement[]): void {
    for (const placement of placements) this.#round.add(placement);
  }

  answered(proposal: number): void {
    for (const placement of this.#proposals.get(proposal)?.placements ?? []) this.#release(placement);
    this.#proposals.delete(proposal);
  }

  /** The member's owner has had containers granted on these nodes, or with null refused. Each settles one shadow. */
  settleShadows(member: Member, nodes: () => readonly (Node | null)[]): void {
    const placements = this.#shadows.get(member);
    if (placements === undefined) return;
    member.unit.unclaimed = 0;
    const elsewhere = nodes().filter((node) => !this.#settleOne(placements, (spot) => spot.node === node));
    for (const _ of elsewhere) this.#settleOne(placements, () => true);
    for (const placement of placements) {
      if (placement.spots.length === 0) this.#release(placement);
    }
  }

  expire(nowMs: number): void {
    for (const [proposal, { untilMs }] of this.#proposals) if (untilMs <= nowMs) this.answered(proposal);
    while (this.#shadowPasses[0] !== undefined && this.#shadowPasses[0].untilMs <= nowMs) {
      for (const placement of this.#shadowPasses.shift()?.placements ?? []) {
        if (placement.spots.length === 0) continue;
        placement.member.unit.unclaimed++;
        this.#release(placement);
      }
    }
  }

  releaseAll(): void {
    for (const proposal of this.#proposals.keys()) this.answered(proposal);
    for (const placement of [...this.#shadows.values()].flat()) this.#release(placement);
    this.#shadowPasses = [];
  }

  #settleOne(placements: readonly TentativePlacement[], matches: (spot: Spot) => boolean): boolean {
    for (const placement of placements) {
      const index = placement.spots.findIndex(matches);
      if (index < 0) continue;
      this.#remove(placement, index, 1);
      this.#released(placement);
      return true;
    }
    return false;
  }

  #release(placement: TentativePlacement): void {
    const { member } = placement;
    this.undo(placement);
    const others = this.#shadows.get(member)?.filter((other) => other !== placement);
    if (others?.length) this.#shadows.set(member, others);
    else this.#shadows.delete(member);
    this.#released(placement);
  }

  #released(placement: TentativePlacement): void {
    if (this.#round.has(placement)) this.#round.clear();
    this.#watcher.released(placement);
  }

  #remove(placement: TentativePlacement, index?: number, count?: number): void {
    for (const spot of this.#overlay.remove(placement, index, count)) {
      placement.member.pending--;
      this.#watcher.touched(spot);
    }
  }
}
