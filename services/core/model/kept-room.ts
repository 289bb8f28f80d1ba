import type { LiveRequest } from "./applications.js";
import type { Container } from "./containers.js";
import type { Node } from "./nodes.js";

/** A place for one container that it does not yet have. */
export interface Spot {
  readonly request: LiveRequest;
  readonly node: Node;
  readonly gpus: readonly number[];
}

/** Room that is being freed for one container or one gang. */
export interface Preemption {
  readonly id: number;
  /** The request, or the gang's first. */
  readonly request: LiveRequest;
  readonly spots: readonly Spot[];
  /** Those that are still live. */
  readonly victims: Set<Container>;
  /** When it was made, or its last victim ended. */
  sinceMs: number;
}

/** Room that is kept, as it comes free, for some containers of one request or for a gang. */
export interface Reservation {
  /** The request, or the gang's first. */
  readonly request: LiveRequest;
  readonly spots: ReadonlyMap<Node, readonly Spot[]>;
  /** How long it may keep others out while work of unknown end is in its way. */
  readonly patienceMs: number;
}
