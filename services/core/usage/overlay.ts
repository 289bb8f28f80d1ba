/**
 * An allocator's tentative placements: those that count in its own copy of the state although the log does not have
 * them yet. They stay counted while events are applied. Where an event builds a count afresh (a new tag counter, a node
 * that is described anew), this folder finds them through `State.overlay`, so the allocator need not know those events.
 */

import { assert } from "../errors.js";
import type { LiveRequest } from "../model/applications.js";
import type { Spot } from "../model/kept-room.js";
import type { Node } from "../model/nodes.js";
import type { State } from "../model/state.js";
import { changeCount } from "./counts.js";
import { writable } from "./writable.js";

/** Tentative placements of one request, which are made together. Only the overlay changes `spots`. */
export interface Tentative {
  readonly request: LiveRequest;
  readonly opportunistic: boolean;
  readonly spots: readonly Spot[];
}

export class Overlay {
  /** Those that have any spot. A request has one for each unanswered proposal that places it. */
  readonly #byRequest = new Map<LiveRequest, Tentative[]>();

  constructor(state: State) {
    assert(state.overlay === null, "a state has at most one overlay");
    writable(state).overlay = this;
  }

  add(tentative: Tentative, spot: Spot): void {
    const { request, opportunistic, spots } = tentative;
    if (spots.length === 0)
      this.#byRequest.set(request, this.#byRequest.get(request)?.concat(tentative) ?? [tentative]);
    (spots as Spot[]).push(spot);
    changeCount(spot, opportunistic, 1);
  }

  /** Takes out all but the first `kept` spots, and returns them. */
  remove(tentative: Tentative, kept = 0): Spot[] {
    const { request, opportunistic, spots } = tentative;
    const removed = (spots as Spot[]).splice(kept);
    for (const spot of removed) changeCount(spot, opportunistic, -1);
    if (spots.length > 0) return removed;
    const others = this.#byRequest.get(request)?.filter((other) => other !== tentative);
    if (others?.length) this.#byRequest.set(request, others);
    else this.#byRequest.delete(request);
    return removed;
  }

  guaranteedSpotsOf(request: LiveRequest): Spot[] {
    return (this.#byRequest.get(request) ?? []).flatMap(({ opportunistic, spots }) => (opportunistic ? [] : spots));
  }

  spotsOn(node: Node): { readonly spot: Spot; readonly opportunistic: boolean }[] {
    const found = [];
    for (const ofRequest of this.#byRequest.values()) {
      for (const { opportunistic, spots } of ofRequest) {
        for (const spot of spots) if (spot.node === node) found.push({ spot, opportunistic });
      }
    }
    return found;
  }
}
