// What a container sees of the node's files, as arguments of bwrap(1). It sees them all, but for those named here.

import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const installation = fileURLToPath(new URL("../../../..", import.meta.url));

export interface FileViewOptions {
  /** The agent's data folder, and its files and folders elsewhere that hold secrets. */
  readonly privatePaths: readonly string[];
  /** Where the GPUs' device files are. */
  readonly deviceFolder?: string;
}

export class FileView {
  readonly #common: readonly string[];
  readonly #deviceFolder: string;

  constructor({ privatePaths, deviceFolder = "/dev" }: FileViewOptions, sharesUid: boolean) {
    // With the agent's uid, a container could otherwise leave its cgroup, or have its code run outside its namespaces.
    const readOnly = sharesUid ? [homedir(), installation, "/sys/fs/cgroup"] : [];
    const sessions = [`/run/user/${process.getuid?.()}`, join(homedir(), ".ssh"), join(homedir(), ".heddle")];
    this.#common = [
      ...["--dev-bind", "/", "/"],
      ...outermost(readOnly).flatMap((path) => ["--ro-bind", path, path]),
      ...outermost([...privatePaths, ...(sharesUid ? sessions : [])]).flatMap(hide),
    ];
    this.#deviceFolder = deviceFolder;
  }

  /** `own` are the container's paths in the hidden data folder, and `gpuMinors` the N of each /dev/nvidiaN it may open. */
  arguments(own: readonly string[], gpuMinors: readonly number[]): string[] {
    const given = gpuMinors.map((minor) => `nvidia${minor}`);
    const otherGpus = readdirSync(this.#deviceFolder).filter(
      (name) => /^nvidia\d+$/.test(name) && !given.includes(name),
    );
    return [
      ...this.#common,
      ...otherGpus.flatMap((name) => hide(join(this.#deviceFolder, name))),
      // Left to --bind, the folder above would be closed to every account but the agent's.
      ...own.map((path) => realpathSync.native(path)).flatMap((path) => ["--dir", dirname(path), "--bind", path, path]),
    ];
  }
}

/** bwrap mounts without the use of devices, so a file that /dev/null covers cannot be opened at all. */
function hide(path: string): string[] {
  return statSync(path).isDirectory() ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path];
}

/** The real paths of those that exist, less any that lie inside another. Some accounts have / as their home. */
function outermost(paths: readonly string[]): string[] {
  const real = new Set(paths.filter((path) => existsSync(path)).map((path) => realpathSync.native(path)));
  real.delete("/");
  return [...real].filter((path) => ![...real].some((other) => path.startsWith(`${other}/`)));
}
