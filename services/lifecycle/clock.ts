/** Time, as the loops around the step functions see it. The fault simulation gives them a virtual one. */
export interface Clock {
  /** Since 1970. It may jump. */
  wallMs(): number;
  /** From any origin. It never jumps. */
  elapsedMs(): number;
  /**
   * Runs the action once, in a later turn of the event loop. With no delay that is the next turn; with Infinity, never.
   */
  after(delayMs: number, action: () => void): Timer;
}

export interface Timer {
  cancel(): void;
}

/** Node.js takes a longer delay as 1 ms. */
const longestTimeoutMs = 2 ** 31 - 1;

export const systemClock: Clock = {
  wallMs: () => Date.now(),
  elapsedMs: () => performance.now(),
  after(delayMs, action) {
    if (delayMs <= 0) {
      const immediate = setImmediate(action);
      return { cancel: () => clearImmediate(immediate) };
    }
    let timeout: NodeJS.Timeout | undefined;
    const wait = (leftMs: number): void => {
      const next = leftMs > longestTimeoutMs ? () => wait(leftMs - longestTimeoutMs) : action;
      timeout = setTimeout(next, Math.min(leftMs, longestTimeoutMs));
    };
    if (delayMs !== Infinity) wait(Math.ceil(delayMs));
    return { cancel: () => clearTimeout(timeout) };
  },
};

/** Resolves after the delay, or as soon as the signal aborts. */
export function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const wake = (): void => {
      timer.cancel();
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = clock.after(delayMs, wake);
    signal?.addEventListener("abort", wake);
  });
}
