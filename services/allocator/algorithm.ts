/** The interface of a placement algorithm, which the package exports as `heddle/placement`. */

export interface PlacementAlgorithm {
  /** What a request names in `algorithm`. */
  readonly name: string;

  /**
   * Gets the open requests that were sent together and name this algorithm, or the requests of one gang.
   *
   * Write it as a generator. Each placement takes effect before the next is asked for, so `open` and the cluster
   * are always current. Between two placements other applications may have their turn, and the generator can be
   * dropped at any yield. What it neither places nor rejects waits, and is offered again when room changes.
   */
  place(requests: readonly RequestView[], cluster: ClusterView): Iterable<Placed | Rejected>;
}

/** One container on one node. It must pass `ClusterView.check`. */
export interface Placed {
  readonly type: "placed";
  readonly request: RequestView;
  readonly node: NodeView;
}

/** Gives up all that is left of the request, and with it its gang. */
export interface Rejected {
  readonly type: "rejected";
  readonly request: RequestView;
  readonly reason: "COULD_NOT_PLACE_ON_NODE" | "COULD_NOT_SCHEDULE_ON_NODE";
  /** By default, what each node lacks. */
  readonly message?: string;
}

export interface Size {
  readonly cpuMilli: number;
  readonly memoryMiB: number;
  readonly gpuMilli: number;
  readonly named: ReadonlyMap<string, number>;
}

export interface RequestView {
  readonly application: string;
  readonly user: string;
  readonly id: string;
  readonly role: string;
  readonly tags: readonly string[];
  readonly size: Size;
  /** How many containers can still be placed now. */
  readonly open: number;
  /** How many proposals in a row the committer has refused placements of. */
  readonly conflicts: number;
}

export interface NodeView {
  readonly name: string;
  readonly rack: string;
  readonly capacity: Size;
  /** By guaranteed containers, with the placements so far. */
  readonly used: Size;
  attribute(name: string): string | undefined;
}

export interface Search {
  /** Leaves nodes out. */
  filter?(node: NodeView): boolean;
  /** The lowest wins, and the queue's strategy settles ties. */
  cost?(node: NodeView): number;
  /** A cost that ends the search at once. It is 0 unless set. */
  readonly goodEnough?: number;
}

export interface ClusterView {
  /** The nodes that take work. `best` is quicker than looking through them. */
  nodes(): Iterable<NodeView>;

  /** Among the nodes that pass `check`, at the best locality that the request has reached, the queue's choice. */
  best(request: RequestView, search?: Search): NodeView | null;

  /** Why the node cannot take a container of the request, or null if it can. */
  check(request: RequestView, node: NodeView): string | null;

  /** Which of the request's own constraints a container on the node would break. Only `soft` may break any. */
  broken(request: RequestView, node: NodeView): readonly string[];

  /** The queue or user limit that one more container would pass, or null. */
  limit(request: RequestView): string | null;

  /** Whether the request's preference will allow more nodes after a delay. */
  willRelax(request: RequestView): boolean;
}
