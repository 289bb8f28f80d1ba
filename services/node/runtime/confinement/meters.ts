// What a container really uses. Memory means the pages that the kernel cannot drop: with cached files counted, any
// container that reads much would seem to need all that it was given.

import type { Measured } from "../../agent/inputs-and-effects.js";
import { hasProcFolder, isAlive, type ProcessIdentity, readIfThere } from "../../machine/processes.js";

/** USER_HZ, the unit of times in /proc. */
const ticksPerSecond = 100;

interface MeteredCgroup {
  readonly version: 1 | 2;
  readonly memory: string;
  readonly cpuacct?: string | null;
}

/** Reads a cgroup's counters, which include those of the cgroups below it. */
export class CgroupMeter {
  readonly #path: MeteredCgroup;
  #mostHeldBytes = 0;
  #mostCachedBytes = 0;

  constructor(path: MeteredCgroup) {
    this.#path = path;
  }

  measure(): Measured {
    const { version, memory } = this.#path;
    const read = (file: string): string => readIfThere(`${memory}/${file}`);
    const stat = read("memory.stat");
    // Both versions count shared memory and tmpfs among the files, though those cannot be dropped.
    const heldBytes = sumOf(stat, version === 1 ? /^total_(?:rss|shmem) (\d+)/gm : /^(?:anon|shmem) (\d+)/gm);
    const allBytes = sumOf(stat, version === 1 ? /^total_(?:rss|cache) (\d+)/gm : /^(?:anon|file) (\d+)/gm);
    this.#mostHeldBytes = Math.max(this.#mostHeldBytes, heldBytes);
    this.#mostCachedBytes = Math.max(this.#mostCachedBytes, allBytes - heldBytes);
    // The kernel's own peak catches what falls between two looks, but has the cache in it. Version 2 has it since 5.19.
    const kernelPeakBytes = Number(read(version === 1 ? "memory.max_usage_in_bytes" : "memory.peak"));
    const peakBytes = Math.max(this.#mostHeldBytes, kernelPeakBytes - this.#mostCachedBytes);
    return { cpuSeconds: this.#cpuSeconds(), peakMemoryMiB: Math.ceil(peakBytes / 2 ** 20) || null };
  }

  #cpuSeconds(): number | null {
    const { version, memory, cpuacct } = this.#path;
    if (version === 2) {
      const micros = /^usage_usec (\d+)/m.exec(readIfThere(`${memory}/cpu.stat`))?.[1];
      return micros ? Math.round(Number(micros) / 1e3) / 1000 : null;
    }
    const nanos = cpuacct && readIfThere(`${cpuacct}/cpuacct.usage`);
    return nanos ? Math.round(Number(nanos) / 1e6) / 1000 : null;
  }
}

/** Adds up a container's processes in /proc. It misses a peak between two looks, and an orphan's time once that ends. */
export class ProcessMeter {
  readonly #shim: ProcessIdentity;
  /** Of the containers that the shim ran before. */
  readonly #earlierTicks: number;
  #mostTicks = 0;
  #mostKiB = 0;

  constructor(shim: ProcessIdentity) {
    this.#shim = shim;
    this.#earlierTicks = ticksOf(shim.pid).ofReaped;
  }

  measure(members: readonly number[]): Measured {
    // A process's time passes to its parent when it is reaped. Parents are read first, so that none counts twice.
    let ticks = isAlive(this.#shim) ? ticksOf(this.#shim.pid).ofReaped - this.#earlierTicks : 0;
    for (const { own, ofReaped } of members.map(ticksOf)) ticks += own + ofReaped;
    this.#mostTicks = Math.max(this.#mostTicks, ticks);

    const total = (kiBOf: (pid: number) => number): number => members.reduce((kiB, pid) => kiB + kiBOf(pid), 0);
    const resident = total(residentKiB);
    if (resident > this.#mostKiB) {
      this.#mostKiB = Math.max(this.#mostKiB, members.length === 1 ? resident : total(proportionalKiB));
    }
    return {
      cpuSeconds: hasProcFolder ? this.#mostTicks / ticksPerSecond : null,
      peakMemoryMiB: Math.ceil(this.#mostKiB / 1024) || null,
    };
  }
}

function ticksOf(pid: number): { own: number; ofReaped: number } {
  const text = readIfThere(`/proc/${pid}/stat`);
  const fields = text.slice(text.lastIndexOf(")") + 2).split(" ");
  const [user = 0, system = 0, reapedUser = 0, reapedSystem = 0] = fields.slice(11, 15).map(Number);
  return { own: user + system, ofReaped: reapedUser + reapedSystem };
}

/** Counts a page once for each process that shares it. Pages of files are left out, since the kernel can drop them. */
export function residentKiB(pid: number): number {
  return sumOf(readIfThere(`/proc/${pid}/status`), /^Rss(?:Anon|Shmem):\s+(\d+)/gm);
}

/** The same pages, each divided among the processes that share it. Linux tells these apart by kind since 5.3. */
export function proportionalKiB(pid: number): number {
  const text = readIfThere(`/proc/${pid}/smaps_rollup`);
  if (text.includes("Pss_Anon")) return sumOf(text, /^Pss_(?:Anon|Shmem):\s+(\d+)/gm);
  return Math.min(residentKiB(pid), sumOf(text, /^Pss:\s+(\d+)/gm) || Number.POSITIVE_INFINITY);
}

function sumOf(text: string, amounts: RegExp): number {
  return [...text.matchAll(amounts)].reduce((sum, [, amount]) => sum + Number(amount), 0);
}
