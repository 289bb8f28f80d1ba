import type { ClusterView, NodeQuery, NodeState, NodeView, Page, QueuesView, QueueView } from "../../api/types.js";
import { type Amounts, add, dominantShare, nothing } from "../../core/model/amounts.js";
import type { Node, State } from "../../core/model/state.js";
import { sharesOf } from "../../core/queues/shares.js";
import type { Queue } from "../../core/queues/tree.js";
import { amountsView, momentOf, wallTimeOf } from "./amounts.js";
import { oneOf, pageOf } from "./paging.js";

const nodeStates: readonly NodeState[] = ["ALIVE", "DRAINING", "DRAINED", "LOST"];

export function clusterView(state: State): ClusterView {
  const counts = { ALIVE: 0, DRAINING: 0, DRAINED: 0, LOST: 0 };
  const opportunistic = nothing();
  for (const node of state.nodes.values()) {
    counts[stateOf(node)]++;
    add(opportunistic, node.opportunistic, 1);
  }
  const { waiting, open } = workByQueue(state).get(state.root) ?? noWork();
  return {
    ...momentOf(state),
    epoch: state.epoch,
    capacity: amountsView(state.total),
    used: amountsView(state.root.used),
    opportunistic: amountsView(opportunistic),
    waiting: amountsView(waiting),
    nodes: { alive: counts.ALIVE, draining: counts.DRAINING, drained: counts.DRAINED, lost: counts.LOST },
    racks: state.racks.size,
    applications: state.applications.size,
    containers: state.containers.size,
    open,
    expiryPaused: state.expiryPaused,
  };
}

/** By name, with n2 before n10. */
export function nodesView(state: State, query: NodeQuery = {}): Page<NodeView> {
  const { name, rack, cursor } = query;
  const wanted = query.state === undefined ? null : oneOf("a node's state", query.state, nodeStates);
  const after = cursor ? sortKey(cursor) : "";
  const rest = [...state.nodes.values()]
    .filter((node) => (name ?? node.name) === node.name && (rack ?? node.spec.rack) === node.spec.rack)
    .filter((node) => wanted === null || stateOf(node) === wanted)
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
    host: spec.host,
    url: spec.url,
    version: node.version,
    attributes: Object.fromEntries(spec.attributes.map(({ name, value }) => [name, value])),
    state: stateOf(node),
    drain: drain && {
      author: drain.author,
      message: drain.message,
      deadlineAtMs: drain.dueMs === null ? null : wallTimeOf(state, drain.dueMs),
    },
    capacity: amountsView(node.capacity),
    used: amountsView(node.used),
    opportunistic: amountsView(node.opportunistic),
    devices: [...node.devices],
    containers: node.containers.size,
    queued: node.queued,
  };
}

export function queuesView(state: State): QueuesView {
  const work = workByQueue(state);
  const percent = (amounts: Amounts): number => {
    const share = dominantShare(amounts, state.total);
    return Number.isFinite(share) ? Math.round(share * 10_000) / 100 : 100;
  };
  const from = (queue: Queue, depth: number): QueueView[] => {
    const { waiting, ...counts } = work.get(queue) ?? noWork();
    const { guarantee, max, userMax } = sharesOf(state, queue);
    const view: QueueView = {
      path: queue.path,
      name: queue.name,
      depth,
      leaf: queue.children.length === 0,
      draining: queue.removed,
      guarantee: amountsView(guarantee),
      max: amountsView(max),
      userMax: amountsView(userMax),
      used: amountsView(queue.used),
      waiting: amountsView(waiting),
      guaranteePercent: percent(guarantee),
      maxPercent: percent(max),
      usedPercent: percent(queue.used),
      ...counts,
      order: queue.order,
      strategy: queue.strategy,
      preemptible: queue.preemptible,
      spec: queue.spec,
    };
    return [view, ...queue.children.flatMap((child) => from(child, depth + 1))];
  };
  return { ...momentOf(state), queues: from(state.root, 0) };
}

function stateOf(node: Node): NodeState {
  if (node.lostSinceMs !== null) return "LOST";
  if (node.drain === null) return "ALIVE";
  return node.containers.size > 0 ? "DRAINING" : "DRAINED";
}

/** The name itself comes last, to tell n01 from n1. */
function sortKey(name: string): string {
  return `${name.replace(/\d+/g, (digits) => digits.padStart(12, "0"))} ${name}`;
}

interface Work {
  readonly waiting: Amounts;
  applications: number;
  containers: number;
  open: number;
}

function noWork(): Work {
  return { waiting: nothing(), applications: 0, containers: 0, open: 0 };
}

function workByQueue(state: State): Map<Queue, Work> {
  const byQueue = new Map<Queue, Work>();
  for (const application of state.applications.values()) {
    for (const { queue } of application.memberships) {
      const work = byQueue.get(queue) ?? noWork();
      byQueue.set(queue, work);
      work.applications++;
      work.containers += application.live;
      for (const { size, open } of application.waiting) {
        add(work.waiting, size, open);
        work.open += open;
      }
    }
  }
  return byQueue;
}
