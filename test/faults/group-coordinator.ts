import { type FaultyBroker, partitionCount } from "./faulty-broker.js";
import type { Process } from "./process.js";
import type { World } from "./world.js";

const rebalanceIntervalMs = 400;
const sessionTimeoutMs = 1_500;

/** A double of Kafka's group coordinator. Members hear of a change late, so two can own one partition. */
export class GroupCoordinator {
  readonly #world: World;
  readonly #broker: FaultyBroker;
  readonly #allocators = new Map<Process, (partitions: readonly number[]) => void>();
  readonly #heardMs = new WeakMap<Process, number>();
  /** When each member gets its latest assignment, so that a later one cannot overtake it. */
  readonly #notifiedMs = new WeakMap<Process, number>();
  #assigned: readonly Process[] = [];

  constructor(world: World, broker: FaultyBroker) {
    this.#world = world;
    this.#broker = broker;
    this.#rebalance();
  }

  /** Returns a function that leaves the group. */
  joinAllocators(process: Process, onChange: (partitions: readonly number[]) => void): () => void {
    this.#allocators.set(process, onChange);
    return () => this.#allocators.delete(process);
  }

  #rebalance(): void {
    this.#world.after(rebalanceIntervalMs, () => this.#rebalance());
    if (this.#broker.up) this.#assignPartitions();
  }

  #assignPartitions(): void {
    const members = [...this.#allocators.keys()].filter((process) => this.#inSession(process));
    if (members.length === this.#assigned.length && members.every((member, i) => member === this.#assigned[i])) return;
    this.#assigned = members;
    const all = [...new Array(partitionCount("requests")).keys()];
    for (const [index, member] of members.entries()) {
      const partitions = all.filter((partition) => partition % members.length === index);
      this.#notify(member, 600, () => this.#allocators.get(member)?.(partitions));
    }
  }

  #inSession(process: Process): boolean {
    const { upMs } = this.#broker;
    if (process.reachable) this.#heardMs.set(process, upMs);
    return upMs - (this.#heardMs.get(process) ?? -Infinity) < sessionTimeoutMs;
  }

  #notify(process: Process, withinMs: number, deliver: () => void): void {
    const { random, nowMs } = this.#world;
    const earliestMs = Math.max(nowMs, process.partitionedUntilMs, this.#notifiedMs.get(process) ?? 0);
    const atMs = earliestMs + random.between(1, withinMs);
    this.#notifiedMs.set(process, atMs);
    process.after(atMs - nowMs, deliver);
  }
}
