import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { HttpError } from "../http-error.js";
import type { ParseOutcome, ParseTask } from "./worker.js";

/** By way of the package's root, so that it is the same file from the source and from the build. */
const entryPoint = new URL("../../../dist/http/bodies/worker.js", import.meta.url);

const resourceLimits = { maxOldGenerationSizeMb: 160, maxYoungGenerationSizeMb: 48 };
const idleMs = 60_000;

/**
 * The size limits keep a parse far below this, so it only stops what they did not foresee. It is CPU time, of the
 * whole process, so that a correct file is not refused because the machine is busy.
 */
const mostCpuMs = 5_000;

/** A worker with a bounded heap that parses one body at a time. It starts when needed, and ends when idle. */
export class ParserThread {
  #worker: Worker | null = null;
  #idleTimer: NodeJS.Timeout | undefined;

  async parse(task: ParseTask): Promise<unknown> {
    clearTimeout(this.#idleTimer);
    this.#worker ??= new Worker(entryPoint, { resourceLimits, execArgv: [], env: {} });
    const overtime = new AbortController();
    const start = process.cpuUsage();
    const watchdog = setInterval(() => {
      const { user, system } = process.cpuUsage(start);
      if (user + system > mostCpuMs * 1000) overtime.abort();
    }, 100);
    let outcome: ParseOutcome;
    try {
      this.#worker.postMessage(task);
      [outcome] = await once(this.#worker, "message", { signal: overtime.signal });
    } catch (error) {
      await this.stop();
      const outOfMemory = (error as NodeJS.ErrnoException).code === "ERR_WORKER_OUT_OF_MEMORY";
      if (!outOfMemory && !overtime.signal.aborted) throw error;
      throw new HttpError("TOO_LARGE", `the body takes too much ${outOfMemory ? "memory" : "time"} to read`);
    } finally {
      clearInterval(watchdog);
    }
    this.#idleTimer = setTimeout(() => this.stop(), idleMs);
    if ("value" in outcome) return outcome.value;
    throw new HttpError(outcome.reason, outcome.message);
  }

  /** Not while `parse` runs. */
  async stop(): Promise<void> {
    clearTimeout(this.#idleTimer);
    const worker = this.#worker;
    this.#worker = null;
    await worker?.on("error", () => {}).terminate();
  }
}
