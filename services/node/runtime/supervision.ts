import { setTimeout as sleep } from "node:timers/promises";
import type { Ending, Measured } from "../agent/inputs-and-effects.js";
import { isAlive, type ProcessIdentity } from "../machine/processes.js";
import type { MainProcess, Sandbox } from "./driver.js";
import type { ShimFiles } from "./shim/invocation.js";
import { readRunFile } from "./shim/run-file.js";
import { readLaunchFailure } from "./shim/shim.js";

/** Only a process that escaped its container can keep the output open this long after the others are gone. */
const drainTimeoutMs = 5_000;
/** A longer delay overflows a timer, which then fires at once. */
const longestTimerMs = 2 ** 31 - 1;

export interface SupervisionOptions {
  readonly files: ShimFiles;
  readonly shim: ProcessIdentity;
  readonly sandbox: Sandbox;
  /** An earlier agent started it, and may have told it to stop. */
  readonly adopted: boolean;
  readonly memoryMiB: number;
  onStarted(): void;
  /** No process of the container is left. `drained` tells that the shim has copied all output, and is idle. */
  onEnded(ending: Ending, drained: boolean): void;
  onError(error: unknown): void;
}

/**
 * Follows one container from its start to the end of its last process, and works out why it ended. Its phases are:
 *
 *   running    until the main process exits, or the shim dies
 *   clearing   until the other processes are gone too
 *   draining   until the shim has copied the last output
 *   over
 */
export class Supervision {
  readonly #options: SupervisionOptions;
  #phase: "running" | "clearing" | "draining" | "over" = "running";
  /** Null until the shim reports the start. */
  #pid: number | null = null;
  #exitCode: number | null = null;
  #paused = false;
  #measured: Measured = { cpuSeconds: null, peakMemoryMiB: null };
  #drained = false;
  #shimDied = false;
  #killedForMemory = false;
  #killedForProcesses = false;
  #exitedBeforeStop = false;
  /** When SIGKILL is due, once a stop has been ordered. */
  #killAtMs: number | null = null;
  #killTimer: NodeJS.Timeout | undefined;
  #drainTimer: NodeJS.Timeout | undefined;

  constructor(options: SupervisionOptions) {
    this.#options = options;
  }

  /** Whether the main process has started and not exited, as far as the shim has reported. */
  get running(): boolean {
    return this.#phase === "running" && this.#pid !== null;
  }

  get exited(): boolean {
    return this.#phase !== "running";
  }

  /** As of the last `checkLimits`. */
  get measured(): Measured {
    return this.#measured;
  }

  /** Takes one of the shim's status lines. A repeated line changes nothing. */
  onStatus(line: string): void {
    const [word, number] = line.split(" ");
    if (word === "started" && this.#pid === null) {
      this.#pid = Number(number);
      if (this.#paused) this.setPaused(true);
      this.#options.onStarted();
      if (this.#killAtMs !== null) this.signalIfStarted(performance.now() < this.#killAtMs ? "SIGTERM" : "SIGKILL");
    } else if (word === "exited") {
      this.#exitCode = Number(number);
      this.#startClearing();
    } else if (word === "drained") {
      this.#drained = true;
      if (this.#phase === "draining") this.#end();
    }
  }

  /** Reads the status lines from the run file, for a shim that has died or that is not this agent's child. */
  pollRunFile(): void {
    // In this order, so that a shim found dead has written all that it will.
    const alive = isAlive(this.#options.shim);
    for (const line of this.#statusLines()) this.onStatus(line);
    if (alive) return;
    this.#shimDied = true;
    if (this.#phase === "draining") this.#end();
    else this.#startClearing();
  }

  checkLimits(): void {
    if (this.#phase !== "running") return;
    this.#killedForMemory ||= this.#options.sandbox.exceededMemory();
    this.#measured = this.#options.sandbox.measure();
    this.#killedForProcesses ||= this.#options.sandbox.exceededProcesses();
    if (this.#killedForMemory || this.#killedForProcesses) this.signalIfStarted("SIGKILL");
  }

  /** Sends SIGTERM, and SIGKILL after the grace. A later call can only bring the SIGKILL forward. */
  stop(graceMs: number): void {
    const first = this.#killAtMs === null;
    this.#killAtMs = Math.min(this.#killAtMs ?? Number.POSITIVE_INFINITY, performance.now() + graceMs);
    if (first) {
      // The run file may be ahead of the lines that have reached the agent. For an adopted container it proves
      // nothing, since the exit may be the answer to the earlier agent's SIGTERM.
      this.#exitedBeforeStop = !this.#options.adopted && this.#statusLines().some((line) => line.startsWith("exited"));
      this.signalIfStarted("SIGTERM");
    }
    clearTimeout(this.#killTimer);
    const delayMs = Math.min(Math.max(0, this.#killAtMs - performance.now()), longestTimerMs);
    this.#killTimer = setTimeout(() => this.signalIfStarted("SIGKILL"), delayMs);
  }

  setPaused(paused: boolean): void {
    this.#paused = paused;
    if (this.#pid === null || this.#phase === "over") return;
    if (paused) this.#options.sandbox.pause(this.#main());
    else this.#options.sandbox.resume(this.#main());
  }

  /** Stops following the container, and leaves its processes as they are. */
  close(): void {
    this.#phase = "over";
    clearTimeout(this.#killTimer);
    clearTimeout(this.#drainTimer);
  }

  #statusLines(): string[] {
    return readRunFile(this.#options.files.runFile)?.statusLines ?? [];
  }

  signalIfStarted(name: NodeJS.Signals): void {
    if (this.#pid !== null && this.#phase !== "over") this.#signal(name);
  }

  #signal(name: NodeJS.Signals | 0): boolean {
    return this.#options.sandbox.signal(name, this.#main());
  }

  #main(): MainProcess | null {
    return this.#pid === null ? null : { pid: this.#pid, exited: this.#phase !== "running" };
  }

  #startClearing(): void {
    if (this.#phase !== "running") return;
    this.#phase = "clearing";
    this.#endRemainingProcesses().catch(this.#options.onError);
  }

  /** Children end with the main process, except that during a stop they too have the rest of the grace. */
  async #endRemainingProcesses(): Promise<void> {
    for (let pauseMs = 1; this.#phase === "clearing"; pauseMs = Math.min(pauseMs * 2, 100)) {
      const inGrace = performance.now() < (this.#killAtMs ?? 0);
      if (!this.#signal(inGrace ? 0 : "SIGKILL")) break;
      await sleep(pauseMs);
    }
    if (this.#phase !== "clearing") return;
    this.#phase = "draining";
    if (this.#drained || this.#shimDied) this.#end();
    else this.#drainTimer = setTimeout(() => this.#end(), drainTimeoutMs);
  }

  #end(): void {
    this.close();
    this.#options.onEnded(
      { ...this.#ending(), ...this.#options.sandbox.measure(), beforeStop: this.#exitedBeforeStop },
      this.#drained,
    );
  }

  #ending(): Ending {
    const { sandbox, memoryMiB, files } = this.#options;
    const exitCode = this.#exitCode;
    if (this.#killedForMemory || sandbox.exceededMemory()) {
      const message = `it used more than its ${memoryMiB} MiB of memory`;
      return { reason: "OUT_OF_MEMORY", exitCode: exitCode || 137, message };
    }
    if (this.#killedForProcesses)
      return { reason: "FAILED", exitCode: 137, message: "it passed its limit of processes" };
    if (exitCode === null) return { reason: "NODE_LOST", exitCode, message: "its process vanished from the node" };
    if (exitCode === 0) return { reason: "COMPLETED", exitCode, message: "" };
    if (sandbox.killedByMemoryShortage()) {
      return { reason: "NODE_LOST", exitCode, message: "it was killed because its node was out of memory" };
    }
    const neverRan = exitCode === 126 || exitCode === 127;
    return { reason: "FAILED", exitCode, message: neverRan ? readLaunchFailure(files) : "" };
  }
}
