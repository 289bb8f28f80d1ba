import { pipeline } from "node:stream/promises";
import type { FastifyReply, FastifyRequest } from "fastify";
import type * as z from "zod";
import {
  applicationContainerQuery,
  containerPage,
  containerPath,
  type LogQuery,
  liveContainerQuery,
  logQuery,
  shortLogPage,
  shortLogQuery,
} from "../../api/containers.js";
import { bytes } from "../../api/fields.js";
import { applicationPath, text } from "../../api/parameters.js";
import { present } from "../../core/errors.js";
import { HttpError } from "../../http/http-error.js";
import { hangUp, type Routes } from "../../http/routes.js";
import { containerFor } from "../../read-model/views/privacy.js";
import { requireOwnerOrOperator } from "../access.js";
import { aboutApplication, type GatewayContext } from "../context.js";
import { ownerOf } from "./applications.js";

export function addContainerRoutes(routes: Routes, context: GatewayContext): void {
  const { audit, barrier } = context;

  routes.get(
    "/v1/containers",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "listLiveContainers",
        summary: "The cluster's live containers",
        querystring: liveContainerQuery,
        response: { 200: containerPage },
      },
    },
    async (request) => {
      await barrier.awaitOwnWrites();
      const page = present(await audit.containers(request.query), "the page of live containers");
      return { ...page, items: page.items.map((container) => containerFor(request.identity, null, container)) };
    },
  );

  routes.get(
    "/v1/applications/:application/containers",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "listContainers",
        summary: "An application's containers, live and ended",
        params: applicationPath,
        querystring: applicationContainerQuery,
        response: { 200: containerPage },
      },
    },
    async (request) => {
      const { application } = request.params;
      await ownerOf(context, application);
      const query = { ...request.query, application };
      const page = await aboutApplication(context, application, () => audit.containers(query));
      // At an earlier moment, the id may have been another user's.
      const owner = present(
        await audit.summary(application, { at: query.at && `${page.revision}` }),
        "the application",
      ).user;
      return { ...page, items: page.items.map((container) => containerFor(request.identity, owner, container)) };
    },
  );

  routes.get(
    "/v1/applications/:application/containers/:container/log",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "getLog",
        summary: "What a container wrote, for its owner or an operator",
        params: containerPath,
        querystring: logQuery,
        produces: ["application/octet-stream"],
        response: { 200: bytes },
      },
    },
    (request, reply) => sendLog(context, request, reply),
  );

  routes.get(
    "/v1/applications/:application/logs",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "getShortLogs",
        summary: "What many ended containers wrote, in base64, leaving out those with over 16 KiB in a stream",
        params: applicationPath,
        querystring: shortLogQuery.extend({ node: text.describe("The one that they ran on.") }),
        response: { 200: shortLogPage },
      },
    },
    async ({ identity, params: { application }, query }, reply) => {
      const signal = hangUp(reply);
      const owner = await ownerOf(context, application);
      requireOwnerOrOperator(identity, application, owner);
      const node = context.state.nodes.get(query.node);
      if (!node) throw new HttpError("NOT_FOUND", `there is no node ${query.node}`);
      return context.agentLogs.short(node, { application, owner }, query.containers, signal);
    },
  );
}

async function sendLog(
  context: GatewayContext,
  { identity, params, query }: FastifyRequest<{ Params: z.infer<typeof containerPath>; Querystring: LogQuery }>,
  reply: FastifyReply,
): Promise<void> {
  const signal = hangUp(reply);
  const { application, container: id } = params;
  const { stream = "stdout", offset = 0, follow = false, hold = false, tailBytes } = query;
  const owner = await ownerOf(context, application);
  requireOwnerOrOperator(identity, application, owner);

  // Containers are paged by id, so this is the page that starts with it.
  const page = /^[1-9]\d{0,15}$/.test(id) && { application, cursor: String(Number(id) - 1), limit: 1 };
  const container = page && (await context.audit.containers(page))?.items.find((each) => each.id === Number(id));
  if (!container) throw new HttpError("NOT_FOUND", `${application} has no container ${id}`);
  if (!container.launched) throw new HttpError("NOT_FOUND", `container ${id} is a lease, and has no process`);
  const node = context.state.nodes.get(container.node);
  if (!node) throw new HttpError("NOT_FOUND", `the log was on ${container.node}, which is no longer a node`);

  const wanted = { application, owner, container: container.id, stream, offset, follow, hold, tailBytes };
  const source = await context.agentLogs.open(node, wanted, signal);
  reply.hijack();
  reply.raw.writeHead(200, {
    "content-type": "application/octet-stream",
    "x-content-type-options": "nosniff",
    "heddle-offset": source.headers["heddle-offset"] ?? offset,
  });
  reply.raw.flushHeaders();
  // A failure on either side cuts the other, so that the reader does not take a part for the whole.
  await pipeline(source, reply.raw).catch(() => {});
}
