import { fork } from "node:child_process";
import { on } from "node:events";
import { constants, getPriority, setPriority } from "node:os";
import type { Logger } from "pino";
import { sleep, systemClock } from "../../lifecycle/clock.js";
import { errorText } from "../../lifecycle/error-text.js";
import { retry } from "../../lifecycle/retry.js";
import type { Service } from "../../lifecycle/service.js";
import type { Store } from "../store/store.js";
import { defaultIntervalBytes, type NextSnapshot, replayBytes } from "./snapshot-plan.js";
import type { SnapshotReport, SnapshotTask } from "./snapshot-process.js";

const defaultPollMs = 10_000;
/** After failures in a row the pause doubles, up to this many times its length. */
const longestBackOff = 64;

export interface SnapshotOptions {
  /** Stays the caller's, to close after `stop`. */
  readonly store: Store;
  /** Of the same store. */
  readonly storeUrl: string;
  readonly log: Logger;
  readonly intervalBytes?: number;
  readonly pollMs?: number;
}

/**
 * Watches the log grow, and when a snapshot is due has it made by a short-lived process. Unlike a thread, that can
 * be given a low priority, be killed at any moment, and run out of memory without taking the committer with it.
 * The log loses nothing by a failure, so one is logged and never ends the service. Several may run on one store.
 */
export function startSnapshots(options: SnapshotOptions): Service {
  const stopping = new AbortController();
  const done = watch(options, stopping.signal);
  return {
    done,
    ready: () => true,
    stop() {
      stopping.abort();
      return done;
    },
  };
}

async function watch(options: SnapshotOptions, signal: AbortSignal): Promise<void> {
  const { store, storeUrl, log, intervalBytes = defaultIntervalBytes, pollMs = defaultPollMs } = options;
  // Counting from the start makes any long log due at once, and so has its newest snapshot checked.
  let next: NextSnapshot = { revision: 0, dueInBytes: intervalBytes };
  const look = async (): Promise<void> => {
    next = await countOn(store, next);
    if (next.dueInBytes <= 0) next = await takeSnapshots({ storeUrl, intervalBytes }, store, log, signal);
  };
  const onRetry = (error: unknown): void => {
    if (!signal.aborted) log.warn({ cause: errorText(error) }, "could not take a snapshot; trying again later");
  };
  const backOff = { firstDelayMs: 2 * pollMs, longestDelayMs: longestBackOff * pollMs };
  while (!signal.aborted) {
    await sleep(systemClock, pollMs, signal);
    // Every failure is retried, so it rejects only once the signal has aborted.
    await retry(look, { backOff, onRetry, signal }).catch(() => {});
  }
}

async function countOn(store: Store, { revision, dueInBytes }: NextSnapshot): Promise<NextSnapshot> {
  for await (const batch of store.read(revision + 1)) {
    revision = batch.revision;
    dueInBytes -= replayBytes(batch);
    if (dueInBytes <= 0) break;
  }
  return { revision, dueInBytes };
}

/** The writing is done here: a process of low priority could keep the committer waiting for SQLite's lock. */
async function takeSnapshots(task: SnapshotTask, store: Store, log: Logger, stop: AbortSignal): Promise<NextSnapshot> {
  stop.throwIfAborted();
  const child = fork(new URL("./snapshot-process.js", import.meta.url), {
    execArgv: process.execArgv.filter((flag) => flag.startsWith("--max-old-space-size")),
    serialization: "advanced",
    stdio: ["ignore", "ignore", "inherit", "ipc"],
    signal: stop,
    killSignal: "SIGKILL",
  });
  const ended = new AbortController();
  child.on("error", (error) => ended.abort(error));
  child.on("exit", (code, signal) => ended.abort(new Error(`its process ended with ${signal ?? `status ${code}`}`)));
  try {
    if (child.pid !== undefined)
      setPriority(child.pid, Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL));
    for await (const [message] of on(child, "message", { signal: ended.signal })) {
      const report = message as SnapshotReport;
      if (report.type === "done") return report;
      if (report.type === "failed") throw new Error(report.cause);
      if (report.type === "delete") {
        await store.deleteSnapshot(report.revision);
        log.warn({ revision: report.revision }, "deleted a snapshot that is damaged, obsolete or of another log");
      } else if (report.type === "write") {
        await store.writeSnapshot(report.revision, [report.bytes]);
        log.info({ revision: report.revision, bytes: report.bytes.length }, "took a snapshot");
      }
      child.send(task);
    }
    throw new Error("its process fell silent");
  } catch (error) {
    throw ended.signal.reason ?? error;
  } finally {
    child.kill("SIGKILL");
  }
}
