/** What the parts of one allocator share. */

import type { LiveRequest } from "../core/model/applications.js";
import type { Node } from "../core/model/nodes.js";
import type { State } from "../core/model/state.js";
import type { PlacementAlgorithm } from "./algorithm.js";
import type { Demand } from "./demand/demand.js";
import type { NodeIndex } from "./node-index/node-index.js";
import type { InFlight } from "./place/in-flight.js";
import type { Ownership } from "./place/ownership.js";
import type { RunTimes } from "./reserve/run-times.js";
import type { AllocatorSettings } from "./settings.js";
import type { Strategy } from "./strategies/strategies.js";

export interface Workspace {
  /** The log's state, with the tentative placements laid over it. */
  readonly state: State;
  readonly settings: AllocatorSettings;
  readonly algorithms: ReadonlyMap<string, PlacementAlgorithm>;
  readonly strategies: ReadonlyMap<string, Strategy>;
  readonly nodeIndex: NodeIndex;
  readonly demand: Demand;
  readonly inFlight: InFlight;
  readonly ownership: Ownership;
  readonly runTimes: RunTimes;
  /** By request, the nodes that hold room for it and have changed since it last looked there. */
  readonly freedFor: WeakMap<LiveRequest, Set<Node>>;
  /** Shuffles nodes of equal score, so that allocators choose different ones. Not zero. */
  readonly seed: number;
  /** Elapsed time, on which the allocator's own timers run. */
  nowMs: number;
  /** The cluster's clock, as near as the last news from the committer tells. */
  clockMs: number;
}
