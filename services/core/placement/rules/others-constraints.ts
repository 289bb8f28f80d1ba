import { nameOf } from "../../model/applications.js";
import { disturbedBy } from "../constraints.js";
import type { NodeRule } from "./rule.js";

/** A hard constraint binds those who come later: a container must not break that of one which already runs. */
export const othersConstraints = {
  stage: "neighbours",
  fields: ["role", "tags"],
  changesWith: ["guards"],
  appliesTo: (spec) => spec.execution === "GUARANTEED",
  // A tag has a counter only while some constraint reads it.
  inForce: ({ counters }) => counters.length > 0,
  mostNodesRuledOut: ({ counters, application }, count) =>
    counters.every(({ readers }) => readers.size === 1 && readers.has(application))
      ? application.live + count
      : Infinity,
  check(_state, request, node) {
    const guard = disturbedBy(request, node);
    return guard && { reason: "CONSTRAINT", text: `would break the constraint of ${nameOf(guard)}`, guard };
  },
} satisfies NodeRule;
