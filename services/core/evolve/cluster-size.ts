import { add } from "../model/amounts.js";
import type { Node } from "../model/nodes.js";
import type { State } from "../model/state.js";

/** Brings its pool's size in line with whether the node counts toward it now. */
export function recount(state: State, node: Node): void {
  setCounted(state, node, node.lostSinceMs === null && (node.drain === null || node.containers.size > 0));
}

export function setCounted(state: State, node: Node, counted: boolean): void {
  if (node.counted === counted) return;
  node.counted = counted;
  add(node.pool.total, node.capacity, counted ? 1 : -1);
  state.shares = null;
}
