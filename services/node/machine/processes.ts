import { existsSync, readFileSync } from "node:fs";

/** Tells a process from any later one with the same pid. */
export interface ProcessIdentity {
  readonly pid: number;
  /** The machine's boot id, and the process's start time within that boot. */
  readonly birth: string;
}

export interface ProcessStatus {
  readonly parent: number;
  readonly group: number;
  readonly session: number;
  readonly startTicks: string;
}

export const hasProcFolder: boolean = existsSync("/proc/self/stat");

/** Changes when the machine restarts. Empty where the system does not tell. */
export const bootId: string = readIfThere("/proc/sys/kernel/random/boot_id").trim();

/** A file's text, or "" if it is gone or closed to this account. Files of processes and cgroups vanish at any time. */
export function readIfThere(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ESRCH" || code === "EACCES" || code === "ENODEV") return "";
    throw error;
  }
}

/** Null for a process that is gone or only waits to be reaped. */
export function processStatus(pid: number): ProcessStatus | null {
  const text = readIfThere(`/proc/${pid}/stat`);
  // The fields follow the program's name, which may hold anything.
  const fields = text.slice(text.lastIndexOf(")") + 2).split(" ");
  if (text === "" || fields[0] === "Z") return null;
  const [parent = 0, group = 0, session = 0] = fields.slice(1, 4).map(Number);
  return { parent, group, session, startTicks: fields[19] ?? "" };
}

/** The real uid of a process, or null if it is gone. */
export function uidOf(pid: number): number | null {
  const uid = /^Uid:\s+(\d+)/m.exec(readIfThere(`/proc/${pid}/status`))?.[1];
  return uid === undefined ? null : Number(uid);
}

export function identify(pid: number): ProcessIdentity | null {
  if (!hasProcFolder) return signal(pid, 0) ? { pid, birth: "" } : null;
  const status = processStatus(pid);
  return status && { pid, birth: `${bootId} ${status.startTicks}` };
}

export function isAlive({ pid, birth }: ProcessIdentity): boolean {
  return identify(pid)?.birth === birth;
}

/** Signals a process, or with a negative number a group. False if there is none that this account may signal. */
export function signal(pid: number, name: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, name);
  } catch {
    return false;
  }
}
