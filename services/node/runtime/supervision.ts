import { closeSync, existsSync, openSync, readSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Ending } from "../agent-steps.js";
import type { Confinement } from "./confinement.js";
import { complaintPrefix } from "./keeper-script.js";
import { hasProcFolder, isAlive, type ProcessIdentity, processStatus, signal } from "./processes.js";
import { readRunFile } from "./run-file.js";

/** Only a process that escaped its container can keep the output open this long after the others are gone. */
const drainTimeoutMs = 5_000;

export interface Supervised {
  readonly runFile: string;
  readonly log: string;
  readonly keeper: ProcessIdentity;
  /** An earlier agent may have told it to stop. */
  readonly adopted: boolean;
  readonly confinement: Confinement;
  readonly memoryMiB: number;
  onStarted(): void;
  /** Nothing of the container is left. `drained` tells whether its keeper finished the job, and so can take another. */
  onEnded(ending: Ending, drained: boolean): void;
  onError(error: unknown): void;
}

/** Sees one container from its keeper's first word to the end of its last process. */
export class Supervision {
  readonly confinement: Confinement;
  private readonly subject: Supervised;
  private pid: number | null = null;
  private exitCode: number | null = null;
  private drained = false;
  private keeperGone = false;
  private outOfMemory = false;
  private beforeStop = false;
  /** When SIGKILL is due, once a stop has been ordered. */
  private killAtMs: number | null = null;
  private killTimer: NodeJS.Timeout | undefined;
  private phase: "running" | "clearing" | "draining" | "over" = "running";
  private drainTimer: NodeJS.Timeout | undefined;

  constructor(subject: Supervised) {
    this.subject = subject;
    this.confinement = subject.confinement;
  }

  /** Takes a line from the keeper, for the first time or again. */
  hear(line: string): void {
    const [word, number] = line.split(" ");
    if (word === "started" && this.pid === null) {
      this.pid = Number(number);
      this.subject.onStarted();
      if (this.killAtMs !== null) this.signalAll(performance.now() < this.killAtMs ? "SIGTERM" : "SIGKILL");
    } else if (word === "exited") {
      this.exitCode = Number(number);
      this.clear();
    } else if (word === "drained") {
      this.drained = true;
      if (this.phase === "draining") this.end();
    }
  }

  /** Learns from the run file what the keeper could not say to this agent. */
  catchUp(): void {
    // In this order, so that a keeper found dead has written all that it will.
    const alive = isAlive(this.subject.keeper);
    for (const line of readRunFile(this.subject.runFile)?.said ?? []) this.hear(line);
    if (alive) return;
    this.keeperGone = true;
    if (this.phase === "draining") this.end();
    else this.clear();
  }

  checkMemory(): void {
    if (this.phase !== "running" || !this.confinement.passedMemory()) return;
    this.outOfMemory = true;
    this.signalAll("SIGKILL");
  }

  stop(graceMs: number): void {
    const first = this.killAtMs === null;
    this.killAtMs = Math.min(this.killAtMs ?? Number.POSITIVE_INFINITY, performance.now() + graceMs);
    if (first) {
      const said = this.subject.adopted ? [] : (readRunFile(this.subject.runFile)?.said ?? []);
      this.beforeStop = said.some((line) => line.startsWith("exited"));
      this.signalAll("SIGTERM");
    }
    clearTimeout(this.killTimer);
    // A longer delay would overflow the timer, which would then fire at once.
    const delayMs = Math.min(Math.max(0, this.killAtMs - performance.now()), 2 ** 31 - 1);
    this.killTimer = setTimeout(() => this.signalAll("SIGKILL"), delayMs);
  }

  /** Leaves the container to a later agent. */
  abandon(): void {
    this.phase = "over";
    clearTimeout(this.killTimer);
    clearTimeout(this.drainTimer);
  }

  private members(): number[] {
    if (hasProcFolder) return this.confinement.members();
    return this.pid !== null && signal(-this.pid, 0) ? [-this.pid] : [];
  }

  private signalAll(name: NodeJS.Signals): void {
    if (this.pid === null || this.phase === "over") return;
    // The group's number is surely the container's only while its keeper waits for it.
    const group = this.phase === "running" && isAlive(this.subject.keeper) ? this.pid : null;
    const others = this.members().filter((pid) => group === null || (pid > 0 && processStatus(pid)?.group !== group));
    for (const pid of group === null ? others : [-group, ...others]) signal(pid, name);
  }

  private clear(): void {
    if (this.phase !== "running") return;
    this.phase = "clearing";
    this.endLeftovers().catch(this.subject.onError);
  }

  /** Children end with the main process, except that during a stop they too have the rest of the grace. */
  private async endLeftovers(): Promise<void> {
    for (let pauseMs = 1; this.phase === "clearing"; pauseMs = Math.min(pauseMs * 2, 100)) {
      const members = this.members();
      if (members.length === 0) break;
      if (performance.now() >= (this.killAtMs ?? 0)) for (const pid of members) signal(pid, "SIGKILL");
      await sleep(pauseMs);
    }
    if (this.phase !== "clearing") return;
    this.phase = "draining";
    if (this.drained || this.keeperGone) this.end();
    else this.drainTimer = setTimeout(() => this.end(), drainTimeoutMs);
  }

  private end(): void {
    this.abandon();
    this.subject.onEnded({ ...this.ending(), beforeStop: this.beforeStop }, this.drained);
  }

  private ending(): Ending {
    const { exitCode } = this;
    if (this.outOfMemory || this.confinement.passedMemory()) {
      const message = `it used more than its ${this.subject.memoryMiB} MiB of memory`;
      return { reason: "OUT_OF_MEMORY", exitCode: exitCode || 137, message };
    }
    if (exitCode === null) return { reason: "NODE_LOST", exitCode, message: "its process vanished from the node" };
    if (exitCode === 0) return { reason: "COMPLETED", exitCode, message: "" };
    const neverRan = exitCode === 126 || exitCode === 127;
    return { reason: "FAILED", exitCode, message: neverRan ? complaint(`${this.subject.log}.stderr`) : "" };
  }
}

/** Why the keeper could not start the command. The container's own output never goes into the log of events. */
function complaint(file: string): string {
  if (!existsSync(file)) return "";
  const descriptor = openSync(file, "r");
  const bytes = Buffer.alloc(1024);
  const text = bytes.toString("utf8", 0, readSync(descriptor, bytes));
  closeSync(descriptor);
  return text.startsWith(complaintPrefix) ? (text.slice(complaintPrefix.length).split("\n")[0] ?? "") : "";
}
