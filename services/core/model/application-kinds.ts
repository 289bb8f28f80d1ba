import type { Notice } from "../messages.generated.js";
import type { Application, LiveRequest } from "./applications.js";
import type { Deferral } from "./withholding.js";

/** Who drives an application: the committer, a master, or each its own requests. */
export type ApplicationKind =
  | { readonly type: "job"; readonly job: Job }
  /** It fails when its master has been silent for `timeoutMs`. */
  | { readonly type: "master"; readonly master: Master; readonly timeoutMs: number }
  /** A job for which a master has registered, usually from one of its containers. It ends with the job's own work. */
  | { readonly type: "job-with-master"; readonly job: Job; readonly master: Master };

/** What the committer's job controller drives. */
export interface Job {
  /** Those that were added before any master registered. They stay until the job finishes. */
  readonly requests: LiveRequest[];
  /** Those with a retry ahead, or with an end that is undecided. A gang stands here as its first request. */
  readonly retrying: Set<LiveRequest>;
  /** Those with containers that they do not ask for yet. */
  readonly withholding: Set<LiveRequest>;
  /** Null once it has begun, and if it never had to wait. */
  deferral: Deferral | null;
  /** Who keeps it from asking for containers. */
  heldBy: string | null;
  /** Its first container that failed for good, or its first rejection. */
  failure: { readonly exitCode: number | null; readonly message: string } | null;
}

/** What is kept for an application's master, through all its attempts. */
export interface Master {
  /** The last notices, which it has not acknowledged. */
  readonly outbox: Notice[];
  /** Its requests with nothing open or live, oldest first. */
  readonly idle: Set<LiveRequest>;
}

export function jobOf({ kind }: Application): Job | null {
  return kind.type === "master" ? null : kind.job;
}

export function masterOf({ kind }: Application): Master | null {
  return kind.type === "job" ? null : kind.master;
}
