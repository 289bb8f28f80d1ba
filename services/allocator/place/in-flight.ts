/** The placements in this allocator's unanswered proposals, which it lays over the log's state until the answer. */

import type { Spot } from "../../core/model/kept-room.js";
import type { State } from "../../core/model/state.js";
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

export class InFlight {
  readonly #overlay: Overlay;
  readonly #watcher: InFlightWatcher;
  /** By proposal, oldest first. */
  readonly #proposals = new Map<
    number,
    { readonly placements: readonly TentativePlacement[]; readonly untilMs: number }
  >();

  constructor(state: State, watcher: InFlightWatcher) {
    this.#overlay = new Overlay(state);
    this.#watcher = watcher;
  }

  /** Whether the next pass must wait for the log. */
  get full(): boolean {
    return this.#proposals.size >= mostProposals;
  }

  get nextExpiryMs(): number {
    const [oldest] = this.#proposals.values();
    return oldest?.untilMs ?? Infinity;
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
    this.#remove(placement, 0);
  }

  /** Keeps what a pass placed until the log answers, or a timeout. */
  keep(proposal: number, placements: readonly TentativePlacement[], nowMs: number): void {
    this.#proposals.set(proposal, { placements, untilMs: nowMs + proposalTimeoutMs });
  }

  answered(proposal: number): void {
    for (const placement of this.#proposals.get(proposal)?.placements ?? []) this.#release(placement, 0);
    this.#proposals.delete(proposal);
  }

  /**
   * Gives up the newest placements of requests that have more in flight than open, because another allocator has placed
   * them too. The committer will refuse those, and until then they would make the pool look fuller than it is.
   */
  releaseSurplus(): void {
    for (const placement of [...this.#proposals.values()].flatMap(({ placements }) => placements).reverse()) {
      const { member, request, spots } = placement;
      const surplus = member.unit.promotion === null ? member.pending - request.open : 0;
      if (surplus > 0) this.#release(placement, Math.max(0, spots.length - surplus));
    }
  }

  expire(nowMs: number): void {
    for (const [proposal, { untilMs }] of this.#proposals) if (untilMs <= nowMs) this.answered(proposal);
  }

  releaseAll(): void {
    for (const proposal of this.#proposals.keys()) this.answered(proposal);
  }

  #release(placement: TentativePlacement, kept: number): void {
    this.#remove(placement, kept);
    this.#watcher.released(placement);
  }

  #remove(placement: TentativePlacement, kept: number): void {
    for (const spot of this.#overlay.remove(placement, kept)) {
      placement.member.pending--;
      this.#watcher.touched(spot);
    }
  }
}
