import type { Resources } from "../../core/messages.generated.js";
import type { NodeContainer } from "./agent-state.js";
import { FreeResources } from "./free-resources.js";

/**
 * The opportunistic containers that must be gone before every guaranteed one fits. Those that are already stopping
 * are counted first, then the most recently started. `containers` lists those with a process in order of start.
 */
export function chooseVictims(capacity: Resources, containers: Iterable<NodeContainer>): NodeContainer[] {
  const free = new FreeResources(capacity);
  const stopping: NodeContainer[] = [];
  const running: NodeContainer[] = [];
  for (const container of containers) {
    const opportunistic = container.execution === "OPPORTUNISTIC";
    if (opportunistic && container.phase === "waiting") continue;
    free.allocate(container);
    if (opportunistic) (container.stopping ? stopping : running).push(container);
  }

  const chosen: NodeContainer[] = [];
  for (const container of [...stopping, ...running.reverse()]) {
    if (!free.isOvercommitted(container)) continue;
    free.release(container);
    chosen.push(container);
  }

  // A large victim chosen late may free enough by itself. Spare the earlier ones that then still fit.
  return chosen.reverse().filter((container) => {
    if (!free.fits(container)) return true;
    free.allocate(container);
    return false;
  });
}
