/**
 * The routes by which nodes get uploads, and hand over outputs and logs. A node signs its own token, which shows only
 * who calls. What it may do follows from the log: it may act for a container that was placed on it, and no other.
 */
import type { FastifyRequest } from "fastify";
import * as z from "zod";
import type { ContainerView } from "../../api/types.js";
import { type ApplicationLife, TokenError } from "../../auth/tokens.js";
import { verifyNodeToken } from "../../auth/verify-token.js";
import { limits } from "../../core/limits.js";
import { lifeKey } from "../../core/redaction.js";
import { keptLogsHeaderBytes, keptStreams } from "../../formats/kept-logs.js";
import { HttpError } from "../../http/http-error.js";
import type { Routes } from "../../http/routes.js";
import { incomingBody, sendArchive } from "../../http/transfers.js";
import type { GatewayContext } from "../context.js";
import { containerKey, uploadKey } from "../files/user-files.js";
import { containerOf, lifeOf, requireUnredacted } from "./containers.js";

const mostBytes = {
  outputs: limits.outputBytes,
  logs: keptLogsHeaderBytes + keptStreams.length * limits.keptLogBytes,
} as const;

export function addNodeFileRoutes(routes: Routes, context: GatewayContext): void {
  const { files, state } = context;

  routes.get(
    "/v1/node-files/:container/uploads/:sha256",
    { config: { role: null }, schema: { hide: true, params: z.object({ container: z.string(), sha256: z.string() }) } },
    async (request, reply) => {
      const { sha256 } = request.params;
      const { life, container } = await ownContainer(context, request, request.params.container);
      if (!state.containers.get(container.id)?.launch?.upload.includes(sha256)) {
        throw new HttpError("FORBIDDEN", `container ${container.id} has ended, or does not name that upload`);
      }
      const key = uploadKey(life.user, sha256);
      const size = await files.sizeOf(key);
      if (size === null) throw new HttpError("INVALID", `${life.user} has not sent it, or it has expired`);
      return sendArchive(reply, size, await files.read(key, 0, size));
    },
  );

  routes.put(
    "/v1/node-files/:container/:kind",
    {
      config: { role: null, streamsBody: true },
      schema: { hide: true, params: z.object({ container: z.string(), kind: z.enum(["outputs", "logs"]) }) },
    },
    async (request) => {
      const { kind } = request.params;
      const { life, container } = await ownContainer(context, request, request.params.container);
      if ((container.endedAtMs ?? Number.POSITIVE_INFINITY) < Date.now() - files.limits.retentionMs) {
        throw new HttpError("FORBIDDEN", `container ${container.id} ended longer ago than its files are kept`);
      }
      requireUnredacted(context, life);
      const key = containerKey(life, container.id, kind);
      const body = incomingBody(request, mostBytes[kind]);
      // The first copy stands, so a repeat is harmless and a node cannot change old results.
      if ((await files.sizeOf(key)) === null) await files.write(life.user, key, body);
      // It may have been redacted during the transfer.
      if (state.redactedLives.has(lifeKey(life))) await files.removeOwn(life);
      return {};
    },
  );
}

async function ownContainer(
  context: GatewayContext,
  { headers }: FastifyRequest,
  id: string,
): Promise<{ life: ApplicationLife; container: ContainerView }> {
  const token = headers.authorization?.replace(/^Bearer /, "") ?? "";
  const keyOfNode = (node: string): string | undefined => context.state.nodeKeys.get(node)?.key;
  const { node, life: claimed } = await verifyNodeToken(keyOfNode, token).catch((error: unknown) => {
    throw error instanceof TokenError ? new HttpError("UNAUTHENTICATED", error.message) : error;
  });
  const life = await lifeOf(context, claimed.application);
  const container = await containerOf(context, life.application, id);
  if (container.node === node && life.user === claimed.user && life.openedAtMs === claimed.openedAtMs) {
    return { life, container };
  }
  throw new HttpError("FORBIDDEN", `container ${id} was not placed on ${node}`);
}
