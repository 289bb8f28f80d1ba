import type {
  Accepted,
  Allocate,
  Answer,
  Closed,
  Finish,
  Granted,
  Notice,
  Refused,
  Register,
  Registered,
} from "../../core/messages.generated.js";

/** Who calls, as their token says, and for which application. */
export interface Caller {
  readonly application: string;
  readonly user: string;
  readonly groups: readonly string[];
}

/** The bus has the call, and the committer has not answered yet. Its answer comes with the notices, or to a repeat. */
export interface Forwarded {
  readonly type: "Forwarded";
  readonly attempt: number;
  readonly sequence: number;
}

/** Opportunistic containers that a local scheduler left to the centre. They are still asked for. */
export interface NotGranted {
  readonly request: string;
  readonly count: number;
  readonly reason: "QUEUE_FULL" | "CAP_EXCEEDED" | "POLICY_STALE" | "NO_NODE";
  readonly message: string;
}

export interface LocalOutcome {
  /** Each arrives again as a numbered notice once the committer has logged it. */
  readonly localGrants: readonly Granted[];
  readonly notGranted: readonly NotGranted[];
}

export type AllocateResult = ((Accepted | Forwarded) & LocalOutcome) | Refused | Closed;

export interface Poll {
  readonly attempt: number;
  /** The caller has the notices up to this number. */
  readonly after: number;
  /** Acknowledges the notices up to this number, which is at most `after`. */
  readonly received: number;
  readonly waitMs: number;
}

export interface PollResult {
  /** To calls that were answered with Forwarded, and to the keep-alive. Each is handed out at most once. */
  readonly answers: readonly Answer[];
  /** The notices are numbered from after + 1. Without notices, the latest number known. */
  readonly after: number;
  readonly notices: readonly Notice[];
}

/** The master protocol behind its HTTP routes. An interceptor is a `MasterService` that wraps another. */
export interface MasterService {
  /** The pages of the committer's answer come joined. */
  register(caller: Caller, call: Register): Promise<Registered | Refused | Closed>;
  /** With a `waitMs` of 0 it resolves as soon as the bus has the call. */
  allocate(caller: Caller, call: Allocate, waitMs: number): Promise<AllocateResult>;
  finish(caller: Caller, call: Finish): Promise<Refused | Closed>;
  /** Keeps the application alive while it waits. The signal says that the caller has gone. */
  notices(caller: Caller, poll: Poll, signal: AbortSignal): Promise<PollResult>;
}
