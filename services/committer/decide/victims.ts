import { nodesOf } from "../../core/evolve/preemptions.js";
import type { Handover, VictimsSettled } from "../../core/messages.generated.js";
import { add, dominantShare, nothing, tolerance } from "../../core/model/amounts.js";
import type { Preemption } from "../../core/model/kept-room.js";
import type { Node } from "../../core/model/nodes.js";
import type { State } from "../../core/model/state.js";

/** Bounds the event. Victims beyond it are spared, and a preemption that needed their room lapses and is planned again. */
const mostHandovers = 1_000;

/**
 * The victims of a withdrawn preemption are spared, unless another preemption counts on their room: one large victim
 * can make room for several containers, and is warned on behalf of the first alone.
 */
export function decideVictims({ withdrawn }: State): VictimsSettled {
  const handovers: Handover[] = [];
  const spared = new Set<Preemption>();
  for (const preemption of withdrawn) {
    spared.add(preemption);
    const heir = nodesOf(preemption).find((node) => isShort(node, spared))?.preemptions[0];
    if (heir === undefined) continue;
    spared.delete(preemption);
    if (handovers.push({ preemption: preemption.id, heir: heir.id }) === mostHandovers) break;
  }
  return { type: "VictimsSettled", handovers };
}

/** Whether the node's preemptions lack room if the victims of these stay. */
function isShort(node: Node, spared: ReadonlySet<Preemption>): boolean {
  if (node.preemptions.length === 0) return false;
  const needed = nothing();
  for (const { spots } of node.preemptions) {
    for (const spot of spots) if (spot.node === node) add(needed, spot.request.size, 1);
  }
  for (const { opportunistic, warning, request } of node.containers) {
    if (!opportunistic && (warning === null || spared.has(warning.preemption))) add(needed, request.size, 1);
  }
  return dominantShare(needed, node.capacity) > 1 + tolerance;
}
