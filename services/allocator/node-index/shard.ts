/**
 * An allocator's shard: its partitions of `requests`, and the nodes that hash to them. A strategy that fills nodes
 * sends every allocator to the same few, and most of their placements would be refused. So while several are at work,
 * each looks at the nodes of its own shard first.
 */

import { scramble } from "../../core/model/ids.js";
import type { Node } from "../../core/model/nodes.js";
import type { Pool } from "../../core/queues/pools.js";

/** Among fewer nodes, the best of one's own could be much worse than the best of all. */
const leastNodes = 128;

export class Shard {
  readonly key: string;
  readonly #partitions: ReadonlySet<number>;
  readonly #partitionCount: number;

  constructor(partitions: readonly number[], partitionCount: number) {
    this.key = partitions.join();
    this.#partitions = new Set(partitions);
    this.#partitionCount = partitionCount;
  }

  owns(partition: number): boolean {
    return this.#partitions.has(partition);
  }

  has(node: Node): boolean {
    return this.owns((scramble(node.ordinal) >>> 2) % this.#partitionCount);
  }

  isLargeIn({ nodes }: Pool): boolean {
    return nodes.size * this.#partitions.size >= leastNodes * this.#partitionCount;
  }
}
