import type {
  EndReason,
  Execution,
  Heartbeat,
  LocalStart,
  NodeOrders,
  NodeSpec,
  Port,
  ProcessEnded,
  SignalName,
  StartOrder,
} from "../../core/messages.generated.js";
import type { Entry } from "./agent-state.js";

export interface AgentSettings {
  readonly name: string;
  readonly spec: NodeSpec;
  /** A random whole number from 1 to 2^48 - 1. It is the first incarnation, and later ones derive from it. */
  readonly seed: number;
  readonly heartbeatMs?: number;
  /** How long a report other than an end waits for others, so that a short process costs one heartbeat and not two. */
  readonly coalesceMs?: number;
  /** The longest time between SIGTERM and SIGKILL for a container that a guaranteed one waits for. */
  readonly displacementGraceMs?: number;
  /** The most that run at once. Opportunistic ones start only below half of it, and so never keep others waiting long. */
  readonly mostContainers?: number;
  /** Whoever sets this must answer each heartbeat that the bus takes with `heartbeatTaken`. */
  readonly noticesCutOff?: boolean;
}

export const agentDefaults = { heartbeatMs: 1_000, coalesceMs: 10, displacementGraceMs: 500, queueLimit: 10 } as const;

/** What a container has really used. A figure is null if it could not be measured. */
export type Measured = Pick<ProcessEnded, "cpuSeconds" | "peakMemoryMiB">;

/** How a container ended. */
export interface Ending extends Partial<Measured> {
  readonly reason: EndReason;
  readonly exitCode: number | null;
  readonly message: string;
  /** False if another run would fail in the same way. */
  readonly retriable?: boolean;
  /** About its files. It is added to the message, whatever the container ended for. */
  readonly note?: string;
  /** The process had already exited when a stop reached it, so the stop is not why it ended. */
  readonly beforeStop?: boolean;
}

/** What the runtime tells the agent. */
export type ProcessUpdate =
  | { readonly type: "started"; readonly container: number; readonly ports: readonly Port[] }
  | ({ readonly type: "ended"; readonly container: number } & Ending);

export type AgentInput =
  | { readonly type: "orders"; readonly orders: NodeOrders }
  | { readonly type: "localStart"; readonly start: LocalStart }
  | { readonly type: "health"; readonly problem: string | null }
  /** Answered by `pinned`, unless the container is stopped first. */
  | { readonly type: "resolved"; readonly container: number; readonly digest: string }
  | { readonly type: "pulling"; readonly container: number }
  | { readonly type: "checked"; readonly container: number; readonly problem: string | null }
  | { readonly type: "heartbeatTaken"; readonly sentAtMs: number }
  | { readonly type: "vouched"; readonly askedAtMs: number }
  | ProcessUpdate;

/** A container with the GPUs and the execution that it has on this node, which may differ from its order's. */
export interface AssignedContainer {
  readonly order: StartOrder;
  readonly gpus: readonly number[];
  readonly execution: Execution;
}

export type AgentEffect =
  /** Comes first in its step. The entries must be kept, all or none, before any later effect is carried out. */
  | { readonly type: "record"; readonly entries: readonly Entry[] }
  /** Answered by `started` and later `ended`, or by `ended` alone. */
  | ({ readonly type: "spawn" } & AssignedContainer)
  /** After a restart: look for a process that an earlier agent may have spawned. Answered like `spawn`. */
  | ({ readonly type: "adopt" } & AssignedContainer)
  /** Can come again with a shorter grace. */
  | { readonly type: "stop"; readonly container: number; readonly graceMs: number }
  | { readonly type: "signal"; readonly container: number; readonly name: SignalName }
  | { readonly type: "setExecution"; readonly container: number; readonly execution: Execution }
  | { readonly type: "setPaused"; readonly container: number; readonly paused: boolean }
  /** The log has the digest that the container must run. It can come more than once. */
  | { readonly type: "pinned"; readonly container: number; readonly digest: string }
  | { readonly type: "heartbeat"; readonly heartbeat: Heartbeat }
  /** Answered by `vouched` if a gateway finds that the log has this incarnation, and does not call it silent. */
  | { readonly type: "askGateway"; readonly incarnation: number }
  /** Another live agent has this node's name. This one goes on sending heartbeats, and joins if the other is lost. */
  | { readonly type: "nameTaken" }
  /** The agent stops all its containers, and then joins as a new incarnation. */
  | { readonly type: "rejoining" };
