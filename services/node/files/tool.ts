import { type ChildProcessByStdio, spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import { signal as sendSignal } from "../machine/processes.js";

const timeoutMs = 3_600_000;

export interface Tool {
  readonly stdin: Writable;
  readonly stdout: Readable;
  /** Resolves with the start of its standard error if it has failed, and with null if not. */
  readonly failure: Promise<string | null>;
  kill(): void;
  /** Whether a signal ended it, so that its output is cut short. */
  killed(): boolean;
}

/**
 * Runs a bash script on a container's files. `wrapper` gives it no more rights than the container has, so nothing in
 * those files can make it read or write what the container could not.
 */
export function runTool(
  wrapper: readonly string[],
  script: string,
  words: readonly string[],
  abort: AbortSignal,
): Tool {
  const [program = "", ...rest] = [...wrapper, "bash", "--norc", "-c", script, "heddle", ...words];
  const options = { cwd: "/", env: { PATH: process.env.PATH, LC_ALL: "C" }, detached: true };
  const child: ChildProcessByStdio<Writable, Readable, Readable> = spawn(program, rest, options);
  let running = true;
  const kill = (): void => void (running && child.pid && sendSignal(-child.pid, "SIGKILL"));
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    stderr = (stderr + text).slice(0, 500);
  });
  const timer = setTimeout(() => {
    stderr = "it took longer than an hour";
    kill();
  }, timeoutMs);
  abort.addEventListener("abort", kill);
  if (abort.aborted) kill();
  const failure = once(child, "close")
    .then(
      ([status, name]) => (status === 0 ? null : stderr.trim().replaceAll("\n", "; ") || `status ${status ?? name}`),
      (error: Error) => error.message,
    )
    .finally(() => {
      running = false;
      clearTimeout(timer);
      abort.removeEventListener("abort", kill);
    });
  return { stdin: child.stdin, stdout: child.stdout, failure, kill, killed: () => child.signalCode !== null };
}
