import { pipeline } from "node:stream/promises";
import type { FastifyReply, FastifyRequest } from "fastify";
import type * as z from "zod";
import {
  applicationContainerQuery,
  type ContainerView,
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
import type { ApplicationLife } from "../../auth/tokens.js";
import { present } from "../../core/errors.js";
import { lifeKey } from "../../core/redaction.js";
import { HttpError } from "../../http/http-error.js";
import { hangUp, type Routes } from "../../http/routes.js";
import { containerFor } from "../../read-model/views/privacy.js";
import { requireOwnerOrOperator } from "../access.js";
import { aboutApplication, type GatewayContext } from "../context.js";
import { type OpenLog, openKeptLog } from "../files/kept-log.js";
import { containerKey } from "../files/user-files.js";
import { ownerOf } from "./applications.js";

export function addContainerRoutes(routes: Routes, context: GatewayContext): void {
  const { audit, barrier, liveFigures } = context;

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
      const items = await liveFigures.addTo(page.items, request.query);
      return { ...page, items: items.map((container) => containerFor(request.identity, null, container)) };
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
      const items = await liveFigures.addTo(page.items, query);
      return { ...page, items: items.map((container) => containerFor(request.identity, owner, container)) };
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
      requireUnredacted(context, await lifeOf(context, application));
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
  const life = await lifeOf(context, params.application);
  requireOwnerOrOperator(identity, life.application, life.user);
  requireUnredacted(context, life);
  const container = await containerOf(context, life.application, params.container);
  if (!container.launched) throw new HttpError("NOT_FOUND", `container ${container.id} is a lease, and has no process`);

  const key = containerKey(life, container.id, "logs");
  const unavailable = (error: unknown): null => {
    context.log.warn({ err: error }, "cannot read the copy of a log");
    return null;
  };
  const openKept = async (): Promise<OpenLog | null> =>
    container.phase === "ENDED" ? openKeptLog(context.files, key, query).catch(unavailable) : null;
  const openHeld = (): Promise<OpenLog> => openOnNode(context, life, container, query, signal);
  // For a reader that wants every byte, the node keeps more than the copy has.
  const { offset, source } = query.hold
    ? await openHeld().catch(async (error: unknown) => (await openKept()) ?? Promise.reject(error))
    : ((await openKept()) ?? (await openHeld()));
  reply.hijack();
  reply.raw.writeHead(200, {
    "content-type": "application/octet-stream",
    "x-content-type-options": "nosniff",
    "heddle-offset": offset,
  });
  reply.raw.flushHeaders();
  // A failure on either side cuts the other, so that the reader does not take a part for the whole.
  await pipeline(source, reply.raw).catch(() => {});
}

async function openOnNode(
  { state, agentLogs }: GatewayContext,
  { application, user }: ApplicationLife,
  container: ContainerView,
  { stream = "stdout", offset = 0, follow = false, hold = false, tailBytes }: LogQuery,
  signal: AbortSignal,
): Promise<OpenLog> {
  const node = state.nodes.get(container.node);
  if (!node) {
    const cause = "it wrote nothing, or the node did not send it";
    throw new HttpError(
      "NOT_FOUND",
      `the log was on ${container.node}, which is no longer a node. There is no copy: ${cause}`,
    );
  }
  const wanted = { application, owner: user, container: container.id, stream, offset, follow, hold, tailBytes };
  const source = await agentLogs.open(node, wanted, signal);
  return { offset: Number(source.headers["heddle-offset"] ?? offset), source };
}

/** The latest application with that id. */
export async function lifeOf(context: GatewayContext, application: string): Promise<ApplicationLife> {
  const { state, audit } = context;
  const find = async (): Promise<Omit<ApplicationLife, "application"> | null> =>
    state.applications.get(application) ?? (await audit.summary(application));
  const { user, openedAtMs } = await aboutApplication(context, application, find);
  return { application, user, openedAtMs };
}

export function requireUnredacted({ state }: GatewayContext, life: ApplicationLife): void {
  if (!state.redactedLives.has(lifeKey(life))) return;
  throw new HttpError("NOT_FOUND", `${life.application} has been redacted, and its logs and outputs erased`);
}

/** It may have been granted a moment ago. */
export async function containerOf(context: GatewayContext, application: string, id: string): Promise<ContainerView> {
  const find = async (): Promise<ContainerView | undefined> => {
    // Containers are paged by id, so this is the page that starts with it.
    const page = await context.audit.containers({ application, cursor: String(Number(id) - 1), limit: 1 });
    return page?.items.find((each) => each.id === Number(id));
  };
  const container = /^[1-9]\d{0,15}$/.test(id) && ((await find()) ?? (await context.barrier.awaitLatest().then(find)));
  if (!container) throw new HttpError("NOT_FOUND", `${application} has no container ${id}`);
  return container;
}
