import { satisfies } from "../../expressions/where.js";
import type { MatchRule } from "./rule.js";

/** The node's attributes must satisfy the request's `where`. */
export const where = {
  stage: "match",
  fields: ["where"],
  changesWith: ["nodes"],
  appliesTo: (spec) => spec.where !== null,
  keptByProxy: () => true,
  key: (spec) => spec.where ?? "",
  check(_state, { where }, { attributes }) {
    if (where === null || satisfies(where, attributes)) return null;
    const failed = where.type === "and" ? where.operands.find((part) => !satisfies(part, attributes)) : where;
    return { reason: "WRONG_NODE", text: `do not match \`${failed?.text}\`` };
  },
} satisfies MatchRule;
