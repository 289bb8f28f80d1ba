import { pipeline } from "node:stream/promises";
import type { FastifyReply, FastifyRequest } from "fastify";
import { InputError } from "../../core/errors.js";
import { type ShortLogPage, shortLogLimits } from "../../platform/api.js";
import { HttpError } from "../../platform/relay/http-error.js";
import { hangUp, pathPart, queryIds } from "../../platform/relay/http-server.js";
import type { Identity } from "../../platform/tokens.js";
import { isRevoked, requireOwnerOrOperator } from "../access.js";
import { aboutApplication, type GatewayContext } from "../context.js";
import { pageParameters, readQuery } from "../query.js";
import type { Routes } from "../route.js";
import { containerPageShape, shortLogPageShape } from "../shapes.js";
import { ownerOf } from "./applications.js";

const liveParameters = { node: { type: "string", about: "Only those on this node." }, ...pageParameters } as const;

const ownParameters = {
  request: { type: "string", about: "Only this request's." },
  index: { type: "integer", about: "Only those with this index." },
  live: { type: "boolean", about: "Only those that have not ended." },
  lastRun: { type: "boolean", about: "Only the latest run of each index." },
  failed: { type: "boolean", about: "Only those that ended as FAILED, OUT_OF_MEMORY or TIME_LIMIT." },
  ...liveParameters,
} as const;

const logParameters = {
  stream: { type: ["stdout", "stderr"], about: "stdout by default." },
  offset: { type: "integer", about: "The first byte. The header Heddle-Offset says which was the first one kept." },
  tailBytes: { type: "integer", about: "Start no further than this from the end." },
  follow: { type: "boolean", about: "Go on until the container ends." },
} as const;

const shortLogParameters = {
  node: { type: "string", about: "Needed: the node that they ran on." },
  containers: { type: "string", about: "Needed: up to 200 ids of ended containers, joined by commas." },
} as const;

/** A log can be followed for weeks. */
const revocationCheckMs = 1_000;

export function addContainerRoutes(routes: Routes, context: GatewayContext): void {
  const { audit, freshness } = context;

  routes.add(
    {
      method: "GET",
      path: "/v1/containers",
      name: "listLiveContainers",
      summary: "The cluster's live containers",
      role: "viewer",
      query: liveParameters,
      responses: { 200: containerPageShape },
    },
    (request) => freshness.ensure().then(() => audit.containers(readQuery(request, liveParameters))),
  );

  routes.add(
    {
      method: "GET",
      path: "/v1/applications/:application/containers",
      name: "listContainers",
      summary: "An application's containers, live and ended",
      role: "viewer",
      query: ownParameters,
      responses: { 200: containerPageShape },
    },
    async (request) => {
      const application = pathPart(request, "application");
      await ownerOf(context, application);
      const query = { ...readQuery(request, ownParameters), application };
      return aboutApplication(context, application, () => audit.containers(query));
    },
  );

  routes.add(
    {
      method: "GET",
      path: "/v1/applications/:application/containers/:container/log",
      name: "getLog",
      summary: "What a container wrote, for its owner or an operator",
      role: "viewer",
      query: logParameters,
      responses: { 200: "bytes" },
    },
    (request, identity, reply) => sendLog(context, request, identity, reply),
  );

  routes.add(
    {
      method: "GET",
      path: "/v1/applications/:application/logs",
      name: "getShortLogs",
      summary: "What many ended containers wrote, in base64, leaving out those with over 16 KiB in a stream",
      role: "viewer",
      query: shortLogParameters,
      responses: { 200: shortLogPageShape },
    },
    (request, identity, reply) => shortLogs(context, request, identity, hangUp(reply)),
  );
}

async function shortLogs(
  context: GatewayContext,
  request: FastifyRequest,
  identity: Identity,
  signal: AbortSignal,
): Promise<ShortLogPage> {
  const application = pathPart(request, "application");
  const owner = await ownerOf(context, application);
  requireOwnerOrOperator(identity, application, owner);
  const containers = queryIds(request, "containers", shortLogLimits.containers);
  const { node: name } = readQuery(request, shortLogParameters);
  if (name === undefined) throw new InputError("node is needed: the one that the containers ran on");
  const node = context.state.nodes.get(name);
  if (!node) throw new HttpError("NOT_FOUND", `there is no node ${name}`);
  return context.agentLogs.short(node, { application, owner }, containers, signal);
}

async function sendLog(
  context: GatewayContext,
  request: FastifyRequest,
  identity: Identity,
  reply: FastifyReply,
): Promise<void> {
  const signal = hangUp(reply);
  const application = pathPart(request, "application");
  const { stream = "stdout", offset = 0, follow = false, tailBytes } = readQuery(request, logParameters);
  const owner = await ownerOf(context, application);
  requireOwnerOrOperator(identity, application, owner);

  const id = pathPart(request, "container");
  // Containers are paged by id, so this is the page that starts with it.
  const page = /^[1-9]\d{0,15}$/.test(id) && { application, cursor: String(Number(id) - 1), limit: 1 };
  const container = page && (await context.audit.containers(page))?.items.find((each) => each.id === Number(id));
  if (!container) throw new HttpError("NOT_FOUND", `${application} has no container ${id}`);
  if (!container.launched) throw new HttpError("NOT_FOUND", `container ${id} is a lease, and has no process`);
  const node = context.state.nodes.get(container.node);
  if (!node) throw new HttpError("NOT_FOUND", `the log was on ${container.node}, which is no longer a node`);

  const wanted = { application, owner, container: container.id, stream, offset, follow, tailBytes };
  const source = await context.agentLogs.open(node, wanted, signal);
  reply.hijack();
  reply.raw.writeHead(200, {
    "content-type": "application/octet-stream",
    "x-content-type-options": "nosniff",
    "heddle-offset": source.headers["heddle-offset"] ?? offset,
  });
  reply.raw.flushHeaders();
  const watch = setInterval(() => isRevoked(context.state, identity) && source.destroy(), revocationCheckMs);
  // A failure on either side cuts the other, so that the reader does not take a part for the whole.
  await pipeline(source, reply.raw).catch(() => {});
  clearInterval(watch);
}
