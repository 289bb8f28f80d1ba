import type { Execution, Resources } from "../../../core/messages.generated.js";

/** Finds one container's processes, and holds them to its size: by a cgroup, or else by watching /proc. */
export interface Confinement {
  readonly kernelLimitsMemory: boolean;
  /** A process joins the container by writing 0 to each of these. */
  readonly cgroupFiles: readonly string[];
  /** The pids of the container's processes. */
  members(): number[];
  exceededMemory(): boolean;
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
