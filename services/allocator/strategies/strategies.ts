/** Strategies score the nodes that fit a request. Each queue names one. */

import { type Amounts, dominantShare } from "../../core/model/amounts.js";
import { loadOf, type Node } from "../../core/model/nodes.js";
import type { State } from "../../core/model/state.js";
import { chooseDevices } from "../../core/usage/devices.js";
import { createDefragment } from "./defragment.js";

/** How a queue chooses among the nodes that fit. */
export interface Strategy {
  readonly name: string;
  /** Rises when its scores change although no node has. */
  readonly version: number;
  /** The lowest wins. It may depend on the node and the size alone, because scores are kept until the node changes. */
  score(node: Node, size: Amounts): number;
  /** `devices` is the node's, with any room that is held for others taken out. Null if none fit. */
  chooseDevices(node: Node, devices: readonly number[], size: Amounts): readonly number[] | null;
}

/** More than any two scores of a strategy differ by. */
const reluctanceWeight = 2 ** 18;

/** The node that will be least full. */
export const spread = withReluctance(
  byFullness("spread", (cpu, memory, gpu) => Math.max(cpu, memory, gpu ?? 0) + (cpu + memory) / 1e6),
);

const fullest = byFullness("pack", (cpu, memory, gpu) =>
  gpu === null ? -(cpu + memory) / 2 : -(cpu + memory + gpu) / 3,
);

/** The node that will be fullest. */
export const pack = withReluctance(fullest);

/** For opportunistic containers, in any queue: all that runs or waits on the node counts. */
export const leastLoaded: Strategy = {
  ...spread,
  name: "least loaded",
  score: (node, size) =>
    loadOf(node) + dominantShare(size, node.capacity) / 1e6 + (node.failingFor === null ? 0 : reluctanceWeight),
};

/** The strategies that a queue can name, for one allocator. */
export function createStrategies(state: State): ReadonlyMap<string, Strategy> {
  const defragment = withReluctance(createDefragment(state, fullest));
  return new Map([spread, pack, defragment].map((strategy) => [strategy.name, strategy]));
}

/**
 * Under every strategy, a node is taken only if none with a lower value fits. Work without GPUs takes GPU nodes last,
 * since their GPUs are of no use once their cores and memory are gone. A node that has been failing somebody's work
 * comes later still.
 */
export function reluctance(node: Node, size: Amounts): number {
  return (size.gpuMilli === 0 && node.capacity.gpuMilli > 0 ? 1 : 0) + (node.failingFor === null ? 0 : 2);
}

function withReluctance(strategy: Strategy): Strategy {
  return {
    name: strategy.name,
    get version() {
      return strategy.version;
    },
    score: (node, size) => strategy.score(node, size) + reluctanceWeight * reluctance(node, size),
    chooseDevices: strategy.chooseDevices,
  };
}

/** `combine` gets how full each resource of the node would be, with null for GPUs that it does not have. */
function byFullness(name: string, combine: (cpu: number, memory: number, gpu: number | null) => number): Strategy {
  return {
    name,
    version: 0,
    score: ({ used, capacity }, size) =>
      combine(
        (used.cpuMilli + size.cpuMilli) / (capacity.cpuMilli || 1),
        (used.memoryMiB + size.memoryMiB) / (capacity.memoryMiB || 1),
        capacity.gpuMilli === 0 ? null : (used.gpuMilli + size.gpuMilli) / capacity.gpuMilli,
      ),
    chooseDevices: (_node, devices, size) => chooseDevices(devices, size.gpuMilli),
  };
}
