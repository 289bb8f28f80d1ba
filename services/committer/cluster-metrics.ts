/** Gauges of the committer, its queues and its nodes, worked out from the state at each scrape. */

import { Gauge, type Registry } from "prom-client";
import { type Amounts, amountOf, empty, milliPerDevice, resourcesIn } from "../core/model/amounts.js";
import { type LiveRequest, waitStartMs } from "../core/model/applications.js";
import { nodeStates, stateOfNode } from "../core/model/nodes.js";
import type { State } from "../core/model/state.js";
import { defaultPool, type Pool, poolsWithNodes } from "../core/queues/pools.js";
import { sharesOf } from "../core/queues/shares.js";
import type { Queue } from "../core/queues/tree.js";
import type { Leader, Now } from "./leader.js";

export interface Watched {
  readonly now: Now;
  readonly state: State;
  /** Null on a standby. */
  readonly leader: Leader | null;
}

type QueueLabels = Record<"queue" | "pool", string>;
type SetSample = (labels: Record<string, string>, value: number) => void;

/** Prometheus's base units are cores, bytes and devices. */
const baseUnits = new Map([
  ["cpu", 1 / 1000],
  ["memory", 2 ** 20],
  ["gpu", 1 / milliPerDevice],
]);

export function addClusterGauges(metrics: Registry, watched: () => Watched): void {
  const gauge = (
    name: string,
    help: string,
    labelNames: string[],
    read: (now: Watched, set: SetSample) => void,
  ): void => {
    new Gauge({
      name: `heddle_${name}`,
      help,
      labelNames,
      registers: [metrics],
      collect() {
        this.reset();
        read(watched(), (labels, value) => this.set(labels, value));
      },
    });
  };
  const plainGauge = (name: string, help: string, read: (now: Watched) => number): void =>
    gauge(name, help, [], (now, set) => set({}, read(now)));
  const resourceGauge = (name: string, help: string, read: (state: State, queue: Queue, pool: Pool) => Amounts): void =>
    gauge(name, `${help} In cores, bytes and devices.`, ["queue", "pool", "resource"], ({ state }, set) => {
      for (const pool of poolsWithNodes(state)) {
        for (const resource of resourcesIn(pool.total)) {
          for (const queue of state.queues.values()) {
            const amount = amountOf(read(state, queue, pool), resource) * (baseUnits.get(resource) ?? 1);
            set({ queue: queue.path, pool: pool.name, resource }, amount);
          }
        }
      }
    });

  plainGauge("committer_leader", "1 while this committer leads.", ({ leader }) => (leader === null ? 0 : 1));
  plainGauge("committer_revision", "The last batch that it has decided or read.", ({ state }) => state.revision);
  plainGauge(
    "committer_input_lag_seconds",
    "How far its reading of heartbeats is behind.",
    ({ leader, now }) => (leader?.inputLagMs(now) ?? 0) / 1000,
  );
  plainGauge("committer_unwritten_batches", "Batches that wait for the store.", ({ leader }) => leader?.backlog ?? 0);
  plainGauge("containers", "Live containers.", ({ state }) => state.containers.size);
  plainGauge("applications", "Live applications.", ({ state }) => state.applications.size);
  plainGauge("nodes", "Live nodes.", ({ state }) =>
    [...state.racks.values()].reduce((sum, { nodes }) => sum + nodes.size, 0),
  );
  plainGauge("expiry_paused", "1 while so many nodes are silent that none is declared lost.", ({ state }) =>
    Number(state.expiryPaused),
  );

  resourceGauge(
    "queue_used",
    "What guaranteed containers hold.",
    (_, queue, pool) => pool.accounts.get(queue)?.used ?? empty,
  );
  resourceGauge(
    "queue_guarantee",
    "The queue's guarantee.",
    (state, queue, pool) => sharesOf(state, { queue, pool }).guarantee,
  );
  resourceGauge("queue_max", "The queue's limit.", (state, queue, pool) => sharesOf(state, { queue, pool }).max);
  gauge("queue_waiting_containers", "Containers asked for and not granted.", ["queue", "pool"], ({ state }, set) => {
    for (const { labels, containers } of waitingByQueue(state)) set(labels, containers);
  });
  gauge(
    "queue_oldest_wait_seconds",
    "The longest that a request has gone without a grant.",
    ["queue", "pool"],
    ({ state, now }, set) => {
      // The state's clock moves only with a batch, and a stuck cluster has none.
      const clockMs = state.clockMs + Math.max(0, now.wallMs - state.timeMs);
      for (const { labels, sinceMs } of waitingByQueue(state)) set(labels, Math.max(0, clockMs - sinceMs) / 1000);
    },
  );

  gauge("nodes_by_state", "Nodes that the cluster knows.", ["state"], ({ state }, set) => {
    const counts = countBy(state.nodes.values(), stateOfNode);
    for (const each of nodeStates) set({ state: each }, counts.get(each) ?? 0);
  });
  gauge("nodes_by_version", "Live nodes, by the version of their agent.", ["version"], ({ state }, set) => {
    const live = [...state.nodes.values()].filter(({ lostSinceMs }) => lostSinceMs === null);
    for (const [version, count] of countBy(live, ({ version }) => version)) set({ version }, count);
  });
  gauge(
    "node_last_contact_seconds",
    "How long a live node has been silent. Only the leader knows.",
    ["node"],
    ({ state, leader }, set) => {
      if (leader === null) return;
      for (const node of state.nodes.values()) {
        if (node.lostSinceMs === null) set({ node: node.name }, leader.silenceMs(node) / 1000);
      }
    },
  );
}

/** The request's queue, and each above it. Users can name any pool, so those without nodes share the empty name. */
export function queueLabelsOf({ account, pool }: LiveRequest): QueueLabels[] {
  const name = pool.nodes.size > 0 || pool.name === defaultPool ? pool.name : "";
  return account.users.map(({ queue }) => ({ queue: queue.queue.path, pool: name }));
}

interface Waiting {
  readonly labels: QueueLabels;
  containers: number;
  /** On the cluster's clock. Infinity if nothing waits. */
  sinceMs: number;
}

function waitingByQueue(state: State): Iterable<Waiting> {
  const rows = new Map<string, Waiting>();
  const rowOf = (labels: QueueLabels): Waiting => {
    const key = `${labels.queue} ${labels.pool}`;
    const row = rows.get(key) ?? { labels, containers: 0, sinceMs: Infinity };
    rows.set(key, row);
    return row;
  };
  for (const pool of poolsWithNodes(state)) for (const queue of state.queues.keys()) rowOf({ queue, pool: pool.name });
  for (const { waiting } of state.applications.values()) {
    for (const request of waiting) {
      for (const row of queueLabelsOf(request).map(rowOf)) {
        row.containers += request.open;
        row.sinceMs = Math.min(row.sinceMs, waitStartMs(request));
      }
    }
  }
  return rows.values();
}

function countBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, number> {
  const counts = new Map<Key, number>();
  for (const item of items) counts.set(keyOf(item), (counts.get(keyOf(item)) ?? 0) + 1);
  return counts;
}
