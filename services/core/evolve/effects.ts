import type { ApplicationFinished, EndReason, Notice, Order } from "../messages.generated.js";
import type { Application, LiveRequest } from "../model/applications.js";
import type { Container } from "../model/containers.js";
import type { Preemption } from "../model/kept-room.js";
import type { Node } from "../model/nodes.js";
import type { EndedRun } from "../model/runs.js";

export interface Ending {
  readonly reason: EndReason;
  readonly exitCode: number | null;
  readonly message: string;
  /** True unless it is given. */
  readonly retriable?: boolean;
  /** What it really used. Only a node's report has these. */
  readonly cpuSeconds?: number | null;
  readonly peakMemoryMiB?: number | null;
}

/**
 * What `evolve` tells an observer. One event can touch many things, as when a node is lost, and this is how
 * replies, orders, timers and projections learn of each. An observer must not change the state.
 */
export interface Effects {
  /** Its number is `application.lastNotice`. */
  notice?(application: Application, notice: Notice): void;
  order?(node: Node, order: Order): void;
  granted?(container: Container): void;
  /** It was launched, started, found healthy, warned, signalled, spared, told to stop, promoted or demoted, or asked for promotion. */
  changed?(container: Container): void;
  /** It has left the state. */
  ended?(container: Container, ending: Ending): void;
  /** A job's container has ended, and awaits the decision whether to run it again. */
  undecided?(request: LiveRequest, run: EndedRun): void;
  /** A master's request has nothing open or live. */
  idle?(request: LiveRequest): void;
  /** It has left the state, and its victims await VictimsSettled. */
  withdrawn?(preemption: Preemption): void;
  /** The room that preemptions hold on it changed. */
  held?(node: Node): void;
  /** Its open count, its retries or the room held for it changed. */
  demand?(request: LiveRequest): void;
  /** An application that this job waits for has ended. */
  upstreamEnded?(application: Application): void;
  /** It has left the state. */
  finished?(application: Application, event: ApplicationFinished): void;
}
