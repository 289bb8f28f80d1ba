import type { LimitRule } from "./rule.js";

/** At most `maxRunning` of the request's containers at once. */
export const maxRunning = {
  stage: "limit",
  fields: ["maxRunning"],
  changesWith: ["ownContainers"],
  appliesTo: (spec) => spec.maxRunning !== null,
  check: (_state, { spec, occupied }) =>
    occupied >= (spec.maxRunning ?? Infinity)
      ? { reason: "LIMIT", text: `it has reached its maxRunning of ${spec.maxRunning}` }
      : null,
} satisfies LimitRule;
