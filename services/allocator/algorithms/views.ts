/** What an algorithm sees. Each view keeps the real thing in a private field and hands out only copies. */

import type { Amounts } from "../../core/model/amounts.js";
import { type Node, takesWork } from "../../core/model/nodes.js";
import type { State } from "../../core/model/state.js";
import { brokenBy, checkLimits } from "../../core/placement/fit.js";
import type { ClusterView, NodeView, RequestView, Search, Size } from "../algorithm.js";
import { type Member, wanted } from "../demand/units.js";
import type { NodeSearch } from "../node-index/node-search.js";

// Set by the classes, which alone can read their private fields. A static method would be within a plug-in's reach.
let unwrapNode: (view: unknown) => Node | null;
let unwrapSearch: (view: unknown) => NodeSearch | null;

class NodeHandle implements NodeView {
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

export class RequestHandle implements RequestView {
  readonly #member: Member;
  readonly #search: NodeSearch;

  constructor(member: Member, search: NodeSearch) {
    this.#member = member;
    this.#search = search;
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
    unwrapSearch = (view) => (typeof view === "object" && view !== null && #search in view ? view.#search : null);
  }
}

export function nodeBehind(view: unknown): Node {
  const node = unwrapNode(view);
  if (node === null) throw new TypeError("it named a node that did not come from the cluster view");
  return node;
}

export function searchBehind(view: unknown): NodeSearch {
  const search = unwrapSearch(view);
  if (search === null) throw new TypeError("it named a request that it was not given");
  return search;
}

export function createClusterView(state: State): ClusterView {
  return Object.freeze({
    *nodes(): Iterable<NodeView> {
      for (const node of state.nodes.values()) if (takesWork(node)) yield new NodeHandle(node);
    },
    best(request: RequestView, search?: Search): NodeView | null {
      const node = searchBehind(request).best(
        search && {
          filter: (candidate) => search.filter?.(new NodeHandle(candidate)) ?? true,
          cost: (candidate) => search.cost?.(new NodeHandle(candidate)) ?? 0,
          goodEnough: search.goodEnough,
        },
      );
      return node && new NodeHandle(node);
    },
    check: (request: RequestView, node: NodeView) => searchBehind(request).check(nodeBehind(node))?.text ?? null,
    broken: (request: RequestView, node: NodeView) => brokenBy(searchBehind(request).request, nodeBehind(node)),
    limit: (request: RequestView) => checkLimits(state, searchBehind(request).request)?.text ?? null,
    willRelax: (request: RequestView) => searchBehind(request).locality.relaxesMs < Infinity,
  });
}

function sizeOf({ cpuMilli, memoryMiB, gpuMilli, named }: Amounts): Size {
  return { cpuMilli, memoryMiB, gpuMilli, named: new Map(named ?? []) };
}
