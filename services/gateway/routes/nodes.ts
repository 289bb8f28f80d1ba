import * as z from "zod";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import type { MomentQuery, NodeView } from "../../core/views.js";
import { HttpError } from "../../platform/relay/http-error.js";
import { pathPart } from "../../platform/relay/http-server.js";
import { administer, type GatewayContext } from "../context.js";
import { momentParameters, pageParameters, readQuery } from "../query.js";
import type { Routes } from "../route.js";
import { clusterShape, nodePageShape, nodeShape } from "../shapes.js";

const listParameters = {
  rack: { type: "string", about: "Only those in this rack." },
  state: { type: "string", about: "ALIVE, DRAINING, DRAINED or LOST." },
  ...pageParameters,
} as const;

const drainBody = z.strictObject({
  deadlineMs: z.int().min(0).max(limits.durationMs).nullish().describe("Its containers end after this long."),
});

export function addNodeRoutes(routes: Routes, context: GatewayContext): void {
  const { audit, freshness } = context;
  const nodeView = async (name: string, query: MomentQuery = {}): Promise<NodeView> => {
    await freshness.ensure();
    const view = (await audit.nodes({ ...query, name })).items.find((node) => node.name === name);
    if (!view) throw new HttpError("UNKNOWN_NODE", `there is no node ${name}`);
    return view;
  };

  routes.add(
    {
      method: "GET",
      path: "/v1/cluster",
      name: "getCluster",
      summary: "The cluster's size, use and demand",
      role: "viewer",
      query: momentParameters,
      responses: { 200: clusterShape },
    },
    (request) => freshness.ensure().then(() => audit.cluster(readQuery(request, momentParameters))),
  );

  routes.add(
    {
      method: "GET",
      path: "/v1/nodes",
      name: "listNodes",
      summary: "The nodes",
      role: "viewer",
      query: listParameters,
      responses: { 200: nodePageShape },
    },
    (request) => freshness.ensure().then(() => audit.nodes(readQuery(request, listParameters))),
  );

  routes.add(
    {
      method: "GET",
      path: "/v1/nodes/:node",
      name: "getNode",
      summary: "One node",
      role: "viewer",
      query: momentParameters,
      responses: { 200: nodeShape },
    },
    (request) => nodeView(pathPart(request, "node"), readQuery(request, momentParameters)),
  );

  routes.add(
    {
      method: "POST",
      path: "/v1/nodes/:node/drain",
      name: "drain",
      summary: "Give a node nothing new",
      role: "operator",
      body: drainBody,
      responses: { 200: nodeShape },
    },
    async (request, identity) => {
      const node = pathPart(request, "node");
      const { data } = drainBody.safeParse(request.server.bodies.readSmallObject(request));
      if (!data)
        throw new InputError(`the body may have only deadlineMs, a whole number from 0 to ${limits.durationMs}`);
      await administer(context, identity, { type: "Drain", node, deadlineMs: data.deadlineMs ?? null });
      return nodeView(node);
    },
  );

  routes.add(
    {
      method: "POST",
      path: "/v1/nodes/:node/undrain",
      name: "undrain",
      summary: "Give a node work again",
      role: "operator",
      responses: { 200: nodeShape },
    },
    async (request, identity) => {
      const node = pathPart(request, "node");
      await administer(context, identity, { type: "Undrain", node });
      return nodeView(node);
    },
  );

  routes.add(
    {
      method: "DELETE",
      path: "/v1/nodes/:node",
      name: "forgetNode",
      summary: "Declare a node lost now and take it off the list. If its agent lives, it joins again",
      role: "operator",
      responses: { 200: z.object({ node: z.string() }) },
    },
    async (request, identity) => {
      const node = pathPart(request, "node");
      await administer(context, identity, { type: "ForgetNode", node });
      return { node };
    },
  );
}
