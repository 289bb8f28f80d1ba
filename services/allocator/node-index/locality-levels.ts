import { type Places, placesOf } from "../../core/placement/locality.js";
import { type LiveRequest, type Node, type State, takesWork } from "../../core/state.js";

export type Step = "nodes" | "racks" | "anywhere";

/** How far a request's preference has relaxed by now. */
export interface Reach {
  readonly places: Places | null;
  /** Best first. */
  readonly steps: readonly Step[];
  /** When the next step is allowed, on the cluster's clock. */
  readonly relaxesMs: number;
}

const everywhere: Reach = { places: null, steps: ["anywhere"], relaxesMs: Infinity };

export function reachOf(state: State, request: LiveRequest, clockMs: number, delayMs: number): Reach {
  const { prefer } = request.spec;
  if (prefer === null) return everywhere;
  const places = placesOf(state, prefer);
  const steps: Step[] = [];
  const live = (node: Node | undefined): boolean => node !== undefined && takesWork(node);
  if (prefer.nodes.some((name) => live(state.nodes.get(name)))) steps.push("nodes");
  if ([...places.racks].some((name) => some(state.racks.get(name)?.nodes ?? [], live))) steps.push("racks");
  if (prefer.relax === "ANY") steps.push("anywhere");
  const waitedMs = Math.max(0, clockMs - request.acceptedMs);
  const reached = delayMs === 0 ? steps.length : 1 + Math.floor(waitedMs / delayMs);
  const relaxesMs = reached < steps.length ? request.acceptedMs + reached * delayMs : Infinity;
  return { places, steps: steps.slice(0, reached), relaxesMs };
}

export function reaches({ places, steps }: Reach, node: Node): boolean {
  return steps.some(
    (step) =>
      step === "anywhere" || (step === "nodes" ? places?.nodes.has(node.name) : places?.racks.has(node.rack.name)),
  );
}

function some(nodes: Iterable<Node>, test: (node: Node) => boolean): boolean {
  for (const node of nodes) if (test(node)) return true;
  return false;
}
