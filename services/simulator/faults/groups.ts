import type { AllocatorHost } from "./allocator-host.js";
import type { CommitterHost } from "./committer-host.js";
import { partitionCount } from "./faulty-bus.js";
import type { Process } from "./process.js";
import type { Surroundings } from "./surroundings.js";

const reviewMs = 400;
const sessionMs = 1_500;

/** A double of Kafka's consumer groups. Members hear of a change late, so two can lead, or own one partition. */
export class Groups {
  readonly #around: Surroundings;
  readonly #committers: readonly CommitterHost[];
  readonly #allocators: readonly AllocatorHost[];
  readonly #heardMs = new WeakMap<Process, number>();
  /** When each member is told its latest news, so that it hears its news in order. */
  readonly #toldMs = new WeakMap<Process, number>();
  #leader: { readonly host: CommitterHost; readonly process: Process } | null = null;
  #sharers: readonly Process[] = [];

  constructor(around: Surroundings, committers: readonly CommitterHost[], allocators: readonly AllocatorHost[]) {
    this.#around = around;
    this.#committers = committers;
    this.#allocators = allocators;
    this.#review();
  }

  get leader(): CommitterHost | null {
    return this.#leader?.host ?? null;
  }

  /** As when the group's coordinator moves: the leader is deposed although nothing is wrong with it. */
  depose(): void {
    const leader = this.#leader;
    this.#leader = null;
    if (leader !== null) this.#tell(leader.process, 2_500, () => leader.host.setElected(false));
  }

  #review(): void {
    const { world, bus } = this.#around;
    world.after(reviewMs, () => this.#review());
    if (!bus.up) return;
    if (this.#leader !== null && !this.#isMember(this.#leader.process)) this.depose();
    const candidates = this.#committers.filter(({ process }) => process.reachable);
    if (this.#leader === null && candidates.length > 0) {
      const host = world.dice.pick(candidates);
      this.#leader = { host, process: host.process };
      this.#tell(host.process, 20, () => host.setElected(true));
    }

    const sharers = this.#allocators.filter(({ allocator, process }) => allocator && this.#isMember(process));
    const same = sharers.length === this.#sharers.length && sharers.every((s, i) => s.process === this.#sharers[i]);
    if (same) return;
    this.#sharers = sharers.map(({ process }) => process);
    const all = [...new Array(partitionCount("requests")).keys()];
    for (const [index, host] of sharers.entries()) {
      this.#tell(host.process, 600, () => host.own(all.filter((partition) => partition % sharers.length === index)));
    }
  }

  #isMember(process: Process): boolean {
    const { upMs } = this.#around.bus;
    if (process.reachable) this.#heardMs.set(process, upMs);
    return upMs - (this.#heardMs.get(process) ?? -Infinity) < sessionMs;
  }

  #tell(process: Process, withinMs: number, news: () => void): void {
    const { dice, nowMs } = this.#around.world;
    const earliestMs = Math.max(nowMs, process.cutUntilMs, this.#toldMs.get(process) ?? 0);
    const atMs = earliestMs + dice.between(1, withinMs);
    this.#toldMs.set(process, atMs);
    process.after(atMs - nowMs, news);
  }
}
