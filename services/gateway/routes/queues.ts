import * as z from "zod";
import { component } from "../../api/fields.js";
import { flag, momentQuery, optional } from "../../api/parameters.js";
import { queuesChanged, queuesView, queueUsersView } from "../../api/queues.js";
import { requireRole } from "../../http/authenticate.js";
import type { Routes } from "../../http/routes.js";
import { administer, type GatewayContext } from "../context.js";
import { queueChanges } from "../queue-changes.js";

const applyQuery = z.object({
  dryRun: optional(flag, "Only say what would change. Without it, the caller must be an operator."),
});

export function addQueueRoutes(routes: Routes, context: GatewayContext): void {
  const { audit, barrier, state } = context;

  routes.get(
    "/v1/queues",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "getQueues",
        summary: "The queue tree, with each queue's guarantee, use and waiting demand",
        querystring: momentQuery,
        response: { 200: queuesView },
      },
    },
    (request) => barrier.awaitOwnWrites().then(() => audit.queues(request.query)),
  );

  routes.get(
    "/v1/queues/users",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "getQueueUsers",
        summary: "Each user's present and past use, by queue and pool",
        querystring: momentQuery,
        response: { 200: queueUsersView },
      },
    },
    (request) => barrier.awaitOwnWrites().then(() => audit.queueUsers(request.query)),
  );

  routes.put(
    "/v1/queues",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "applyQueues",
        summary: "Replace the queue tree with a queue file's, and say what changes",
        querystring: applyQuery,
        consumes: ["application/json", "application/yaml"],
        body: component("QueuesFile"),
        response: { 200: queuesChanged },
      },
    },
    async (request) => {
      const { identity } = request;
      const { dryRun = false } = request.query;
      if (!dryRun) requireRole(identity, "operator", null);
      const queues = await request.server.bodies.read(request, { kind: "queueFile" });
      await barrier.awaitLatest();
      const changes = queueChanges(state.queues, queues);
      if (!dryRun) await administer(context, identity, { type: "ApplyQueues", queues });
      return { applied: !dryRun, changes };
    },
  );
}
