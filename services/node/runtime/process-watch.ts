import { readdirSync } from "node:fs";
import type { Confinement } from "./confinement.js";
import { hasProcFolder, processStatus, readIfThere } from "./processes.js";

/** Every container has this variable, with a value of its own. It gives away a child that has left the session. */
export const markVariable = "HEDDLE_PROCESS_MARK";

const markPattern = new RegExp(`(?:^|\0)${markVariable}=([^\0]*)`);

interface Sighting {
  readonly session: number;
  readonly mark: string | undefined;
  readonly startTicks: string;
}

/** Follows containers' processes through /proc, for an agent that may not use cgroups. */
export class ProcessWatch {
  /** A process is read once, so a look costs one listing of /proc. */
  private seen = new Map<number, Sighting>();

  /** Takes note of the processes that have come and gone. */
  look(): void {
    const seen = new Map<number, Sighting>();
    for (const name of hasProcFolder ? readdirSync("/proc") : []) {
      const pid = Number(name);
      const sighting = pid > 0 ? (this.seen.get(pid) ?? sight(pid)) : null;
      if (sighting) seen.set(pid, sighting);
    }
    this.seen = seen;
  }

  /** `session` is that of the container's keeper, while it is known to be. */
  confine(mark: string, session: () => number | null, memoryMiB: number): Confinement {
    const members = (): number[] => {
      const keeper = session();
      const pids: number[] = [];
      for (const [pid, sighting] of this.seen) {
        if (sighting.mark !== mark && sighting.session !== keeper) continue;
        const status = processStatus(pid);
        // The keeper's own group copies the logs.
        if (status?.startTicks === sighting.startTicks && status.group !== keeper) pids.push(pid);
      }
      return pids;
    };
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
        const pids = memoryMiB > 0 ? members() : [];
        if (!passes(pids, "status", /^Rss(?:Anon|Shmem):\s+(\d+)/gm)) return false;
        // The quick figure counts a page once for each process that shares it.
        return pids.length === 1 || passes(pids, "smaps_rollup", /^Pss:\s+(\d+)/gm);
      },
      setExecution: () => {},
      remove: () => {},
    };
  }
}

function sight(pid: number): Sighting | null {
  const status = processStatus(pid);
  if (!status) return null;
  const mark = markPattern.exec(readIfThere(`/proc/${pid}/environ`))?.[1];
  return { session: status.session, mark, startTicks: status.startTicks };
}
