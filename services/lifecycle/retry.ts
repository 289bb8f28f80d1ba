import type { Logger } from "pino";
import { type Clock, sleep, systemClock } from "./clock.js";
import { errorText } from "./error-text.js";

/** Exponential back-off: the delay doubles with each failure in a row. */
export interface BackOff {
  readonly firstDelayMs: number;
  readonly longestDelayMs: number;
  /** Takes up to half off each delay at random, so that many processes do not all come back in the same instant. */
  readonly jitter?: boolean;
}

/** For a store or a bus that is away: quick after a blip, and never more than a second late after an outage. */
export const outageBackOff: BackOff = { firstDelayMs: 20, longestDelayMs: 1_000 };

export function backOffMs({ firstDelayMs, longestDelayMs, jitter }: BackOff, earlierFailures: number): number {
  const delayMs = Math.min(firstDelayMs * 2 ** earlierFailures, longestDelayMs);
  return jitter ? delayMs * (0.5 + Math.random() / 2) : delayMs;
}

export interface RetryOptions {
  readonly backOff: BackOff;
  /** By default every error is. */
  isRetriable?(error: unknown): boolean;
  /** Hears of each failure that will be retried, before the delay. */
  onRetry?(error: unknown, earlierFailures: number): void;
  /** Once it aborts, no further attempt is made, and `retry` rejects with its reason. */
  readonly signal?: AbortSignal | undefined;
  readonly clock?: Clock;
}

/** Repeats the attempt until it succeeds or fails with an error that is not retriable, however long that takes. */
export async function retry<Result>(
  attempt: (earlierFailures: number) => Promise<Result> | Result,
  { backOff, isRetriable, onRetry, signal, clock = systemClock }: RetryOptions,
): Promise<Result> {
  for (let failures = 0; ; failures++) {
    signal?.throwIfAborted();
    try {
      return await attempt(failures);
    } catch (error) {
      if (isRetriable !== undefined && !isRetriable(error)) throw error;
      onRetry?.(error, failures);
    }
    await sleep(clock, backOffMs(backOff, failures), signal);
  }
}

const failuresPerWarning = 30;

/** An `onRetry` that logs an outage when it begins, and with `outageBackOff` every half minute while it lasts. */
export function warnOfOutage(log: Pick<Logger, "warn">, problem: string): NonNullable<RetryOptions["onRetry"]> {
  return (error, earlierFailures) => {
    if (earlierFailures % failuresPerWarning === 0) log.warn({ cause: errorText(error) }, `${problem}; trying again`);
  };
}
