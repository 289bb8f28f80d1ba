/** How routes are declared: with Fastify's own methods, zod schemas, and in `config` the role that they need. */
import type { IncomingMessage, ServerResponse } from "node:http";
import type { FastifyBaseLogger, FastifyInstance, FastifyReply, FastifyRequest, RawServerDefault } from "fastify";
import type { ZodTypeProvider } from "fastify-type-provider-zod";
import type { Identity, Role } from "../auth/tokens.js";
import { type Authenticate, requireRole } from "./authenticate.js";
import { authorizationOf } from "./upgrades.js";

declare module "fastify" {
  interface FastifyContextConfig {
    /** The least role that may call the route. Null for one that tells nothing about the cluster, and needs no token. */
    role?: Role | null;
    /** Lets in a token that is confined to another application. The route must check that the user is the same. */
    isOpenToOwnersContainers?: boolean;
    /** The route reads its body itself, as a stream that may take any time. */
    streamsBody?: boolean;
  }
  interface FastifyRequest {
    /** Set before the body is read, on every route that has a role. */
    identity: Identity;
  }
}

export type Routes = FastifyInstance<
  RawServerDefault,
  IncomingMessage,
  ServerResponse,
  FastifyBaseLogger,
  ZodTypeProvider
>;

/**
 * Guards the routes that `declare` adds. The server does not start if one names no role. A token that is confined to
 * an application passes only where the path's `:application` is that one.
 */
export function addRoutes(
  server: FastifyInstance,
  authenticate: Authenticate,
  declare: (routes: Routes) => void,
): void {
  server.register(async (scope) => {
    scope.addHook("onRoute", ({ method, url, config }) => {
      if (config?.role === undefined) throw new Error(`${method} ${url} names no role`);
    });
    // Before the body is read, so that a stranger cannot make the server hold one.
    scope.addHook("onRequest", async (request: FastifyRequest<{ Params: { application?: string } }>) => {
      const { role, isOpenToOwnersContainers } = request.routeOptions.config;
      if (!role) return;
      request.identity = await authenticate(authorizationOf(request));
      const about = isOpenToOwnersContainers ? request.identity.application : request.params.application;
      requireRole(request.identity, role, about || null);
    });
    declare(scope.withTypeProvider<ZodTypeProvider>());
  });
}

/** Aborts when the caller hangs up before the response is complete. */
export function hangUp(reply: Pick<FastifyReply, "raw">): AbortSignal {
  const controller = new AbortController();
  reply.raw.once("close", () => reply.raw.writableFinished || controller.abort());
  return controller.signal;
}
