/** The demand that the `defragment` strategy expects, from the request sizes that have been most common. */

import type { NodeExpression } from "../../core/expressions/syntax.js";
import { parseWhere, satisfies } from "../../core/expressions/where.js";
import { milliPerDevice } from "../../core/model/amounts.js";
import type { Popularity } from "../../core/placement/popularity.js";

type Shapes = Popularity["common"];
type Attributes = ReadonlyMap<string, string>;

/** The demand that nodes of one kind can expect: the common shapes whose `where` they satisfy. */
export interface Mix {
  /** The shapes with a GPU, by their GPU size. Weights add up to 1 over all groups. */
  readonly groups: readonly Group[];
  /** What each thousandth of a GPU needs beside it, on average. */
  readonly cpuPerGpu: number;
  readonly memoryPerGpu: number;
}

interface Group {
  readonly gpuMilli: number;
  readonly shapes: Shapes;
  /** A node with this much free has room for all of them, which spares a look at each. */
  readonly mostCpuMilli: number;
  readonly mostMemoryMiB: number;
  readonly weight: number;
}

/** The weight of "nothing more comes for this device", beside shapes that weigh 1 in all. */
const weightOfNoArrival = 0.1;
/** The part of the work without GPUs that is expected on nodes with GPUs. The rest finds room that no GPU needs. */
const intrudingPart = 0.5;

/** What one list of common shapes says about the requests to come. */
export class Forecast {
  readonly #shapes: Shapes;
  readonly #wheres = new Map<string, NodeExpression>();
  /** By which of the `where`s a node satisfies. */
  readonly #mixes = new Map<string, Mix>();
  readonly #mixOfNode = new WeakMap<Attributes, Mix>();
  /** By the free thousandths of a device, how many are expected to be left when nothing more fits or comes. */
  readonly leftovers: Float64Array;

  constructor(shapes: Shapes) {
    this.#shapes = shapes;
    for (const { where } of shapes) if (where !== null) this.#wheres.set(where, parseWhere(where));
    this.leftovers = leftoversOf(mixOf(shapes).groups);
  }

  mixFor(attributes: Attributes): Mix {
    let mix = this.#mixOfNode.get(attributes);
    if (mix !== undefined) return mix;
    const met = [...this.#wheres].flatMap(([text, where]) => (satisfies(where, attributes) ? text : []));
    const key = JSON.stringify(met);
    mix = this.#mixes.get(key) ?? mixOf(this.#shapes.filter(({ where }) => where === null || met.includes(where)));
    this.#mixes.set(key, mix);
    this.#mixOfNode.set(attributes, mix);
    return mix;
  }
}

function mixOf(shapes: Shapes): Mix {
  const withGpu = shapes.filter(({ gpuMilli }) => gpuMilli > 0);
  const total = sumOf(withGpu, () => 1);
  const groups = [...new Set(withGpu.map(({ gpuMilli }) => gpuMilli))].map((gpuMilli) => {
    const alike = withGpu.flatMap((shape) =>
      shape.gpuMilli === gpuMilli ? { ...shape, weight: shape.weight / total } : [],
    );
    return {
      gpuMilli,
      shapes: alike,
      mostCpuMilli: Math.max(...alike.map(({ cpuMilli }) => cpuMilli)),
      mostMemoryMiB: Math.max(...alike.map(({ memoryMiB }) => memoryMiB)),
      weight: sumOf(alike, () => 1),
    };
  });
  const gpu = sumOf(withGpu, ({ gpuMilli }) => gpuMilli);
  const perGpu = (resource: "cpuMilli" | "memoryMiB"): number =>
    gpu && sumOf(shapes, (shape) => shape[resource] * (shape.gpuMilli > 0 ? 1 : intrudingPart)) / gpu;
  return { groups, cpuPerGpu: perGpu("cpuMilli"), memoryPerGpu: perGpu("memoryMiB") };
}

/** A device takes whichever shape that fits comes next, and then faces the same question with less room. */
function leftoversOf(groups: readonly Group[]): Float64Array {
  // An untouched device keeps its 0: the other measures of waste speak for it.
  const leftovers = new Float64Array(milliPerDevice + 1);
  for (let free = 1; free < milliPerDevice; free++) {
    let weights = weightOfNoArrival;
    let sum = weightOfNoArrival * free;
    for (const { gpuMilli, weight } of groups) {
      if (gpuMilli > free) continue;
      weights += weight;
      sum += weight * (leftovers[free - gpuMilli] ?? 0);
    }
    leftovers[free] = sum / weights;
  }
  return leftovers;
}

function sumOf(shapes: Shapes, amount: (shape: Shapes[number]) => number): number {
  return shapes.reduce((sum, shape) => sum + shape.weight * amount(shape), 0);
}
