import type { Policy, PolicyNode } from "../core/messages.generated.js";
import type { Application } from "../core/model/applications.js";
import { loadOf, type Node, takesWork } from "../core/model/nodes.js";
import { defaultQueueLimit, type State } from "../core/model/state.js";
import type { Pool } from "../core/queues/pools.js";
import { codecs } from "../platform/codec/codecs.js";
import type { CommitterSettings } from "./settings.js";

const policyNodes = 16;
const policyAttributeBytes = 100_000;
const rankingMs = 250;
const limitIntervalMs = 1_000;
const shortestQueue = 5;
const longestQueue = 15;

/** Guides the local schedulers: which nodes they may use, and how long a node's queue may grow. */
export class LocalGrantPolicy {
  readonly #state: State;
  readonly #settings: CommitterSettings;
  /** Of the nodes where anything waits. */
  readonly #queueLengths = new Map<Node, number>();
  readonly #rankings = new WeakMap<Pool, { nodes: Node[]; untilMs: number; nodesVersion: number }>();
  /** When the limit is next to be worked out. */
  limitDueMs = Infinity;

  constructor(state: State, settings: CommitterSettings) {
    this.#state = state;
    this.#settings = settings;
  }

  noteQueue(node: Node, length: number, clockMs: number): void {
    if ((this.#queueLengths.get(node) ?? 0) === length) return;
    if (length === 0) this.#queueLengths.delete(node);
    else this.#queueLengths.set(node, length);
    this.limitDueMs = Math.min(this.limitDueMs, clockMs + limitIntervalMs);
  }

  /** The mean length plus one standard deviation, within bounds. With no queue anywhere there is nothing to go by. */
  takeLimit(liveNodes: number): number {
    this.limitDueMs = Infinity;
    if (this.#queueLengths.size === 0) return defaultQueueLimit;
    const lengths = [...this.#queueLengths.values()];
    const mean = lengths.reduce((sum, length) => sum + length, 0) / liveNodes;
    const variance = lengths.reduce((sum, length) => sum + length ** 2, 0) / liveNodes - mean ** 2;
    return Math.min(longestQueue, Math.max(shortestQueue, Math.floor(mean + Math.sqrt(Math.max(0, variance)))));
  }

  policyFor(application: Application, clockMs: number): Policy {
    const { queue } = application;
    // Which nodes is worked out now and then. Their load is always current, because a proxy takes it to include the
    // grants of every call up to `sequence`.
    const nodes = this.#rankingOf(queue.pool, clockMs)
      .map((node) => this.#describe(node))
      .sort((a, b) => a.load - b.load);
    return {
      nodes,
      queueLimit: this.#state.queueLimit,
      cap: this.#settings.localGrantCap,
      held: application.liveOpportunistic,
      avoided: nodes.flatMap(({ name }) => (application.avoided.has(name) ? [name] : [])),
      maxTimeLimitMs: queue.maxTimeLimitMs,
      maxKillGraceMs: queue.maxKillGraceMs,
      sequence: application.sequence,
      validForMs: this.#settings.policyValidForMs,
    };
  }

  #rankingOf(poolName: string, clockMs: number): readonly Node[] {
    const { pools, nodesVersion } = this.#state;
    const pool = pools.get(poolName);
    if (pool === undefined) return [];
    let ranking = this.#rankings.get(pool);
    if (ranking === undefined || clockMs >= ranking.untilMs || nodesVersion !== ranking.nodesVersion) {
      ranking = { nodes: this.#leastLoaded(pool), untilMs: clockMs + rankingMs, nodesVersion };
      this.#rankings.set(pool, ranking);
    }
    return ranking.nodes;
  }

  #leastLoaded(pool: Pool): Node[] {
    const best: { node: Node; load: number }[] = [];
    for (const node of pool.nodes) {
      // A proxy orders its starts in its own schema, which an older agent could not read.
      const readsOrders = node.orderFormat === codecs.Assignments.fingerprint;
      const load = takesWork(node) && node.failingFor === null && readsOrders ? loadOf(node) : Infinity;
      if (load >= (best[policyNodes - 1]?.load ?? Infinity)) continue;
      best.splice(best.findLastIndex((other) => other.load <= load) + 1, 0, { node, load });
      best.length = Math.min(best.length, policyNodes);
    }
    let bytes = 0;
    return best.flatMap(({ node }) => {
      bytes += Buffer.byteLength(JSON.stringify(node.spec.attributes));
      return bytes > policyAttributeBytes ? [] : node;
    });
  }

  #describe(node: Node): PolicyNode {
    const { name, incarnation, spec } = node;
    const { rack, attributes } = spec;
    const { cpuMilli, memoryMiB, gpuMilli } = spec.capacity;
    const waiting = this.#queueLengths.get(node) ?? 0;
    return { name, incarnation, rack, attributes, cpuMilli, memoryMiB, gpuMilli, load: loadOf(node), waiting };
  }
}
