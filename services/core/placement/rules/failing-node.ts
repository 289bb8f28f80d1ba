import type { LiveRequest } from "../../model/applications.js";
import type { Node } from "../../model/nodes.js";
import type { NodeRule } from "./rule.js";

const failsFor = (node: Node, user: string): boolean => node.failingFor?.has(user) === true;

/** A node that has been failing a user's work takes no more of that user's for a while. */
export const failingNode = {
  stage: "access",
  fields: [],
  changesWith: ["nodes"],
  appliesTo: () => true,
  inForce: ({ pool, application }) => pool.failingNodes.has(application.user),
  // The proxies' lists of nodes leave out those that fail anybody's work.
  keptByProxy: () => true,
  filter: ({ application: { user } }: LiveRequest) => ({
    key: JSON.stringify(user),
    accepts: (_state, node) => !failsFor(node, user),
  }),
  check: (_state, { application }, node) =>
    failsFor(node, application.user)
      ? { reason: "WRONG_NODE", text: "are avoided for now, because this user's jobs kept failing there" }
      : null,
} satisfies NodeRule;
