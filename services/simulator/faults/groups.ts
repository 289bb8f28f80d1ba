import { type FaultyBroker, partitionCount } from "./faulty-broker.js";
import type { Process } from "./process.js";
import type { World } from "./world.js";

const reviewMs = 400;
const sessionMs = 1_500;

/** A double of Kafka's consumer groups. Members hear of a change late, so two can lead, or own one partition. */
export class Groups {
  readonly #world: World;
  readonly #broker: FaultyBroker;
  readonly #committers = new Map<Process, (elected: boolean) => void>();
  readonly #allocators = new Map<Process, (partitions: readonly number[]) => void>();
  readonly #heardMs = new WeakMap<Process, number>();
  /** When each member is told its latest news, so that it hears its news in order. */
  readonly #toldMs = new WeakMap<Process, number>();
  #leader: Process | null = null;
  #assigned: readonly Process[] = [];

  constructor(world: World, broker: FaultyBroker) {
    this.#world = world;
    this.#broker = broker;
    this.#review();
  }

  get leader(): Process | null {
    return this.#leader;
  }

  /** Returns what leaves the group. */
  joinCommitters(process: Process, onChange: (elected: boolean) => void): () => void {
    this.#committers.set(process, onChange);
    return () => this.#committers.delete(process);
  }

  /** Returns what leaves the group. */
  joinAllocators(process: Process, onChange: (partitions: readonly number[]) => void): () => void {
    this.#allocators.set(process, onChange);
    return () => this.#allocators.delete(process);
  }

  /** As when the group's coordinator moves: the leader is deposed although nothing is wrong with it. */
  depose(): void {
    const leader = this.#leader;
    this.#leader = null;
    if (leader !== null) this.#tell(leader, 2_500, () => this.#committers.get(leader)?.(false));
  }

  #review(): void {
    this.#world.after(reviewMs, () => this.#review());
    if (!this.#broker.up) return;
    this.#elect();
    this.#assignPartitions();
  }

  #elect(): void {
    if (this.#leader !== null && !(this.#committers.has(this.#leader) && this.#inSession(this.#leader))) this.depose();
    if (this.#leader !== null) return;
    const candidates = [...this.#committers.keys()].filter(({ reachable }) => reachable);
    if (candidates.length === 0) return;
    const leader = this.#world.dice.pick(candidates);
    this.#leader = leader;
    this.#tell(leader, 20, () => this.#committers.get(leader)?.(true));
  }

  #assignPartitions(): void {
    const members = [...this.#allocators.keys()].filter((process) => this.#inSession(process));
    if (members.length === this.#assigned.length && members.every((member, i) => member === this.#assigned[i])) return;
    this.#assigned = members;
    const all = [...new Array(partitionCount("requests")).keys()];
    for (const [index, member] of members.entries()) {
      const partitions = all.filter((partition) => partition % members.length === index);
      this.#tell(member, 600, () => this.#allocators.get(member)?.(partitions));
    }
  }

  #inSession(process: Process): boolean {
    const { upMs } = this.#broker;
    if (process.reachable) this.#heardMs.set(process, upMs);
    return upMs - (this.#heardMs.get(process) ?? -Infinity) < sessionMs;
  }

  #tell(process: Process, withinMs: number, news: () => void): void {
    const { dice, nowMs } = this.#world;
    const earliestMs = Math.max(nowMs, process.cutUntilMs, this.#toldMs.get(process) ?? 0);
    const atMs = earliestMs + dice.between(1, withinMs);
    this.#toldMs.set(process, atMs);
    process.after(atMs - nowMs, news);
  }
}
