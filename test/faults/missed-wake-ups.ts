import { Allocator } from "../../services/allocator/allocator.js";
import { restoreState } from "../../services/core/snapshot/restore.js";
import { saveState } from "../../services/core/snapshot/save.js";
import { allocatorOptions } from "./allocator-host.js";
import { partitionCount } from "./faulty-broker.js";
import type { Infrastructure } from "./infrastructure.js";
import { check } from "./world.js";

/** How long recovery from a fault may take: a failover, and then the timeout of a lost proposal. */
const recoveryMs = 9_000;
const quietMs = 1_300;
/**
 * How long after the last batch the new allocator looks. Backfill that fitted only at the very moment of that batch is
 * nothing that a real allocator could have placed. The rest of `quietMs` is the time that a due placement has had.
 */
const lookAfterMs = 1_000;

/**
 * A blocked request sleeps until something could help it, and the next event of any kind usually hides a wake-up that
 * was missed. So whenever the log stands still, a new allocator, which has nothing asleep, must find nothing to place.
 */
export function watchForMissedWakeUps({ world, oracle }: Infrastructure): void {
  const { state } = oracle;
  let before = -1;
  let examined = -1;
  // The log does not say which of a node's reservations comes first, so a new allocator may rightly serve another.
  const isContested = (name: string): boolean =>
    [...state.reservations.values()].filter(({ spots }) => [...spots.keys()].some((node) => node.name === name))
      .length > 1;
  const review = (): void => {
    world.after(quietMs, review);
    const quiet = state.revision === before && state.revision !== examined;
    before = state.revision;
    if (!quiet || world.nowMs < world.faultsUntilMs + recoveryMs) return;
    if (![...state.applications.values()].some(({ waiting }) => waiting.size > 0)) return;
    examined = state.revision;
    const allocator = new Allocator({
      ...allocatorOptions,
      state: restoreState(saveState(state)),
      name: "fresh",
      seed: 1,
      partitionCount: partitionCount("requests"),
    });
    allocator.own([...new Array(partitionCount("requests")).keys()]);
    const { revision, epoch, clockMs } = state;
    allocator.announce({ revision, epoch, clockMs: clockMs + lookAfterMs, sessionMs: 0, probe: null }, 0);
    do {
      const placements = (allocator.step(0)?.placements ?? []).filter(({ nodes }) => !nodes.some(isContested));
      check(placements.length === 0, "nothing waits that could be placed", () => JSON.stringify(placements));
    } while (allocator.wakeAtMs < 0);
  };
  review();
}
