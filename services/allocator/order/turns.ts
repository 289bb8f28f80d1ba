import type { Application } from "../../core/state.js";
import type { Backlog, Lane } from "../demand/backlog.js";
import type { Unit } from "../demand/units.js";
import type { Line } from "./fair-order.js";

/** Keeps the first unit of each of the backlog's lanes in one pass's line. */
export class Heads {
  readonly #line: Line;
  /** The lanes that this pass has not yet found to be blocked. */
  readonly #open = new Map<Lane, Unit | undefined>();
  readonly #lanes = new Map<Unit, Lane>();
  /** Units from further back in their lanes, which are in the line for one turn. */
  readonly #guests: Unit[] = [];

  constructor(backlog: Backlog, line: Line) {
    this.#line = line;
    backlog.settle();
    for (const lane of backlog.lanes) this.#open.set(lane, undefined);
    this.update(null);
  }

  /**
   * Whose turn it is. Where shares tie, the first of a lane can be another queue's, user's or application's, and hide
   * a unit that should go before the first in line. So each lane is asked for those too.
   */
  next(): Unit | undefined {
    for (;;) {
      const { first } = this.#line;
      if (first === undefined) return undefined;
      for (const lane of this.#open.keys()) this.#invite(lane, first.application);
      if (this.#line.first === first) return first;
    }
  }

  laneOf(unit: Unit): Lane | undefined {
    return this.#lanes.get(unit);
  }

  /** To be called after each turn, with the application that was given something. */
  update(served: Application | null): void {
    while (this.#guests.length > 0) this.#withdraw(this.#guests.pop());
    for (const [lane, head] of this.#open) {
      if (served !== null) lane.line.touch(served);
      const { first } = lane.line;
      if (first === head) continue;
      this.#withdraw(head);
      this.#open.set(lane, first);
      if (first === undefined) continue;
      this.#lanes.set(first, lane);
      this.#line.add(first);
    }
  }

  close(lane: Lane): void {
    this.#withdraw(this.#open.get(lane));
    this.#open.delete(lane);
  }

  /** The unit has left its lane, and stays in the line for itself. */
  release(unit: Unit): void {
    this.#lanes.delete(unit);
  }

  #invite(lane: Lane, application: Application): void {
    for (const unit of lane.line.firstsAround(application)) {
      if (this.#line.has(unit)) continue;
      this.#guests.push(unit);
      this.#lanes.set(unit, lane);
      this.#line.add(unit);
    }
  }

  #withdraw(head: Unit | undefined): void {
    if (head !== undefined && this.#lanes.delete(head)) this.#line.delete(head);
  }
}
