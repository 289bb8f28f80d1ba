import { existsSync, mkdirSync, readdirSync, renameSync, rmdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Execution, Resources } from "../../../core/messages.generated.js";
import type { Measured } from "../../agent/inputs-and-effects.js";
import { type Controller, type OwnCgroup, ownCgroup } from "../../machine/own-cgroup.js";
import { readIfThere } from "../../machine/processes.js";
import { type Confinement, processLimit } from "./confinement.js";
import { CgroupMeter } from "./meters.js";

/** A cgroup's folder for each controller, or null without that one. In version 2 they are one. Run files store this. */
export interface CgroupPath {
  readonly version: 1 | 2;
  readonly memory: string;
  readonly cpu: string | null;
  /** Run files of release 0.1.0 lack these. */
  readonly freezer?: string | null;
  readonly pids?: string | null;
  readonly cpuacct?: string | null;
}

/** In version 2 a cgroup with controlled children holds no process itself, so its process moves to this child. */
const agentLeaf = "agent";
const cpuPeriodMicros = 100_000;
/** The most that pids.max takes. */
const mostPids = 2 ** 22;
const removalRetriesMs = [20, 200, 2_000];
/** What a container may leave charged to a cgroup that is used again, in bytes and as a part of its limit. */
const mostLeftOver = { bytes: 2 ** 20, part: 1 / 64 };

export interface CgroupPlace {
  /** A delegated cgroup, by its path in the hierarchy. By default the agent's own. */
  readonly parent?: string;
  /** The agent's folder in /proc. */
  readonly self?: string;
}

/** Makes the cgroup that holds a node's containers. Throws with the reason if it may not. */
export function openCgroups(name: string, { parent, self }: CgroupPlace = {}): CgroupPath {
  const folderOf = ({ folder, mount }: OwnCgroup): string => (parent === undefined ? folder : join(mount, parent));
  const memory = ownCgroup("memory", self);
  if (!memory) throw new Error("this system has no memory cgroup");
  if (!existsSync(folderOf(memory))) throw new Error(`there is no cgroup ${folderOf(memory)}`);
  if (memory.version === 2) return openVersion2(folderOf(memory), name, parent !== undefined);
  mkdirSync(join(folderOf(memory), name), { recursive: true });
  const open = (controller: Controller): string | null => {
    const own = ownCgroup(controller, self);
    const folder = own?.version === 1 ? join(folderOf(own), name) : null;
    return folder !== null && succeeds(() => mkdirSync(folder, { recursive: true })) ? folder : null;
  };
  const others = { cpu: open("cpu"), freezer: open("freezer"), pids: open("pids"), cpuacct: open("cpuacct") };
  return { version: 1, memory: join(folderOf(memory), name), ...others };
}

/** A cgroup that was `named` has a process of its own, since systemd removes one that is empty. */
function openVersion2(given: string, name: string, named: boolean): CgroupPath {
  const top = basename(given) === agentLeaf ? dirname(given) : given;
  const offered = readIfThere(join(top, "cgroup.controllers")).split(/\s+/);
  if (!offered.includes("memory")) throw new Error(`the memory controller is not delegated to ${top}`);
  // Only the root, which has no cgroup.type, may hold both processes and controlled children.
  const members = existsSync(join(top, "cgroup.type")) ? membersOf(top) : [];
  if (!named && members.some((pid) => pid !== process.pid)) throw new Error(`other processes share the cgroup ${top}`);
  for (const pid of members) {
    mkdirSync(join(top, agentLeaf), { recursive: true });
    writeFileSync(join(top, agentLeaf, "cgroup.procs"), `${pid}`);
  }
  const controllers = ["memory", "cpu", "pids"].flatMap((one) => (offered.includes(one) ? `+${one}` : [])).join(" ");
  const folder = join(top, name);
  writeFileSync(join(top, "cgroup.subtree_control"), controllers);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "cgroup.subtree_control"), controllers);
  const ifOffered = (controller: Controller): string | null => (offered.includes(controller) ? folder : null);
  return { version: 2, memory: folder, cpu: ifOffered("cpu"), freezer: folder, pids: ifOffered("pids") };
}

export function childCgroup({ version, memory, cpu, freezer, pids, cpuacct }: CgroupPath, name: string): CgroupPath {
  const child = (folder?: string | null): string | null => (folder ? `${folder}/${name}` : null);
  const others = { cpu: child(cpu), freezer: child(freezer), pids: child(pids), cpuacct: child(cpuacct) };
  return { version, memory: `${memory}/${name}`, ...others };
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
  readonly path: CgroupPath;
  readonly #size: Resources;
  readonly #meter: CgroupMeter;
  readonly #offer: (cgroup: Cgroup) => boolean;
  #weight: number | null = null;
  #wasFrozen = false;

  /** `offer` may keep it for another container, in place of its removal. */
  constructor(path: CgroupPath, size: Resources, offer: (cgroup: Cgroup) => boolean = () => false) {
    this.path = path;
    this.#size = size;
    this.#offer = offer;
    this.#meter = new CgroupMeter(path);
    // Moving one's only thread through `tasks` spares the kernel a machine-wide lock.
    this.cgroupFiles = foldersOf(path).map((folder) => `${folder}/${path.version === 1 ? "tasks" : "cgroup.procs"}`);
  }

  /** If it throws, no cgroup is left. */
  create(): void {
    try {
      for (const folder of foldersOf(this.path)) mkdirSync(folder, { recursive: true });
      this.#setLimits();
    } catch (error) {
      this.destroy();
      throw error;
    }
  }

  /**
   * Whether another container would find it as good as new. Only version 1 lets counters be reset, and only there does a
   * new cgroup take five folders.
   */
  isSpare(): boolean {
    if (this.path.version === 2 || this.#wasFrozen) return false;
    const mostBytes = Math.min(mostLeftOver.bytes, this.#size.memoryMiB * 2 ** 20 * mostLeftOver.part);
    const leftBytes = Number.parseInt(this.#read("memory.usage_in_bytes"), 10);
    return leftBytes <= mostBytes && !this.#hadOomKill() && this.members().length === 0;
  }

  /** Takes the place of `create`, with the folders of a spare one of the same size. If it fails, neither is left. */
  takeOver(spare: Cgroup): boolean {
    const { memory, cpu, cpuacct } = this.path;
    const folders = foldersOf(this.path);
    const taken = succeeds(() => {
      for (const [index, folder] of foldersOf(spare.path).entries()) renameSync(folder, `${folders[index]}`);
      writeFileSync(`${memory}/memory.max_usage_in_bytes`, "0");
      trySet(memory, "memory.memsw.max_usage_in_bytes", 0);
      if (cpuacct) writeFileSync(`${cpuacct}/cpuacct.usage`, "0");
      // To set the quota again gives back what the last container used of this period's.
      if (cpu) trySet(cpu, "cpu.cfs_quota_us", this.#quotaMicros());
    });
    if (taken) this.#weight = spare.#weight;
    else for (const { path } of [spare, this]) removeCgroup(path);
    return taken;
  }

  #quotaMicros(): number {
    return Math.max(1_000, (this.#size.cpuMilli * cpuPeriodMicros) / 1000);
  }

  #setLimits(): void {
    const { version, memory, cpu, pids } = this.path;
    if (pids) writeFileSync(join(pids, "pids.max"), `${Math.min(mostPids, processLimit(this.#size))}`);
    const bytes = this.#size.memoryMiB * 2 ** 20;
    const quotaMicros = this.#quotaMicros();
    if (version === 1) {
      writeFileSync(join(memory, "memory.limit_in_bytes"), `${bytes}`);
      trySet(memory, "memory.memsw.limit_in_bytes", bytes);
      // A kernel that does not account for swap lacks the file above.
      trySet(memory, "memory.swappiness", 0);
      if (cpu) trySet(cpu, "cpu.cfs_quota_us", quotaMicros);
    } else {
      writeFileSync(join(memory, "memory.max"), `${bytes}`);
      trySet(memory, "memory.swap.max", 0);
      trySet(memory, "memory.oom.group", 1);
      if (cpu) trySet(cpu, "cpu.max", `${quotaMicros} ${cpuPeriodMicros}`);
    }
  }

  setExecution(execution: Execution): void {
    const { version, cpu } = this.path;
    if (!cpu) return;
    const cores = execution === "GUARANTEED" ? this.#size.cpuMilli / 1000 : 0;
    const [file, least, perCore, most] =
      version === 1 ? ["cpu.shares", 2, 1024, 262_144] : ["cpu.weight", 1, 100, 10_000];
    const weight = Math.min(most, Math.max(least, Math.round(cores * perCore)));
    if (weight !== this.#weight && trySet(cpu, file, weight)) this.#weight = weight;
  }

  members(): number[] {
    return membersOf(this.path.memory);
  }

  measure(): Measured {
    return this.#meter.measure();
  }

  exceededMemory(): boolean {
    return this.#hadOomKill() && this.#reachedMemoryLimit();
  }

  exceededProcesses(): boolean {
    return !this.path.pids && this.members().length > processLimit(this.#size);
  }

  killedByMemoryShortage(): boolean {
    return this.#hadOomKill() && !this.#reachedMemoryLimit();
  }

  /** The kernel counts a kill whichever limit caused it. */
  #hadOomKill(): boolean {
    return /^oom_kill [1-9]/m.test(this.#read(this.path.version === 1 ? "memory.oom_control" : "memory.events"));
  }

  #reachedMemoryLimit(): boolean {
    if (this.path.version === 2) return /^oom [1-9]/m.test(this.#read("memory.events"));
    const peaks = ["memory.max_usage_in_bytes", "memory.memsw.max_usage_in_bytes"].map((file) => this.#read(file));
    // The charge that failed may have been for several pages.
    return peaks.some((bytes) => Number(bytes) >= (this.#size.memoryMiB - 1) * 2 ** 20);
  }

  #read(memoryFile: string): string {
    return readIfThere(`${this.path.memory}/${memoryFile}`);
  }

  setFrozen(frozen: boolean): boolean {
    const { version, freezer } = this.path;
    if (!freezer) return false;
    this.#wasFrozen ||= frozen;
    if (version === 1) return trySet(freezer, "freezer.state", frozen ? "FROZEN" : "THAWED");
    return trySet(freezer, "cgroup.freeze", frozen ? 1 : 0);
  }

  remove(): void {
    if (!this.#offer(this)) this.destroy();
  }

  /** A process that is taking its namespaces down is no member any more, and still keeps the cgroup busy. */
  destroy([delayMs, ...later] = removalRetriesMs): void {
    removeCgroup(this.path);
    if (delayMs && foldersOf(this.path).some(existsSync)) setTimeout(() => this.destroy(later), delayMs).unref();
  }
}

function foldersOf({ memory, cpu, freezer, pids, cpuacct }: CgroupPath): string[] {
  return [...new Set([memory, cpu, freezer, pids, cpuacct])].filter((folder) => typeof folder === "string");
}

function membersOf(folder: string): number[] {
  const pids = readIfThere(`${folder}/cgroup.procs`).split("\n").map(Number);
  return pids.filter((pid) => pid > 0);
}

/** For settings that a kernel may lack, such as swap, or refuse because a cgroup above is stricter already. */
function trySet(folder: string, file: string, value: string | number): boolean {
  return succeeds(() => writeFileSync(`${folder}/${file}`, `${value}`));
}

function succeeds(action: () => unknown): boolean {
  try {
    action();
    return true;
  } catch {
    return false;
  }
}
