/** Asks "what if?" of the state: placements and evictions that count in its usage until a scope ends. */

import { present } from "../errors.js";
import type { Spot } from "../model/kept-room.js";
import type { State } from "../model/state.js";
import { changeCount } from "./counts.js";
import { writable } from "./writable.js";

export interface Trial {
  /** Counts a container on the spot. Given a container that this trial has evicted, it puts that back. */
  place(spot: Spot, opportunistic?: boolean): void;
  /** Takes a guaranteed container, or a spot that a trial has placed, out of the counts. */
  evict(spot: Spot): void;
}

/**
 * Runs `work`, and then rolls back all that it did through the trial, also if it throws. Trials can nest.
 * No event can be applied while one is open, so what is only tried never reaches the log's state.
 */
export function withTrial<Result>(state: State, work: (trial: Trial) => Result): Result {
  const trial = new UndoLog();
  writable(state).openTrials++;
  try {
    return work(trial);
  } finally {
    trial.rollBack();
    writable(state).openTrials--;
  }
}

class UndoLog implements Trial {
  /** Null once it is rolled back. */
  #changes: { readonly spot: Spot; readonly opportunistic: boolean; readonly times: 1 | -1 }[] | null = [];

  place(spot: Spot, opportunistic = false): void {
    this.#change(spot, opportunistic, 1);
  }

  evict(spot: Spot): void {
    this.#change(spot, false, -1);
  }

  rollBack(): void {
    for (const { spot, opportunistic, times } of this.#changes?.reverse() ?? []) {
      changeCount(spot, opportunistic, times === 1 ? -1 : 1);
    }
    this.#changes = null;
  }

  #change(spot: Spot, opportunistic: boolean, times: 1 | -1): void {
    present(this.#changes, "the trial's scope").push({ spot, opportunistic, times });
    changeCount(spot, opportunistic, times);
  }
}
