import { TokenError } from "../../auth/tokens.js";
import { type JoinToken, verifyJoinToken } from "../../auth/verify-token.js";
import { limits } from "../../core/limits.js";
import type { Denial, Introduction } from "../../core/messages.generated.js";
import type { State } from "../../core/model/state.js";
import type { Context } from "../decide/context.js";

type Cause = Pick<Denial, "reason" | "message">;

/** Logs the key as that node's, or says why not. The caller has checked that the sender holds the key. */
export function decideIntroduction(context: Context, name: string, { key, joinToken }: Introduction): Cause | null {
  const { state, draft } = context;
  if (state.nodeKeys.get(name)?.key === key) return null;
  if (state.revokedNodeKeys.has(key)) return { reason: "REVOKED", message: "an operator has revoked this node" };
  if (state.clusterKeys.size === 0) {
    return { reason: "NO_CLUSTER_KEY", message: "the log has no cluster key yet; start a gateway, which adds its own" };
  }
  const token = readJoinToken(state, name, joinToken, draft.timeMs);
  const taken = nameProblem(context, name, typeof token !== "string" && token.node === name);
  if (taken !== null) return { reason: "NAME_TAKEN", message: taken };
  if (typeof token === "string") return { reason: "BAD_TOKEN", message: token };
  context.emit({ type: "NodeKeyAccepted", node: name, key, tokenId: token.tokenId, evicts: keyToEvict(state, name) });
  return null;
}

/** The token, or what is wrong with it. */
function readJoinToken(state: State, name: string, text: string | null, nowMs: number): JoinToken | string {
  if (text === null) return "the cluster does not know this node's key. Give it --join-token";
  try {
    const token = verifyJoinToken(state, text, nowMs);
    return (token.node ?? name) === name ? token : `the join token is for the node ${token.node}`;
  } catch (error) {
    if (error instanceof TokenError) return error.message;
    throw error;
  }
}

/** A token that any node may use must not let one node take the place of another, even while that one is away. */
function nameProblem({ state, nodeLiveness, settings }: Context, name: string, tokenNamesIt: boolean): string | null {
  const node = state.nodes.get(name);
  if (node === undefined || !state.nodeKeys.has(name)) return null;
  if (node.lostSinceMs === null && nodeLiveness.silenceMs(node) <= settings.nodeTimeoutMs / 3) {
    return `another live agent has the name ${name}`;
  }
  return tokenNamesIt ? null : `the name ${name} belongs to another key. "heddle nodes forget ${name}" frees it`;
}

/** A forgotten node keeps its key, so that it can come back without a token. At the limit, the oldest such key goes. */
function keyToEvict({ nodeKeys, nodes }: State, name: string): string | null {
  if (nodeKeys.size < limits.nodeKeys || nodeKeys.has(name)) return null;
  for (const other of nodeKeys.keys()) if (!nodes.has(other)) return other;
  return null;
}
