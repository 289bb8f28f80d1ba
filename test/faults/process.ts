import type { Timer } from "../../services/lifecycle/clock.js";
import type { World } from "./world.js";

/** One run of a service, from its start to its crash. A crashed one drops its actions, and a paused one defers them. */
export class Process {
  readonly name: string;
  alive = true;
  wasPaused = false;
  pausedUntilMs = 0;
  /** Until then it reaches neither the bus nor the store. */
  partitionedUntilMs = 0;
  /** Until then half of its sends fail. */
  sendsFailUntilMs = 0;
  /** Until then its client takes no send that would make it buffer more than this. */
  fullBuffer = { untilMs: 0, roomBytes: 0 };
  /** How many timers of `setTimer` have yet to fire. */
  pendingTimers = 0;
  readonly #world: World;
  /** Null unless it is paused. */
  #deferred: (() => void)[] | null = null;
  #failpoint: { steps: number; readonly inject: () => void } | null = null;

  constructor(world: World, name: string) {
    this.#world = world;
    this.name = name;
  }

  get running(): boolean {
    return this.alive && this.#deferred === null;
  }

  get reachable(): boolean {
    return this.running && this.partitionedUntilMs <= this.#world.nowMs;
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
      const { timers, nowMs } = this.#world;
      this.pendingTimers++;
      timers.at(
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
    this.wasPaused = true;
    this.pausedUntilMs = this.#world.nowMs + durationMs;
    this.#world.after(durationMs, () => {
      this.#deferred = null;
      for (const action of deferred) this.run(action);
    });
  }

  /**
   * Injects the fault just before its nth step from now. One at a random time would nearly always find the process idle,
   * and never between, say, an append and its publishing.
   */
  setFailpoint(steps: number, inject: () => void): void {
    this.#failpoint = { steps, inject };
  }

  /** A failpoint: runs an action that others can see, unless a fault is injected first. */
  step(action: () => void): void {
    const failpoint = this.#failpoint;
    if (failpoint !== null && this.running && --failpoint.steps <= 0) {
      this.#failpoint = null;
      failpoint.inject();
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
