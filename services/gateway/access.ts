import type { Identity, TokenKey } from "../auth/tokens.js";
import type { State } from "../core/model/state.js";
import { type Authenticate, bearerAuthentication } from "../http/authenticate.js";
import { HttpError } from "../http/http-error.js";

/** A good signature, and no revocation in the log. */
export function gatewayAuthentication(key: TokenKey, state: State): Authenticate {
  const authenticate = bearerAuthentication(key);
  return async (header) => {
    const identity = await authenticate(header);
    if (isRevoked(state, identity)) throw new HttpError("UNAUTHENTICATED", "the token has been revoked");
    return identity;
  };
}

export function isRevoked(state: State, { tokenId, user, issuedAtMs }: Identity): boolean {
  return state.revokedTokens.has(tokenId) || issuedAtMs <= (state.revokedUsers.get(user) ?? Number.NEGATIVE_INFINITY);
}

export function requireOwnerOrOperator(identity: Identity, application: string, owner: string): void {
  if (identity.role === "operator" || identity.user === owner) return;
  throw new HttpError("FORBIDDEN", `${application} belongs to ${owner}; only its owner and operators may do this`);
}
