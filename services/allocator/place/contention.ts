/**
 * Whether the fair order can matter in one pass, because there may not be room for all who ask. It goes by the log, so
 * all allocators answer alike.
 */

import {
  type Amounts,
  add,
  amountOf,
  copyOf,
  dominantShare,
  empty,
  lacking,
  nothing,
  resourceNames,
  setAmount,
} from "../../core/model/amounts.js";
import type { Application, LiveRequest, State } from "../../core/model/state.js";
import { checkQueueLimits, limitPassed } from "../../core/placement/rules/queue-limits.js";
import { classOf, mostNodesRuledOut, type NodeFilter, nodeFilterOf } from "../../core/placement/scheduling-class.js";
import type { Pool } from "../../core/queues/pools.js";
import type { Bucket } from "../demand/backlog.js";
import { type Unit, wanted } from "../demand/units.js";
import type { NodeIndex } from "../node-index/node-index.js";
import type { Shard } from "../node-index/shard.js";
import { spread } from "../strategies/strategies.js";
import type { Workspace } from "../workspace.js";

/** To look past more nodes than this would cost more than to keep to the fair order. */
const mostNodesPassedOver = 1_024;

export class Contention {
  readonly contended: boolean;
  readonly backlogHasRoom: boolean;
  /** Set while other allocators are placing too. */
  readonly shard: Shard | undefined;
  readonly #state: State;
  readonly #asked = new Map<Pool, Amounts>();

  constructor({ state, demand, nodeIndex, owns, shard }: Workspace) {
    this.#state = state;
    const largest = nothing();
    let asker: Application | undefined;
    let rivals = false;
    let containers = 0;
    const selective: Selective[] = [];
    let othersWork = false;
    for (const unit of demand.awake) {
      const { members, application } = unit;
      for (const member of members) {
        const { request } = member;
        const count = request.opportunistic ? 0 : wanted(member);
        if (count === 0) continue;
        const asked = this.#asked.get(request.pool) ?? nothing();
        add(asked, request.size, count);
        this.#asked.set(request.pool, asked);
        raise(largest, request.size);
        asker ??= application;
        rivals ||= application !== asker;
        othersWork ||= !owns(unit);
        containers += count;
        if (classOf(request).selective) selective.push({ request, count });
      }
    }
    this.shard = othersWork && shard.isLargeIn(state) ? shard : undefined;
    // Free room lies in pieces, and up to one container's worth on each node may be of no use.
    const lacksRoom = ([pool, asked]: [Pool, Amounts]): boolean => {
      const needed = copyOf(asked);
      if (rivals) add(needed, largest, pool.nodes.size);
      return lacking(pool.total, pool.used, needed) !== null;
    };
    const buckets = [...demand.backlog.buckets].filter(
      ({ candidates }) => candidates !== null && nodeIndex.refresh(candidates).size > 0,
    );
    this.backlogHasRoom = buckets.length > 0;
    this.contended =
      buckets.some((bucket) => isWithinLimits(state, bucket)) ||
      [...this.#asked].some(lacksRoom) ||
      (rivals && !haveAmpleNodes(nodeIndex, selective, containers, largest));
  }

  /** Whether every allocator places this unit, one container in each turn. */
  isShared({ request, members }: Unit): boolean {
    if (this.contended || request.opportunistic || members.some((member) => member.request.wait !== null)) return true;
    return limitPassed(this.#state, request, this.#asked.get(request.pool) ?? empty) !== null;
  }
}

/** The units of a bucket have the same size and limits. */
function isWithinLimits(state: State, { units: [unit] }: Bucket): boolean {
  return unit !== undefined && checkQueueLimits(state, unit.request, unit.request.size) === null;
}

interface Selective {
  readonly request: LiveRequest;
  readonly count: number;
}

/**
 * True if every selective request fits in any order of placement: even if all the `containers` that are asked for went
 * first, and to the nodes that it accepts. Room that is ample in total can still be scarce there.
 */
function haveAmpleNodes(
  nodeIndex: NodeIndex,
  selective: readonly Selective[],
  containers: number,
  largest: Amounts,
): boolean {
  const byFilter = new Map<string, { filter: NodeFilter; passedOver: number }>();
  for (const { request, count } of selective) {
    const ruledOut = mostNodesRuledOut(request, count);
    if (ruledOut > mostNodesPassedOver) return false;
    const filter = nodeFilterOf(request);
    byFilter.set(filter.key, { filter, passedOver: Math.max(ruledOut, byFilter.get(filter.key)?.passedOver ?? 0) });
  }
  return [...byFilter.values()].every(({ filter, passedOver }) => {
    const emptiestFirst = nodeIndex.find({
      size: empty,
      filter,
      racks: null,
      needs: "size",
      strategy: spread,
      seed: 0,
    });
    let [seen, room] = [0, 0];
    nodeIndex.refresh(emptiestFirst).walk(({ capacity, used }) => {
      const free = copyOf(capacity);
      add(free, used, -1);
      const holds = Math.floor(1 / dominantShare(largest, free));
      if (++seen > passedOver) room += holds;
      return holds < 1 || room >= containers;
    });
    return room >= containers;
  });
}

function raise(largest: Amounts, size: Amounts): void {
  if (lacking(largest, empty, size) === null) return;
  for (const resource of resourceNames(size)) {
    setAmount(largest, resource, Math.max(amountOf(largest, resource), amountOf(size, resource)));
  }
}
