import type { LiveRequest, Node, State } from "../core/state.js";
import type { PlacementAlgorithm } from "./algorithm.js";
import type { Demand } from "./demand/demand.js";
import type { Unit } from "./demand/units.js";
import type { Shapes } from "./node-index/node-index.js";
import type { Territory } from "./node-index/shard.js";
import type { Holds } from "./place/in-flight.js";
import type { AllocatorSettings } from "./settings.js";
import type { Strategy } from "./strategies/strategies.js";

/** What the parts of one allocator share. */
export interface Workspace {
  /** The log's state, with the holds laid over it. */
  readonly state: State;
  readonly settings: AllocatorSettings;
  readonly algorithms: ReadonlyMap<string, PlacementAlgorithm>;
  readonly strategies: ReadonlyMap<string, Strategy>;
  readonly shapes: Shapes;
  readonly demand: Demand;
  readonly holds: Holds;
  /** By request, the nodes that hold room for it and have changed since it last looked there. */
  readonly freedFor: WeakMap<LiveRequest, Set<Node>>;
  /** Not zero. */
  readonly seed: number;
  territory: Territory;
  /** Elapsed time, on which the allocator's own timers run. */
  nowMs: number;
  /** The cluster's clock, as near as the last news from the committer tells. */
  clockMs: number;
  owns(unit: Unit): boolean;
}
