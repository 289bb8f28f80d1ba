/** An allocator's settings. All allocators of a cluster should have the same. */

export interface AllocatorSettings {
  /** How long a request waits at each step of its preference. */
  readonly localityDelayMs: number;
}

export const defaultAllocatorSettings: AllocatorSettings = { localityDelayMs: 3_000 };
