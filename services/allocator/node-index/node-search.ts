/**
 * Finds the best node for one request during one pass. It tries room that was freed for the request, and then each
 * locality level that it is allowed, from the nearest. Within a level it walks the candidates in the strategy's order,
 * and takes the first that passes every placement rule.
 */

import { firstOfGang, type LiveRequest, preemptionsFor } from "../../core/model/applications.js";
import type { Spot } from "../../core/model/kept-room.js";
import type { Node } from "../../core/model/nodes.js";
import { none } from "../../core/model/state.js";
import { isSoft, startsAffinity } from "../../core/placement/constraints.js";
import { checkNode } from "../../core/placement/fit.js";
import { type KeptRoom, type Taken, takenFrom } from "../../core/placement/held-room.js";
import { checkRoom } from "../../core/placement/rules/room.js";
import type { Misfit } from "../../core/placement/rules/rule.js";
import { nodeFilterOf } from "../../core/placement/scheduling-class.js";
import { leastLoaded, reluctance, type Strategy, spread } from "../strategies/strategies.js";
import type { Workspace } from "../workspace.js";
import { type AllowedLocality, allowedLocality, type LocalityLevel } from "./locality-levels.js";
import { type CandidateSet, rankOf, type Shape } from "./node-index.js";
import { PastFailures } from "./past-failures.js";
import type { Shard } from "./shard.js";

/** Up to this many nodes are looked at one by one, which is cheaper than an index of their own. */
const fewNodes = 256;

export interface Choice {
  filter?(node: Node): boolean;
  cost?(node: Node): number;
  readonly goodEnough?: number | undefined;
}

export interface SearchOptions {
  /** Whether only the pool's owner places the request. If not, allocators should arrive at different nodes. */
  readonly inLine: boolean;
  readonly strategy?: Strategy | undefined;
  /** Where a strategy that fills nodes looks first. */
  readonly shard?: Shard | undefined;
  /** Nodes that the search passes over. */
  skips?(node: Node): boolean;
  /** The reserved room on the node that the request may not use, or null. */
  keptFrom(request: LiveRequest, node: Node): readonly KeptRoom[] | null;
}

export class NodeSearch {
  readonly request: LiveRequest;
  readonly locality: AllowedLocality;
  readonly #workspace: Workspace;
  readonly #options: SearchOptions;
  readonly candidates: CandidateSet;
  readonly #candidatesInShard: CandidateSet | null = null;
  readonly #pastFailures: PastFailures;
  #metHeldRoom = false;
  #metGuards: Set<LiveRequest> | null = null;

  constructor(workspace: Workspace, request: LiveRequest, options: SearchOptions) {
    const { state, clockMs, settings, nodeIndex, strategies } = workspace;
    const { size, opportunistic, shed, application } = request;
    this.request = request;
    this.locality = allowedLocality(state, request, clockMs, settings.localityDelayMs);
    this.#workspace = workspace;
    this.#options = options;
    this.#pastFailures = new PastFailures(request);
    this.candidates = nodeIndex.find({
      size,
      filter: nodeFilterOf(request),
      racks: null,
      needs: opportunistic ? (shed ? "queue" : "size") : "room",
      strategy: opportunistic
        ? leastLoaded
        : (options.strategy ?? strategies.get(application.queue.strategy) ?? spread),
      seed: options.inLine ? 0 : workspace.seed,
    });
    const { shard, inLine } = options;
    const { shape } = this.candidates;
    if (shard && !inLine && shape.strategy !== spread) this.#candidatesInShard = nodeIndex.find({ ...shape, shard });
  }

  /** Whether any node has free room. It ignores room that preemption has freed for this request. */
  get seesRoom(): boolean {
    return !this.#workspace.nodeIndex.refresh(this.candidates).isEmpty;
  }

  /** Whether it has passed over a node whose room is held for other work. */
  get metHeldRoom(): boolean {
    return this.#metHeldRoom;
  }

  /** The requests whose running containers' constraints have barred it from a node. */
  get metGuards(): Iterable<LiveRequest> {
    return this.#metGuards ?? none;
  }

  /** Whether some node would do if it were empty. */
  get everFits(): boolean {
    return this.candidates.everFits(this.#workspace.state);
  }

  best(choice?: Choice): Node | null {
    const freed = this.#freedNode(choice);
    if (freed !== null) return freed;
    const best = this.#nearest(choice);
    const failedOn: readonly string[] = best === null ? none : this.#pastFailures.ofNext();
    // A retry takes a node where it has not failed, or else the one where it failed longest ago.
    for (let from = 0; best !== null && failedOn.includes(best.name, from); from++) {
      const filter = (node: Node): boolean => !failedOn.includes(node.name, from) && choice?.filter?.(node) !== false;
      const other = this.#nearest({ ...choice, filter });
      if (other !== null && (choice?.cost?.(other) ?? 0) <= (choice?.cost?.(best) ?? 0)) return other;
    }
    return best;
  }

  #nearest(choice: Choice | undefined): Node | null {
    for (const level of this.locality.levels) {
      const node = this.#bestAt(level, choice);
      if (node !== null) return node;
    }
    return null;
  }

  check(node: Node): Misfit | null {
    const { state } = this.#workspace;
    const { request } = this;
    let misfit = checkNode(state, request, node, node, null);
    // Most nodes fail without what is held on them being worked out.
    const taken = misfit === null && !request.opportunistic ? this.takenOn(node) : node;
    if (taken !== node) misfit = checkRoom(request.size, node, taken, null);
    if (misfit?.reason === "RESERVED") this.#metHeldRoom = true;
    if (misfit?.guard) this.#metGuards = (this.#metGuards ?? new Set<LiveRequest>()).add(misfit.guard);
    const queueFull = this.candidates.shape.needs === "queue" && node.queued >= state.queueLimit;
    return misfit ?? (queueFull ? { reason: "NO_ROOM", text: "have a full queue" } : null);
  }

  takenOn(node: Node): Taken {
    return takenFrom(node, this.request, this.#options.keptFrom(this.request, node));
  }

  /** With devices that are free, if the node has any. */
  spotOn(node: Node): Spot {
    const { request } = this;
    if (request.size.gpuMilli === 0 || request.opportunistic) return { request, node, gpus: none };
    const gpus = this.candidates.shape.strategy.chooseDevices(node, this.takenOn(node).devices, request.size);
    return { request, node, gpus: gpus ?? none };
  }

  /** A node on which preemption has freed room for the request. It is taken before any other. */
  #freedNode(choice: Choice | undefined): Node | null {
    const first = firstOfGang(this.request);
    const nodes = preemptionsFor(first).length > 0 ? this.#workspace.freedFor.get(first) : undefined;
    for (const node of nodes ?? []) {
      const held = node.preemptions.some(({ request }) => request === first);
      if (held && this.#costOf(node, choice) < Infinity) return node;
      // A gang's other members may still fit there.
      if (!held || (this.request.gang === null && this.check(node)?.reason !== "CONSTRAINT")) nodes?.delete(node);
    }
    return null;
  }

  #bestAt(level: LocalityLevel, choice: Choice | undefined): Node | null {
    const { state, nodeIndex } = this.#workspace;
    const { shape } = this.candidates;
    const { places } = this.locality;
    if (level === "anywhere" || places === null) {
      const beside = this.#affinityNodes();
      if (beside !== null) return this.#bestOf(beside, shape, choice);
      const racks = this.#affinityRacks();
      if (racks !== null) return this.#firstOf(nodeIndex.refresh(nodeIndex.find({ ...shape, racks })), choice);
      // A node of its own shard is the best only if no cost could make another better.
      const own =
        this.#candidatesInShard && !choice?.cost
          ? this.#firstOf(nodeIndex.refresh(this.#candidatesInShard), choice)
          : null;
      if (own !== null && reluctance(own, shape.size) === 0) return own;
      const best = this.#firstOf(nodeIndex.refresh(this.candidates), choice);
      return own !== null && best !== null && reluctance(own, shape.size) <= reluctance(best, shape.size) ? own : best;
    }
    if (level === "nodes")
      return this.#bestOf(
        [...places.nodes].flatMap((name) => state.nodes.get(name) ?? []),
        shape,
        choice,
      );
    const racks = [...places.racks].flatMap((name) => state.racks.get(name)?.nodes ?? []);
    if (racks.reduce((sum, nodes) => sum + nodes.size, 0) <= fewNodes) {
      return this.#bestOf(
        racks.flatMap((nodes) => [...nodes]),
        shape,
        choice,
      );
    }
    return this.#firstOf(nodeIndex.refresh(nodeIndex.find({ ...shape, racks: places.racks })), choice);
  }

  /** The few nodes that hold a tag which the request must be beside, or null if it has no such need. */
  #affinityNodes(): Iterable<Node> | null {
    const { request } = this;
    if (request.constraints.length === 0 || isSoft(request)) return null;
    for (const part of request.constraints) {
      if (part.type !== "range" || part.min === 0) continue;
      for (const target of part.targets) {
        const { nodes } = target.counter;
        if (nodes.size <= (part.scope === "NODE" ? fewNodes : 0) && !startsAffinity(target, request, false))
          return nodes.keys();
      }
    }
    return null;
  }

  /** The name of the one rack that holds a tag which the request must share a rack with. Null if it has no such need. */
  #affinityRacks(): ReadonlySet<string> | null {
    const { request } = this;
    if (request.constraints.length === 0 || isSoft(request)) return null;
    for (const part of request.constraints) {
      if (part.type !== "range" || part.min === 0 || part.scope !== "RACK") continue;
      for (const target of part.targets) {
        const { racks } = target.counter;
        if (racks.size === 1 && !startsAffinity(target, request, false))
          return new Set(Array.from(racks.keys(), ({ name }) => name));
      }
    }
    return null;
  }

  #firstOf(candidates: CandidateSet, choice: Choice | undefined): Node | null {
    let best: Node | null = null;
    let lowest = Infinity;
    candidates.walk((node) => {
      const cost = this.#costOf(node, choice);
      if (cost < lowest) {
        best = node;
        lowest = cost;
      }
      return lowest <= (choice?.goodEnough ?? 0);
    });
    return best;
  }

  #bestOf(nodes: Iterable<Node>, { strategy, size, seed }: Shape, choice: Choice | undefined): Node | null {
    let best: { node: Node; cost: number; score: number } | null = null;
    for (const node of nodes) {
      const cost = this.#costOf(node, choice);
      if (!(cost < Infinity)) continue;
      const score = strategy.score(node, size);
      if (
        best === null ||
        (cost - best.cost || score - best.score || rankOf(node, seed) - rankOf(best.node, seed)) < 0
      ) {
        best = { node, cost, score };
      }
    }
    return best?.node ?? null;
  }

  #costOf(node: Node, choice: Choice | undefined): number {
    if (this.#options.skips?.(node) || this.check(node) !== null || choice?.filter?.(node) === false) return Infinity;
    return choice?.cost?.(node) ?? 0;
  }
}
