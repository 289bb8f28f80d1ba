import type { ClusterView, NodeQuery, NodeView, Page } from "../../api/types.js";
import { add, nothing } from "../../core/model/amounts.js";
import { type Node, nodeStates, stateOfNode } from "../../core/model/nodes.js";
import type { State } from "../../core/model/state.js";
import { sumOfPools } from "../../core/queues/pools.js";
import { amountsView, momentOf, wallTimeOf } from "./amounts.js";
import { queuedIn, retryingIn } from "./applications.js";
import { oneOf, pageOf } from "./paging.js";

export function clusterView(state: State): ClusterView {
  const counts = { ALIVE: 0, DRAINING: 0, DRAINED: 0, LOST: 0 };
  const opportunistic = nothing();
  for (const node of state.nodes.values()) {
    counts[stateOfNode(node)]++;
    add(opportunistic, node.opportunistic, 1);
  }
  const waiting = nothing();
  let [open, queued, retrying] = [0, 0, 0];
  for (const application of state.applications.values()) {
    queued += queuedIn(application);
    retrying += retryingIn(application);
    for (const request of application.waiting) {
      add(waiting, request.size, request.open);
      open += request.open;
    }
  }
  return {
    ...momentOf(state),
    epoch: state.epoch,
    capacity: amountsView(sumOfPools(state, "total")),
    used: amountsView(sumOfPools(state, "used")),
    opportunistic: amountsView(opportunistic),
    waiting: amountsView(waiting),
    nodes: { alive: counts.ALIVE, draining: counts.DRAINING, drained: counts.DRAINED, lost: counts.LOST },
    racks: state.racks.size,
    applications: state.applications.size,
    containers: state.containers.size,
    open,
    queued,
    retrying,
    expiryPaused: state.expiryPaused,
  };
}

/** By name, with n2 before n10. */
export function nodesView(state: State, query: NodeQuery = {}): Page<NodeView> {
  const { name, rack, pool, cursor } = query;
  const wanted = query.state === undefined ? null : oneOf("a node's state", query.state, nodeStates);
  const after = cursor ? sortKey(cursor) : "";
  const rest = [...state.nodes.values()]
    .filter((node) => (name ?? node.name) === node.name && (rack ?? node.spec.rack) === node.spec.rack)
    .filter((node) => (pool ?? node.spec.pool) === node.spec.pool)
    .filter((node) => wanted === null || stateOfNode(node) === wanted)
    .map((node) => ({ node, key: sortKey(node.name) }))
    .filter(({ key }) => key > after)
    .sort((a, b) => (a.key < b.key ? -1 : 1));
  return pageOf(
    momentOf(state),
    rest,
    query,
    ({ node }) => node.name,
    ({ node }) => nodeView(state, node),
  );
}

export function nodeView(state: State, node: Node): NodeView {
  const { spec, drain } = node;
  return {
    name: node.name,
    rack: spec.rack,
    pool: spec.pool,
    host: spec.host,
    url: spec.url,
    version: node.version,
    attributes: Object.fromEntries(spec.attributes.map(({ name, value }) => [name, value])),
    state: stateOfNode(node),
    drain: drain && {
      author: drain.author,
      message: drain.message,
      deadlineAtMs: drain.dueMs === null ? null : wallTimeOf(state, drain.dueMs),
    },
    failing: Array.from(node.failingFor ?? [], ([user, { failures, untilMs }]) => ({
      user,
      failures,
      untilAtMs: wallTimeOf(state, untilMs),
    })),
    capacity: amountsView(node.capacity),
    used: amountsView(node.used),
    opportunistic: amountsView(node.opportunistic),
    devices: [...node.devices],
    containers: node.containers.size,
    queued: node.queued,
  };
}

/** The name itself comes last, to tell n01 from n1. */
function sortKey(name: string): string {
  return `${name.replace(/\d+/g, (digits) => digits.padStart(12, "0"))} ${name}`;
}
