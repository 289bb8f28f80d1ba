// Keeps containers apart with bubblewrap. An isolated container is this tree of processes:
//
//   bwrap            The shim's child. It stays outside, and exits with the command's status.
//   └─ bwrap         Process 1 of the container. It exits with the last other process, and its death kills them all.
//      └─ command    It leads a session, so that no signal to its group reaches the two above.
//
// Root makes the namespaces, and then changes to the container's account. Any other agent needs a user namespace for
// them, in which the container keeps the agent's uid.

import { execFile } from "node:child_process";
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import { InputError } from "../../../core/errors.js";
import type { StartOrder } from "../../../core/messages.generated.js";
import { processStatus, readIfThere } from "../../machine/processes.js";
import { processLimit } from "../confinement/confinement.js";
import type { ContainerSpec } from "../driver.js";
import type { Account } from "../setup/accounts.js";
import { FileView, type FileViewOptions } from "./file-view.js";
import { type GangMembership, GangNamespaces, privateIpc } from "./gang-namespaces.js";

const userNamespaces = process.getuid?.() !== 0;
const privateProcesses = ["--unshare-pid", "--proc", "/proc"];

/** How many of an isolated container's processes are bwrap's. */
export const bwrapProcesses = 2;

export interface Isolation {
  /** A command that runs the rest of its arguments in the container's new namespaces, as its account. */
  readonly wrapper: readonly string[];
  /** Called once, when the container has ended or will not start. */
  release(): void;
}

export class Namespaces {
  readonly #view: FileView;
  readonly #gangs = new GangNamespaces(userNamespaces);

  private constructor(options: FileViewOptions) {
    this.#view = new FileView(options, userNamespaces);
  }

  /** Rejects with the cause if this machine does not let the agent make namespaces. */
  static async open(options: FileViewOptions): Promise<Namespaces> {
    const namespaces = new Namespaces(options);
    const [program = "", ...rest] = [...namespaces.toolWrapper([]), "setsid", "nsenter", "--version"];
    try {
      await promisify(execFile)(program, rest, { cwd: "/", env: { PATH: process.env.PATH } });
    } catch (error) {
      const { code, stderr, message } = error as NodeJS.ErrnoException & { stderr?: string };
      throw new InputError(code === "ENOENT" ? "bubblewrap is not installed" : stderr?.trim() || message);
    }
    return namespaces;
  }

  async isolate(spec: ContainerSpec): Promise<Isolation> {
    const { launch } = spec.order;
    const view = [...this.#view.arguments({ ...spec, cwd: launch.cwd }), ...listAccount(spec)];
    const lastStep = userNamespaces ? limitProcesses(spec) : switchInside(spec.account);
    const member = await this.joinGang(spec.order);
    const bwrap = ["bwrap", ...view, ...privateProcesses, ...(member ? [] : privateIpc), "--", "setsid"];
    return { wrapper: [...(member?.joinCommand ?? []), ...bwrap, ...lastStep], release: () => member?.leave() };
  }

  /** Null outside a gang. */
  async joinGang({ user, application, gang }: StartOrder): Promise<GangMembership | null> {
    return gang && this.#gangs.join(JSON.stringify([user, application, gang.port]));
  }

  /** For a program that the agent runs on a user's files, in the folders `ownPaths`. It ends with the wrapper. */
  toolWrapper(ownPaths: readonly string[], temporaryFolder: string | null = null, cwd: string | null = null): string[] {
    const view = this.#view.arguments({ ownPaths, temporaryFolder, cwd, gpuMinors: [] });
    return ["bwrap", ...view, ...privateProcesses, ...privateIpc, "--die-with-parent", "--"];
  }
}

/**
 * A command that runs the rest of its arguments in the namespaces of the container that has these processes. Null
 * until process 1 has a child, because it is still hiding files before that.
 */
export function enterCommand(members: readonly number[], inGang: boolean): string[] | null {
  const first = firstProcessOf(members);
  if (first === null) return null;
  const enter = (pid: number | undefined, ...kinds: string[]): string[] => [
    ...["nsenter", `--target=${pid}`, ...(userNamespaces ? ["--user"] : []), ...kinds, "--preserve-credentials", "--"],
  ];
  if (!inGang || !userNamespaces) return enter(first, "--ipc", "--mount", "--pid");
  // A gang's IPC belongs to the user namespace above the container's, which is that of the outer bwrap.
  return [...enter(processStatus(first)?.parent, "--ipc"), ...enter(first, "--mount", "--pid")];
}

/** The container's process 1, once that has a child. */
export function firstProcessOf(members: readonly number[]): number | null {
  const depth = namespacePids("self").length + 1;
  const first = members.find((pid) => {
    const pids = namespacePids(pid);
    return pids.length === depth && pids.at(-1) === "1";
  });
  return first !== undefined && members.some((pid) => processStatus(pid)?.parent === first) ? first : null;
}

/** A process's pid in each namespace, from the outermost to its own. */
function namespacePids(pid: number | "self"): string[] {
  return /^NSpid:\t(.*)$/m.exec(readIfThere(`/proc/${pid}/status`))?.[1]?.split("\t") ?? [];
}

/** Linux counts processes for each user namespace since 5.14, so this holds for one container, even without a cgroup. */
function limitProcesses({ order }: ContainerSpec): string[] {
  const agentsLimit = Number(/^Max processes +\S+ +(\d+)/m.exec(readIfThere("/proc/self/limits"))?.[1] ?? Infinity);
  return ["prlimit", `--nproc=${Math.min(agentsLimit, processLimit(order.size))}`, "--"];
}

/**
 * setpriv would first look for a name for a uid from the range, which takes a millisecond. That it also forbids new
 * privileges is not needed here, since bwrap has done so.
 */
function switchInside({ unlisted, uid, gid, switchCommand }: Account): readonly string[] {
  return unlisted ? ["unshare", `--setuid=${uid}`, `--setgid=${gid}`, "--"] : switchCommand;
}

/** Shows the container a name for a uid from the range. Java, ssh and others fail without one. */
function listAccount({ account, temporaryFolder, workFolder }: ContainerSpec): string[] {
  if (!account.unlisted) return [];
  return Object.entries(accountEntries(account, temporaryFolder)).flatMap(([database, entry]) => {
    const copy = `${workFolder}.${database}`;
    writeFileSync(copy, `${readFileSync(`/etc/${database}`, "utf8").trimEnd()}\n${entry}\n`);
    chmodSync(copy, 0o644);
    return ["--ro-bind", copy, `/etc/${database}`];
  });
}

export function accountEntries(
  { name, uid, gid }: Account,
  home: string,
  shell = "/bin/bash",
): { passwd: string; group: string } {
  const plain = name.replace(/[^\w.@-]|^-/g, "_");
  return { passwd: `${plain}:x:${uid}:${gid}::${home}:${shell}`, group: `${plain}:x:${gid}:` };
}
