// A container with an image is this tree of processes, all in the cgroup that the agent made:
//
//   runc             The shim's child. It stays outside, copies the output, and exits with the command's status.
//   └─ catatonit     Process 1. It reaps orphans, and exits with the command, which kills the rest.
//      └─ command

import { readFileSync } from "node:fs";
import type { Mount } from "../../../core/messages.generated.js";
import { processStatus, signal } from "../../machine/processes.js";
import { markVariable } from "../confinement/process-watch.js";
import type { ContainerSpec } from "../driver.js";
import { firstProcessOf } from "../isolation/namespaces.js";
import { ProcessSandbox, type ProcessSandboxOptions } from "../process/process-sandbox.js";
import type { Invocation } from "../shim/invocation.js";
import type { AttachedProcess } from "../shim/shim.js";
import { findProgram, rootless, unshareCommand } from "./programs.js";

const script = readFileSync(new URL("./bundle.sh", import.meta.url), "utf8").replace(/^\s*#.*\n/gm, "");
const bash = ["bash", "--norc", "--noprofile", "-c", script, "heddle-image"];
/** Linux takes 128 KiB in one variable. */
const partLength = 100_000;

export interface ImageSandboxOptions extends Omit<ProcessSandboxOptions, "isolated"> {
  /** runc's description of one more process in the container. */
  describeProcess(spec: ContainerSpec, command: readonly string[]): Promise<object>;
}

export interface Bundle {
  /** The container's folder on the node. */
  readonly folder: string;
  readonly config: object;
  /** With real paths. */
  readonly mounts: readonly Mount[];
  /** Leads into its gang's namespaces, if it has any. */
  readonly joinCommand: readonly string[];
}

export class ImageSandbox extends ProcessSandbox {
  readonly #options: ImageSandboxOptions;

  constructor(options: ImageSandboxOptions) {
    super({ ...options, isolated: true });
    this.#options = options;
  }

  startInvocation(spec: ContainerSpec, { folder, config, mounts, joinCommand }: Bundle): Invocation {
    // The layer is thrown away at the end, so it need not be flushed to the disk then.
    const overlayOptions = rootless ? "volatile,userxattr" : "volatile";
    const command = [...joinCommand, ...unshareCommand, `--wd=${folder}`, ...bash, "run", runc()];
    const variables = { as_user: spec.account.switchCommand.join(" ") };
    return this.#asAgent([...command, overlayOptions, ...mounts.map(({ source }) => source)], config, variables);
  }

  protected override async enterInvocation(spec: ContainerSpec, command: readonly string[]): Promise<Invocation> {
    const description = await this.#options.describeProcess(spec, command);
    const parent = await this.whenReady(spec, (members) => processStatus(firstProcessOf(members) ?? 0)?.parent ?? null);
    const user = rootless ? ["--user", "--preserve-credentials"] : [];
    const enter = ["nsenter", `--target=${parent}`, ...user, "--mount", "--wd", "--"];
    return this.#asAgent([...enter, ...bash, "exec", runc()], description);
  }

  /** The init would pass the signal on, and the command would get it twice. */
  protected override receivers(members: number[]): number[] {
    const first = firstProcessOf(members);
    return members.filter((pid) => pid !== first);
  }

  /** runc's child leads a group of its own, and would outlive a runc that is killed. */
  protected override signalEntered(entered: AttachedProcess, name: NodeJS.Signals): void {
    const children = this.#options.confinement.members().filter((pid) => processStatus(pid)?.parent === entered.pid);
    const reached = children.filter((pid) => signal(-pid, name));
    if (reached.length === 0 || name === "SIGKILL") entered.signal(name);
  }

  /** It runs with the agent's rights, so all that the user wrote is inside the JSON. */
  #asAgent(command: readonly string[], json: object, more: Record<string, string> = {}): Invocation {
    const { confinement, mark } = this.#options;
    const variables = new Map(Object.entries({ ...more, [markVariable]: mark }));
    // In ASCII, it can be cut anywhere.
    const text = JSON.stringify(json).replace(/[\u007f-\uffff]/g, (unit) => `\\u${hex(unit)}`);
    for (let part = 0; part * partLength < text.length; part++) {
      variables.set(`part_${`${part}`.padStart(3, "0")}`, text.slice(part * partLength, (part + 1) * partLength));
    }
    return { cgroupFiles: confinement.cgroupFiles, wrapper: [], folder: "/", fallbackFolder: null, variables, command };
  }
}

function runc(): string {
  return findProgram("runc") ?? "runc";
}

function hex(unit: string): string {
  return unit.charCodeAt(0).toString(16).padStart(4, "0");
}
