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
 * A blocked request sleeps until something could help it, and the next event of any kind usually hides a wake-up that
 * was missed. So whenever the log stands still, a new allocator, which has nothing asleep, must find nothing to place.
 */
export function watchForMissedWakeUps({ world, oracle }: Infrastructure): void {
  const { state } = oracle;
  let before = -1;
  let examined = -1;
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
    do {
      const placements = allocator.step(0)?.placements ?? [];
      check(placements.length === 0, "nothing waits that could be placed", () => JSON.stringify(placements));
    } while (allocator.wakeAtMs < 0);
  };
  review();
}
