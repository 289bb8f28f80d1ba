/** The limits of the HTTP API that its clients also need to know. */

export const defaultWaitMs = 10_000;
export const longestWaitMs = 60_000;

export const shortLogLimits = { containers: 200, streamBytes: 16 * 1024 } as const;
