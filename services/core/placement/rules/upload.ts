import type { MatchRule } from "./rule.js";

/** Completes "3 nodes …". */
export const lackGateway = "lack a --gateway-url to get its upload from";

/** A container with an upload needs a node that knows a gateway. Outputs do not: a gateway can read them from any node. */
export const upload = {
  stage: "match",
  fields: ["launch"],
  changesWith: ["nodes"],
  appliesTo: ({ launch }) => launch !== null && launch.upload.length > 0,
  key: () => "upload",
  check: (_state, _request, node) => (node.spec.lacksGateway ? { reason: "WRONG_NODE", text: lackGateway } : null),
} satisfies MatchRule;
