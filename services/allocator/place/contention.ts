/**
 * Whether a pool is contended: whether the fair order can matter there, because there may not be room for all who ask.
 * It goes by the log, so all allocators answer alike once their proposals are answered. In doubt the answer is yes,
 * which costs only speed.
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
import type { Application } from "../../core/model/applications.js";
import type { State } from "../../core/model/state.js";
import { limitPassed } from "../../core/placement/rules/queue-limits.js";
import type { NodeFilter } from "../../core/placement/rules/rule.js";
import { classOf, mostNodesRuledOut, nodeFilterOf } from "../../core/placement/scheduling-class.js";
import type { Pool } from "../../core/queues/pools.js";
import { type Member, wanted } from "../demand/units.js";
import type { NodeIndex } from "../node-index/node-index.js";
import { spread } from "../strategies/strategies.js";

/** To look past more nodes than this would cost more than to keep to the fair order. */
const mostNodesPassedOver = 1_024;

/** Whether it wants room now that other requests could take from it. */
export function competes(member: Member): boolean {
  const { opportunistic, wait } = member.request;
  return !opportunistic && wait?.cause !== "NEVER_FITS" && wanted(member) > 0;
}

/** `competitors` are read only as far as needed, so a long line in a full pool costs nothing. */
export function isContended(state: State, nodeIndex: NodeIndex, pool: Pool, competitors: Iterable<Member>): boolean {
  for (const request of state.reservations.keys()) if (request.pool === pool) return true;
  const members: Member[] = [];
  const asked = nothing();
  const largest = nothing();
  let firstAsker: Application | undefined;
  let rivals = false;
  for (const member of competitors) {
    const { size, wait, application } = member.request;
    add(asked, size, wanted(member));
    if (lacking(pool.total, pool.used, asked) !== null) return true;
    // A request that has waited for its own maxRunning has not waited for anybody else.
    if (wait !== null && (wait.cause !== "LIMIT" || limitPassed(state, member.request, asked) !== null)) return true;
    raise(largest, size);
    firstAsker ??= application;
    rivals ||= application !== firstAsker;
    members.push(member);
  }
  if (members.some(({ request }) => limitPassed(state, request, asked) !== null)) return true;
  if (!rivals) return false;
  // Free room lies in pieces, and up to one container's worth on each node may be of no use.
  add(asked, largest, pool.nodes.size);
  return lacking(pool.total, pool.used, asked) !== null || !haveAmpleNodes(nodeIndex, members, largest);
}

/**
 * True if every selective request fits in any order of placement: even if all that is asked for went first, and to the
 * nodes that it accepts. Room that is ample in total can still be scarce there.
 */
function haveAmpleNodes(nodeIndex: NodeIndex, members: readonly Member[], largest: Amounts): boolean {
  const byFilter = new Map<string, { filter: NodeFilter; passedOver: number }>();
  let containers = 0;
  for (const member of members) {
    const { request } = member;
    containers += wanted(member);
    if (!classOf(request).selective) continue;
    const ruledOut = mostNodesRuledOut(request, wanted(member));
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
