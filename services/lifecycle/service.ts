import type { Logger } from "pino";
import type { Registry } from "prom-client";

/** What every service is given besides its ports. */
export interface Telemetry {
  readonly log: Logger;
  readonly metrics: Registry;
}

/** A running service: the thin loop around a step function. */
export interface Service {
  /** Rejects if the service has died, and resolves after `stop`. */
  readonly done: Promise<void>;
  /** Whether it has caught up and can do its work. */
  ready(): boolean;
  stop(): Promise<void>;
}
