import { chownSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Launch, Port, StartOrder } from "../../../core/messages.generated.js";
import type { AssignedContainer } from "../../agent/inputs-and-effects.js";
import type { ContainerSpec } from "../driver.js";
import type { Account, AccountOf } from "./accounts.js";
import type { Artifacts } from "./artifacts.js";
import { Ports } from "./ports.js";
import { readSecret } from "./secrets.js";
import { containerVariables, type Variable } from "./variables.js";
import { makeWorkFolder, removeWorkFolder } from "./work-folders.js";

const gangHostsSuffix = ".hosts";

export interface ProvisionerOptions {
  readonly node: string;
  /** What CUDA calls each of the node's GPUs. */
  readonly devices: readonly string[];
  /** The parent of the containers' work folders, and of the files that list a gang's hosts. */
  readonly workFolders: string;
  readonly secretsFolder: string | undefined;
  readonly accountOf: AccountOf;
  readonly artifacts: Artifacts;
  /** Variables for a master that may run in the container. */
  masterVariables(order: StartOrder): Promise<Variable[]>;
}

/** Gives a container what it needs under any driver: an account, variables, ports, and a work folder with artifacts. */
export class Provisioner {
  readonly #options: ProvisionerOptions;
  readonly #ports = new Ports();
  readonly #portsByContainer = new Map<number, readonly Port[]>();

  constructor(options: ProvisionerOptions) {
    this.#options = options;
  }

  /** Whether this resolves or rejects, `release` undoes it. */
  async provision(assigned: AssignedContainer, abort: AbortSignal): Promise<ContainerSpec> {
    const { container, launch, user, gang } = assigned.order;
    const account = await this.#options.accountOf(user);
    // Before the artifacts, so that a missing secret does not wait for a long download.
    const credentials = await this.#credentials(assigned.order);
    abort.throwIfAborted();
    const workFolder = this.#workFolder(container);
    if (needsWorkFolder(launch, account)) makeWorkFolder(workFolder, account);
    if (gang) writeGangHosts(this.#gangHostsFile(container), gang.hosts, account);
    for (const artifact of launch.artifacts)
      await this.#options.artifacts.install(artifact, workFolder, account, abort);
    this.#portsByContainer.set(container, await this.#ports.choose(launch.ports));
    abort.throwIfAborted();
    return this.#spec(assigned, account, credentials);
  }

  /** Takes over what an earlier agent provided. */
  adopt(container: number, ports: readonly Port[]): void {
    this.#ports.reserve(ports);
    this.#portsByContainer.set(container, ports);
  }

  /** An adopted container's spec. Secrets and tokens are never written to disk, so they are read and issued anew. */
  async recoverSpec(assigned: AssignedContainer): Promise<ContainerSpec> {
    const { order } = assigned;
    return this.#spec(assigned, await this.#options.accountOf(order.user), await this.#credentials(order));
  }

  portsOf(container: number): readonly Port[] {
    return this.#portsByContainer.get(container) ?? [];
  }

  release({ container, gang }: StartOrder): void {
    this.#ports.release(this.portsOf(container));
    this.#portsByContainer.delete(container);
    removeWorkFolder(this.#workFolder(container));
    if (gang) rmSync(this.#gangHostsFile(container), { force: true });
  }

  /** Removes the work folders and host files of every container but those to keep. */
  prune(keep: (container: number) => boolean): void {
    const { workFolders } = this.#options;
    for (const name of readdirSync(workFolders)) {
      if (keep(Number.parseInt(name, 10))) continue;
      if (name.endsWith(gangHostsSuffix)) rmSync(join(workFolders, name));
      else removeWorkFolder(join(workFolders, name));
    }
  }

  close(): void {
    this.#options.artifacts.close();
  }

  async #credentials(order: StartOrder): Promise<Variable[]> {
    const secrets: Variable[] = [];
    for (const { name, secret } of order.launch.secrets) {
      secrets.push([name, await readSecret(this.#options.secretsFolder, order.user, secret)]);
    }
    return [...secrets, ...(await this.#options.masterVariables(order))];
  }

  #spec(assigned: AssignedContainer, account: Account, credentials: readonly Variable[]): ContainerSpec {
    const { node, devices } = this.#options;
    const { order } = assigned;
    const workFolder = this.#workFolder(order.container);
    const variables = containerVariables(assigned, {
      node,
      devices,
      workFolder: needsWorkFolder(order.launch, account) ? workFolder : null,
      gangHostsFile: order.gang && this.#gangHostsFile(order.container),
      ports: this.portsOf(order.container),
      credentials,
    });
    return { order, account, variables, workFolder };
  }

  #workFolder(container: number): string {
    return join(this.#options.workFolders, `${container}`);
  }

  #gangHostsFile(container: number): string {
    return this.#workFolder(container) + gangHostsSuffix;
  }
}

/** One host on each line, in the order of rank. Only the container's account can read it. */
function writeGangHosts(path: string, hosts: string, account: Account): void {
  writeFileSync(path, `${hosts.replaceAll(",", "\n")}\n`, { mode: 0o400 });
  if (account.switchCommand.length > 0) chownSync(path, account.uid, account.gid);
}

/**
 * Whether the work folder is made before the start. With an optional `cwd` it is seldom used, so a process of the
 * agent's own account makes it only on need. Another account has no right to, and gets it beforehand.
 */
function needsWorkFolder(launch: Launch, account: Account): boolean {
  return launch.cwd === null || launch.artifacts.length > 0 || (launch.cwdOptional && account.switchCommand.length > 0);
}
