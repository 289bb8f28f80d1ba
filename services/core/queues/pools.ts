/**
 * A pool is a set of nodes that the queues divide on its own. Each node and each request is in exactly one, and shares,
 * limits and preemption never look beyond it.
 */

import type { Request } from "../messages.generated.js";
import { type Amounts, nothing, sumOf } from "../model/amounts.js";
import type { Node } from "../model/nodes.js";
import type { State } from "../model/state.js";
import type { QueueAccount } from "./accounts.js";
import type { Queue } from "./tree.js";

export interface Pool {
  readonly name: string;
  /** The live ones, in no order. */
  readonly nodes: Set<Node>;
  /** By user, how many of them are set aside for failing that user's work, if any are. */
  readonly failingNodes: Map<string, number>;
  /** Its size: the live nodes, less those that are drained and empty. */
  readonly total: Amounts;
  /** By the guaranteed containers of its requests. */
  readonly used: Amounts;
  /** Of the queues, root included, with an application that has made a request here. */
  readonly accounts: Map<Queue, QueueAccount>;
}

export const defaultPool = "default";

export function createPool(name: string): Pool {
  return { name, nodes: new Set(), failingNodes: new Map(), total: nothing(), used: nothing(), accounts: new Map() };
}

/** Of a request whose queue's defaults are filled in, as in the log. */
export function poolNameOf(spec: Request): string {
  return spec.pool ?? defaultPool;
}

/** No pool is declared. It is there from the first node or request that names it, until `dropIfUnused`. */
export function poolNamed({ pools }: State, name: string): Pool {
  const pool = pools.get(name) ?? createPool(name);
  pools.set(name, pool);
  return pool;
}

export function dropIfUnused({ pools }: State, pool: Pool): void {
  if (pool.name !== defaultPool && pool.nodes.size === 0 && pool.accounts.size === 0) pools.delete(pool.name);
}

/** By name, with the default pool first. Without any live node, that one stands alone. */
export function poolsWithNodes({ pools }: State): Pool[] {
  const key = ({ name }: Pool): string => (name === defaultPool ? "" : name);
  const all = [...pools.values()].sort((a, b) => (key(a) < key(b) ? -1 : 1));
  const withNodes = all.filter(({ nodes }) => nodes.size > 0);
  return withNodes.length > 0 ? withNodes : all.slice(0, 1);
}

/** The whole cluster's size or use. */
export function sumOfPools({ pools }: State, field: "total" | "used"): Amounts {
  return sumOf(Array.from(pools.values(), (pool) => pool[field]));
}
