// A driver decides what a container is on the machine: what its processes see, how they are limited, and how they
// are found again. The runtime does all that is the same for every driver. It provides the account, the variables and
// the work folder, it runs the shim that keeps the output and the exit status, and it times the grace of a stop.
//
//   Driver.prepare ──▶ PreparedSandbox.start ──▶ Sandbox: signal, enter, remove
//   Driver.adopt (after the agent's restart) ──▶

import type { Execution, StartOrder } from "../../core/messages.generated.js";
import type { Measured } from "../agent/inputs-and-effects.js";
import type { ProcessIdentity } from "../machine/processes.js";
import type { Account } from "./setup/accounts.js";
import type { Invocation } from "./shim/invocation.js";
import type { RunHeader, SandboxRecord } from "./shim/run-file.js";
import type { AttachedProcess } from "./shim/shim.js";

/** A container's order, with all that the node has decided about it. */
export interface ContainerSpec {
  readonly order: StartOrder;
  readonly account: Account;
  /** The request's variables and secrets, and Heddle's own. The driver adds defaults such as PATH and HOME. */
  readonly variables: ReadonlyMap<string, string>;
  /**
   * It may not exist yet, if the container needs it only in place of an optional `cwd`. Files that a driver
   * puts beside it, as WORK_FOLDER.passwd and WORK_FOLDER.group, are removed with it.
   */
  readonly workFolder: string;
  readonly temporaryFolder: string;
  /** All that it may see in the agent's data folder. */
  readonly ownPaths: readonly string[];
  /** The N of each /dev/nvidiaN that it was given. */
  readonly gpuMinors: readonly number[];
}

export interface Driver {
  /**
   * Does all that can take long or fail before a process exists. `abort` fires if the container is stopped meanwhile.
   * If it rejects, it leaves nothing behind.
   */
  prepare(spec: ContainerSpec, abort: AbortSignal): Promise<PreparedSandbox>;
  /** Takes over a container that an earlier agent started. Its processes may all have ended. */
  adopt(order: StartOrder, header: RunHeader): Sandbox;
  /** Removes what is left of every container but those to keep. */
  prune(keep: (container: number) => boolean): void;
  /** The agent is stopping. Containers that still run are left for the next agent. */
  close(): void;
}

export interface PreparedSandbox {
  /** It is in the run file before `start` is called, and `adopt` gets it back. */
  readonly record: SandboxRecord;
  /** Has the shim run the container's main process. The shim's report of that process's exit ends the container. */
  start(shim: IdleShim, execution: Execution): Sandbox;
  /** Undoes `prepare`, for a container that did not start. */
  remove(): void;
}

export interface IdleShim {
  readonly identity: ProcessIdentity;
  run(invocation: Invocation): void;
}

/** The process that the shim started, as the shim last reported it. It leads a process group, and may be a wrapper. */
export interface MainProcess {
  readonly pid: number;
  readonly exited: boolean;
}

/** One started container's processes, and the limits around them. */
export interface Sandbox {
  /** If not, nothing but the runtime's calls of `exceededMemory` holds it to its size, so those are more frequent. */
  readonly kernelLimitsMemory: boolean;
  /**
   * Signals each of the container's processes once, and tells whether it has any. As with kill(2), 0 only asks.
   * `main` is null if the shim died before it reported the start. SIGTERM wakes a process that was suspended by
   * anything but `pause`.
   */
  signal(name: NodeJS.Signals | 0, main: MainProcess | null): boolean;
  /**
   * Keeps all its processes from running until `resume`. Of all signals only SIGKILL takes effect meanwhile. The pause
   * outlasts the agent, so the next one must call `pause` or `resume` again. Call it once the start has been reported.
   */
  pause(main: MainProcess | null): void;
  /** Does no harm to a container that is not paused. */
  resume(main: MainProcess | null): void;
  /**
   * Runs one more command in the container: as its account, in its folder, with its variables and under its limits.
   * The command is one of the container's processes, so it ends with the container at the latest.
   */
  enter(spec: ContainerSpec, command: readonly string[]): Promise<AttachedProcess>;
  /** What it has used so far. Some peaks are seen only by asking, so the runtime asks at each poll, and before `remove`. */
  measure(): Measured;
  /** It has passed its own limit. */
  exceededMemory(): boolean;
  /** It has more processes than its limit, which happens only where no cgroup refuses the next one. */
  exceededProcesses(): boolean;
  /** The kernel has killed one of its processes because the machine, or a cgroup above the container, had no memory. */
  killedByMemoryShortage(): boolean;
  setExecution(execution: Execution): void;
  /** Called once, after its processes have ended. */
  remove(): void;
}
