import type { FastifyInstance, FastifyReply } from "fastify";
import { type Identity, type Role, roles, TokenError } from "../auth/tokens.js";
import { isWithdrawn, type Trust } from "../auth/trust.js";
import { identify, type VerifiedToken, verifyToken } from "../auth/verify-token.js";
import { HttpError } from "./http-error.js";

/** Turns an Authorization header into who is calling, or throws an `HttpError`. */
export type Authenticate = (header: string | undefined) => Promise<Identity>;

const mostRemembered = 10_000;
const revocationCheckMs = 1_000;

/**
 * Remembers which tokens have a good signature, because checking one costs more than the rest of a call. All else is
 * checked at each call. A container can be newer than what the server knows, so its token is refused only after `catchUp`.
 * With an `audience`, only the cluster's own tokens for that one are good.
 */
export function bearerAuthentication(
  trust: Trust,
  { catchUp, audience }: { catchUp?(): Promise<void>; audience?: string } = {},
): Authenticate {
  const remembered = new Map<string, VerifiedToken>();
  const authenticate = async (token: string): Promise<Identity> => {
    let verified = remembered.get(token);
    if (verified === undefined) {
      verified = await verifyToken(trust, token, audience);
      if (remembered.size >= mostRemembered) remembered.clear();
      remembered.set(token, verified);
    }
    try {
      return identify(trust, verified);
    } catch (error) {
      if (verified.container === null || catchUp === undefined) throw error;
      await catchUp();
      return identify(trust, verified);
    }
  };
  return async (header) => {
    const token = /^Bearer +(\S+)$/i.exec(header ?? "")?.[1];
    if (!token) throw new HttpError("UNAUTHENTICATED", 'a token is needed: send "Authorization: Bearer TOKEN"');
    return authenticate(token).catch((error: unknown) => {
      throw error instanceof TokenError ? new HttpError("UNAUTHENTICATED", error.message) : error;
    });
  };
}

/**
 * Cuts off long polls, followed logs, exports and sessions whose token is revoked, or whose token's key is retired, while
 * they last. Call it before adding routes.
 */
export function hangUpOnRevocation(server: FastifyInstance, trust: Trust): void {
  const reading = new Map<FastifyReply["raw"], Identity>();
  server.addHook("preHandler", async ({ method, identity }, { raw }) => {
    if (method !== "GET" || !identity || raw.destroyed) return;
    reading.set(raw, identity);
    raw.once("close", () => reading.delete(raw));
  });
  const timer = setInterval(() => {
    for (const [response, identity] of reading)
      if (isWithdrawn(trust.known(), identity, Date.now())) response.destroy();
  }, revocationCheckMs).unref();
  server.addHook("onClose", async () => clearInterval(timer));
}

/** Throws if the token is confined to another application. With null, if it is confined at all. */
function requireScope(identity: Identity, application: string | null): void {
  if (identity.application === null || identity.application === application) return;
  throw new HttpError("FORBIDDEN", `this token is only for the application ${identity.application}`);
}

/** `application` is the one that the route is about, if any. */
export function requireRole(identity: Identity, least: Role, application: string | null): void {
  requireScope(identity, application);
  if (roles.indexOf(identity.role) >= roles.indexOf(least)) return;
  throw new HttpError("FORBIDDEN", `this needs the role ${least}, and the token's is ${identity.role}`);
}
