import { formatsTooOldFor, needsNewerAgent, unsupportedBy } from "../../orders/agent-version.js";
import type { MatchRule } from "./rule.js";

/** The node's agent must be able to read all of the container's start order. During an upgrade an old one may not. */
export const agentVersion = {
  stage: "match",
  // It gives no field a meaning: which ones it reads follows from the released schemas.
  fields: [],
  changesWith: ["nodes"],
  appliesTo: needsNewerAgent,
  // A proxy is offered only nodes that read today's orders.
  keptByProxy: () => true,
  key: (spec) =>
    formatsTooOldFor(spec)
      .map((format) => `${format} ${unsupportedBy(format, spec)}`)
      .join(),
  check(_state, { spec }, { orderFormat, version }) {
    const lost = unsupportedBy(orderFormat, spec);
    return lost === null ? null : { reason: "WRONG_NODE", text: `run Heddle ${version}, which lacks \`${lost}\`` };
  },
} satisfies MatchRule;
