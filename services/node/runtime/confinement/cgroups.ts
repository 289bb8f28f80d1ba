import { existsSync, mkdirSync, readdirSync, rmdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Execution, Resources } from "../../../core/messages.generated.js";
import { type OwnCgroup, ownCgroup } from "../../machine/own-cgroup.js";
import { readIfThere } from "../../machine/processes.js";
import type { Confinement } from "./confinement.js";

/** The folders of a cgroup. They are stored in run files. In version 2 the two folders are one. `cpu` is null without that controller. */
export interface CgroupPath {
  readonly version: 1 | 2;
  readonly memory: string;
  readonly cpu: string | null;
}

/** In version 2 a cgroup with controlled children holds no process itself, so the agent moves to this child. */
const agentLeaf = "agent";
const cpuPeriodMicros = 100_000;

/** Makes the parent of a node's containers, inside the agent's own cgroup. Throws with the reason if it may not. */
export function openCgroups(name: string, self?: string): CgroupPath {
  const memory = ownCgroup("memory", self);
  if (!memory) throw new Error("this system has no memory cgroup");
  if (memory.version === 2) return openVersion2(memory, name);
  mkdirSync(join(memory.folder, name), { recursive: true });
  const cpu = ownCgroup("cpu", self);
  const cpuFolder = cpu?.version === 1 ? join(cpu.folder, name) : null;
  const usable = cpuFolder !== null && succeeds(() => mkdirSync(cpuFolder, { recursive: true }));
  return { version: 1, memory: join(memory.folder, name), cpu: usable ? cpuFolder : null };
}

function openVersion2(own: OwnCgroup, name: string): CgroupPath {
  const top = basename(own.folder) === agentLeaf ? dirname(own.folder) : own.folder;
  const offered = readIfThere(join(top, "cgroup.controllers")).split(/\s+/);
  if (!offered.includes("memory")) throw new Error(`the memory controller is not delegated to ${top}`);
  // Only the root, which has no cgroup.type, may hold both processes and controlled children.
  if (top === own.folder && existsSync(join(top, "cgroup.type"))) {
    if (membersOf(top).some((pid) => pid !== process.pid)) throw new Error(`other processes share the cgroup ${top}`);
    mkdirSync(join(top, agentLeaf), { recursive: true });
    writeFileSync(join(top, agentLeaf, "cgroup.procs"), `${process.pid}`);
  }
  const controllers = offered.includes("cpu") ? "+memory +cpu" : "+memory";
  const folder = join(top, name);
  writeFileSync(join(top, "cgroup.subtree_control"), controllers);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "cgroup.subtree_control"), controllers);
  return { version: 2, memory: folder, cpu: offered.includes("cpu") ? folder : null };
}

export function childCgroup({ version, memory, cpu }: CgroupPath, name: string): CgroupPath {
  return { version, memory: join(memory, name), cpu: cpu && join(cpu, name) };
}

/** Removes the children of a cgroup, except those to keep and those that still hold a process. */
export function pruneCgroups(path: CgroupPath, keep: (name: string) => boolean): void {
  for (const folder of foldersOf(path)) {
    for (const entry of existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : []) {
      if (entry.isDirectory() && !keep(entry.name)) succeeds(() => rmdirSync(join(folder, entry.name)));
    }
  }
}

export function removeCgroup(path: CgroupPath): void {
  for (const folder of foldersOf(path)) succeeds(() => rmdirSync(folder));
}

/** One container's cgroup. */
export class Cgroup implements Confinement {
  readonly kernelLimitsMemory = true;
  readonly cgroupFiles: readonly string[];
  readonly #path: CgroupPath;
  readonly #size: Resources;

  constructor(path: CgroupPath, size: Resources) {
    this.#path = path;
    this.#size = size;
    // Moving one's only thread through `tasks` spares the kernel a machine-wide lock.
    this.cgroupFiles = foldersOf(path).map((folder) => join(folder, path.version === 1 ? "tasks" : "cgroup.procs"));
  }

  /** If it throws, no cgroup is left. */
  create(): void {
    try {
      for (const folder of foldersOf(this.#path)) mkdirSync(folder, { recursive: true });
      this.#setLimits();
    } catch (error) {
      this.remove();
      throw error;
    }
  }

  #setLimits(): void {
    const { version, memory, cpu } = this.#path;
    const bytes = this.#size.memoryMiB * 2 ** 20;
    const quotaMicros = Math.max(1_000, (this.#size.cpuMilli * cpuPeriodMicros) / 1000);
    if (bytes > 0) {
      writeFileSync(join(memory, version === 1 ? "memory.limit_in_bytes" : "memory.max"), `${bytes}`);
      trySet(memory, version === 1 ? "memory.memsw.limit_in_bytes" : "memory.swap.max", version === 1 ? bytes : 0);
      if (version === 2) trySet(memory, "memory.oom.group", 1);
    }
    if (cpu && this.#size.cpuMilli > 0) {
      if (version === 1) trySet(cpu, "cpu.cfs_quota_us", quotaMicros);
      else trySet(cpu, "cpu.max", `${quotaMicros} ${cpuPeriodMicros}`);
    }
  }

  setExecution(execution: Execution): void {
    const { version, cpu } = this.#path;
    if (!cpu) return;
    const cores = execution === "GUARANTEED" ? this.#size.cpuMilli / 1000 : 0;
    if (version === 1) trySet(cpu, "cpu.shares", Math.min(262_144, Math.max(2, Math.round(cores * 1024))));
    else trySet(cpu, "cpu.weight", Math.min(10_000, Math.max(1, Math.round(cores * 100))));
  }

  members(): number[] {
    return membersOf(this.#path.memory);
  }

  exceededMemory(): boolean {
    const file = this.#path.version === 1 ? "memory.oom_control" : "memory.events";
    return /^oom_kill [1-9]/m.test(readIfThere(join(this.#path.memory, file)));
  }

  remove(): void {
    removeCgroup(this.#path);
  }
}

function foldersOf({ memory, cpu }: CgroupPath): string[] {
  return cpu === null || cpu === memory ? [memory] : [memory, cpu];
}

function membersOf(folder: string): number[] {
  const pids = readIfThere(join(folder, "cgroup.procs")).split("\n").map(Number);
  return pids.filter((pid) => pid > 0);
}

/** For settings that a kernel may lack, such as swap, or refuse because a cgroup above is stricter already. */
function trySet(folder: string, file: string, value: string | number): void {
  succeeds(() => writeFileSync(join(folder, file), `${value}`));
}

function succeeds(action: () => unknown): boolean {
  try {
    action();
    return true;
  } catch {
    return false;
  }
}
