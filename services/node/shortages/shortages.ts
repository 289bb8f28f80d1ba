import { setTimeout as sleep } from "node:timers/promises";
import type { StartOrder } from "../../core/messages.generated.js";
import type { Ending } from "../agent/inputs-and-effects.js";
import type { DataFolder } from "../data-folder.js";
import { keepReserve, largestHolder, type Shortfall, shortfallOf } from "./disk.js";

const pollMs = 200;
/** How long a shortage counts after it was last seen: the node takes no work, and failures are put down to it. */
const aftermathMs = 5_000;
/** How long a start waits for room on the disk. */
const startTimeoutMs = 10_000;
const searchIntervalMs = 2_000;

/** What the node has run out of, by the code of the error that tells so. */
const lacks: Readonly<Record<string, string>> = {
  EMFILE: "file descriptors",
  ENFILE: "file descriptors",
  EAGAIN: "processes",
  ENOMEM: "memory",
  ENOSPC: "disk space",
  EDQUOT: "disk space",
};

export interface ShortagesOptions {
  readonly folder: Pick<DataFolder, "work" | "logs" | "state">;
  isHeld(container: number): boolean;
  kill(container: number): void;
  /** `problem` has changed. */
  onProblem(): void;
  onError(error: unknown): void;
}

/**
 * Notices when the node runs out of something, and sees to it that only the container that is to blame pays for it.
 * Others end for a reason that costs no retry, and the node drains itself so that they do not come straight back.
 */
export class Shortages {
  /** Why the node should take no work, or null. */
  problem: string | null = null;
  readonly #options: ShortagesOptions;
  #timer: NodeJS.Timeout | undefined;
  /** What each container that filled the disk is told. */
  readonly #blamed = new Map<number, string>();
  #lack: { readonly of: string; readonly atMs: number } | null = null;
  #diskIsShort = false;
  #fullAtMs = Number.NEGATIVE_INFINITY;
  #blamedAtMs = Number.NEGATIVE_INFINITY;
  #searchedAtMs = Number.NEGATIVE_INFINITY;
  #search: Promise<void> | null = null;

  constructor(options: ShortagesOptions) {
    this.#options = options;
  }

  get diskHasRoom(): boolean {
    return !this.#diskIsShort;
  }

  watch(): void {
    this.#timer = setInterval(() => this.#look(), pollMs);
    this.#look();
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #look(): void {
    const { folder, onProblem, onError } = this.#options;
    try {
      const shortfall = this.#measure();
      if (shortfall && performance.now() - this.#searchedAtMs > searchIntervalMs) void this.#blame(shortfall);
    } catch (error) {
      onError(error);
    }
    const lack = this.#diskIsShort ? "disk space" : this.#lack && isRecent(this.#lack.atMs) && this.#lack.of;
    const problem = lack ? `the node is out of ${lack}` : null;
    if (problem === this.problem) return;
    this.problem = problem;
    if (problem === null) keepReserve(folder.state).catch(onError);
    onProblem();
  }

  /** Resolves when there is room on the disk for a container to start. */
  async admit(abort: AbortSignal): Promise<void> {
    const deadlineMs = performance.now() + startTimeoutMs;
    while (this.#diskIsShort) {
      if (performance.now() > deadlineMs) throw Object.assign(new Error("the disk is full"), { code: "ENOSPC" });
      await sleep(pollMs, null, { signal: abort });
    }
  }

  /** How a container's end is to be reported. `cause` is the error that kept it from starting, if one did. */
  async judge({ container, run }: StartOrder, ending: Ending, cause?: unknown): Promise<Ending> {
    const failed = ending.reason === "FAILED";
    const shortfall = failed && !this.#blamed.has(container) ? this.#measure() : null;
    if (shortfall) await this.#blame(shortfall);
    const blame = this.#blamed.get(container);
    this.#blamed.delete(container);
    if (blame !== undefined && !(ending.reason === "COMPLETED" && ending.beforeStop)) {
      return { ...ending, reason: "FAILED", exitCode: ending.exitCode || 137, message: blame };
    }
    if (!failed) return ending;

    const lack = lackIn(cause);
    if (lack) {
      this.#lack = { of: lack, atMs: performance.now() };
      this.#look();
      return { ...ending, reason: "SHED", message: `it could not be started, because its node was out of ${lack}` };
    }
    // With nobody to blame, this job may have filled the disk outside its folders. It must not do that to every node.
    if (!isRecent(this.#fullAtMs) || (run > 1 && !isRecent(this.#blamedAtMs))) return ending;
    return { ...ending, reason: "NODE_LOST", message: "it failed while its node was out of disk space" };
  }

  /** Returns what the disk of the work folders is short of. */
  #measure(): Shortfall | null {
    const { work, logs, state } = this.#options.folder;
    const shortfalls = [work, logs, state].map(shortfallOf);
    const [shortfall = null] = shortfalls;
    this.#diskIsShort = shortfalls.some((each) => each !== null);
    if (shortfall && shortfall.free < shortfall.wanted / 8) this.#fullAtMs = performance.now();
    return shortfall;
  }

  #blame(shortfall: Shortfall): Promise<void> {
    this.#search ??= this.#endLargestHolder(shortfall)
      .catch(this.#options.onError)
      .finally(() => {
        this.#search = null;
        this.#searchedAtMs = performance.now();
      });
    return this.#search;
  }

  /** Only if that frees enough to end the shortage. If the largest has ended already, its room is about to be free. */
  async #endLargestHolder({ unit, wanted }: Shortfall): Promise<void> {
    const { folder, isHeld, kill } = this.#options;
    const largest = await largestHolder(folder.work, unit);
    if (!largest || largest.amount < wanted || !isHeld(largest.container) || !this.#measure()) return;
    const amount = unit === "bytes" ? `${Math.round(largest.amount / 2 ** 20)} MiB` : `${largest.amount} files`;
    this.#blamed.set(largest.container, `it filled its node's disk, with ${amount} in its folders`);
    this.#blamedAtMs = performance.now();
    kill(largest.container);
  }
}

function isRecent(atMs: number): boolean {
  return performance.now() - atMs < aftermathMs;
}

function lackIn(error: unknown): string | undefined {
  return error instanceof Error
    ? (lacks[(error as NodeJS.ErrnoException).code ?? ""] ?? lackIn(error.cause))
    : undefined;
}
