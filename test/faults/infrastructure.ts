import { pino } from "pino";
import { Registry } from "prom-client";
import type { State } from "../../services/core/model/state.js";
import type { Clock } from "../../services/lifecycle/clock.js";
import type { Service, Telemetry } from "../../services/lifecycle/service.js";
import type { Bus } from "../../services/platform/bus/bus.js";
import type { Store } from "../../services/platform/store/store.js";
import type { FaultyBroker } from "./faulty-broker.js";
import { connectBus } from "./faulty-bus.js";
import { type FaultyStore, storeOutage } from "./faulty-store.js";
import type { GroupCoordinator } from "./group-coordinator.js";
import type { Oracle } from "./oracle.js";
import type { Process, Restartable } from "./process.js";
import type { World } from "./world.js";

/** What all the simulated processes share. */
export interface Infrastructure {
  readonly world: World;
  readonly broker: FaultyBroker;
  readonly groups: GroupCoordinator;
  readonly store: FaultyStore;
  readonly oracle: Oracle;
}

/** What production code is given in one simulated process. It reaches the rest of the world through nothing else. */
export interface Ports extends Telemetry {
  readonly bus: Bus;
  readonly store: Store;
  readonly clock: Clock;
  /** Stands in for reading a snapshot, whose gzip runs on real threads and so would not follow virtual time. */
  loadState(atMost?: number): State;
}

export interface PortOptions {
  /** How far the wall clock is off. */
  skewMs?(): number;
  /** The process has handled a fetch from `events`. */
  onFollowed?(): void;
}

const log = pino({ level: "silent" });
const restartDelayMs = 500;

export function connect(infrastructure: Infrastructure, process: Process, options: PortOptions = {}): Ports {
  const { world, store, oracle } = infrastructure;
  const ports: Ports = {
    bus: connectBus(infrastructure, process, options.onFollowed),
    store: store.connect(process),
    clock: {
      wallMs: () => world.wallMs + (options.skewMs?.() ?? 0),
      elapsedMs: () => world.nowMs,
      after: (delayMs, action) => process.setTimer(delayMs, action),
    },
    loadState: (atMost = Infinity) => oracle.loadState(atMost),
    log,
    metrics: new Registry(),
  };
  return { ...ports, ...world.bug?.ports?.(ports, process) };
}

/**
 * A service that cannot reach the store as it starts is started again, as systemd would. Any other end fails the run.
 */
export function supervise<Running extends Service>(
  world: World,
  host: Restartable,
  process: Process,
  starting: Promise<Running>,
  onStarted: (service: Running) => void,
): void {
  const died = (error: unknown): void => {
    if (process.alive) world.fail(new Error(`${process.name} has ended by itself: ${error}`, { cause: error }));
  };
  starting.then(
    (service) => {
      onStarted(service);
      service.done.then(() => died("without an error"), died);
    },
    (error) => {
      if (error !== storeOutage) return died(error);
      process.alive = false;
      world.after(restartDelayMs, () => host.start());
    },
  );
}
