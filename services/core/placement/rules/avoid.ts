import type { NodeRule } from "./rule.js";

/** A master can keep all of its application's requests off some nodes. */
export const avoid = {
  stage: "access",
  fields: [],
  changesWith: ["avoidance"],
  appliesTo: () => true,
  inForce: ({ application }) => application.avoided.size > 0,
  keptByProxy: () => true,
  mostNodesRuledOut: ({ application }) => application.avoided.size,
  check: (_state, { application }, node) =>
    application.avoided.has(node.name) ? { reason: "WRONG_NODE", text: "are avoided by its master" } : null,
} satisfies NodeRule;
