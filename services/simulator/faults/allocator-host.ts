import { startAllocator } from "../../allocator/service.js";
import type { State } from "../../core/state.js";
import { Process, type Restartable } from "./process.js";
import { connect, type Surroundings, supervise } from "./surroundings.js";
import { portraitOf } from "./witness.js";

export const allocatorOptions = { settings: { localityDelayMs: 500 }, algorithms: [] } as const;

/** Runs the production allocator, and compares its state with a replay of the log. */
export class AllocatorHost implements Restartable {
  process: Process;
  /** Null until it has loaded one. */
  state: State | null = null;
  readonly #around: Surroundings;
  #started = false;

  constructor(around: Surroundings, name: string) {
    this.#around = around;
    this.process = this.#boot(name);
  }

  /** Whether only news could give it something to do. */
  get idle(): boolean {
    return this.#started && this.process.pendingTimers === 0;
  }

  start(): void {
    if (!this.process.alive) this.process = this.#boot(this.process.name);
  }

  #boot(name: string): Process {
    const { world } = this.#around;
    const process = new Process(world, name);
    this.state = null;
    this.#started = false;
    const { clock, loadState, ...ports } = connect(this.#around, process, { onFollowed: () => this.#check() });
    const started = startAllocator(
      { ...ports, ...allocatorOptions },
      {
        clock,
        name: `${name}-${world.nowMs}`,
        seed: world.dice.between(1, 2 ** 30),
        loadState: async () => {
          this.state = loadState();
          return this.state;
        },
      },
    );
    supervise(world, this, process, started, () => {
      this.#started = true;
    });
    return process;
  }

  #check(): void {
    const { witness } = this.#around;
    if (this.state === null || !witness.compares(this.state.revision)) return;
    witness.compare(this.process.name, this.state.revision, { records: portraitOf(this.state).records });
  }
}
