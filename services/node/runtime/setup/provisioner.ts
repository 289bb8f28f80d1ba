import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Launch, Port, StartOrder } from "../../../core/messages.generated.js";
import type { AssignedContainer } from "../../agent/inputs-and-effects.js";
import type { Uploads } from "../../files/uploads.js";
import type { GpuDevice } from "../../machine/gpus.js";
import type { ContainerSpec } from "../driver.js";
import type { Namespaces } from "../isolation/namespaces.js";
import { type Account, type AccountOf, giveTo } from "./accounts.js";
import type { Artifacts } from "./artifacts.js";
import { Ports } from "./ports.js";
import { readSecret } from "./secrets.js";
import { containerVariables, type Variable } from "./variables.js";
import { fallbackMarkIn, makeWorkFolder, removeWorkFolder } from "./work-folders.js";

/** Beside a container's work folder are its temporary folder and a few files, each with that name and a suffix. */
const temporarySuffix = ".tmp";
const gangHostsSuffix = ".hosts";
const fileSuffixes = [gangHostsSuffix, ".passwd", ".group"];

export interface ProvisionerOptions {
  readonly node: string;
  readonly devices: readonly GpuDevice[];
  /** The parent of the containers' work folders. */
  readonly workFolders: string;
  readonly secretsFolder: string | undefined;
  readonly accountOf: AccountOf;
  /** If containers get namespaces, so do the programs that unpack their artifacts. */
  readonly namespaces?: Namespaces | null;
  readonly artifacts: Artifacts;
  readonly uploads: Pick<Uploads, "install">;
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
    const { container, launch, gang } = assigned.order;
    const account = await this.#options.accountOf(assigned.order);
    // Before the artifacts, so that a missing secret does not wait for a long download.
    const credentials = await this.#credentials(assigned.order);
    abort.throwIfAborted();
    const workFolder = this.#workFolder(container);
    if (this.#needsWorkFolder(launch, account)) makeWorkFolder(workFolder, account);
    makeWorkFolder(workFolder + temporarySuffix, account);
    if (gang) writeGangHosts(this.#gangHostsFile(container), gang.hosts, account);
    if (launch.upload.length + launch.artifacts.length > 0) {
      const destination = { folder: workFolder, account, wrapper: await this.toolWrapper(assigned.order) };
      if (launch.upload.length > 0) await this.#options.uploads.install(assigned.order, destination, abort);
      for (const artifact of launch.artifacts) await this.#options.artifacts.install(artifact, destination, abort);
    }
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
    return this.#spec(assigned, await this.#options.accountOf(order), await this.#credentials(order));
  }

  /** A command that runs the rest of its arguments with no more rights than the container has. */
  async toolWrapper(order: StartOrder): Promise<string[]> {
    const { accountOf, namespaces } = this.#options;
    const workFolder = this.#workFolder(order.container);
    const own = existsSync(workFolder) ? [workFolder] : [];
    const view = namespaces?.toolWrapper(own, workFolder + temporarySuffix, order.launch.cwd) ?? [];
    return [...view, ...(await accountOf(order)).switchCommand];
  }

  placesOf(container: number): { readonly workFolder: string; readonly fallbackMark: string } {
    const workFolder = this.#workFolder(container);
    return { workFolder, fallbackMark: fallbackMarkIn(workFolder + temporarySuffix) };
  }

  portsOf(container: number): readonly Port[] {
    return this.#portsByContainer.get(container) ?? [];
  }

  release({ container }: StartOrder): void {
    this.#ports.release(this.portsOf(container));
    this.#portsByContainer.delete(container);
    const workFolder = this.#workFolder(container);
    removeWorkFolder(workFolder);
    removeWorkFolder(workFolder + temporarySuffix);
    for (const suffix of fileSuffixes) if (existsSync(workFolder + suffix)) rmSync(workFolder + suffix);
  }

  /** Removes the folders and files of every container but those to keep. */
  prune(keep: (container: number) => boolean): void {
    const { workFolders } = this.#options;
    for (const name of readdirSync(workFolders)) {
      if (keep(Number.parseInt(name, 10))) continue;
      if (fileSuffixes.some((suffix) => name.endsWith(suffix))) rmSync(join(workFolders, name));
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
    const paths = {
      workFolder: this.#needsWorkFolder(order.launch, account) ? workFolder : null,
      temporaryFolder: workFolder + temporarySuffix,
      gangHostsFile: order.gang && this.#gangHostsFile(order.container),
    };
    const ports = this.portsOf(order.container);
    return {
      order,
      account,
      variables: containerVariables(assigned, { node, devices, ...paths, ports, credentials }),
      workFolder,
      temporaryFolder: paths.temporaryFolder,
      ownPaths: Object.values(paths).filter((path) => path !== null),
      gpuMinors: assigned.gpus.map((device) => devices[device]?.minor ?? device),
    };
  }

  /**
   * Whether the work folder is made before the start. With an optional `cwd` it is seldom used, so a container that
   * may write to the data folder makes it only on need.
   */
  #needsWorkFolder(launch: Launch, account: Account): boolean {
    if (launch.image !== null) return true;
    const shutOut = account.switchCommand.length > 0 || Boolean(this.#options.namespaces);
    return launch.cwd === null || launch.artifacts.length > 0 || (launch.cwdOptional && shutOut);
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
  giveTo(account, path);
}
