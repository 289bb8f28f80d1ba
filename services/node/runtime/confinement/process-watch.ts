import { readdirSync } from "node:fs";
import type { Resources } from "../../../core/messages.generated.js";
import {
  hasProcFolder,
  isAlive,
  type ProcessIdentity,
  type ProcessStatus,
  processStatus,
  readIfThere,
} from "../../machine/processes.js";
import { type Confinement, processLimit } from "./confinement.js";
import { ProcessMeter, proportionalKiB, residentKiB } from "./meters.js";

/** Every container has this variable, with a value of its own. It identifies a child that has left the session. */
export const markVariable = "HEDDLE_PROCESS_MARK";

/** One scan serves the memory checks of all containers in the same poll. */
const scanReuseMs = 100;

const markPattern = new RegExp(`(?:^|\0)${markVariable}=([^\0]*)`);

interface ScannedProcess extends ProcessStatus {
  readonly mark: string | undefined;
  /** It has been read in two scans. At the first it may have been between its fork and its exec. */
  readonly settled: boolean;
}

/** Follows containers' processes through /proc, for an agent that may not use cgroups. */
export class ProcessWatch {
  /** Settled processes are not read again, so a scan costs little more than one listing of /proc. */
  #processes = new Map<number, ScannedProcess>();
  /** Pids by their mark, and by their session's id. A shim leads a session, which its container inherits. */
  #candidates = new Map<string | number, number[]>();
  /** Pids by their parent's. In a container with namespaces, every process descends from its first. */
  #children = new Map<number, number[]>();
  #scannedAtMs = Number.NEGATIVE_INFINITY;

  /** Takes note of the processes that have come and gone. */
  #scan(): void {
    const processes = new Map<number, ScannedProcess>();
    this.#candidates = new Map();
    this.#children = new Map();
    const pids = new Set((hasProcFolder ? readdirSync("/proc") : []).map(Number).filter((pid) => pid > 0));
    for (const pid of pids) {
      const before = this.#processes.get(pid);
      const orphaned = before !== undefined && before.parent > 0 && !pids.has(before.parent);
      const scanned = before?.settled && !orphaned ? before : scanProcess(pid, before !== undefined);
      if (!scanned) continue;
      processes.set(pid, scanned);
      addTo(this.#children, scanned.parent, pid);
      if (scanned.mark !== undefined) addTo(this.#candidates, scanned.mark, pid);
      // The group of the session's leader is the shim and its log copiers, which are no part of the container.
      if (scanned.group !== scanned.session) addTo(this.#candidates, scanned.session, pid);
    }
    this.#processes = processes;
    this.#scannedAtMs = performance.now();
  }

  confine(mark: string, shim: ProcessIdentity, size: Resources): Confinement {
    const candidates = (bySession: boolean): number[] =>
      this.#withDescendants([
        ...(this.#candidates.get(mark) ?? []),
        ...((bySession && this.#candidates.get(shim.pid)) || []),
      ]);
    // Once the shim has died, the session's id can pass to another process.
    const members = (): number[] =>
      candidates(isAlive(shim)).filter(
        (pid) => processStatus(pid)?.startTicks === this.#processes.get(pid)?.startTicks,
      );
    const exceedsLimit = (pids: number[], kiBOf: (pid: number) => number): boolean =>
      pids.reduce((kiB, pid) => kiB + kiBOf(pid), 0) > size.memoryMiB * 1024;
    const meter = new ProcessMeter(shim);
    return {
      kernelLimitsMemory: false,
      cgroupFiles: [],
      members: () => {
        this.#scan();
        return members();
      },
      // It goes by the last scan, which `exceededMemory` or `members` has just made.
      measure: () => meter.measure(members()),
      exceededMemory: () => {
        if (performance.now() - this.#scannedAtMs > scanReuseMs) this.#scan();
        // The cheapest measure comes first, and settles it for a container that is within its limit.
        if (!exceedsLimit(candidates(true), residentKiB)) return false;
        const pids = members();
        if (!exceedsLimit(pids, residentKiB)) return false;
        return pids.length === 1 || exceedsLimit(pids, proportionalKiB);
      },
      exceededProcesses: () => candidates(true).length > processLimit(size) && members().length > processLimit(size),
      killedByMemoryShortage: () => false,
      setFrozen: () => false,
      setExecution: () => {},
      remove: () => {},
    };
  }

  #withDescendants(ancestors: readonly number[]): number[] {
    const startOf = (pid: number): number => Number(this.#processes.get(pid)?.startTicks);
    const found = new Set(ancestors);
    for (const pid of found) {
      // A child that is older than its parent had an earlier process with that pid.
      for (const child of this.#children.get(pid) ?? []) if (startOf(child) >= startOf(pid)) found.add(child);
    }
    return [...found];
  }
}

function addTo<Key>(lists: Map<Key, number[]>, key: Key, pid: number): void {
  const pids = lists.get(key);
  if (pids) pids.push(pid);
  else lists.set(key, [pid]);
}

function scanProcess(pid: number, settled: boolean): ScannedProcess | null {
  const status = processStatus(pid);
  if (!status) return null;
  const mark = markPattern.exec(readIfThere(`/proc/${pid}/environ`))?.[1];
  return { ...status, mark, settled };
}
