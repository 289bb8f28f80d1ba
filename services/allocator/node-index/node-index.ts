import { type Amounts, empty, lacking } from "../../core/amounts.js";
import type { NodeExpression } from "../../core/expressions/syntax.js";
import { satisfies } from "../../core/expressions/where.js";
import { scramble } from "../../core/ids.js";
import { lackingOn } from "../../core/placement/fit.js";
import { takenFrom } from "../../core/placement/held-room.js";
import { type Node, type State, takesWork } from "../../core/state.js";
import type { Strategy } from "../strategies/strategies.js";
import { Ranking } from "./ranking.js";
import type { Territory } from "./shard.js";

/**
 * The index of nodes. Looking at every node for every container is simple, and costs containers × nodes. Instead,
 * requests of one shape share a heap of the nodes that have room for it, best first. A shape pays for one look at all
 * nodes when it is first met, and from then on only for the nodes that have changed, which it reads from a journal.
 */

export interface ShapeSpec {
  readonly size: Amounts;
  readonly where: NodeExpression | null;
  readonly racks: ReadonlySet<string> | null;
  readonly territory?: Territory;
  /** What a node needs besides being large enough: free room, a queue that is not full, or nothing. */
  readonly needs: "room" | "queue" | "size";
  readonly strategy: Strategy;
  /** Orders nodes of equal score: 0 by age, any other in a shuffle of its own. */
  readonly seed: number;
}

/** Shapes that nobody waits for are kept in case they come again. */
const idleShapesKept = 128;
/** A power of two. */
const shuffleBlock = 64;

export class Shape {
  readonly key: string;
  readonly spec: ShapeSpec;
  /** How much of the journal it has read. */
  cursor = -1;
  lastUse = 0;
  /** Whether a node has entered since this was last cleared. */
  gained = false;
  #strategyVersion = 0;
  readonly #ranking: Ranking;
  #everFits = { nodesVersion: -1, answer: false };

  constructor(key: string, spec: ShapeSpec) {
    this.key = key;
    this.spec = spec;
    this.#ranking = new Ranking((node) => rankOf(node, spec.seed));
  }

  get size(): number {
    return this.#ranking.size;
  }

  get outdated(): boolean {
    return this.#strategyVersion !== this.spec.strategy.version;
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
        this.#everFits.answer = this.#suits(node);
        if (this.#everFits.answer) break;
      }
    }
    return this.#everFits.answer;
  }

  reviewAll(state: State): void {
    this.#strategyVersion = this.spec.strategy.version;
    for (const node of this.#ranking.nodes) if (!takesWork(node)) this.review(state, node);
    for (const node of state.nodes.values()) this.review(state, node);
  }

  review(state: State, node: Node): void {
    const { size, territory, needs, strategy } = this.spec;
    if (territory?.has(node) === false) return;
    const ready = needs === "room" ? hasRoom(node, size) : needs === "size" || node.queued < state.queueLimit;
    if (!ready || !this.#suits(node)) this.#ranking.delete(node);
    else if (this.#ranking.set(node, strategy.score(node, size))) this.gained = true;
  }

  #suits(node: Node): boolean {
    const { size, where, racks } = this.spec;
    return (
      takesWork(node) &&
      (racks === null || racks.has(node.rack.name)) &&
      lacking(node.capacity, empty, size) === null &&
      (where === null || satisfies(where, node.attributes))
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

export class Shapes {
  readonly #state: State;
  readonly #awaited: () => Iterable<Shape>;
  readonly #shapes = new Map<string, Shape>();
  #journal: Node[] = [];
  /** How many entries have been dropped from the journal's start. */
  #dropped = 0;
  #uses = 0;
  #sweepAt = 2 * idleShapesKept;

  constructor(state: State, awaited: () => Iterable<Shape>) {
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
    for (const shape of this.#shapes.values()) shape.cursor = -1;
  }

  find(spec: ShapeSpec): Shape {
    const { size, where, racks, territory, needs, strategy, seed } = spec;
    const rare =
      size.named || racks || territory
        ? JSON.stringify([[...(size.named ?? [])], [...(racks ?? [])], territory?.key])
        : "";
    const key = `${size.cpuMilli} ${size.memoryMiB} ${size.gpuMilli} ${needs} ${strategy.name} ${seed} ${rare} ${where?.text ?? ""}`;
    let shape = this.#shapes.get(key);
    if (shape === undefined) {
      if (this.#shapes.size >= this.#sweepAt) this.#sweep();
      shape = new Shape(key, spec);
      this.#shapes.set(key, shape);
    }
    shape.lastUse = ++this.#uses;
    return shape;
  }

  refresh(shape: Shape): Shape {
    const journal = this.#journal;
    const from = shape.cursor - this.#dropped;
    if (from < 0 || shape.outdated || journal.length - from > this.#state.nodes.size) shape.reviewAll(this.#state);
    else for (let i = from; i < journal.length; i++) shape.review(this.#state, journal[i] as Node);
    shape.cursor = this.#dropped + journal.length;
    return shape;
  }

  #sweep(): void {
    const awaited = new Set(this.#awaited());
    const idle = [...this.#shapes].filter(([, shape]) => !awaited.has(shape));
    idle.sort(([, a], [, b]) => b.lastUse - a.lastUse);
    for (const [key] of idle.slice(idleShapesKept)) this.#shapes.delete(key);
    this.#sweepAt = 2 * Math.max(this.#shapes.size, idleShapesKept);
  }
}
