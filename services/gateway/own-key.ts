import { setTimeout as sleep } from "node:timers/promises";
import { clusterKeyProblem } from "../auth/trust.js";
import { InputError } from "../core/errors.js";
import type { GatewayContext } from "./context.js";

const author = "gateway";
const retryMs = 1_000;

/** Throws if nobody would accept the tokens that this gateway issues. */
export function requireTrustedKey({ state, log, key: { publicKey } }: GatewayContext): void {
  if (state.clusterKeys.size > 0 && clusterKeyProblem(state.clusterKeys, publicKey, Date.now()) !== null) {
    throw new InputError(
      "--key is not this cluster's key, or has been retired. To make it the cluster's, run " +
        '"heddle init --key FILE --key-overlap 30d".',
    );
  }
  const untilMs = state.clusterKeys.get(publicKey);
  if (untilMs) log.warn(`--key will be retired at ${new Date(untilMs).toISOString()}; restart with the new one before`);
}

/** Puts the key in a log that has none, as after an upgrade. It waits for a committer until the signal ends that. */
export async function offerKey({ state, relay, log, key }: GatewayContext, signal: AbortSignal): Promise<void> {
  while (state.clusterKeys.size === 0 && !signal.aborted) {
    await relay
      .admin(author, { type: "TrustKey", key: key.publicKey, overlapMs: null })
      .catch((error: unknown) => log.debug({ err: error }, "could not offer the cluster's key yet"));
    await sleep(retryMs, undefined, { signal }).catch(() => {});
  }
}

/** Makes the key the cluster's only one. */
export async function imposeKey({ state, relay, barrier, key: { publicKey } }: GatewayContext): Promise<void> {
  if (state.clusterKeys.get(publicKey) === null) return;
  await relay.admin(author, { type: "TrustKey", key: publicKey, overlapMs: 0 });
  await barrier.awaitLatest();
}
