import * as z from "zod";
import {
  clusterView,
  drainBody,
  type NodeView,
  nodePage,
  nodeQuery,
  nodeStanding,
  nodeView,
} from "../../api/cluster.js";
import { type MomentQuery, momentQuery, wholeNumber } from "../../api/parameters.js";
import { HttpError } from "../../http/http-error.js";
import type { Routes } from "../../http/routes.js";
import { administer, type GatewayContext } from "../context.js";

const nodePath = z.object({ node: z.string() });

export function addNodeRoutes(routes: Routes, context: GatewayContext): void {
  const { audit, barrier } = context;
  const viewOf = async (name: string, query: MomentQuery = {}): Promise<NodeView> => {
    await barrier.awaitOwnWrites();
    const view = (await audit.nodes({ ...query, name })).items.find((node) => node.name === name);
    if (!view) throw new HttpError("UNKNOWN_NODE", `there is no node ${name}`);
    return view;
  };

  routes.get(
    "/v1/cluster",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "getCluster",
        summary: "The cluster's size, use and demand",
        querystring: momentQuery,
        response: { 200: clusterView },
      },
    },
    (request) => barrier.awaitOwnWrites().then(() => audit.cluster(request.query)),
  );

  routes.get(
    "/v1/nodes",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "listNodes",
        summary: "The nodes",
        querystring: nodeQuery,
        response: { 200: nodePage },
      },
    },
    (request) => barrier.awaitOwnWrites().then(() => audit.nodes(request.query)),
  );

  routes.get(
    "/v1/nodes/:node",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "getNode",
        summary: "One node",
        params: nodePath,
        querystring: momentQuery,
        response: { 200: nodeView },
      },
    },
    (request) => viewOf(request.params.node, request.query),
  );

  // The incarnation is a random number, so the answer tells nothing to one who may not read the log.
  routes.get(
    "/v1/nodes/:node/standing",
    {
      config: { role: null },
      schema: {
        operationId: "getNodeStanding",
        summary: "For an agent that cannot reach Kafka: whether the committer misses it",
        params: nodePath,
        querystring: z.object({ incarnation: wholeNumber().describe("The agent's.") }),
        response: { 200: nodeStanding },
      },
    },
    async ({ params, query }) => {
      await barrier.awaitStore();
      const node = context.state.nodes.get(params.node);
      return { heard: node?.incarnation === query.incarnation && node.lostSinceMs === null && !node.silent };
    },
  );

  routes.post(
    "/v1/nodes/:node/drain",
    {
      config: { role: "operator" },
      schema: {
        operationId: "drain",
        summary: "Give a node nothing new",
        params: nodePath,
        body: drainBody,
        response: { 200: nodeView },
      },
    },
    async (request) => {
      const { node } = request.params;
      await administer(context, request.identity, { type: "Drain", node, deadlineMs: request.body.deadlineMs ?? null });
      return viewOf(node);
    },
  );

  routes.post(
    "/v1/nodes/:node/undrain",
    {
      config: { role: "operator" },
      schema: {
        operationId: "undrain",
        summary: "Give a node work again",
        params: nodePath,
        response: { 200: nodeView },
      },
    },
    async (request) => {
      const { node } = request.params;
      await administer(context, request.identity, { type: "Undrain", node });
      return viewOf(node);
    },
  );

  routes.post(
    "/v1/nodes/:node/revoke",
    {
      config: { role: "operator" },
      schema: {
        operationId: "revokeNode",
        summary: "Refuse a node's key for good, revoke the token that it joined with, and take it off the list",
        params: nodePath,
        response: { 200: nodePath },
      },
    },
    async (request) => {
      const { node } = request.params;
      await administer(context, request.identity, { type: "RevokeNode", node });
      return { node };
    },
  );

  routes.delete(
    "/v1/nodes/:node",
    {
      config: { role: "operator" },
      schema: {
        operationId: "forgetNode",
        summary: "Declare a node lost now and take it off the list. If its agent lives, it joins again",
        params: nodePath,
        response: { 200: nodePath },
      },
    },
    async (request) => {
      const { node } = request.params;
      await administer(context, request.identity, { type: "ForgetNode", node });
      return { node };
    },
  );
}
