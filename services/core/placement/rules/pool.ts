import { poolNameOf } from "../../queues/pools.js";
import type { MatchRule } from "./rule.js";

/** The node must be in the request's pool. */
export const pool = {
  stage: "match",
  fields: ["pool"],
  changesWith: ["nodes"],
  appliesTo: () => true,
  // A proxy is offered only nodes of the queue's pool.
  keptByProxy: (spec) => spec.pool === null,
  key: poolNameOf,
  check: (_state, { spec }, node) =>
    node.pool.name === poolNameOf(spec) ? null : { reason: "WRONG_NODE", text: `are not in pool ${poolNameOf(spec)}` },
} satisfies MatchRule;
