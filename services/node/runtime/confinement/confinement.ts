import { limits } from "../../../core/limits.js";
import type { Execution, Resources } from "../../../core/messages.generated.js";
import type { Measured } from "../../agent/inputs-and-effects.js";

/** Finds one container's processes, and holds them to its size: by a cgroup, or else by watching /proc. */
export interface Confinement {
  readonly kernelLimitsMemory: boolean;
  /** A process joins the container by writing 0 to each of these. */
  readonly cgroupFiles: readonly string[];
  /** The pids of the container's processes. */
  members(): number[];
  /** As `Sandbox.measure`. */
  measure(): Measured;
  exceededMemory(): boolean;
  exceededProcesses(): boolean;
  killedByMemoryShortage(): boolean;
  /** Freezes or thaws all members. False if there is no freezer. */
  setFrozen(frozen: boolean): boolean;
  /** Sets the CPU weight: in proportion to its size if guaranteed, and the lowest if opportunistic. */
  setExecution(execution: Execution): void;
  /** Called once it has no members. */
  remove(): void;
}

/** The limits of a container of that size. One that asked for no CPU or no memory gets enough for a small script. */
export function enforcedSize(size: Resources): Resources {
  return { ...size, cpuMilli: size.cpuMilli || 100, memoryMiB: size.memoryMiB || 64 };
}

/** The most processes and threads of a container of that size. */
export function processLimit({ cpuMilli }: Resources): number {
  return Math.max(limits.processes, Math.ceil((cpuMilli * limits.processesPerCore) / 1000));
}
