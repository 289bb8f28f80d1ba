import { seededIds } from "../../services/simulator/random.js";
import { defaultOriginMs } from "../../services/simulator/virtual-cluster.js";
import { VirtualTimerQueue } from "../../services/simulator/virtual-timer-queue.js";
import type { PlantedBug } from "./planted-bugs.js";
import { Random } from "./random.js";

/** The longest that a message, or its duplicate, is delayed. */
export const longestDelayMs = 3_000;

const settled = Promise.resolve();

export interface RunOptions {
  readonly bug?: PlantedBug;
  /** Gets each fault, each event of the log and what each machine does, with its virtual time. */
  readonly trace?: (line: string) => void;
}

/** An invariant does not hold. */
export class InvariantViolation extends Error {
  override readonly name: string = "InvariantViolation";
}

export function check(holds: boolean, invariant: string, detail: () => string): asserts holds {
  if (!holds) throw new InvariantViolation(`${invariant}: ${detail()}`);
}

/** What one run shares: virtual time, the seeded random numbers, and how unreliable the network is. */
export class World {
  readonly seed: number;
  readonly timers = new VirtualTimerQueue(0);
  readonly random: Random;
  readonly newId: () => string;
  readonly bug: PlantedBug | undefined;
  /** For each message or append. All are 0 once the faults have healed. */
  probabilities = { late: 0, lostAcknowledgement: 0 };
  /** When the last fault so far is over. */
  faultsUntilMs = 0;
  /** When a message was last made late, which nobody can tell from a fault of its sender. */
  lastDelayAtMs = -Infinity;
  /** How often each fault and each kind of event has happened. */
  readonly counts = new Map<string, number>();
  readonly #trace: RunOptions["trace"];
  #failure: { readonly error: unknown } | null = null;

  constructor(seed: number, options: RunOptions) {
    this.seed = seed;
    this.random = new Random(seed, "world");
    this.newId = seededIds(seed);
    this.bug = options.bug;
    this.#trace = options.trace;
  }

  get nowMs(): number {
    return this.timers.nowMs;
  }

  /** A full minute, at which schedules fire, comes in the middle of the faults. */
  get wallMs(): number {
    return defaultOriginMs + 48_000 + this.nowMs;
  }

  after(delayMs: number, action: () => void): void {
    this.timers.at(this.nowMs + delayMs, action);
  }

  /**
   * Runs all that is due by then, and rejects at the first failure. After each action, the production code runs on
   * until all its promises wait for a later one. It waits for nothing real, so the order of its steps depends on the
   * seed alone.
   */
  runUntil(untilMs: number): Promise<void> {
    return new Promise((resolve, reject) => {
      let reached = false;
      this.timers.at(untilMs, () => {
        reached = true;
      });
      const runNext = (): void => void this.timers.runNext(untilMs);
      // A tick that is asked for from a microtask comes only when no microtask is left.
      const askForTick = (): void => process.nextTick(turn);
      const turn = (): void => {
        if (this.#failure !== null) reject(this.#failure.error);
        else if (reached) resolve();
        else {
          this.guard(runNext);
          void settled.then(askForTick);
        }
      };
      void settled.then(askForTick);
    });
  }

  /** Ends the run after the current action. */
  fail(error: unknown): void {
    this.#failure ??= { error };
  }

  /** Keeps what the action throws from the production code, which could take it for a fault and retry. */
  guard(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.fail(error);
    }
  }

  /** Draws a one-way network latency. */
  latencyMs(): number {
    if (!this.random.chance(this.probabilities.late)) return this.random.between(1, 8);
    this.fault("delay");
    this.lastDelayAtMs = this.nowMs;
    return this.random.between(50, longestDelayMs);
  }

  fault(what: string, detail?: unknown): void {
    this.markFaultyFor(longestDelayMs);
    this.note(what, detail);
  }

  markFaultyFor(durationMs: number): number {
    this.faultsUntilMs = Math.max(this.faultsUntilMs, this.nowMs + durationMs);
    return durationMs;
  }

  note(what: string, detail?: unknown): void {
    this.counts.set(what, (this.counts.get(what) ?? 0) + 1);
    this.#trace?.(`${String(this.nowMs).padStart(7)} ${what} ${JSON.stringify(detail) ?? ""}`);
  }
}
