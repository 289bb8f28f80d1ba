/** The nodes and racks that a request's `prefer` stands for. */

import type { Preference } from "../messages.generated.js";
import type { Node } from "../model/nodes.js";
import type { State } from "../model/state.js";

/** A preference's places, as sets. */
export interface Places {
  readonly nodes: ReadonlySet<string>;
  /** The named racks and, unless `relax` is NEVER, the racks of the named nodes. */
  readonly racks: ReadonlySet<string>;
}

const cache = new WeakMap<Preference, Places & { readonly state: State; readonly nodesVersion: number }>();

export function placesOf(state: State, prefer: Preference): Places {
  const known = cache.get(prefer);
  if (known?.state === state && known.nodesVersion === state.nodesVersion) return known;
  const implied =
    prefer.relax === "NEVER" ? [] : prefer.nodes.flatMap((name) => state.nodes.get(name)?.rack.name ?? []);
  const places = {
    state,
    nodesVersion: state.nodesVersion,
    nodes: new Set(prefer.nodes),
    racks: new Set([...prefer.racks, ...implied]),
  };
  cache.set(prefer, places);
  return places;
}

/** Whether the preference allows the node at its last step. The delays are the allocator's business. */
export function allows(state: State, prefer: Preference, node: Node): boolean {
  if (prefer.relax === "ANY") return true;
  const { nodes, racks } = placesOf(state, prefer);
  return nodes.has(node.name) || racks.has(node.rack.name);
}
