import type { Amounts } from "../../core/amounts.js";
import { brokenBy } from "../../core/placement/constraints.js";
import { checkLimits } from "../../core/placement/fit.js";
import { type Node, type State, takesWork } from "../../core/state.js";
import type { ClusterView, NodeView, RequestView, Search, Size } from "../algorithm.js";
import { type Member, wanted } from "../demand/units.js";
import type { Finder } from "../node-index/node-search.js";

/** What an algorithm sees. Each view keeps the real thing in a private field and hands out only copies. */

// Set by the classes, which alone can read their private fields. A static method would be within a plug-in's reach.
let unwrapNode: (view: unknown) => Node | null;
let unwrapFinder: (view: unknown) => Finder | null;

class NodeWindow implements NodeView {
  readonly #node: Node;

  constructor(node: Node) {
    this.#node = node;
  }

  get name(): string {
    return this.#node.name;
  }

  get rack(): string {
    return this.#node.rack.name;
  }

  get capacity(): Size {
    return sizeOf(this.#node.capacity);
  }

  get used(): Size {
    return sizeOf(this.#node.used);
  }

  attribute(name: string): string | undefined {
    return this.#node.attributes.get(name);
  }

  static {
    unwrapNode = (view) => (typeof view === "object" && view !== null && #node in view ? view.#node : null);
  }
}

export class RequestWindow implements RequestView {
  readonly #member: Member;
  readonly #finder: Finder;

  constructor(member: Member, finder: Finder) {
    this.#member = member;
    this.#finder = finder;
  }

  get application(): string {
    return this.#member.request.application.id;
  }

  get user(): string {
    return this.#member.request.application.user;
  }

  get id(): string {
    return this.#member.request.spec.id;
  }

  get role(): string {
    return this.#member.request.role;
  }

  get tags(): readonly string[] {
    return [...this.#member.request.tags];
  }

  get size(): Size {
    return sizeOf(this.#member.request.size);
  }

  get open(): number {
    return wanted(this.#member);
  }

  get conflicts(): number {
    return this.#member.conflicts;
  }

  static {
    unwrapFinder = (view) => (typeof view === "object" && view !== null && #finder in view ? view.#finder : null);
  }
}

export function nodeBehind(view: unknown): Node {
  const node = unwrapNode(view);
  if (node === null) throw new TypeError("it named a node that did not come from the cluster view");
  return node;
}

export function finderBehind(view: unknown): Finder {
  const finder = unwrapFinder(view);
  if (finder === null) throw new TypeError("it named a request that it was not given");
  return finder;
}

export function createClusterView(state: State): ClusterView {
  return Object.freeze({
    *nodes(): Iterable<NodeView> {
      for (const node of state.nodes.values()) if (takesWork(node)) yield new NodeWindow(node);
    },
    best(request: RequestView, search?: Search): NodeView | null {
      const node = finderBehind(request).best(
        search && {
          filter: (candidate) => search.filter?.(new NodeWindow(candidate)) ?? true,
          cost: (candidate) => search.cost?.(new NodeWindow(candidate)) ?? 0,
          goodEnough: search.goodEnough,
        },
      );
      return node && new NodeWindow(node);
    },
    check: (request: RequestView, node: NodeView) => finderBehind(request).check(nodeBehind(node))?.text ?? null,
    broken: (request: RequestView, node: NodeView) => brokenBy(finderBehind(request).request, nodeBehind(node)),
    limit: (request: RequestView) => checkLimits(finderBehind(request).request)?.text ?? null,
    willRelax: (request: RequestView) => finderBehind(request).reach.relaxesMs < Infinity,
  });
}

function sizeOf({ cpuMilli, memoryMiB, gpuMilli, named }: Amounts): Size {
  return { cpuMilli, memoryMiB, gpuMilli, named: new Map(named ?? []) };
}
