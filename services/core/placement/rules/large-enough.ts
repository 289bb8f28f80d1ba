import { amountOf, empty, lacking } from "../../model/amounts.js";
import { haveNone, haveTooLittleInAll } from "../resource-words.js";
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
    if (resource === null) return null;
    return {
      reason: "NO_ROOM",
      text: amountOf(node.capacity, resource) === 0 ? haveNone(resource) : haveTooLittleInAll(resource),
    };
  },
} satisfies MatchRule;
