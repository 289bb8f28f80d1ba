/** What a pool's reserver remembers of each unit between its reservations. */

import type { Container } from "../../core/model/containers.js";
import { neverEnds } from "../../core/reservations/outlook.js";
import type { Unit } from "../demand/units.js";
import type { Workspace } from "../workspace.js";

export const firstPatienceMs = 60_000;
/** Each further reservation has this many times the patience of the last, and enough for so many runs like the last. */
const patienceFactor = 4;
const runsOfPatience = 2;

/** What is known of a unit's wait. */
export interface Standing {
  /** Of its last reservation, or 0. */
  patienceMs: number;
  /** When its patience last ran out. Work of unknown end from before then is not waited for again. */
  lapsedMs: number;
  /** If it has not reserved since: when the reservation that lapsed had begun to collect room. */
  asideSinceMs: number | null;
  /** Why the last search at its turn, and the last one out of turn, found nothing. */
  futile: Futile | null;
  futileOutOfTurn: Futile | null;
}

/** A search is not repeated until one of these containers has ended, the nodes have changed, or the time has come. */
interface Futile {
  readonly untilMs: number;
  readonly nodesVersion: number;
  readonly staying: readonly Container[];
}

/** A unit that reserves out of turn has been passed once already, as if it had stood aside. */
export function nextPatienceMs({ patienceMs, asideSinceMs }: Standing, outOfTurn: boolean, clockMs: number): number {
  const lastMs = Math.max(patienceMs, firstPatienceMs);
  if (asideSinceMs === null) return outOfTurn ? patienceFactor * lastMs : lastMs;
  return Math.ceil(Math.max(patienceFactor * lastMs, runsOfPatience * (clockMs - asideSinceMs)));
}

export class Standings {
  readonly #workspace: Workspace;
  readonly #byUnit = new WeakMap<Unit, Standing>();

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
  }

  /** Undefined until room has been searched for the unit. */
  get(unit: Unit): Standing | undefined {
    return this.#byUnit.get(unit);
  }

  isFutile(futile: Futile | null | undefined): boolean {
    const { state, nowMs } = this.#workspace;
    if (!futile || futile.nodesVersion !== state.nodesVersion || futile.untilMs <= nowMs) return false;
    return futile.staying.every(({ id, stopping }) => stopping === null && state.containers.has(id));
  }

  /** Only services stand in its way, or it fits no empty cluster. */
  isHopeless(unit: Unit): boolean {
    const { futile, futileOutOfTurn } = this.#byUnit.get(unit) ?? {};
    const last = futile ?? futileOutOfTurn;
    return !!last && last.staying.every(neverEnds) && this.isFutile(last);
  }

  /** Whether a reservation could help it now. */
  readonly canWait = (unit: Unit): boolean => !this.isHopeless(unit) && !this.#waitsForLapsedWork(unit);

  /** Whether it stands aside, and its last search found the work that outlasted its patience still in the way. */
  #waitsForLapsedWork(unit: Unit): boolean {
    const standing = this.#byUnit.get(unit);
    return (
      standing?.asideSinceMs != null && (this.isFutile(standing.futile) || this.isFutile(standing.futileOutOfTurn))
    );
  }

  of(unit: Unit): Standing {
    let standing = this.#byUnit.get(unit);
    if (standing === undefined) {
      standing = {
        patienceMs: 0,
        lapsedMs: -Infinity,
        asideSinceMs: null,
        futile: null,
        futileOutOfTurn: null,
      };
      this.#byUnit.set(unit, standing);
    }
    return standing;
  }
}
