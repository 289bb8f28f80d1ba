import { Agenda } from "../agenda.js";
import { seededIds } from "../random.js";
import { defaultOriginMs } from "../virtual-cluster.js";
import { Dice } from "./dice.js";
import type { PlantedBug } from "./planted-bugs.js";

/** Of a message that is late, or is repeated late. */
export const longestDelayMs = 3_000;

const settled = Promise.resolve();

export interface RunOptions {
  readonly bug?: PlantedBug;
  /** Gets each fault, each event of the log and what each machine does, with its virtual time. */
  readonly trace?: (line: string) => void;
}

/** An invariant does not hold. */
export class Broken extends Error {
  override readonly name: string = "Broken";
}

export function check(holds: boolean, invariant: string, detail: () => string): asserts holds {
  if (!holds) throw new Broken(`${invariant}: ${detail()}`);
}

/** What all the parties of one run share: time, chance, and how unreliable the network is. */
export class World {
  readonly seed: number;
  readonly agenda = new Agenda(0);
  readonly dice: Dice;
  readonly newId: () => string;
  readonly bug: PlantedBug | undefined;
  /** Of one message or append. All are 0 once the faults have healed. */
  odds = { late: 0, lostAcknowledgement: 0 };
  /** When the last fault so far is over. */
  troubledUntilMs = 0;
  /** How often each fault and each kind of event has happened. */
  readonly tally = new Map<string, number>();
  readonly #trace: RunOptions["trace"];
  #failure: { readonly error: unknown } | null = null;

  constructor(seed: number, options: RunOptions) {
    this.seed = seed;
    this.dice = new Dice(seed, "world");
    this.newId = seededIds(seed);
    this.bug = options.bug;
    this.#trace = options.trace;
  }

  get nowMs(): number {
    return this.agenda.nowMs;
  }

  get wallMs(): number {
    return defaultOriginMs + this.nowMs;
  }

  after(delayMs: number, action: () => void): void {
    this.agenda.at(this.nowMs + delayMs, action);
  }

  /**
   * Runs all that is due by then, and rejects at the first failure. After each action, the production code runs on until
   * all its promises wait for a later one. It waits for nothing real, so the order of its steps depends on the seed alone.
   */
  runUntil(untilMs: number): Promise<void> {
    return new Promise((resolve, reject) => {
      let reached = false;
      this.agenda.at(untilMs, () => {
        reached = true;
      });
      const runNext = (): void => void this.agenda.runNext(untilMs);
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

  /** One way over the network. */
  latencyMs(): number {
    if (!this.dice.chance(this.odds.late)) return this.dice.between(1, 8);
    this.fault("delay");
    return this.dice.between(50, longestDelayMs);
  }

  fault(what: string, detail?: unknown): void {
    this.troubleFor(longestDelayMs);
    this.note(what, detail);
  }

  troubleFor(durationMs: number): number {
    this.troubledUntilMs = Math.max(this.troubledUntilMs, this.nowMs + durationMs);
    return durationMs;
  }

  note(what: string, detail?: unknown): void {
    this.tally.set(what, (this.tally.get(what) ?? 0) + 1);
    this.#trace?.(`${String(this.nowMs).padStart(7)} ${what} ${JSON.stringify(detail) ?? ""}`);
  }
}
