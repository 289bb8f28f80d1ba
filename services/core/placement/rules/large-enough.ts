import { empty, lacking } from "../../model/amounts.js";
import type { MatchRule } from "./rule.js";

/** The node must be able to hold the container when it is empty. */
export const largeEnough = {
  stage: "match",
  fields: ["size"],
  changesWith: ["nodes"],
  appliesTo: () => true,
  keptByProxy: ({ size }) => size.named.length === 0,
  key: () => "",
  check(_state, { size }, node) {
    const resource = lacking(node.capacity, empty, size);
    return resource === null ? null : { reason: "NO_ROOM", text: `are too small in ${resource}` };
  },
} satisfies MatchRule;
