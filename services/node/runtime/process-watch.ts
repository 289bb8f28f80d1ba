import { readdirSync } from "node:fs";
import type { Confinement } from "./confinement.js";
import {
  hasProcFolder,
  isAlive,
  type ProcessIdentity,
  type ProcessStatus,
  processStatus,
  readIfThere,
} from "./processes.js";

/** Every container has this variable, with a value of its own. It gives away a child that has left the session. */
export const markVariable = "HEDDLE_PROCESS_MARK";

const markPattern = new RegExp(`(?:^|\0)${markVariable}=([^\0]*)`);

interface Sighting extends ProcessStatus {
  readonly mark: string | undefined;
  /** It was read at two looks. At the first it may have been between its fork and its exec. */
  readonly settled: boolean;
}

/** Follows containers' processes through /proc, for an agent that may not use cgroups. */
export class ProcessWatch {
  /** Settled processes are not read again, so a look costs little more than one listing of /proc. */
  private seen = new Map<number, Sighting>();
  /** The pids that have each mark, and those in each session but outside its leader's group. */
  private suspects = new Map<string | number, number[]>();

  /** Takes note of the processes that have come and gone. */
  look(): void {
    const seen = new Map<number, Sighting>();
    this.suspects = new Map();
    for (const name of hasProcFolder ? readdirSync("/proc") : []) {
      const pid = Number(name);
      const sighting = pid > 0 ? sight(pid, this.seen.get(pid)) : null;
      if (!sighting) continue;
      seen.set(pid, sighting);
      if (sighting.mark !== undefined) this.suspect(sighting.mark, pid);
      // A keeper's own group copies the logs.
      if (sighting.group !== sighting.session) this.suspect(sighting.session, pid);
    }
    this.seen = seen;
  }

  confine(mark: string, keeper: ProcessIdentity, memoryMiB: number): Confinement {
    const suspects = (bySession: boolean): number[] => [
      ...new Set([...(this.suspects.get(mark) ?? []), ...((bySession && this.suspects.get(keeper.pid)) || [])]),
    ];
    // The session's number is surely the container's only while its keeper lives.
    const members = (): number[] =>
      suspects(isAlive(keeper)).filter((pid) => processStatus(pid)?.startTicks === this.seen.get(pid)?.startTicks);
    const passes = (pids: number[], file: string, field: RegExp): boolean => {
      const lines = pids.flatMap((pid) => [...readIfThere(`/proc/${pid}/${file}`).matchAll(field)]);
      return lines.reduce((kiB, [, amount]) => kiB + Number(amount), 0) > memoryMiB * 1024;
    };
    return {
      joinFiles: [],
      members: () => {
        this.look();
        return members();
      },
      passedMemory: () => {
        const resident = /^Rss(?:Anon|Shmem):\s+(\d+)/gm;
        if (memoryMiB === 0 || !passes(suspects(true), "status", resident)) return false;
        const pids = members();
        if (!passes(pids, "status", resident)) return false;
        // That figure counts a page once for each process that shares it.
        return pids.length === 1 || passes(pids, "smaps_rollup", /^Pss:\s+(\d+)/gm);
      },
      setExecution: () => {},
      remove: () => {},
    };
  }

  private suspect(key: string | number, pid: number): void {
    const pids = this.suspects.get(key);
    if (pids) pids.push(pid);
    else this.suspects.set(key, [pid]);
  }
}

function sight(pid: number, before: Sighting | undefined): Sighting | null {
  if (before?.settled) return before;
  const status = processStatus(pid);
  if (!status) return null;
  const mark = markPattern.exec(readIfThere(`/proc/${pid}/environ`))?.[1];
  return { ...status, mark, settled: before !== undefined };
}
