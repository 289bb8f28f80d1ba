import { issueToken, type TokenKey } from "./tokens.js";

/** Short, so that a user whose tokens were revoked soon gets a good one. */
const reuseMs = 5_000;

export type ApplicationTokens = (owned: { readonly application: string; readonly user: string }) => Promise<string>;

/** Issues tokens confined to one application. A burst shares one, as signing and checking cost more than its use. */
export function applicationTokens(key: TokenKey, ttlMs: number): ApplicationTokens {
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
