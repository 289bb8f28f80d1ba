import type { Logger } from "pino";
import { sleep, systemClock } from "../lifecycle/clock.js";
import { errorText } from "../lifecycle/error-text.js";
import { retry } from "../lifecycle/retry.js";
import type { Audit } from "../read-model/audit.js";
import type { ReadBarrier } from "./read-barrier.js";

const intervalMs = 2_000;
const backOff = { firstDelayMs: 5_000, longestDelayMs: 300_000 };

/** Pruning and redacting act on the store, so in an idle cluster nothing on the bus tells a gateway of them. */
export async function keepHistoryTidy(
  audit: Audit,
  barrier: ReadBarrier,
  log: Logger,
  signal: AbortSignal,
): Promise<void> {
  const look = async (): Promise<void> => {
    await barrier.awaitLatest();
    await audit.tidy();
  };
  const onRetry = (error: unknown): void => {
    if (!signal.aborted) log.warn({ cause: errorText(error) }, "could not tidy the history file; trying again later");
  };
  while (!signal.aborted) {
    await sleep(systemClock, intervalMs, signal);
    // Every failure is retried, so it rejects only once the signal has aborted.
    await retry(look, { backOff, onRetry, signal }).catch(() => {});
  }
}
