import { type ChildProcessByStdio, execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import { promisify } from "node:util";
import { InputError } from "../../core/errors.js";
import { keeperScript, pipeNames } from "./keeper-script.js";
import { identify, type ProcessIdentity, signal } from "./processes.js";

const idleKeeperLimit = 64;

export async function requireBash(): Promise<void> {
  const check = ["--norc", "-c", "type cat mkfifo"];
  await promisify(execFile)("bash", check, { env: { PATH: process.env.PATH } }).catch(() => {
    throw new InputError("a node needs bash, cat and mkfifo on its PATH");
  });
}

/** The agent's end of one keeper. */
export class Keeper {
  /** Null if the shell could not be started. */
  readonly identity: ProcessIdentity | null;
  readonly pipes: string;
  gone = false;
  /** Hears each line that the keeper says, and null when it is gone. */
  listener: ((line: string | null) => void) | null = null;
  private readonly child: ChildProcessByStdio<Writable, Readable, null>;

  constructor(folder: string) {
    this.pipes = join(folder, randomUUID());
    // A session of its own keeps the terminal's signals from it. It gets nothing of the agent's environment.
    this.child = spawn("bash", ["--norc", "--noprofile", "-c", keeperScript, "heddle-keeper", this.pipes], {
      detached: true,
      cwd: "/",
      env: { PATH: process.env.PATH },
      stdio: ["pipe", "pipe", "ignore"],
    });
    const onGone = (): void => {
      this.gone = true;
      this.listener?.(null);
    };
    this.child.on("error", onGone).on("exit", onGone).unref();
    this.identity = this.child.pid === undefined ? null : identify(this.child.pid);
    if (!this.identity) return;
    this.child.stdin.on("error", () => {});
    createInterface({ input: this.child.stdout })
      .on("line", (line) => this.listener?.(line))
      .on("error", () => {});
  }

  run(script: string): void {
    this.child.stdin.write(`${Buffer.byteLength(script)}\n${script}`);
  }

  /** It sees its container to the end, and then exits. */
  detach(): void {
    this.listener = null;
    this.child.stdin?.end();
    this.child.stdout?.destroy();
  }

  kill(): void {
    this.detach();
    if (this.identity && !this.gone) signal(-this.identity.pid, "SIGKILL");
    for (const name of pipeNames) rmSync(`${this.pipes}.${name}`, { force: true });
  }
}

/** Idle keepers. Each serves one account only, since a container could keep hold of the pipes. */
export class Keepers {
  private readonly idle: { readonly uid: number; readonly keeper: Keeper }[] = [];
  private readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  take(uid: number): Keeper {
    const index = this.idle.findLastIndex((entry) => entry.uid === uid && !entry.keeper.gone);
    const [entry] = index < 0 ? [] : this.idle.splice(index, 1);
    return entry?.keeper ?? new Keeper(this.folder);
  }

  giveBack(uid: number, keeper: Keeper): void {
    keeper.listener = null;
    this.idle.push({ uid, keeper });
    if (this.idle.length > idleKeeperLimit) this.idle.shift()?.keeper.kill();
  }

  close(): void {
    for (const { keeper } of this.idle.splice(0)) keeper.kill();
  }
}
