/** An allocator's settings. All allocators of a cluster should have the same. */

export interface AllocatorSettings {
  /** Whether the reason of a request that waits for room is kept up to date. In a replay nobody reads it. */
  readonly revisesWaits: boolean;
  /** How long a request waits at each step of its preference. */
  readonly localityDelayMs: number;
}

export const defaultAllocatorSettings: AllocatorSettings = { revisesWaits: true, localityDelayMs: 3_000 };
