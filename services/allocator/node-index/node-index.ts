/**
 * The index of nodes. Looking at every node for every container is simple, and costs containers × nodes. Instead,
 * requests of one shape share a candidate set: a heap of the nodes that have room for it, best first. A set pays for
 * one look at all nodes when it is first met, and from then on only for the nodes that have changed, which it reads
 * from a journal.
 */

import { type Amounts, empty, lacking } from "../../core/model/amounts.js";
import { scramble } from "../../core/model/ids.js";
import { type Node, type State, takesWork } from "../../core/model/state.js";
import { takenFrom } from "../../core/placement/held-room.js";
import { lackingOn } from "../../core/placement/rules/room.js";
import type { NodeFilter } from "../../core/placement/scheduling-class.js";
import type { Strategy } from "../strategies/strategies.js";
import { Ranking } from "./ranking.js";
import type { Shard } from "./shard.js";

/** All that decides which nodes are candidates for a request, and in which order. */
export interface Shape {
  readonly size: Amounts;
  readonly filter: NodeFilter;
  readonly racks: ReadonlySet<string> | null;
  readonly shard?: Shard;
  /** What a node needs besides being large enough: free room, a queue that is not full, or nothing. */
  readonly needs: "room" | "queue" | "size";
  readonly strategy: Strategy;
  /** Orders nodes of equal score: 0 by age, any other in a shuffle of its own. */
  readonly seed: number;
}

/** Candidate sets that nobody waits for are kept in case they come again. */
const idleSetsKept = 128;
/** A power of two. */
const shuffleBlock = 64;

/** The nodes that have room for one shape, best first, as of the last `NodeIndex.refresh`. */
export class CandidateSet {
  readonly key: string;
  readonly shape: Shape;
  /** How much of the journal it has read. */
  cursor = -1;
  lastUse = 0;
  /** How many times a node has entered. */
  gains = 0;
  #strategyVersion = 0;
  readonly #ranking: Ranking;
  #everFits = { nodesVersion: -1, answer: false };

  constructor(key: string, shape: Shape) {
    this.key = key;
    this.shape = shape;
    this.#ranking = new Ranking((node) => rankOf(node, shape.seed));
  }

  get size(): number {
    return this.#ranking.size;
  }

  get outdated(): boolean {
    return this.#strategyVersion !== this.shape.strategy.version;
  }

  /** Best first, until `visit` returns true. */
  walk(visit: (node: Node) => boolean): void {
    this.#ranking.walk(visit);
  }

  /** Whether some node would do if it were empty. */
  everFits(state: State): boolean {
    if (this.#everFits.nodesVersion !== state.nodesVersion) {
      this.#everFits = { nodesVersion: state.nodesVersion, answer: false };
      for (const node of state.nodes.values()) {
        this.#everFits.answer = this.#suits(state, node);
        if (this.#everFits.answer) break;
      }
    }
    return this.#everFits.answer;
  }

  reviewAll(state: State): void {
    this.#strategyVersion = this.shape.strategy.version;
    for (const node of this.#ranking.nodes) if (!takesWork(node)) this.review(state, node);
    for (const node of state.nodes.values()) this.review(state, node);
  }

  review(state: State, node: Node): void {
    const { size, shard, needs, strategy } = this.shape;
    if (shard?.has(node) === false) return;
    const ready = needs === "room" ? hasRoom(node, size) : needs === "size" || node.queued < state.queueLimit;
    if (!ready || !this.#suits(state, node)) this.#ranking.delete(node);
    else if (this.#ranking.set(node, strategy.score(node, size))) this.gains++;
  }

  #suits(state: State, node: Node): boolean {
    const { size, filter, racks } = this.shape;
    return (
      takesWork(node) &&
      (racks === null || racks.has(node.rack.name)) &&
      lacking(node.capacity, empty, size) === null &&
      filter.accepts(state, node)
    );
  }
}

/** Room that is held for a preemption's request does not count: that request looks there by itself. */
function hasRoom(node: Node, size: Amounts): boolean {
  if (lackingOn(node, node, size, null) !== null) return false;
  return node.preemptions.length === 0 || lackingOn(node, takenFrom(node, null, null), size, null) === null;
}

/**
 * A shuffle keeps nodes that joined together side by side. They are neighbours in each service's memory too, and in a
 * large cluster most of a grant's cost is the wait for its node to be read.
 */
export function rankOf({ ordinal }: Node, seed: number): number {
  if (seed === 0) return ordinal;
  const ofBlock = scramble(Math.floor(ordinal / shuffleBlock) ^ seed) >>> 2;
  return ofBlock ^ (ordinal % shuffleBlock);
}

export class NodeIndex {
  readonly #state: State;
  readonly #awaited: () => Iterable<CandidateSet>;
  readonly #sets = new Map<string, CandidateSet>();
  #journal: Node[] = [];
  /** How many entries have been dropped from the journal's start. */
  #dropped = 0;
  #uses = 0;
  #sweepAt = 2 * idleSetsKept;

  constructor(state: State, awaited: () => Iterable<CandidateSet>) {
    this.#state = state;
    this.#awaited = awaited;
  }

  /** To be called after anything about the node has changed. */
  touch(node: Node): void {
    // Past this length, a look at all nodes is cheaper than reading the journal.
    const longest = 2 * this.#state.nodes.size + 64;
    if (this.#journal.push(node) < 2 * longest) return;
    this.#journal = this.#journal.slice(longest);
    this.#dropped += longest;
  }

  touchAll(): void {
    for (const candidates of this.#sets.values()) candidates.cursor = -1;
  }

  /** The set is not up to date until it is refreshed. */
  find(shape: Shape): CandidateSet {
    const { size, filter, racks, shard, needs, strategy, seed } = shape;
    const rare =
      size.named || racks || shard ? JSON.stringify([[...(size.named ?? [])], [...(racks ?? [])], shard?.key]) : "";
    const key = `${size.cpuMilli} ${size.memoryMiB} ${size.gpuMilli} ${needs} ${strategy.name} ${seed} ${rare} ${filter.key}`;
    let candidates = this.#sets.get(key);
    if (candidates === undefined) {
      if (this.#sets.size >= this.#sweepAt) this.#sweep();
      candidates = new CandidateSet(key, shape);
      this.#sets.set(key, candidates);
    }
    candidates.lastUse = ++this.#uses;
    return candidates;
  }

  refresh(candidates: CandidateSet): CandidateSet {
    const journal = this.#journal;
    const from = candidates.cursor - this.#dropped;
    if (from < 0 || candidates.outdated || journal.length - from > this.#state.nodes.size)
      candidates.reviewAll(this.#state);
    else for (let i = from; i < journal.length; i++) candidates.review(this.#state, journal[i] as Node);
    candidates.cursor = this.#dropped + journal.length;
    return candidates;
  }

  /** Drops the least recently used of the sets that nobody waits for. */
  #sweep(): void {
    const awaited = new Set(this.#awaited());
    const idle = [...this.#sets].filter(([, candidates]) => !awaited.has(candidates));
    idle.sort(([, a], [, b]) => b.lastUse - a.lastUse);
    for (const [key] of idle.slice(idleSetsKept)) this.#sets.delete(key);
    this.#sweepAt = 2 * Math.max(this.#sets.size, idleSetsKept);
  }
}
