import type { Application, State } from "../../core/state.js";
import type { Shape } from "../node-index/node-index.js";
import { Line } from "../order/fair-order.js";
import { isPlain, limitedUser, type Unit } from "./units.js";

/** Blocked units, in the order of the line. */
export interface Lane {
  readonly key: string;
  /** Null in the one lane for units that are not plain. Those sleep, and are here only to be found by the reserver. */
  readonly shape: Shape | null;
  readonly units: Set<Unit>;
  line: Line;
}

/**
 * The units that wait for room, and so may reserve it or have it taken back for them. Plain units that would all get
 * the same answer from the nodes and limits share a lane. A pass looks at the front of each lane alone, so a long
 * backlog costs no more than a short one.
 */
export class Backlog {
  readonly #state: State;
  readonly #lanes = new Map<string, Lane>();
  readonly #touched = new Set<Application>();
  #resized = false;
  size = 0;

  constructor(state: State) {
    this.#state = state;
  }

  get lanes(): Iterable<Lane> {
    return this.#lanes.values();
  }

  /** `shape` is that of the unit's search. */
  add(unit: Unit, shape: Shape): void {
    const plain = isPlain(unit);
    const key = plain ? `${shape.key} ${circumstancesOf(unit)}` : "";
    const lane = this.#lanes.get(key) ?? {
      key,
      shape: plain ? shape : null,
      units: new Set(),
      line: new Line(this.#state, []),
    };
    this.#lanes.set(key, lane);
    lane.units.add(unit);
    lane.line.add(unit);
    unit.lane = lane;
    this.size++;
  }

  delete(unit: Unit): void {
    const { lane } = unit;
    if (lane === null) return;
    unit.lane = null;
    this.size--;
    lane.units.delete(unit);
    lane.line.delete(unit);
    if (lane.units.size === 0) this.#lanes.delete(lane.key);
  }

  /** The application's use has changed. */
  touch(application: Application): void {
    if (this.#lanes.size > 0) this.#touched.add(application);
  }

  /** Every share has changed. */
  touchAll(): void {
    this.#resized = true;
  }

  /** Brings the order in each lane up to date. */
  settle(): void {
    for (const lane of this.#lanes.values()) {
      if (this.#resized) lane.line = new Line(this.#state, lane.units);
      else for (const application of this.#touched) lane.line.touch(application);
    }
    this.#touched.clear();
    this.#resized = false;
  }
}

/** What besides its shape decides whether a plain unit can be placed, and whether it can reserve. */
function circumstancesOf({ request, application }: Unit): string {
  const { memberships } = application;
  const capped = memberships.find(({ queue }) => queue.spec.max !== null || queue.spec.userMax !== null);
  const covered = request.preemptions.length >= request.open;
  return JSON.stringify([capped?.queue.path, limitedUser(application), request.spec.timeLimitMs, covered]);
}
