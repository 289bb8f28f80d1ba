import type { Execution } from "../../core/messages.generated.js";

/** Knows one container's processes, and holds them to its size. */
export interface Confinement {
  /** Writing 0 to each of these puts a process inside. */
  readonly joinFiles: readonly string[];
  members(): number[];
  passedMemory(): boolean;
  setExecution(execution: Execution): void;
  /** Once it has no members. */
  remove(): void;
}
