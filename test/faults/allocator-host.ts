import { startAllocator } from "../../services/allocator/service.js";
import type { State } from "../../services/core/model/state.js";
import { connect, type Infrastructure, supervise } from "./infrastructure.js";
import { dumpState } from "./oracle.js";
import { Process, type Restartable } from "./process.js";

export const allocatorOptions = { settings: { localityDelayMs: 500, revisesWaits: true }, algorithms: [] } as const;

/** Runs the production allocator, and compares its state with a replay of the log. */
export class AllocatorHost implements Restartable {
  process: Process;
  /** Null until it has loaded one. */
  state: State | null = null;
  readonly #infrastructure: Infrastructure;
  #started = false;

  constructor(infrastructure: Infrastructure, name: string) {
    this.#infrastructure = infrastructure;
    this.process = this.#boot(name);
  }

  /** Whether it has no timer set, so that only a new batch could give it work. */
  get idle(): boolean {
    return this.#started && this.process.pendingTimers === 0;
  }

  start(): void {
    if (!this.process.alive) this.process = this.#boot(this.process.name);
  }

  #boot(name: string): Process {
    const { world } = this.#infrastructure;
    const process = new Process(world, name);
    this.state = null;
    this.#started = false;
    const { clock, loadState, ...ports } = connect(this.#infrastructure, process, { onFollowed: () => this.#check() });
    const started = startAllocator(
      { ...ports, ...allocatorOptions },
      {
        clock,
        name: `${name}-${world.nowMs}`,
        seed: world.random.between(1, 2 ** 30),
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
    const { oracle } = this.#infrastructure;
    if (this.state === null || !oracle.compares(this.state.revision)) return;
    oracle.compare(this.process.name, this.state.revision, { records: dumpState(this.state).records });
  }
}
