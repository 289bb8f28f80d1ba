import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { Command } from "commander";
import { Counter } from "prom-client";
import { InputError } from "../../core/errors.js";
import { parseDuration } from "../../formats/units.js";
import { sleep, systemClock } from "../../lifecycle/clock.js";
import { errorText } from "../../lifecycle/error-text.js";
import type { Telemetry } from "../../lifecycle/service.js";
import { flag } from "../flags/options.js";
import { parsed } from "../flags/values.js";

export interface RetentionFlags {
  readonly retention?: string;
  readonly archive?: string;
}

export interface Retention {
  readonly retentionMs: number;
  readonly archive: string;
}

const main = fileURLToPath(new URL("../main.js", import.meta.url));
const leastRetentionMs = 10_000;
const longestIntervalMs = 24 * 3_600_000;
/** How soon a new leader prunes, and the longest that it waits after a failure. */
const [lookMs, retryMs] = [1_000, 3_600_000];

export function withRetentionFlags(command: Command): Command {
  return command
    .addOption(flag("--retention <duration>", "move history to --archive once it is this old (default: never)"))
    .addOption(flag("--archive <place>", "a folder or s3://BUCKET/PREFIX, the same for every committer"));
}

export function retentionOf({ retention, archive }: RetentionFlags): Retention | null {
  const retentionMs = parsed("--retention", retention || undefined, parseDuration);
  if (retentionMs === undefined) return null;
  if (retentionMs < leastRetentionMs) throw new InputError("--retention: it must be at least 10s");
  if (!archive?.trim()) throw new InputError("--retention needs --archive: a folder or s3://BUCKET/PREFIX");
  return { retentionMs, archive: archive.trim() };
}

interface RetentionOptions extends Telemetry {
  readonly storeUrl: string;
  leading(): boolean;
}

/**
 * Runs `heddle prune` while this committer leads. In a process of its own, that neither holds the committer up nor can
 * take it down. Gives the function that stops it.
 */
export function startRetention(retention: Retention | null, options: RetentionOptions): () => Promise<void> {
  const failures = new Counter({
    name: "heddle_prune_failures_total",
    help: "Runs of the retention setting that failed.",
    registers: [options.metrics],
  });
  const stopping = new AbortController();
  const done = retention && keepPruning(retention, options, failures, stopping.signal);
  return async () => {
    stopping.abort();
    await done;
  };
}

async function keepPruning(
  { retentionMs, archive }: Retention,
  options: RetentionOptions,
  failures: Counter,
  signal: AbortSignal,
): Promise<void> {
  const { storeUrl, log, leading } = options;
  const intervalMs = Math.min(retentionMs / 10, longestIntervalMs);
  // In a variable, because a command line would show the store's password.
  const env = { ...process.env, HEDDLE_STORE: storeUrl, HEDDLE_ARCHIVE: archive };
  const pruneOnce = async (): Promise<number> => {
    const before = new Date(Math.max(0, Date.now() - retentionMs)).toISOString();
    try {
      await promisify(execFile)(process.execPath, [main, "prune", "--before", before, "--yes"], { env, signal });
      log.info({ before, archive }, "pruned the log");
      return intervalMs;
    } catch (error) {
      if (signal.aborted) return 0;
      failures.inc();
      const cause = (error as { stderr?: string }).stderr?.trim() || errorText(error);
      log.warn({ cause }, "could not prune the log; trying again later");
      return Math.min(intervalMs, retryMs);
    }
  };
  while (!signal.aborted) await sleep(systemClock, leading() ? await pruneOnce() : lookMs, signal);
}
