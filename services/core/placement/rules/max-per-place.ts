import type { LiveRequest } from "../../model/applications.js";
import type { Node } from "../../model/nodes.js";
import { isSoft } from "../constraints.js";
import type { NodeRule } from "./rule.js";

/** At most `maxPerNode` of the request's containers on one node, and `maxPerRack` in one rack. */
export const maxPerPlace = {
  stage: "neighbours",
  fields: ["maxPerNode", "maxPerRack"],
  changesWith: ["ownContainers"],
  appliesTo: (spec) => spec.maxPerNode !== null || spec.maxPerRack !== null,
  mostNodesRuledOut: ({ spec, occupied }, count) =>
    spec.maxPerRack === null ? Math.floor((occupied + count) / (spec.maxPerNode ?? Infinity)) : Infinity,
  check(_state, request, node) {
    if (isSoft(request)) return null;
    if (atMaxPerNode(request, node)) return { reason: "CONSTRAINT", text: "have reached the request's maxPerNode" };
    return atMaxPerRack(request, node)
      ? { reason: "CONSTRAINT", text: "are in a rack that has reached the request's maxPerRack" }
      : null;
  },
  broken: (request, node) => [
    ...(atMaxPerNode(request, node) ? [`maxPerNode: ${request.spec.maxPerNode}`] : []),
    ...(atMaxPerRack(request, node) ? [`maxPerRack: ${request.spec.maxPerRack}`] : []),
  ],
} satisfies NodeRule;

function atMaxPerNode({ spec, byPlace }: LiveRequest, node: Node): boolean {
  return spec.maxPerNode !== null && (byPlace?.nodes.get(node) ?? 0) >= spec.maxPerNode;
}

function atMaxPerRack({ spec, byPlace }: LiveRequest, node: Node): boolean {
  return spec.maxPerRack !== null && (byPlace?.racks.get(node.rack) ?? 0) >= spec.maxPerRack;
}
