import type { StartOrder } from "../../core/messages.generated.js";
import { issueToken, type TokenKey } from "../../platform/tokens.js";

/** A token cannot be replaced in a running process, so it must last as long as a service may run. */
const ttlMs = 365 * 86_400_000;
/** Short, so that a container started after its user's tokens were revoked soon gets a good one. */
const reuseMs = 5_000;

/** Gives the token for a container's master. Those of one application that start together share one signature. */
export function masterTokens(key: TokenKey): (order: StartOrder) => Promise<string> {
  const recent = new Map<string, Promise<string>>();
  return ({ application, user }) => {
    const name = `${application} ${user}`;
    let token = recent.get(name);
    if (!token) {
      token = issueToken(key, { user, groups: [], role: "user", ttlMs, application });
      recent.set(name, token);
      setTimeout(() => recent.delete(name), reuseMs).unref();
    }
    return token;
  };
}
