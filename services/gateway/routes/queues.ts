import type { QueuesChanged } from "../../platform/api.js";
import { requireRole } from "../access.js";
import { administer, type GatewayContext } from "../context.js";
import { momentParameters, readQuery } from "../query.js";
import { queueChanges } from "../queue-changes.js";
import type { Routes } from "../route.js";
import { queuesChangedShape, queuesShape } from "../shapes.js";

const applyParameters = {
  dryRun: { type: "boolean", about: "Only say what would change. Without it, the caller must be an operator." },
} as const;

export function addQueueRoutes(routes: Routes, context: GatewayContext): void {
  const { audit, freshness, state } = context;

  routes.add(
    {
      method: "GET",
      path: "/v1/queues",
      name: "getQueues",
      summary: "The queue tree, with each queue's guarantee, use and waiting demand",
      role: "viewer",
      query: momentParameters,
      responses: { 200: queuesShape },
    },
    (request) => freshness.ensure().then(() => audit.queues(readQuery(request, momentParameters))),
  );

  routes.add(
    {
      method: "PUT",
      path: "/v1/queues",
      name: "applyQueues",
      summary: "Replace the queue tree with a queue file's, and say what changes",
      role: "viewer",
      query: applyParameters,
      body: { file: "queues" },
      responses: { 200: queuesChangedShape },
    },
    async (request, identity): Promise<QueuesChanged> => {
      const { dryRun = false } = readQuery(request, applyParameters);
      if (!dryRun) requireRole(identity, "operator", null);
      const queues = await request.server.bodies.read(request, { kind: "queueFile" });
      await freshness.ensureLatest();
      const changes = queueChanges(state.queues, queues);
      if (!dryRun) await administer(context, identity, { type: "ApplyQueues", queues });
      return { applied: !dryRun, changes };
    },
  );
}
