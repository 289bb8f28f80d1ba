/**
 * Usage is what containers add up to: `used` on nodes and in accounts, each node's devices and queue,
 * and the counts that constraints read. It is kept in the state and changed in place, and only this folder writes it.
 * There are three ways in:
 *
 * - `evolve` counts the log's containers, with the functions here.
 * - `withTrial` counts what is only tried, and always takes it out again.
 * - An allocator's `Overlay` counts its placements until the log has answered them.
 *
 * All of it is addition, so the three never disturb one another, in whatever order they come and go.
 */

import type { LiveRequest } from "../model/applications.js";
import type { Container } from "../model/containers.js";
import type { Node } from "../model/nodes.js";
import type { State } from "../model/state.js";
import { changeCount } from "./counts.js";
import { deviceCount } from "./devices.js";
import { writable } from "./writable.js";

export function countContainer(container: Container): void {
  changeContainerCount(container, 1);
}

export function uncountContainer(container: Container): void {
  changeContainerCount(container, -1);
}

/** An opportunistic container has started, and so has left its node's queue. */
export function countStart({ node }: Container): void {
  writable(node).queued--;
}

/** Runs `change`, which may give the node another rack or other devices, and counts all that is on it again. */
export function recountNode(state: State, node: Node, change: () => void): void {
  const tentative = state.overlay?.spotsOn(node) ?? [];
  const countAll = (times: 1 | -1): void => {
    for (const container of node.containers) changeContainerCount(container, times);
    for (const { spot, opportunistic } of tentative) changeCount(spot, opportunistic, times);
  };
  countAll(-1);
  change();
  countAll(1);
}

/** Runs `change`, which gives requests without containers other accounts, and counts their tentative placements again. */
export function recountTentative(state: State, requests: Iterable<LiveRequest>, change: () => void): void {
  const spots = [...requests].flatMap((request) => state.overlay?.guaranteedSpotsOf(request) ?? []);
  for (const spot of spots) changeCount(spot, false, -1);
  change();
  for (const spot of spots) changeCount(spot, false, 1);
}

/** Gives a node on which nothing is counted the devices that its capacity names. */
export function resetDevices(node: Node): void {
  writable(node).devices = new Array<number>(deviceCount(node.capacity.gpuMilli)).fill(0);
}

function changeContainerCount(container: Container, times: 1 | -1): void {
  changeCount(container, container.opportunistic, times);
  if (!container.opportunistic) return;
  writable(container.request.application).liveOpportunistic += times;
  if (container.startedAtMs !== null) writable(container.node).queued -= times;
}
