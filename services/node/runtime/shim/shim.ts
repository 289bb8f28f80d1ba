// The agent's side of shim.sh, which explains what a shim is.

import { type ChildProcessByStdio, execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { closeSync, existsSync, openSync, readFileSync, readSync, rmSync } from "node:fs";
import { constants, setPriority } from "node:os";
import { join } from "node:path";
import type { Readable, Writable } from "node:stream";
import { promisify } from "node:util";
import { InputError } from "../../../core/errors.js";
import { identify, type ProcessIdentity, signal } from "../../machine/processes.js";
import type { Account } from "../setup/accounts.js";
import { encodeInvocation, type Invocation, type ShimFiles } from "./invocation.js";

/** It stands in the arguments of every shim, so its comments are left out for the sake of `ps`. */
const program = readFileSync(new URL("./shim.sh", import.meta.url), "utf8").replace(/^\s*#.*\n/gm, "");
const bashArguments = ["--norc", "--noprofile", "-c", program, "heddle-shim"];

// These two are as shim.sh writes them.
const pipeSuffixes = ["stdout", "stderr", "copied"];
const failurePrefix = "heddle: ";

export async function requireBash(): Promise<void> {
  const check = ["--norc", "-c", "type head mkfifo stdbuf"];
  await promisify(execFile)("bash", check, { env: { PATH: process.env.PATH } }).catch(() => {
    throw new InputError("a node needs bash, head, mkfifo and stdbuf on its PATH");
  });
}

/** A shim that this agent started. It serves one account only, since a container could keep its FIFOs open. */
export class Shim {
  readonly identity: ProcessIdentity;
  readonly #account: Account;
  readonly #pipes: string;
  readonly #child: ChildProcessByStdio<Writable, Readable, null>;
  #listener: ShimListener | null = null;
  #exited = false;

  constructor(pipesFolder: string, account: Account) {
    this.#account = account;
    this.#pipes = join(pipesFolder, randomUUID());
    const owner = account.switchCommand.length > 0 ? [`${account.uid}`] : [];
    // A session of its own keeps the terminal's signals from it. Of the agent's environment it gets only PATH.
    this.#child = spawn("bash", [...bashArguments, "serve", this.#pipes, ...owner], {
      detached: true,
      cwd: "/",
      env: { PATH: process.env.PATH },
      stdio: ["pipe", "pipe", "ignore"],
    });
    const onExit = (): void => {
      this.#exited = true;
      this.#listener?.onExit();
    };
    this.#child.on("error", onExit).on("exit", onExit).unref();
    const identity = this.#child.pid === undefined ? null : identify(this.#child.pid);
    // Node.js gives the cause only later. It makes no pipes if it lacked descriptors, and bash was there at the start.
    if (!identity)
      throw Object.assign(new Error("the node cannot run bash"), { code: this.#child.stdin ? "EAGAIN" : "EMFILE" });
    this.identity = identity;
    resetPriority(identity.pid);
    // A broken pipe means that the shim has died, which `onExit` reports.
    this.#child.stdin.on("error", () => {});
    let unfinished = "";
    this.#child.stdout
      .on("data", (bytes: Buffer) => {
        const lines = (unfinished + bytes.toString("latin1")).split("\n");
        unfinished = lines.pop() ?? "";
        for (const line of lines) this.#listener?.onStatus(line);
      })
      .on("error", () => {});
  }

  serves({ uid, name }: Account): boolean {
    return uid === this.#account.uid && name === this.#account.name;
  }

  get exited(): boolean {
    return this.#exited;
  }

  listen(listener: ShimListener | null): void {
    this.#listener = listener;
  }

  /** Starts a container. The shim must have reported `drained` for the one before. */
  run(invocation: Invocation, files: ShimFiles): void {
    this.#child.stdin.write(encodeInvocation(invocation, files));
  }

  /** The shim goes on until its container has ended, and then exits. */
  detach(): void {
    this.#listener = null;
    this.#child.stdin.end();
    this.#child.stdout.destroy();
  }

  kill(): void {
    this.detach();
    if (!this.#exited) signal(-this.identity.pid, "SIGKILL");
    for (const suffix of pipeSuffixes) rmSync(`${this.#pipes}.${suffix}`, { force: true });
  }
}

/** The rest of what a container must not inherit from the agent is reset by `reset_attributes` in shim.sh. */
function resetPriority(pid: number): void {
  try {
    setPriority(pid, 0);
  } catch {
    // Only root may raise a priority.
  }
}

export interface ShimListener {
  /** A status line, as run-file.ts describes them. */
  onStatus(line: string): void;
  onExit(): void;
}

/** A command whose streams lead to the agent, and not to a log. The streams are sockets. */
export interface AttachedProcess {
  /** It leads a process group, and may be a wrapper. */
  readonly pid: number;
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** As a shell gives it: 128 plus the signal's number, if a signal ended the command. */
  readonly exitCode: Promise<number>;
  /** Signals the command's process group. It does nothing once the command has exited. */
  signal(name: NodeJS.Signals): void;
}

/**
 * Runs an invocation as the agent's own child, with no shim to outlive the agent. The process has `earlyVariables` from
 * its first moment, and the invocation's only inside the wrapper.
 */
export async function launchAttached(
  invocation: Invocation,
  earlyVariables: Record<string, string>,
): Promise<AttachedProcess> {
  const message = encodeInvocation(invocation);
  const child = spawn("bash", [...bashArguments, "launch"], {
    detached: true,
    cwd: "/",
    env: { PATH: process.env.PATH, ...earlyVariables },
    stdio: ["pipe", "pipe", "pipe", "pipe"],
  });
  await once(child, "spawn");
  resetPriority(Number(child.pid));
  // A command need not read its input, and its exit code tells if it died before it read the invocation.
  child.stdin.on("error", () => {});
  (child.stdio[3] as Writable).on("error", () => {}).end(message);
  return {
    pid: Number(child.pid),
    stdin: child.stdin,
    stdout: child.stdout,
    stderr: child.stderr,
    exitCode: new Promise((resolve) => {
      child.on("exit", (code, name) => resolve(name ? 128 + constants.signals[name] : Number(code)));
    }),
    signal(name) {
      if (child.pid !== undefined && child.exitCode === null && child.signalCode === null) signal(-child.pid, name);
    },
  };
}

/**
 * Why the shim could not start a container's command, or "" if its standard error does not say. Only a first line
 * with the shim's prefix counts, so that the container's own output stays out of the log of events.
 */
export function readLaunchFailure({ log }: ShimFiles): string {
  const file = `${log}.stderr`;
  if (!existsSync(file)) return "";
  const descriptor = openSync(file, "r");
  const bytes = Buffer.alloc(1024);
  const text = bytes.toString("utf8", 0, readSync(descriptor, bytes));
  closeSync(descriptor);
  return text.startsWith(failurePrefix) ? (text.slice(failurePrefix.length).split("\n")[0] ?? "") : "";
}
