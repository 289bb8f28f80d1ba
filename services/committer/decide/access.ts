/** Operators' calls about keys and revocations. */
import type { RevokeTokens, TrustKey } from "../../core/messages.generated.js";
import type { Context, Refusal } from "./context.js";

export function trustKey({ state, emit }: Context, author: string, { key, overlapMs }: TrustKey): null {
  if (overlapMs !== null || state.clusterKeys.size === 0) {
    emit({ type: "ClusterKeyTrusted", author, key, overlapMs: overlapMs ?? 0 });
  }
  return null;
}

/** A user's applications may fill many batches. If the leader dies between two, the next decides the call again. */
export function revokeTokens({ state, draft, emit }: Context, author: string, call: RevokeTokens): null {
  const { tokenId, user, kill } = call;
  emit({ type: "TokensRevoked", author, tokenId, user });
  if (!kill) return null;
  const message = `killed by ${author}, who revoked the tokens of ${user}`;
  for (const application of [...state.applications.values()]) {
    if (application.user !== user || application.stopping !== null) continue;
    draft.boundary();
    emit({ type: "ApplicationStopped", application: application.id, author, outcome: "KILLED", message });
  }
  return null;
}

/** Its join token goes too, or whoever has the node could join again under a new key. */
export function revokeNode({ state, emit }: Context, author: string, name: string): Refusal | null {
  const [node, accepted] = [state.nodes.get(name), state.nodeKeys.get(name)];
  if (!node && !accepted) return { reason: "UNKNOWN_NODE", message: `there is no node "${name}"` };
  emit({ type: "NodeRevoked", node: name, author, key: accepted?.key ?? null });
  if (accepted && !state.revokedTokens.has(accepted.tokenId)) {
    emit({ type: "TokensRevoked", author, tokenId: accepted.tokenId, user: null });
  }
  if (node?.lostSinceMs === null) emit({ type: "NodeLost", node: name, message: `${author} revoked it` });
  if (node) emit({ type: "NodeForgotten", node: name, author });
  return null;
}
