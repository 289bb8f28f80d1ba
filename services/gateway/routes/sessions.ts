/** Reaching into running containers. The gateway checks and records the caller, and then carries frames without reading them. */
import type { FastifyReply, FastifyRequest } from "fastify";
import type * as z from "zod";
import { containerPath } from "../../api/containers.js";
import { bytes } from "../../api/fields.js";
import { execQuery, portPath, useQuery } from "../../api/sessions.js";
import { audiences, issueToken } from "../../auth/tokens.js";
import type { AccessKind } from "../../core/messages.generated.js";
import { HttpError } from "../../http/http-error.js";
import { hangUp, type Routes } from "../../http/routes.js";
import { browserProtocol, offeredProtocols, requireWebSocket, takeSocket } from "../../http/upgrades.js";
import { requireOwnerOrOperator } from "../access.js";
import { agentTokenTtlMs } from "../agent-calls.js";
import type { GatewayContext } from "../context.js";
import { ownerOf } from "./applications.js";

interface Wanted {
  readonly kind: AccessKind;
  /** For the event. */
  readonly detail: string;
  /** The rest of the path at the node. */
  readonly path: string;
  readonly use?: string;
}

export function addSessionRoutes(routes: Routes, context: GatewayContext): void {
  const base = "/v1/applications/:application/containers/:container";
  const config = { role: "user" } as const;
  const response = { 101: bytes };

  routes.get(
    `${base}/exec`,
    {
      config,
      schema: {
        operationId: "exec",
        summary: "A WebSocket to a new command in a running container, for its owner or an operator",
        params: containerPath,
        querystring: execQuery,
        response,
      },
    },
    (request, reply) => {
      // Arguments can be secrets, and the log is for ever.
      const { command, term } = request.query;
      const detail = `${command[0]}${term ? " with a terminal" : ""} in container ${request.params.container}`;
      return open(context, request, reply, {
        kind: "EXEC",
        detail,
        path: `exec${request.url.slice(request.url.indexOf("?"))}`,
      });
    },
  );

  routes.get(
    `${base}/input`,
    {
      config,
      schema: {
        operationId: "sendInput",
        summary: "A WebSocket to the standard input of a container that was launched with stdin",
        params: containerPath,
        querystring: useQuery,
        response,
      },
    },
    (request, reply) => open(context, request, reply, { kind: "INPUT", detail: "", path: "input", ...request.query }),
  );

  routes.get(
    `${base}/ports/:port`,
    {
      config,
      schema: {
        operationId: "forward",
        summary: "A WebSocket that carries one connection to a running container's port",
        params: portPath,
        querystring: useQuery,
        response,
      },
    },
    (request, reply) => {
      const { port, container } = request.params;
      const [detail, path] = [`${port} of container ${container}`, `ports/${encodeURIComponent(port)}`];
      return open(context, request, reply, { kind: "FORWARD", detail, path, ...request.query });
    },
  );
}

async function open(
  context: GatewayContext,
  request: FastifyRequest<{ Params: z.infer<typeof containerPath> }>,
  reply: FastifyReply,
  { kind, detail, path, use }: Wanted,
): Promise<void> {
  const signal = hangUp(reply);
  const { identity, params, headers } = request;
  const { application } = params;
  const owner = await ownerOf(context, application);
  requireOwnerOrOperator(identity, application, owner);
  // Root on a node can make such a token, and must not get into other nodes' containers with it.
  if (identity.clusterKey === null) throw new HttpError("FORBIDDEN", "a container's token cannot enter containers");
  requireWebSocket(request);

  const find = () => context.state.containers.get(Number(params.container));
  if (find()?.startedAtMs == null) await context.barrier.awaitLatest();
  const container = find();
  if (container?.request.application.id !== application || container.startedAtMs === null) {
    throw new HttpError("NOT_FOUND", `${application} has no running container ${params.container}`);
  }
  await context.accessLog.requireSession(request, { kind, application, detail }, use);

  // The node never sees the caller's token. This one opens sessions with one application, at that node alone.
  const { node, id } = container;
  const claims = { user: owner, groups: [], role: "user", ttlMs: agentTokenTtlMs, application } as const;
  const token = await issueToken(context.key, { ...claims, audience: audiences.sessions(node.name) });
  const call = {
    path: `/v1/sessions/${encodeURIComponent(application)}/${id}/${path}`,
    token,
    purpose: "reach",
    signal,
  };
  const { socket: agent, accept } = await context.agents.upgrade(node, call, headers["sec-websocket-key"] ?? "");

  const caller = takeSocket(reply);
  if (caller.destroyed) return void agent.destroy();
  const protocol = offeredProtocols(request).includes(browserProtocol)
    ? `Sec-WebSocket-Protocol: ${browserProtocol}\r\n`
    : "";
  caller.write(
    `HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: ${accept}\r\n${protocol}\r\n`,
  );
  caller.pipe(agent).pipe(caller);
  caller.once("close", () => agent.destroy());
  agent.once("close", () => caller.destroySoon());
}
