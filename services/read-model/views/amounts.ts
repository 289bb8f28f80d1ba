import type { AmountsView, Moment } from "../../api/types.js";
import type { Amounts } from "../../core/model/amounts.js";
import type { State } from "../../core/model/state.js";

/** In whole units: a queue's guarantee and limits are fractions of the cluster. */
export function amountsView({ cpuMilli, memoryMiB, gpuMilli, named }: Amounts): AmountsView {
  return {
    cpuMilli: Math.round(cpuMilli),
    memoryMiB: Math.round(memoryMiB),
    gpuMilli: Math.round(gpuMilli),
    named: named === null ? {} : Object.fromEntries([...named].map(([name, amount]) => [name, Math.round(amount)])),
  };
}

export function momentOf({ revision, timeMs }: State): Moment {
  return { revision, timeMs };
}

/** What the wall clock shows at a moment of the cluster's clock, if neither jumps. */
export function wallTimeOf(state: State, clockMs: number): number {
  return state.timeMs + clockMs - state.clockMs;
}

/** What the cluster's clock shows at a wall time since the last batch. */
export function clockAt(state: State, wallMs: number): number {
  return state.clockMs + Math.max(0, wallMs - state.timeMs);
}
