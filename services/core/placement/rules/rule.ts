/**
 * What a placement rule is. Each rule says whom it applies to, checks a node, explains a refusal, and names what can
 * change its answer. Every fast path and cache, and every wake-up of a waiting request, is derived from that: see
 * `../scheduling-class.ts`.
 */

import type { RefusalReason, Request } from "../../messages.generated.js";
import type { LiveRequest } from "../../model/applications.js";
import type { Node } from "../../model/nodes.js";
import type { State } from "../../model/state.js";
import type { Taken } from "../held-room.js";

export type PlacementRule = MatchRule | NodeRule | LimitRule;

/** The nodes that a request accepts, as far as no container affects that, and apart from its size. */
export interface NodeFilter {
  /** Filters with one key accept the same nodes. */
  readonly key: string;
  accepts(state: State, node: Node): boolean;
}

/** Why a rule says no. */
export interface Misfit {
  readonly reason: RefusalReason;
  /** Completes "3 nodes …", and so starts with a verb in the plural. A limit's text stands alone. */
  readonly text: string;
  /** What the node has too little of at present, if that is the reason. */
  readonly resource?: string;
  /** The request whose running container's constraint says no, if that is the reason. */
  readonly guard?: LiveRequest;
}

/** What can turn a rule's no into a yes. */
export type Change =
  /** A node joins, is described anew, or begins or ceases to take work. */
  | "nodes"
  /** Room comes free on a node, or is no longer held for other work. */
  | "room"
  /** Time passes. */
  | "time"
  /** The application's master changes the nodes that it avoids. */
  | "avoidance"
  /** A container of the request itself ends. */
  | "ownContainers"
  /** A container with a tag that the request's constraint reads is placed, or ends. */
  | "tags"
  /** A container whose constraint barred a node ends, or a tag count that this constraint reads changes. */
  | "guards"
  /** A container in one of the request's queues ends, or their limits change. */
  | "queueUse";

interface Rule {
  /** The fields of `Request` that it gives meaning to. */
  readonly fields: readonly (keyof Request)[];
  readonly changesWith: readonly Change[];
  /** Asked once, when the request is accepted. */
  appliesTo(spec: Request): boolean;
  /** For a rule that others can put on a request and lift again: whether it binds at present. */
  inForce?(request: LiveRequest): boolean;
  /** Whether a node's master proxy, which sees only a list of nodes, keeps it too. If not, the committer is asked. */
  keptByProxy?(spec: Request): boolean;
  /**
   * For a rule that changes with more than nodes and room: the most nodes that it can rule out while `count` more
   * containers are placed, whatever other applications do. Without a bound, allocators keep to the fair order even
   * while there is room for all.
   */
  mostNodesRuledOut?(request: LiveRequest, count: number): number;
}

/** The part of a request that is known before it is accepted. */
export type Ask = Pick<LiveRequest, "spec" | "size" | "where">;

/**
 * Compares what a request asks for with what a node is, and reads nothing else. If it changes only with "nodes", the
 * allocator's index applies it ahead of time, and a request that no node matches is reported as never fitting.
 */
export interface MatchRule extends Rule {
  readonly stage: "match";
  /** Requests of one size and one key get the same answer from every node. */
  key(spec: Request): string;
  check(state: State, ask: Ask, node: Node): Misfit | null;
}

/** With `gpus` null, any of the node's devices will do. */
export type NodeCheck = (
  state: State,
  request: LiveRequest,
  node: Node,
  taken: Taken,
  gpus: readonly number[] | null,
) => Misfit | null;

export interface NodeRule extends Rule {
  /**
   * - `access` does not depend on containers, so ending some cannot help, and room is never reserved against it.
   * - `neighbours` depends on which containers are on the node or in its rack.
   * - `room` depends on how much they take.
   */
  readonly stage: "access" | "neighbours" | "room";
  readonly check: NodeCheck;
  /**
   * For an `access` rule that changes only with "nodes": its check as a filter that the allocator's index applies ahead
   * of time. The filter can outlive the request, and must not keep it in memory.
   */
  filter?(request: LiveRequest): NodeFilter;
  /** For a rule that the `soft` algorithm may break: what a container here would break, as the user wrote it. */
  broken?(request: LiveRequest, node: Node): string[];
}

/** Bounds how much may run, on whichever nodes. */
export interface LimitRule extends Rule {
  readonly stage: "limit";
  /** Requests of one size and one key get the same answer. A limit on each request alone needs none. */
  key?(request: LiveRequest): string;
  check(state: State, request: LiveRequest): Misfit | null;
}
