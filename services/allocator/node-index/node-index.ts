/**
 * The index of nodes. Looking at every node for every container is simple, and costs containers × nodes. Instead,
 * requests of one shape share a candidate set: a heap of the nodes that have room for it, best first. A set pays for
 * one look at all nodes when it is first met, and from then on only for the nodes that have changed, which it reads
 * from a journal.
 *
 * That would still cost sizes × nodes. So when new sizes come faster than an allowance, their sets keep no heap. Each
 * walks that of its size rounded down, which many share, until it has been used enough to pay for its own.
 */

import {
  type Amounts,
  amountOf,
  copyOf,
  empty,
  lacking,
  milliPerDevice,
  resourceNames,
  setAmount,
} from "../../core/model/amounts.js";
import { scramble } from "../../core/model/ids.js";
import { type Node, takesWork } from "../../core/model/nodes.js";
import { none, type State } from "../../core/model/state.js";
import { takenFrom } from "../../core/placement/held-room.js";
import { lackingOn } from "../../core/placement/rules/room.js";
import type { NodeFilter } from "../../core/placement/rules/rule.js";
import type { Pool } from "../../core/queues/pools.js";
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
/** How many nodes may be looked at to build new heaps, in one burst. */
const mostAllowance = 300_000;
/** What each request for a set adds to the allowance, and each walk of a shared heap to its set's cost. */
const nodesPerUse = 32;
/** A power of two. */
const shuffleBlock = 64;

/** The nodes that have room for one shape, best first, as of the last `NodeIndex.refresh`. */
export class CandidateSet {
  readonly key: string;
  readonly shape: Shape;
  /** How much of the journal it has read. */
  cursor = -1;
  lastUse = 0;
  /** Rises when a node enters. While the set shares a heap, also when a member changes. */
  gains = 0;
  /** The set whose heap it shares, which has all of its nodes and more. */
  wider: CandidateSet | null;
  /** While it shares a heap: what that has cost, in nodes looked at, and any one of its own nodes. */
  sharingCost = 0;
  #example: Node | null = null;
  readonly #state: State;
  #strategyVersion = 0;
  readonly #ranking: Ranking;
  #everFits = { nodesVersion: -1, answer: false };

  constructor(state: State, key: string, shape: Shape, wider: CandidateSet | null) {
    this.#state = state;
    this.key = key;
    this.shape = shape;
    this.wider = wider;
    this.#ranking = new Ranking((node) => rankOf(node, shape.seed));
  }

  get isEmpty(): boolean {
    return this.wider === null ? this.#ranking.size === 0 : this.#example === null;
  }

  /** Best first, until `visit` returns true. */
  walk(visit: (node: Node) => boolean): void {
    if (this.wider === null) this.#ranking.walk(visit);
    else if (this.#example !== null) this.#walkWider(this.wider, visit);
  }

  /** Whether some node would do if it were empty. */
  everFits(state: State): boolean {
    if (this.#everFits.nodesVersion !== state.nodesVersion) {
      this.#everFits = { nodesVersion: state.nodesVersion, answer: false };
      for (const node of state.nodes.values()) {
        this.#everFits.answer = this.#suits(node);
        if (this.#everFits.answer) break;
      }
    }
    return this.#everFits.answer;
  }

  /** `changed` is null if any node may have. */
  update(changed: readonly Node[] | null): void {
    const { strategy, racks } = this.shape;
    const { nodes, racks: allRacks } = this.#state;
    if (this.wider !== null) this.#updateExample(this.wider, changed);
    else if (changed !== null && this.#strategyVersion === strategy.version) {
      for (const node of changed) this.#review(node);
    } else {
      this.#strategyVersion = strategy.version;
      for (const node of this.#ranking.nodes) if (racks !== null || !takesWork(node)) this.#review(node);
      const groups = racks === null ? [nodes.values()] : Array.from(racks, (name) => allRacks.get(name)?.nodes ?? []);
      for (const group of groups) for (const node of group) this.#review(node);
    }
  }

  #review(node: Node): void {
    const { size, shard, strategy } = this.shape;
    if (shard?.has(node) === false) return;
    if (!this.#isReady(node) || !this.#suits(node)) this.#ranking.delete(node);
    else if (this.#ranking.set(node, strategy.score(node, size))) this.gains++;
  }

  #updateExample(wider: CandidateSet, changed: readonly Node[] | null): void {
    const { shard } = this.shape;
    const has = (node: Node): boolean => shard?.has(node) !== false && this.#isReady(node) && this.#suits(node);
    const changedMember = changed?.find(has);
    if (changedMember !== undefined) this.#example = changedMember;
    else if (changed === null || (this.#example !== null && !has(this.#example))) {
      this.#example = null;
      this.#walkWider(wider, (node) => {
        this.#example = node;
        return true;
      });
    }
    if (changedMember !== undefined || (changed === null && this.#example !== null)) this.gains++;
  }

  #walkWider(wider: CandidateSet, visit: (node: Node) => boolean): void {
    this.sharingCost += nodesPerUse;
    wider.walk((node) => {
      if (this.#isReady(node) && this.#suits(node)) return visit(node);
      this.sharingCost++;
      return false;
    });
  }

  #isReady(node: Node): boolean {
    const { size, needs } = this.shape;
    return needs === "room" ? hasRoom(node, size) : needs === "size" || node.queued < this.#state.queueLimit;
  }

  #suits(node: Node): boolean {
    const { size, filter, racks } = this.shape;
    return (
      takesWork(node) &&
      (racks === null || racks.has(node.rack.name)) &&
      lacking(node.capacity, empty, size) === null &&
      filter.accepts(this.#state, node)
    );
  }
}

/** Room that is held for a preemption's request does not count: that request looks there by itself. */
function hasRoom(node: Node, size: Amounts): boolean {
  if (lackingOn(node, node, size, null) !== null) return false;
  return node.preemptions.length === 0 || lackingOn(node, takenFrom(node, null, null), size, null) === null;
}

/** Each resource down to a power of two. Whole GPUs stay as they are. */
function roundedDown(size: Amounts): Amounts {
  const rounded = copyOf(size);
  for (const resource of resourceNames(size)) {
    const amount = amountOf(size, resource);
    if (amount === 0 || (resource === "gpu" && amount >= milliPerDevice)) continue;
    setAmount(rounded, resource, Math.min(amount, 2 ** Math.floor(Math.log2(amount))));
  }
  return rounded;
}

function keyOf({ size, filter, racks, shard, needs, strategy, seed }: Shape): string {
  const rare =
    size.named || racks || shard ? JSON.stringify([[...(size.named ?? [])], [...(racks ?? [])], shard?.key]) : "";
  return `${size.cpuMilli} ${size.memoryMiB} ${size.gpuMilli} ${needs} ${strategy.name} ${seed} ${rare} ${filter.key}`;
}

/** True only of shapes that have the same key. */
function isSame(a: Shape, b: Shape): boolean {
  return (
    a.size.cpuMilli === b.size.cpuMilli &&
    a.size.memoryMiB === b.size.memoryMiB &&
    a.size.gpuMilli === b.size.gpuMilli &&
    a.size.named === b.size.named &&
    a.filter === b.filter &&
    a.racks === b.racks &&
    a.shard === b.shard &&
    a.needs === b.needs &&
    a.strategy === b.strategy &&
    a.seed === b.seed
  );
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
  readonly #cursorByPool = new WeakMap<Pool, number>();
  #uses = 0;
  /** Requests come in runs of one shape, and to spell its key costs as much as to find a node. */
  #lastFound: CandidateSet | null = null;
  #allowance = mostAllowance;
  #sweepAt = 2 * idleSetsKept;

  constructor(state: State, awaited: () => Iterable<CandidateSet>) {
    this.#state = state;
    this.#awaited = awaited;
  }

  /** To be called after anything about the node has changed. */
  touch(node: Node): void {
    this.#cursorByPool.set(node.pool, this.cursor + 1);
    // Past this length, a look at all nodes is cheaper than reading the journal.
    const longest = 2 * this.#state.nodes.size + 64;
    if (this.#journal.push(node) < 2 * longest) return;
    this.#journal = this.#journal.slice(longest);
    this.#dropped += longest;
  }

  touchAll(): void {
    this.#dropped = this.cursor + 1;
    this.#journal = [];
    for (const pool of this.#state.pools.values()) this.#cursorByPool.set(pool, this.cursor);
  }

  /** Where the journal ended when a node of the pool was last touched. */
  cursorIn(pool: Pool): number {
    return this.#cursorByPool.get(pool) ?? 0;
  }

  /** The end of the journal. */
  get cursor(): number {
    return this.#dropped + this.#journal.length;
  }

  /** The nodes touched since then, some of them more than once. Null if it is better to look at all. */
  changedSince(cursor: number): readonly Node[] | null {
    if (cursor === this.cursor) return none;
    const tooMany = cursor < this.#dropped || this.cursor - cursor > this.#state.nodes.size;
    return tooMany ? null : this.#journal.slice(cursor - this.#dropped);
  }

  /** The set is not up to date until it is refreshed. */
  find(shape: Shape): CandidateSet {
    this.#allowance = Math.min(mostAllowance, this.#allowance + nodesPerUse);
    const key = this.#lastFound && isSame(shape, this.#lastFound.shape) ? this.#lastFound.key : keyOf(shape);
    let candidates = this.#sets.get(key);
    if (candidates === undefined) {
      if (this.#sets.size >= this.#sweepAt) this.#sweep();
      candidates = new CandidateSet(this.#state, key, shape, this.#widerFor(shape, key));
      this.#sets.set(key, candidates);
    }
    candidates.lastUse = ++this.#uses;
    this.#lastFound = candidates;
    return candidates;
  }

  refresh(candidates: CandidateSet): CandidateSet {
    if (candidates.wider !== null && candidates.sharingCost > 2 * this.#state.nodes.size) {
      candidates.wider = null;
      candidates.cursor = -1;
    }
    if (candidates.wider !== null) this.refresh(candidates.wider);
    candidates.update(this.changedSince(candidates.cursor));
    candidates.cursor = this.cursor;
    return candidates;
  }

  /** Null if a new set of this shape is to have a heap of its own. */
  #widerFor(shape: Shape, key: string): CandidateSet | null {
    const cost = this.#state.nodes.size;
    if (cost <= this.#allowance) {
      this.#allowance -= cost;
      return null;
    }
    const wider = { ...shape, size: roundedDown(shape.size) };
    return keyOf(wider) === key ? null : this.find(wider);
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
