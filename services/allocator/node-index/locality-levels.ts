/**
 * Delay scheduling: a request with a preference may use its named nodes at once, and after each locality delay one
 * level more: their racks, then anywhere.
 */

import type { LiveRequest } from "../../core/model/applications.js";
import { type Node, takesWork } from "../../core/model/nodes.js";
import type { State } from "../../core/model/state.js";
import { type Places, placesOf } from "../../core/placement/locality.js";

export type LocalityLevel = "nodes" | "racks" | "anywhere";

/** How far a request's preference has relaxed by now. */
export interface AllowedLocality {
  readonly places: Places | null;
  /** Best first. */
  readonly levels: readonly LocalityLevel[];
  /** When the next level is allowed, on the cluster's clock. */
  readonly relaxesMs: number;
}

const everywhere: AllowedLocality = { places: null, levels: ["anywhere"], relaxesMs: Infinity };

export function allowedLocality(state: State, request: LiveRequest, clockMs: number, delayMs: number): AllowedLocality {
  const { prefer } = request.spec;
  if (prefer === null) return everywhere;
  const places = placesOf(state, prefer);
  const levels: LocalityLevel[] = [];
  const live = (node: Node | undefined): boolean => node !== undefined && takesWork(node);
  if (prefer.nodes.some((name) => live(state.nodes.get(name)))) levels.push("nodes");
  if ([...places.racks].some((name) => some(state.racks.get(name)?.nodes ?? [], live))) levels.push("racks");
  if (prefer.relax === "ANY") levels.push("anywhere");
  const waitedMs = Math.max(0, clockMs - request.acceptedMs);
  const reached = delayMs === 0 ? levels.length : 1 + Math.floor(waitedMs / delayMs);
  const relaxesMs = reached < levels.length ? request.acceptedMs + reached * delayMs : Infinity;
  return { places, levels: levels.slice(0, reached), relaxesMs };
}

export function allowsNode({ places, levels }: AllowedLocality, node: Node): boolean {
  return levels.some(
    (level) =>
      level === "anywhere" || (level === "nodes" ? places?.nodes.has(node.name) : places?.racks.has(node.rack.name)),
  );
}

function some(nodes: Iterable<Node>, test: (node: Node) => boolean): boolean {
  for (const node of nodes) if (test(node)) return true;
  return false;
}
