import type { State } from "../core/model/state.js";
import { type ApplicationLife, containerTokenId, type Identity } from "./tokens.js";

export interface Revocations {
  readonly revokedTokens: ReadonlySet<string>;
  /** By user: tokens issued up to this wall time are revoked. */
  readonly revokedUsers: ReadonlyMap<string, number>;
}

/** What a gateway or a node knows when it judges a token. The answers change as the log grows. */
export interface Trust {
  /** The node that judges, or null at a gateway. */
  readonly node: string | null;
  /** The server's own key, if it has one. It stands in while the log names no key, and may hold a shared secret. */
  readonly ownKey: { readonly publicKey: string; readonly sharedSecret: Uint8Array | null } | null;
  known(): Revocations & { readonly clusterKeys: ReadonlyMap<string, number | null> };
  /** The public key of a node whose containers' tokens are good here. */
  keyOfNode(node: string): string | undefined;
  /** The present life of the application, if it has a container on that node. With null, wherever it runs. */
  lifeOf(application: string, node: string | null): ApplicationLife | undefined;
}

export function isRevoked(known: Revocations, token: Pick<Identity, "tokenId" | "user" | "issuedAtMs">): boolean {
  return (
    known.revokedTokens.has(token.tokenId) || token.issuedAtMs <= (known.revokedUsers.get(token.user) ?? -Infinity)
  );
}

/** Whether the trust in a token that was good has been taken back. Its expiry is not that: a terminal outlasts it. */
export function isWithdrawn(known: ReturnType<Trust["known"]>, identity: Identity, nowMs: number): boolean {
  const { clusterKey } = identity;
  const hasKey = clusterKey !== null && known.clusterKeys.size > 0;
  return isRevoked(known, identity) || (hasKey && clusterKeyProblem(known.clusterKeys, clusterKey, nowMs) !== null);
}

/** Whether the token that the application's containers get has been revoked. */
export function isLifeRevoked(known: Revocations, life: ApplicationLife): boolean {
  // An order of release 0.1.0 does not say when its application was opened. The committer knows, and checks too.
  if (life.openedAtMs === 0) return false;
  const tokenId = known.revokedTokens.size === 0 ? "" : containerTokenId(life);
  return isRevoked(known, { tokenId, user: life.user, issuedAtMs: life.openedAtMs });
}

/** Why tokens that this key signed are not good at that time, or null if they are. */
export function clusterKeyProblem(keys: ReadonlyMap<string, number | null>, key: string, nowMs: number): string | null {
  const untilMs = keys.get(key);
  if (untilMs === undefined) return "the token was not issued with this cluster's key";
  return nowMs < (untilMs ?? Infinity) ? null : "the key that the token was issued with has been retired";
}

/** `Trust.lifeOf`, for whoever has the log. A lease does not count, since nothing of it runs on the node. */
export function lifeInLog(state: State, id: string, node: string | null): ApplicationLife | undefined {
  const application = state.applications.get(id);
  if (application === undefined) return undefined;
  const life = { application: id, user: application.user, openedAtMs: application.openedAtMs };
  if (node === null) return life;
  for (const { request, launch } of state.nodes.get(node)?.containers ?? []) {
    if (request.application === application && launch !== null) return life;
  }
  return undefined;
}
