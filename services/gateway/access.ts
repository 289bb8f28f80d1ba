import type { TokenKey } from "../auth/key-file.js";
import type { Identity } from "../auth/tokens.js";
import { lifeInLog, type Trust } from "../auth/trust.js";
import type { State } from "../core/model/state.js";
import { HttpError } from "../http/http-error.js";

/** A gateway judges tokens by the log. */
export function gatewayTrust(key: TokenKey, state: State): Trust {
  return {
    node: null,
    ownKey: key,
    known: () => state,
    keyOfNode: (node) => state.nodeKeys.get(node)?.key,
    lifeOf: (application, node) => lifeInLog(state, application, node),
  };
}

export function requireOwnerOrOperator(identity: Identity, application: string, owner: string): void {
  if (identity.role === "operator" || identity.user === owner) return;
  throw new HttpError("FORBIDDEN", `${application} belongs to ${owner}; only its owner and operators may do this`);
}
