import { isSoft, startsAffinity } from "../../core/placement/constraints.js";
import { checkNode, checkRoom, type Misfit } from "../../core/placement/fit.js";
import { type Taken, takenFrom } from "../../core/placement/held-room.js";
import { firstOfGang, type LiveRequest, type Node, none, type Reservation, type Spot } from "../../core/state.js";
import { countersRead } from "../../core/usage/tags.js";
import { wakeOn } from "../demand/demand.js";
import { leastLoaded, type Strategy, spread } from "../strategies/strategies.js";
import type { Workspace } from "../workspace.js";
import { type Reach, reachOf, type Step } from "./locality-levels.js";
import { rankOf, type Shape, type ShapeSpec } from "./node-index.js";
import type { Territory } from "./shard.js";

/** Up to this many nodes are looked at one by one, which is cheaper than an index of their own. */
const fewNodes = 256;

export interface Choice {
  filter?(node: Node): boolean;
  cost?(node: Node): number;
  readonly goodEnough?: number | undefined;
}

export interface FinderOptions {
  /** Whether other allocators must arrive at the same nodes, or should arrive at different ones. */
  readonly shared: boolean;
  readonly strategy?: Strategy | undefined;
  /** Where a strategy that fills nodes looks first. */
  readonly territory?: Territory | undefined;
  /** Nodes that the search passes over. */
  shuns?(node: Node): boolean;
  /** The reservation, if the request must keep off its room. */
  reservationFor(request: LiveRequest): Reservation | null;
}

/** Finds nodes for one request during one pass, and remembers what stood in the way. */
export class Finder {
  readonly request: LiveRequest;
  readonly reach: Reach;
  readonly #workspace: Workspace;
  readonly #options: FinderOptions;
  readonly shape: Shape;
  readonly #ownShape: Shape | null = null;
  #metHeldRoom = false;

  constructor(workspace: Workspace, request: LiveRequest, options: FinderOptions) {
    const { state, clockMs, settings, shapes, strategies } = workspace;
    const { size, where, opportunistic, shed, application } = request;
    this.request = request;
    this.reach = reachOf(state, request, clockMs, settings.localityDelayMs);
    this.#workspace = workspace;
    this.#options = options;
    this.shape = shapes.find({
      size,
      where,
      racks: null,
      needs: opportunistic ? (shed ? "queue" : "size") : "room",
      strategy: opportunistic
        ? leastLoaded
        : (options.strategy ?? strategies.get(application.queue.strategy) ?? spread),
      seed: options.shared ? 0 : workspace.seed,
    });
    const { territory, shared } = options;
    const { spec } = this.shape;
    if (territory && !shared && spec.strategy !== spread) this.#ownShape = shapes.find({ ...spec, territory });
  }

  /** False means that no node has room, but for any that is held for this request. */
  get seesRoom(): boolean {
    return this.#workspace.shapes.refresh(this.shape).size > 0;
  }

  get everFits(): boolean {
    return this.shape.everFits(this.#workspace.state);
  }

  best(choice?: Choice): Node | null {
    const freed = this.#freedNode(choice);
    if (freed !== null) return freed;
    for (const step of this.reach.steps) {
      const node = this.#bestAt(step, choice);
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
    const queueFull = this.shape.spec.needs === "queue" && node.queued >= state.queueLimit;
    return misfit ?? (queueFull ? { reason: "NO_ROOM", text: "have a full queue" } : null);
  }

  takenOn(node: Node): Taken {
    return takenFrom(node, this.request, this.#options.reservationFor(this.request));
  }

  /** With devices that are free, if the node has any. */
  spotOn(node: Node): Spot {
    const { request } = this;
    if (request.size.gpuMilli === 0 || request.opportunistic) return { request, node, gpus: none };
    const gpus = this.shape.spec.strategy.chooseDevices(node, this.takenOn(node).devices, request.size);
    return { request, node, gpus: gpus ?? none };
  }

  /** What could help after a search has failed. */
  sleepKeys(): object[] {
    const { request } = this;
    if (!this.everFits) return [wakeOn.nodes];
    const keys: object[] = [this.shape, wakeOn.nodes];
    const seesRoom = this.seesRoom;
    // The search has seen all that the shape has gained, and a pass wakes its other sleepers before it begins.
    this.shape.gained = false;
    if (!seesRoom) return keys;
    keys.push(request, request.application, ...countersRead(request.rules));
    if (request.counters.length > 0) keys.push(wakeOn.guards);
    if (this.#metHeldRoom) keys.push(wakeOn.line);
    return keys;
  }

  /** Room that was taken back for the request. What it waited so long for goes before any other. */
  #freedNode(choice: Choice | undefined): Node | null {
    const first = firstOfGang(this.request);
    const nodes = first.preemptions.length > 0 ? this.#workspace.freedFor.get(first) : undefined;
    for (const node of nodes ?? []) {
      const held = node.preemptions.some(({ request }) => request === first);
      if (held && this.#costOf(node, choice) < Infinity) return node;
      // A gang's other members may still fit there.
      if (!held || (this.request.gang === null && this.check(node)?.reason !== "CONSTRAINT")) nodes?.delete(node);
    }
    return null;
  }

  #bestAt(step: Step, choice: Choice | undefined): Node | null {
    const { state, shapes } = this.#workspace;
    const { spec } = this.shape;
    const { places } = this.reach;
    if (step === "anywhere" || places === null) {
      const beside = this.#affinityNodes();
      if (beside !== null) return this.#bestOf(beside, spec, choice);
      // A node of its own is the best only if no cost could make another better.
      const own = this.#ownShape && !choice?.cost ? this.#firstOf(shapes.refresh(this.#ownShape), choice) : null;
      return own ?? this.#firstOf(shapes.refresh(this.shape), choice);
    }
    if (step === "nodes")
      return this.#bestOf(
        [...places.nodes].flatMap((name) => state.nodes.get(name) ?? []),
        spec,
        choice,
      );
    const racks = [...places.racks].flatMap((name) => state.racks.get(name)?.nodes ?? []);
    if (racks.reduce((sum, nodes) => sum + nodes.size, 0) <= fewNodes) {
      return this.#bestOf(
        racks.flatMap((nodes) => [...nodes]),
        spec,
        choice,
      );
    }
    return this.#firstOf(shapes.refresh(shapes.find({ ...spec, racks: places.racks })), choice);
  }

  /** The few nodes that hold a tag which the request must be beside, or null if it has no such need. */
  #affinityNodes(): Iterable<Node> | null {
    const { request } = this;
    if (request.rules.length === 0 || isSoft(request)) return null;
    for (const rule of request.rules) {
      if (rule.type !== "range" || rule.min === 0) continue;
      for (const target of rule.targets) {
        const { nodes } = target.counter;
        if (nodes.size <= (rule.scope === "NODE" ? fewNodes : 0) && !startsAffinity(target, request, false))
          return nodes.keys();
      }
    }
    return null;
  }

  #firstOf(shape: Shape, choice: Choice | undefined): Node | null {
    let best: Node | null = null;
    let lowest = Infinity;
    shape.walk((node) => {
      const cost = this.#costOf(node, choice);
      if (cost < lowest) {
        best = node;
        lowest = cost;
      }
      return lowest <= (choice?.goodEnough ?? 0);
    });
    return best;
  }

  #bestOf(nodes: Iterable<Node>, { strategy, size, seed }: ShapeSpec, choice: Choice | undefined): Node | null {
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
    if (this.#options.shuns?.(node) || this.check(node) !== null || choice?.filter?.(node) === false) return Infinity;
    return choice?.cost?.(node) ?? 0;
  }
}
