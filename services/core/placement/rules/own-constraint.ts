import type { Application } from "../../model/applications.js";
import { type BoundConstraint, ownNamespace } from "../../usage/tags.js";
import { isSoft, keepsConstraint } from "../constraints.js";
import type { NodeRule } from "./rule.js";

/** The request's `constraint` must hold where its container goes: affinity, anti-affinity and cardinality. */
export const ownConstraint = {
  stage: "neighbours",
  fields: ["constraint"],
  changesWith: ["tags"],
  appliesTo: (spec) => spec.constraint !== null,
  mostNodesRuledOut: ({ constraints, application }, count) =>
    constraints.every((part) => onlyKeepsOwnApart(part, application)) ? application.live + count : Infinity,
  check(_state, request, node) {
    if (isSoft(request)) return null;
    const broken = request.constraints.find((part) => !keepsConstraint(part, request, node));
    if (broken === undefined) return null;
    if (broken.type !== "range" || broken.max > 0)
      return { reason: "CONSTRAINT", text: `do not satisfy \`${broken.text}\`` };
    const tags = broken.targets.map(({ counter }) => `\`${counter.tag}\``).join(" or ");
    return {
      reason: "CONSTRAINT",
      text: broken.scope === "NODE" ? `run ${tags} already` : `share a rack with ${tags}`,
    };
  },
  broken: (request, node) =>
    request.constraints.filter((part) => !keepsConstraint(part, request, node)).map(({ text }) => text),
} satisfies NodeRule;

/** Whether it can rule out only nodes that run containers of the same application. */
function onlyKeepsOwnApart(part: BoundConstraint, application: Application): boolean {
  return (
    part.type === "range" &&
    part.scope === "NODE" &&
    part.min === 0 &&
    part.targets.every(({ counter }) => counter.namespace === ownNamespace(application))
  );
}
