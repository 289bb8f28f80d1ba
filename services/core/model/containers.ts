import type { EndReason, Launch, Phase, Port } from "../messages.generated.js";
import type { LiveRequest } from "./applications.js";
import type { Links } from "./container-index.js";
import type { Preemption } from "./kept-room.js";
import type { Node } from "./nodes.js";

export interface Container extends Links {
  readonly id: number;
  readonly request: LiveRequest;
  readonly node: Node;
  readonly index: number;
  gpus: readonly number[];
  opportunistic: boolean;
  promoting: boolean;
  /** Null for a lease. */
  launch: Launch | null;
  readonly grantedAtMs: number;
  startedAtMs: number | null;
  /** Its start, or its grant until then. For a guaranteed lease, always its grant. */
  sinceMs: number;
  ports: readonly Port[];
  /** The numbers of the latest orders about it, or 0, so that a lost one can be repeated. */
  startOrder: number;
  executionOrder: number;
  stopOrder: number;
  stopping: { readonly reason: EndReason; readonly force: boolean; readonly message: string } | null;
  warning: { preemption: Preemption; readonly dueMs: number } | null;
  /** Its index has been given up, or asked for again, so its job does not run it again when it ends. */
  dismissed: boolean;
  /** From the start of its image's pull until its own start. */
  pulling: boolean;
  healthySinceMs: number | null;
  /** The latest order to signal it, and the ends that it has been told of. An end that moves is told again. */
  signalled: {
    readonly order: number;
    readonly warningDueMs: number | null;
    readonly limitDueMs: number | null;
  } | null;
}

/** When its time limit ends it, or Infinity. Waiting in a node's queue does not use the limit up. */
export function timeLimitDueMs({ request, opportunistic, launch, pulling, startedAtMs, sinceMs }: Container): number {
  const queued = opportunistic && launch !== null && startedAtMs === null;
  const awaitsImage = pulling && request.spec.launch !== null;
  return request.spec.timeLimitMs === null || queued || awaitsImage ? Infinity : sinceMs + request.spec.timeLimitMs;
}

export function phaseOf({ launch, stopping, startedAtMs }: Container): Phase {
  if (launch === null) return "LEASED";
  if (stopping !== null) return "STOPPING";
  return startedAtMs === null ? "STARTING" : "RUNNING";
}
