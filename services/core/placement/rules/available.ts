import type { Node } from "../../model/nodes.js";
import type { Misfit, NodeRule } from "./rule.js";

/** Nothing is placed on a node that is lost or draining. */
export const available = {
  stage: "access",
  fields: [],
  changesWith: ["nodes"],
  appliesTo: () => true,
  keptByProxy: () => true,
  check: (_state, _request, node) => checkAvailable(node),
} satisfies NodeRule;

export function checkAvailable(node: Node): Misfit | null {
  if (node.lostSinceMs !== null) return { reason: "NODE_UNAVAILABLE", text: "are lost" };
  return node.drain === null ? null : { reason: "NODE_UNAVAILABLE", text: "are draining" };
}
