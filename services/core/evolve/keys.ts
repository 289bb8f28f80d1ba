import type { ClusterKeyTrusted, NodeKeyAccepted, NodeRevoked } from "../messages.generated.js";
import type { State } from "../model/state.js";

/** No key gets more time than it had, so a second rotation can only cut an overlap short. */
export function trustClusterKey({ clusterKeys, timeMs }: State, { key, overlapMs }: ClusterKeyTrusted): void {
  for (const [other, untilMs] of clusterKeys) clusterKeys.set(other, Math.min(untilMs ?? Infinity, timeMs + overlapMs));
  clusterKeys.set(key, null);
}

export function acceptNodeKey({ nodeKeys }: State, { node, key, tokenId, evicts }: NodeKeyAccepted): void {
  if (evicts !== null) nodeKeys.delete(evicts);
  nodeKeys.delete(node);
  nodeKeys.set(node, { key, tokenId });
}

export function revokeNodeKey({ nodeKeys, revokedNodeKeys }: State, { node, key }: NodeRevoked): void {
  if (key !== null) revokedNodeKeys.add(key);
  nodeKeys.delete(node);
}
