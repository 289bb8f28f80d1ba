import { sleep, systemClock } from "../lifecycle/clock.js";
import { errorText } from "../lifecycle/error-text.js";
import { retry } from "../lifecycle/retry.js";
import type { GatewayContext } from "./context.js";

const intervalMs = 2_000;
const backOff = { firstDelayMs: 5_000, longestDelayMs: 300_000 };

/** Pruning and redacting act on the store, so in an idle cluster nothing on the bus tells a gateway of them. */
export async function keepHistoryTidy(
  { audit, barrier, files, state, log }: GatewayContext,
  signal: AbortSignal,
): Promise<void> {
  const look = async (): Promise<void> => {
    await barrier.awaitLatest();
    // Neither waits for the other's disk or store to recover.
    const results = await Promise.allSettled([audit.tidy(), files.erase(state)]);
    for (const result of results) if (result.status === "rejected") throw result.reason;
  };
  const onRetry = (error: unknown): void => {
    if (!signal.aborted)
      log.warn({ cause: errorText(error) }, "could not remove what was pruned or redacted; trying again later");
  };
  while (!signal.aborted) {
    await sleep(systemClock, intervalMs, signal);
    // Every failure is retried, so it rejects only once the signal has aborted.
    await retry(look, { backOff, onRetry, signal }).catch(() => {});
  }
}
