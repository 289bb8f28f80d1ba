import { randomUUID } from "node:crypto";
import { chmodSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { present } from "../../../core/errors.js";
import type { StartOrder } from "../../../core/messages.generated.js";
import type { CgroupPool } from "../confinement/cgroup-pool.js";
import { Cgroup } from "../confinement/cgroups.js";
import { enforcedSize } from "../confinement/confinement.js";
import { markVariable, ProcessWatch } from "../confinement/process-watch.js";
import type { ContainerSpec, Driver, PreparedSandbox, Sandbox } from "../driver.js";
import { accountEntries, type Namespaces } from "../isolation/namespaces.js";
import type { Account } from "../setup/accounts.js";
import { removeWorkFolder } from "../setup/work-folders.js";
import type { RunHeader } from "../shim/run-file.js";
import { editsFor, readGpuFiles } from "./cdi.js";
import type { CachedImage, ImageCache } from "./image-cache.js";
import { readImageText } from "./image-files.js";
import { ImageSandbox, type ImageSandboxOptions } from "./image-sandbox.js";
import type { ImageSource } from "./image-source.js";
import { type MountRules, withRealSources, withRealTargets } from "./mounts.js";
import { findProgram, rootless } from "./programs.js";
import { runTool } from "./pull.js";
import { gpusOf, inside, runcConfig, runcProcess, type Setting } from "./runc-config.js";

export interface ImageDriverOptions {
  /** The driver for containers without an image. It also prunes and closes the cgroups of both. */
  readonly plain: Driver;
  readonly cgroups: CgroupPool | null;
  readonly namespaces: Namespaces | null;
  readonly cache: ImageCache;
  readonly source: ImageSource;
  /** The parent of the containers' work folders. What a container writes over its image lies beside its own. */
  readonly workFolders: string;
  readonly mountRules: MountRules;
  readonly cdiFolders: readonly string[];
}

/** Runs a container in its image with runc, on an overlay of its own, and passes those without one on. */
export class ImageDriver implements Driver {
  readonly #options: ImageDriverOptions;
  readonly #watch = new ProcessWatch();

  constructor(options: ImageDriverOptions) {
    this.#options = options;
  }

  async prepare(spec: ContainerSpec, abort: AbortSignal): Promise<PreparedSandbox> {
    const { plain, cgroups, namespaces, source, mountRules } = this.#options;
    const { order } = spec;
    if (order.launch.image === null) return plain.prepare(spec, abort);
    const size = enforcedSize(order.size);
    const member = await namespaces?.joinGang(order);
    const release = (): void => {
      member?.leave();
      this.#release(order);
    };
    try {
      const allowed = await withRealSources(order.launch.mounts, mountRules);
      const image = await source.fetch(order, abort);
      const mounts = withRealTargets({ ...order.launch, mounts: allowed }, image.rootfs);
      const mark = randomUUID();
      const setting = await this.#setting(spec, image, mark);
      const folder = this.#folderOf(order);
      const init = present(findProgram("catatonit"), "catatonit");
      const config = runcConfig(setting, { folder, init, mounts, sharesIpc: order.gang !== null });
      makeFolder(folder, setting);
      const cgroup = cgroups?.acquire(order.container, size);
      return {
        record: { cgroup: cgroup?.path ?? null, mark, image: image.digest },
        start: (shim, execution) => {
          const confinement = cgroup ?? this.#watch.confine(mark, shim.identity, size);
          const parts = { confinement, mark, shim: shim.identity, adopted: false, onRemove: release };
          const sandbox = this.#sandbox(image.digest, parts);
          sandbox.setExecution(execution);
          shim.run(sandbox.startInvocation(spec, { folder, config, mounts, joinCommand: member?.joinCommand ?? [] }));
          return sandbox;
        },
        remove: () => {
          cgroup?.remove();
          release();
        },
      };
    } catch (error) {
      release();
      throw error;
    }
  }

  adopt(order: StartOrder, header: RunHeader): Sandbox {
    const { shim, sandbox } = header;
    const { cgroup, mark, image } = sandbox;
    if (image === undefined) return this.#options.plain.adopt(order, header);
    this.#options.cache.hold(order.container, image);
    const size = enforcedSize(order.size);
    const confinement = cgroup ? new Cgroup(cgroup, size) : this.#watch.confine(mark, shim, size);
    const onRemove = (): void => this.#release(order);
    return this.#sandbox(image, { confinement, mark, shim, adopted: true, onRemove });
  }

  prune(keep: (container: number) => boolean): void {
    this.#options.plain.prune(keep);
  }

  close(): void {
    this.#options.plain.close();
  }

  #sandbox(digest: string, parts: Omit<ImageSandboxOptions, "describeProcess">): ImageSandbox {
    return new ImageSandbox({
      ...parts,
      describeProcess: async (spec, command) =>
        runcProcess(await this.#setting(spec, this.#options.cache.get(digest), parts.mark), command),
    });
  }

  async #setting(spec: ContainerSpec, image: CachedImage, mark: string): Promise<Setting> {
    const gpus = gpusOf(spec);
    // Read each time, because an upgrade of the GPUs' driver changes them.
    const gpuEdits = gpus.length === 0 ? [] : editsFor(readGpuFiles(this.#options.cdiFolders), gpus);
    return { spec, image, gpuEdits, groups: await groupsOf(spec.account), variables: { [markVariable]: mark } };
  }

  #release(order: StartOrder): void {
    this.#options.cache.release(order.container);
    removeWorkFolder(this.#folderOf(order));
  }

  #folderOf({ container }: StartOrder): string {
    return join(this.#options.workFolders, `${container}.image`);
  }
}

/** The layers of the overlay for bundle.sh, and the image's accounts with the container's own among them. */
function makeFolder(folder: string, { spec, image }: Setting): void {
  mkdirSync(folder, { mode: 0o700 });
  for (const name of ["upper", "work", "bundle"]) mkdirSync(join(folder, name));
  chmodSync(join(folder, "upper"), 0o755);
  symlinkSync(image.rootfs, join(folder, "lower"));
  const account = rootless ? { ...spec.account, uid: 0, gid: 0 } : spec.account;
  for (const [name, entry] of Object.entries(accountEntries(account, inside.temporary, "/bin/sh"))) {
    writeFileSync(join(folder, name), `${entry}\n${readImageText(image.rootfs, `/etc/${name}`)}`);
    chmodSync(join(folder, name), 0o644);
  }
}

async function groupsOf({ unlisted, switchCommand }: Account): Promise<number[]> {
  if (unlisted) return [];
  if (switchCommand.length === 0) return process.getgroups?.() ?? [];
  return (await runTool([...switchCommand, "id", "-G"], "/")).trim().split(" ").map(Number);
}
