import { allows } from "../locality.js";
import type { MatchRule } from "./rule.js";

/** The node must be one that the preference allows once it has fully relaxed. The allocator keeps the delays. */
export const prefer = {
  stage: "match",
  fields: ["prefer"],
  changesWith: ["nodes", "time"],
  appliesTo: (spec) => spec.prefer !== null,
  keptByProxy: () => true,
  key: (spec) => JSON.stringify(spec.prefer),
  check: (state, { spec }, node) =>
    spec.prefer === null || allows(state, spec.prefer, node)
      ? null
      : { reason: "WRONG_NODE", text: "are not among the nodes and racks that it requires" },
} satisfies MatchRule;
