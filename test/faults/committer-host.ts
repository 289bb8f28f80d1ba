import { type Committer, startCommitter } from "../../services/committer/committer.js";
import type { CommitterSettings } from "../../services/committer/settings.js";
import type { State } from "../../services/core/model/state.js";
import { CallSchemas } from "../../services/platform/codec/call-schemas.js";
import type { Store } from "../../services/platform/store/store.js";
import { registryDouble } from "./framings.js";
import { connect, type Infrastructure, supervise } from "./infrastructure.js";
import { dumpState } from "./oracle.js";
import { Process, type Restartable } from "./process.js";

/** Runs the production committer, and compares its state with a replay of the log. */
export class CommitterHost implements Restartable {
  process: Process;
  /** How far its wall clock is off. */
  skewMs = 0;
  readonly #infrastructure: Infrastructure;
  readonly #settings: CommitterSettings;
  #committer: Committer | null = null;
  /** The last that the committer has loaded, and has been changing since. */
  #state: State | null = null;

  constructor(infrastructure: Infrastructure, name: string, settings: CommitterSettings) {
    this.#infrastructure = infrastructure;
    this.#settings = settings;
    this.process = this.#boot(name);
  }

  /** Null while it neither follows nor leads. */
  get state(): State | null {
    return this.#committer?.ready() ? this.#state : null;
  }

  get leading(): boolean {
    return this.process.alive && this.#committer?.leading() === true;
  }

  start(): void {
    if (!this.process.alive) this.process = this.#boot(this.process.name);
  }

  #boot(name: string): Process {
    const { world } = this.#infrastructure;
    const process = new Process(world, name);
    this.#committer = null;
    const ports = connect(this.#infrastructure, process, {
      skewMs: () => this.skewMs,
      onFollowed: () => this.#checkStandby(),
    });
    const { bus, clock, loadState, log, metrics } = ports;
    const callSchemas = new CallSchemas({ registry: registryDouble(world, clock), prefix: "", log, clock });
    const options = {
      callSchemas,
      bus,
      store: this.#checkingLeader(ports.store),
      name,
      settings: this.#settings,
      log,
      metrics,
    };
    const started = startCommitter(options, {
      clock,
      newId: world.newId,
      loadState: async (_, { atMost }) => {
        this.#state = loadState(atMost);
        return this.#state;
      },
      // A small window makes the little output of these runs leave in slices, under back-pressure.
      windowBytes: world.random.pick([4_000, 16_000_000]),
    });
    supervise(world, this, process, started, (committer) => {
      this.#committer = committer;
    });
    return process;
  }

  #checkStandby(): void {
    const { oracle } = this.#infrastructure;
    const { state } = this;
    if (state === null || this.#committer?.leading() || !oracle.compares(state.revision)) return;
    oracle.compare(this.process.name, state.revision, dumpState(state));
  }

  /** A leader's state is that of a batch only until it decides the next, which may be before the batch is durable. */
  #checkingLeader(store: Store): Store {
    const { world, oracle } = this.#infrastructure;
    return {
      ...store,
      append: (batch) => {
        const { revision } = batch;
        const outcome = store.append(batch);
        if (revision !== this.#state?.revision || !oracle.compares(revision)) return outcome;
        const dump = dumpState(this.#state);
        const compare = (): void => {
          if (oracle.log[revision - 1]?.bytes === batch.bytes) oracle.compare("the leader", revision, dump);
        };
        outcome.then(
          () => world.guard(compare),
          () => {},
        );
        return outcome;
      },
    };
  }
}
