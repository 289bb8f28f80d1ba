import type { Timer } from "../../platform/clock.js";
import type { World } from "./world.js";

/** One life of a service. A dead one does nothing more, and a paused one does it all later. */
export class Process {
  readonly name: string;
  alive = true;
  /** Until then it reaches neither the bus nor the store. */
  cutUntilMs = 0;
  /** Until then half of its sends fail. */
  sendsFailUntilMs = 0;
  /** Until then its client takes no send that would make it buffer more than this. */
  fullBuffer = { untilMs: 0, roomBytes: 0 };
  /** How many timers of `setTimer` have yet to fire. */
  pendingTimers = 0;
  readonly #world: World;
  /** Null unless it is paused. */
  #deferred: (() => void)[] | null = null;
  #ambush: { steps: number; readonly strike: () => void } | null = null;

  constructor(world: World, name: string) {
    this.#world = world;
    this.name = name;
  }

  get running(): boolean {
    return this.alive && this.#deferred === null;
  }

  get reachable(): boolean {
    return this.running && this.cutUntilMs <= this.#world.nowMs;
  }

  run(action: () => void): void {
    if (!this.alive) return;
    if (this.#deferred === null) this.#world.guard(action);
    else this.#deferred.push(action);
  }

  after(delayMs: number, action: () => void): void {
    this.#world.after(delayMs, () => this.run(action));
  }

  /** As `Clock.after`. */
  setTimer(delayMs: number, action: () => void): Timer {
    let pending = delayMs !== Infinity;
    const cancel = (): void => {
      if (pending) this.pendingTimers--;
      pending = false;
    };
    const fire = (): void => {
      if (!pending) return;
      cancel();
      action();
    };
    if (pending) {
      const { agenda, nowMs } = this.#world;
      this.pendingTimers++;
      agenda.at(
        nowMs + Math.ceil(delayMs),
        () => this.run(fire),
        () => !pending,
      );
    }
    return { cancel };
  }

  every(intervalMs: number, action: () => void): void {
    this.after(intervalMs, () => {
      this.every(intervalMs, action);
      action();
    });
  }

  pause(durationMs: number): void {
    if (!this.running) return;
    const deferred: (() => void)[] = [];
    this.#deferred = deferred;
    this.#world.after(durationMs, () => {
      this.#deferred = null;
      for (const action of deferred) this.run(action);
    });
  }

  /**
   * Strikes before one of its next few steps. A fault at a random time would nearly always find it idle, and never
   * between, say, an append and its publishing.
   */
  ambush(steps: number, strike: () => void): void {
    this.#ambush = { steps, strike };
  }

  /** Does something that others can see, unless a fault comes first. */
  step(action: () => void): void {
    const ambush = this.#ambush;
    if (ambush !== null && this.running && --ambush.steps <= 0) {
      this.#ambush = null;
      ambush.strike();
    }
    this.run(action);
  }
}

/** A service that is started again after each crash. */
export interface Restartable {
  readonly process: Process;
  /** Does nothing while its process lives. */
  start(): void;
}
