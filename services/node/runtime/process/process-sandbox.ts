import { setTimeout as sleep } from "node:timers/promises";
import type { Execution } from "../../../core/messages.generated.js";
import type { Measured } from "../../agent/inputs-and-effects.js";
import { hasProcFolder, isAlive, type ProcessIdentity, processStatus, signal, uidOf } from "../../machine/processes.js";
import type { Confinement } from "../confinement/confinement.js";
import { markVariable } from "../confinement/process-watch.js";
import type { ContainerSpec, MainProcess, Sandbox } from "../driver.js";
import { bwrapProcesses, enterCommand } from "../isolation/namespaces.js";
import { fallbackMarkIn } from "../setup/work-folders.js";
import type { Invocation } from "../shim/invocation.js";
import { type AttachedProcess, launchAttached } from "../shim/shim.js";

/** All that a container inherits from the agent's environment. Anything else might be a secret. */
const inheritedVariables = ["PATH", "LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH"];

export interface ProcessSandboxOptions {
  readonly confinement: Confinement;
  readonly mark: string;
  readonly shim: ProcessIdentity;
  /** An earlier agent started it, perhaps with another `--run-as`. */
  readonly adopted: boolean;
  /** It has namespaces of its own, and its main process is bwrap. */
  readonly isolated: boolean;
  onRemove?(): void;
}

/** A container of plain processes: the main process's group, and whatever else its confinement finds. */
export class ProcessSandbox implements Sandbox {
  readonly kernelLimitsMemory: boolean;
  readonly #options: ProcessSandboxOptions;
  /** The commands of `enter` that have not exited. */
  readonly #entered = new Set<AttachedProcess>();
  #paused = false;
  #removed = false;

  constructor(options: ProcessSandboxOptions) {
    this.#options = options;
    this.kernelLimitsMemory = options.confinement.kernelLimitsMemory;
  }

  /** The main process and entered commands both start from this, and differ only in their wrappers. */
  invocation(spec: ContainerSpec, wrapper: readonly string[], command: readonly string[]): Invocation {
    const { order, variables, workFolder } = spec;
    const { cwd, cwdOptional } = order.launch;
    return {
      cgroupFiles: this.#options.confinement.cgroupFiles,
      wrapper,
      folder: cwd ?? workFolder,
      fallbackFolder: cwd !== null && cwdOptional ? workFolder : null,
      fallbackMark: fallbackMarkIn(spec.temporaryFolder),
      variables: new Map([...defaultVariables(spec), ...variables, [markVariable, this.#options.mark]]),
      command,
    };
  }

  signal(name: NodeJS.Signals | 0, main: MainProcess | null): boolean {
    const hasProcesses = this.#signalAll(name, main);
    if (!hasProcesses) return false;
    // In cgroup version 1 a frozen process dies only when it is thawed.
    if (name === "SIGKILL") this.#options.confinement.setFrozen(false);
    if (name === "SIGTERM" && !this.#paused) this.#signalAll("SIGCONT", main);
    return true;
  }

  pause(main: MainProcess | null): void {
    this.#paused = true;
    if (this.#options.confinement.setFrozen(true)) return;
    // The second round stops the children that were born during the first.
    this.#signalAll("SIGSTOP", main);
    this.#signalAll("SIGSTOP", main);
  }

  resume(main: MainProcess | null): void {
    this.#paused = false;
    if (!this.#options.confinement.setFrozen(false)) this.#signalAll("SIGCONT", main);
  }

  #signalAll(name: NodeJS.Signals | 0, main: MainProcess | null): boolean {
    if (!hasProcFolder) return main !== null && signal(-main.pid, name);
    const members = this.#options.confinement.members();
    // The group's id can pass to another process once the shim has reaped the main one, or has died.
    const group = main && !main.exited && isAlive(this.#options.shim) ? main.pid : null;
    if (!this.#options.isolated || name === "SIGKILL") {
      const outsideGroup = group === null ? members : members.filter((pid) => processStatus(pid)?.group !== group);
      if (group !== null) signal(-group, name);
      for (const pid of outsideGroup) signal(pid, name);
    } else if (name === "SIGTERM" && group !== null && members.length <= bwrapProcesses) {
      // The command has not been started, so nothing could take the signal, or needs a grace.
      signal(-group, "SIGKILL");
    } else if (name !== 0) {
      signalInside(name, this.receivers(members), [group, ...Array.from(this.#entered, ({ pid }) => pid)]);
    }
    return group !== null || members.length > 0;
  }

  async enter(spec: ContainerSpec, command: readonly string[]): Promise<AttachedProcess> {
    const { adopted, confinement, mark } = this.#options;
    const { name, uid } = spec.account;
    if (adopted && hasProcFolder && !confinement.members().some((pid) => uidOf(pid) === uid)) {
      throw new Error(`it does not run as ${name}, the account that this node now uses for its user`);
    }
    // It is outside the shim's session, so without a cgroup only the mark makes it a member.
    const entered = await launchAttached(await this.enterInvocation(spec, command), { [markVariable]: mark });
    this.#entered.add(entered);
    void entered.exitCode.then(() => this.#entered.delete(entered));
    if (this.#removed) entered.signal("SIGKILL");
    return this.#options.isolated
      ? { ...entered, signal: (name) => this.#entered.has(entered) && this.signalEntered(entered, name) }
      : entered;
  }

  protected async enterInvocation(spec: ContainerSpec, command: readonly string[]): Promise<Invocation> {
    const find = (members: number[]): string[] | null => enterCommand(members, spec.order.gang !== null);
    const enter = this.#options.isolated ? await this.whenReady(spec, find) : [];
    return this.invocation(spec, [...enter, ...spec.account.switchCommand], command);
  }

  /** Those of an isolated container's processes that a signal to the container is for, apart from its wrappers. */
  protected receivers(members: number[]): number[] {
    return members;
  }

  protected signalEntered(entered: AttachedProcess, name: NodeJS.Signals): void {
    const group = this.#options.confinement.members().filter((pid) => processStatus(pid)?.group === entered.pid);
    if (name === "SIGKILL" || group.length <= 1) entered.signal(name);
    else signalInside(name, group, [entered.pid]);
  }

  /** The shim reports the start before the namespaces are ready. */
  protected async whenReady<T>({ order }: ContainerSpec, find: (members: number[]) => T | null): Promise<T> {
    for (let pauseMs = 2; !this.#removed; pauseMs = Math.min(2 * pauseMs, 200)) {
      const found = find(this.#options.confinement.members());
      if (found !== null) return found;
      await sleep(pauseMs, undefined, { ref: false });
    }
    throw new Error(`container ${order.container} is not running on this node`);
  }

  measure(): Measured {
    return this.#options.confinement.measure();
  }

  exceededProcesses(): boolean {
    return this.#options.confinement.exceededProcesses();
  }

  exceededMemory(): boolean {
    return this.#options.confinement.exceededMemory();
  }

  killedByMemoryShortage(): boolean {
    return this.#options.confinement.killedByMemoryShortage();
  }

  setExecution(execution: Execution): void {
    this.#options.confinement.setExecution(execution);
  }

  remove(): void {
    this.#removed = true;
    // A command that entered just as the container ended was not yet among its members when those were killed.
    for (const entered of this.#entered) entered.signal("SIGKILL");
    this.#options.confinement.remove();
    this.#options.onRemove?.();
  }
}

/**
 * Spares the `wrappers`, which wait outside the namespaces: the death of one would be taken for its command's. Each
 * leads a group. Other groups are signalled whole, so that a child that is just being born is not missed.
 */
function signalInside(name: NodeJS.Signals, members: readonly number[], wrappers: readonly (number | null)[]): void {
  const targets = new Set<number>();
  for (const pid of members) {
    const group = processStatus(pid)?.group;
    if (group && !wrappers.includes(pid)) targets.add(wrappers.includes(group) ? pid : -group);
  }
  for (const target of targets) signal(target, name);
}

function defaultVariables({ account: { name, home }, temporaryFolder }: ContainerSpec): Map<string, string> {
  const variables = new Map([["PATH", "/usr/local/bin:/usr/bin:/bin"]]);
  for (const inherited of inheritedVariables) {
    const value = process.env[inherited];
    if (value !== undefined) variables.set(inherited, value);
  }
  return variables
    .set("HOME", home ?? temporaryFolder)
    .set("USER", name)
    .set("LOGNAME", name);
}
