import { spawn } from "node:child_process";
import { signal } from "./processes.js";

export interface HealthCheck {
  /** For `sh -c`. Any status but 0 is a failure. */
  readonly command: string;
  readonly intervalMs?: number;
  readonly timeoutMs?: number;
}

export const healthCheckDefaults = { intervalMs: 30_000, timeoutMs: 60_000 } as const;

const outputLengthLimit = 500;

/** Runs the check now and again and again, and gives each result: null, or what is wrong. Returns how to stop. */
export function watchHealth(check: HealthCheck, onResult: (problem: string | null) => void): () => void {
  const { intervalMs = healthCheckDefaults.intervalMs, timeoutMs = healthCheckDefaults.timeoutMs } = check;
  let cancel: () => void;

  function run(): void {
    const child = spawn("sh", ["-c", check.command], { detached: true, stdio: ["ignore", "pipe", "pipe"] });
    let output = "";
    let over = false;
    const timeout = setTimeout(() => finish(`the health check did not end within ${timeoutMs} ms`), timeoutMs);
    const killGroup = (): unknown => child.pid !== undefined && signal(-child.pid, "SIGKILL");
    cancel = () => {
      over = true;
      clearTimeout(timeout);
      if (child.exitCode === null && child.signalCode === null) killGroup();
    };
    function finish(problem: string | null): void {
      if (over) return;
      cancel();
      const next = setTimeout(run, intervalMs);
      cancel = () => clearTimeout(next);
      onResult(problem);
    }
    for (const stream of [child.stdout, child.stderr]) {
      stream?.setEncoding("utf8").on("data", (text: string) => {
        output = (output + text).slice(0, outputLengthLimit);
      });
    }
    child.on("error", (error) => finish(`the health check could not be run: ${error.message}`));
    child.on("exit", killGroup);
    child.on("close", (status, signalName) => {
      const said = output.replace(/[\p{Cc}\s]+/gu, " ").trim();
      finish(status === 0 ? null : said || `the health check ended with ${status ?? signalName}`);
    });
  }

  run();
  return () => cancel();
}
