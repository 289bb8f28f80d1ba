import type { Forwarded, LocalOutcome, PollResult } from "../api/types.js";
import type { Accepted, Allocate, Closed, Finish, Refused, Register, Registered } from "../core/messages.generated.js";
import type { Caller } from "../http/bodies/parse.js";

export type { Caller };

export type AllocateResult = (Accepted & LocalOutcome) | Forwarded | Refused | Closed;

export interface Poll {
  readonly attempt: number;
  /** The caller has the notices up to this number. */
  readonly after: number;
  /** Acknowledges the notices up to this number, which is at most `after`. */
  readonly received: number;
  readonly waitMs: number;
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
