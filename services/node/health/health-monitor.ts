import { present } from "../../core/errors.js";
import type { HealthCheck, Port } from "../../core/messages.generated.js";
import { formatDuration } from "../../formats/units.js";
import { type Clock, sleep } from "../../lifecycle/clock.js";
import type { ProcessUpdate } from "../agent/inputs-and-effects.js";
import type { Runtime } from "../runtime/runtime.js";
import { checkCommand, checkPort } from "./checks.js";

/** Until it first passes, a container is checked at least this often, so that it is in service as soon as it can be. */
const startupIntervalMs = 1_000;
const startupIntervals = 30;

export interface HealthMonitorOptions {
  /** Where others reach the node's containers. A port that answers only elsewhere is of no use to them. */
  readonly host: string;
  readonly clock: Clock;
  checkOf(container: number): HealthCheck | null | undefined;
  enter: Runtime["enter"];
  /** A paused container cannot answer, and that is not held against it. */
  isPaused?(container: number): boolean;
  /** Called with null when the container first passes, and with the cause when it has failed for good. */
  onVerdict(container: number, problem: string | null): void;
}

export function startupMsOf({ startupMs, everyMs }: HealthCheck): number {
  return startupMs ?? startupIntervals * everyMs;
}

/** Runs the health checks of a node's containers, each from its start or adoption to its end. */
export class HealthMonitor {
  readonly #options: HealthMonitorOptions;
  readonly #watched = new Map<number, AbortController>();

  constructor(options: HealthMonitorOptions) {
    this.#options = options;
  }

  follow(update: ProcessUpdate): void {
    const { container } = update;
    this.#watched.get(container)?.abort();
    this.#watched.delete(container);
    if (update.type !== "started") return;
    const check = this.#options.checkOf(container);
    if (!check) return;
    const watch = new AbortController();
    this.#watched.set(container, watch);
    void this.#watch(container, check, update.ports, watch.signal);
  }

  close(): void {
    for (const watch of this.#watched.values()) watch.abort();
  }

  async #watch(container: number, check: HealthCheck, ports: readonly Port[], ended: AbortSignal): Promise<void> {
    const { clock, isPaused, onVerdict } = this.#options;
    let startupDueMs = clock.elapsedMs() + startupMsOf(check);
    let hasPassed = false;
    let failures = 0;
    while (!ended.aborted) {
      if (isPaused?.(container)) {
        await sleep(clock, startupIntervalMs, ended);
        startupDueMs += startupIntervalMs;
        continue;
      }
      const problem = await this.#try(container, check, ports);
      if (ended.aborted) return;
      if (isPaused?.(container)) continue;
      failures = problem === null ? 0 : failures + 1;
      if (problem === null) {
        if (!hasPassed) onVerdict(container, null);
        hasPassed = true;
      } else if (hasPassed ? failures >= check.failures : clock.elapsedMs() >= startupDueMs) {
        const verdict = hasPassed
          ? "it failed its health check"
          : `it did not pass its health check within ${formatDuration(startupMsOf(check))}`;
        onVerdict(container, `${verdict}: ${problem}`);
        return;
      }
      await sleep(clock, hasPassed ? check.everyMs : Math.min(check.everyMs, startupIntervalMs), ended);
    }
  }

  async #try(container: number, check: HealthCheck, ports: readonly Port[]): Promise<string | null> {
    const { host, clock, enter } = this.#options;
    const timeout = new AbortController();
    const timer = clock.after(check.timeoutMs, () => timeout.abort());
    try {
      const port = ports.find(({ name }) => name === check.port)?.port;
      const problem = await (check.port === null
        ? checkCommand(enter(container, check.command), timeout.signal)
        : checkPort(host, present(port, "the checked port"), check.path, timeout.signal));
      return problem !== null && timeout.signal.aborted ? `it took over ${formatDuration(check.timeoutMs)}` : problem;
    } catch (error) {
      return `the check could not be run: ${(error as Error).message}`;
    } finally {
      timer.cancel();
    }
  }
}
