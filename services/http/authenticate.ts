import { type Identity, type Role, roles, TokenError, type TokenKey, verifyToken } from "../auth/tokens.js";
import { HttpError } from "./http-error.js";

/** Turns an Authorization header into who is calling, or throws an `HttpError`. */
export type Authenticate = (header: string | undefined) => Promise<Identity>;

const mostRemembered = 10_000;

/** Remembers good tokens until they expire, because checking a signature costs more than the rest of a call. */
export function bearerAuthentication(key: TokenKey): Authenticate {
  const remembered = new Map<string, Identity>();
  return async (header) => {
    const token = /^Bearer +(\S+)$/i.exec(header ?? "")?.[1];
    if (!token) throw new HttpError("UNAUTHENTICATED", 'a token is needed: send "Authorization: Bearer TOKEN"');
    const known = remembered.get(token);
    if (known && known.expiresAtMs > Date.now()) return known;
    const identity = await verifyToken(key, token).catch((error: unknown) => {
      throw error instanceof TokenError ? new HttpError("UNAUTHENTICATED", error.message) : error;
    });
    if (remembered.size >= mostRemembered) remembered.clear();
    remembered.set(token, identity);
    return identity;
  };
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
