import { Allocator } from "../../allocator/allocator.js";
import type { State } from "../../core/state.js";
import { codecs } from "../../platform/codec/codecs.js";
import { Alarm } from "../agenda.js";
import { partitionCount } from "./faulty-bus.js";
import { Process, type Restartable } from "./process.js";
import { follow, type Surroundings } from "./surroundings.js";
import { portraitOf } from "./witness.js";

export function createAllocator(state: State, name: string, seed: number): Allocator {
  const settings = { localityDelayMs: 500 };
  return new Allocator({ state, name, seed, partitionCount: partitionCount("requests"), settings, algorithms: [] });
}

/** The production allocator, in a loop that does what `startAllocator` does. */
export class AllocatorHost implements Restartable {
  process: Process;
  /** Null until it has read the store. */
  allocator: Allocator | null = null;
  readonly #around: Surroundings;
  #step = (): void => {};

  constructor(around: Surroundings, name: string) {
    this.#around = around;
    this.process = new Process(around.world, name);
    this.#load();
  }

  start(): void {
    if (this.process.alive) return;
    this.process = new Process(this.#around.world, this.process.name);
    this.allocator = null;
    this.#load();
  }

  own(partitions: readonly number[]): void {
    this.allocator?.own(partitions);
    this.#step();
  }

  #load(): void {
    const { world, bus, store, witness } = this.#around;
    const { process } = this;
    store.whenReachable(process, () => {
      const name = `${process.name}-${world.nowMs}`;
      const allocator = createAllocator(witness.loadState(Infinity), name, world.dice.between(1, 2 ** 30));
      const step = (): void => {
        const proposal = allocator.step(world.nowMs);
        alarm.set(Math.ceil(allocator.wakeAtMs));
        if (proposal === null) return;
        const value = codecs.Proposal.encode(proposal);
        process.step(() => bus.send(process, [{ topic: "proposals", key: null, value }]));
      };
      const alarm = new Alarm(world.agenda, () => process.run(step));
      this.allocator = allocator;
      this.#step = step;
      follow(this.#around, process, {
        state: allocator.state,
        apply(batch, hash) {
          allocator.apply(batch, hash, world.nowMs);
          if (!witness.compares(batch.revision)) return;
          witness.compare(process.name, batch.revision, { records: portraitOf(allocator.state).records });
        },
        announce: (announcement) => allocator.announce(announcement, world.nowMs),
        caughtUp: world.bug === "allocator oversleeps" ? () => process.after(3_000, step) : step,
      });
    });
  }
}
