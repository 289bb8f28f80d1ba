import type { NodeSpec } from "../messages.generated.js";
import type { HeldRoom } from "../placement/held-room.js";
import type { Pool } from "../queues/pools.js";
import { type Amounts, add, copyOf, dominantShare } from "./amounts.js";
import type { LiveRequest } from "./applications.js";
import type { NodeContainers } from "./container-index.js";
import type { Preemption } from "./kept-room.js";

export interface Rack {
  readonly name: string;
  /** The live ones. */
  readonly nodes: Set<Node>;
  /** By request, the guaranteed containers here whose hard constraint another placement in the rack could break. */
  readonly guards: Map<LiveRequest, number>;
}

export interface Node {
  readonly name: string;
  readonly ordinal: number;
  incarnation: number;
  spec: NodeSpec;
  /** Of Heddle, in its agent. */
  version: string;
  /** The codec's name for the format of `Assignments` that its agent reads. */
  orderFormat: string;
  rack: Rack;
  /** The one that a lost node has left may be gone. */
  pool: Pool;
  /** With `node` and `rack`. */
  attributes: ReadonlyMap<string, string>;
  capacity: Amounts;
  /** By guaranteed containers. */
  readonly used: Amounts;
  /** The thousandths of each GPU that guaranteed containers use. */
  readonly devices: readonly number[];
  /** What opportunistic containers run or wait here. It can pass the capacity. */
  readonly opportunistic: Amounts;
  /** The opportunistic containers that have not started. */
  readonly queued: number;
  readonly containers: NodeContainers;
  /** As in `Rack`, for placements on this node. */
  readonly guards: Map<LiveRequest, number> | null;
  /** Those that hold room here. */
  preemptions: readonly Preemption[];
  /** A cache of how much they hold, read through `takenFrom`. A change of any of them empties it. */
  heldRoom: readonly HeldRoom[] | null;
  lostSinceMs: number | null;
  drain: Drain | null;
  /** By user, if it has been failing their work. Null, never empty, if it has not. A lost node has none. */
  failingFor: Map<string, SetAside> | null;
  /** Whether its capacity is in its pool's `total`. */
  counted: boolean;
  lastOrder: number;
  /** It has been silent for a part of the node timeout. A node that is not cannot be lost to silence within the rest. */
  silent: boolean;
  /** Its LocalStartTaken and LostProcessEnded reports up to this number are dealt with. */
  settledReports: number;
}

export interface Drain {
  /** Null for the health check. */
  readonly author: string | null;
  readonly message: string;
  /** Null if there is no deadline, or it has been acted on. */
  dueMs: number | null;
}

/** Why a node gets none of one user's work, and until when. */
export interface SetAside {
  readonly failures: number;
  readonly untilMs: number;
}

export const nodeStates = ["ALIVE", "DRAINING", "DRAINED", "LOST"] as const;

export function stateOfNode(node: Node): (typeof nodeStates)[number] {
  if (node.lostSinceMs !== null) return "LOST";
  if (node.drain === null) return "ALIVE";
  return node.containers.size > 0 ? "DRAINING" : "DRAINED";
}

export function takesWork(node: Node): boolean {
  return node.lostSinceMs === null && node.drain === null;
}

/** All that runs or waits on the node, as a dominant share of it. Above 1, opportunistic containers wait. */
export function loadOf(node: Node): number {
  const load = copyOf(node.used);
  add(load, node.opportunistic, 1);
  return Math.min(dominantShare(load, node.capacity), Number.MAX_SAFE_INTEGER);
}
