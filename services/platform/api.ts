/** The JSON that the gateway's changing routes answer with. The gateway and the client both build on it. */

export interface Submitted {
  readonly application: string;
  /** The requests that no node of today could hold even if it were empty. They wait for one that can. */
  readonly neverFits: readonly { readonly request: string; readonly message: string }[];
}

export interface Killed {
  readonly application: string;
  /** KILLED: its containers are being stopped. ALREADY_ENDED: nothing changed. BLOCKED: the id was not yet known. */
  readonly result: "KILLED" | "ALREADY_ENDED" | "BLOCKED";
}

/** All that a container wrote, in base64. */
export interface ShortLog {
  readonly container: number;
  readonly stdout: string;
  readonly stderr: string;
}

export interface ShortLogPage {
  /** A container that still runs, or that wrote more than the limit to either stream, is left out. */
  readonly items: readonly ShortLog[];
}

export const shortLogLimits = { containers: 200, streamBytes: 16 * 1024 } as const;

export interface QueueChange {
  readonly path: string;
  readonly change: "ADDED" | "CHANGED" | "REMOVED";
  /** By their keys in the queue file. Null stands for a key that is left out. */
  readonly settings: readonly { readonly name: string; readonly from: string | null; readonly to: string | null }[];
  /** The open applications in it and below. A removed queue stays until they have ended. */
  readonly applications: number;
}

export interface QueuesChanged {
  /** False for a dry run. */
  readonly applied: boolean;
  readonly changes: readonly QueueChange[];
}

/** One token, or all that a user has been issued so far. */
export type Revocation = { readonly tokenId: string } | { readonly user: string };
