import type { Execution } from "../../../core/messages.generated.js";

/** Finds one container's processes, and holds them to its size: by a cgroup, or else by watching /proc. */
export interface Confinement {
  readonly kernelLimitsMemory: boolean;
  /** A process joins the container by writing 0 to each of these. */
  readonly cgroupFiles: readonly string[];
  /** The pids of the container's processes. */
  members(): number[];
  exceededMemory(): boolean;
  /** Sets the CPU weight: in proportion to its size if guaranteed, and the lowest if opportunistic. */
  setExecution(execution: Execution): void;
  /** Called once it has no members. */
  remove(): void;
}
