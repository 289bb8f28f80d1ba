// What a container sees of the node's files, as arguments of bwrap(1). It sees them all, but for those named here.

import { constants, existsSync, lstatSync, readdirSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";

const installation = fileURLToPath(new URL("../../../..", import.meta.url));
/** Where programs leave files that only their uid can open, such as the socket of an SSH agent. */
const commonTemporaryFolders = ["/tmp", "/var/tmp"];

export interface FileViewOptions {
  /** The agent's data folder, and its files and folders elsewhere that hold secrets. */
  readonly privatePaths: readonly string[];
  /** Where the GPUs' device files are. */
  readonly deviceFolder?: string;
}

/** What one container, or one tool that works for it, has of its own. */
export interface OwnFiles {
  /** Its paths in the hidden data folder. */
  readonly ownPaths: readonly string[];
  readonly temporaryFolder: string | null;
  readonly cwd: string | null;
  /** The N of each /dev/nvidiaN that it may open. */
  readonly gpuMinors: readonly number[];
}

export class FileView {
  readonly #replaced: readonly string[];
  readonly #common: readonly string[];
  readonly #deviceFolder: string;

  constructor({ privatePaths, deviceFolder = "/dev" }: FileViewOptions, sharesUid: boolean) {
    // With the agent's uid, a container could otherwise leave its cgroup, or have its code run outside its namespaces.
    const readOnly = sharesUid ? [homedir(), installation, "/sys/fs/cgroup"] : [];
    const sessions = [`/run/user/${process.getuid?.()}`, join(homedir(), ".ssh"), join(homedir(), ".heddle")];
    this.#common = [
      ...outermost(readOnly).flatMap((path) => ["--ro-bind", path, path]),
      ...outermost([...privatePaths, ...(sharesUid ? sessions : [])]).flatMap(hide),
    ];
    this.#replaced = sharesUid ? outermost(commonTemporaryFolders) : [];
    this.#deviceFolder = deviceFolder;
  }

  arguments({ ownPaths, temporaryFolder, cwd, gpuMinors }: OwnFiles): string[] {
    const given = gpuMinors.map((minor) => `nvidia${minor}`);
    const otherGpus = readdirSync(this.#deviceFolder).filter(
      (name) => /^nvidia\d+$/.test(name) && !given.includes(name),
    );
    return [
      ...["--dev-bind", "/", "/"],
      ...(temporaryFolder ? this.#replaced.flatMap((folder) => replace(folder, temporaryFolder, cwd)) : []),
      ...this.#common,
      ...otherGpus.flatMap((name) => hide(join(this.#deviceFolder, name))),
      // Left to --bind, the folder above would be closed to every account but the agent's.
      ...ownPaths
        .map((path) => realpathSync.native(path))
        .flatMap((path) => ["--dir", dirname(path), "--bind", path, path]),
    ];
  }
}

/** Puts a container's temporary folder in the place of a common one, but keeps the public folder there that has its `cwd`. */
function replace(common: string, temporaryFolder: string, cwd: string | null): string[] {
  const [name = ""] = relative(common, cwd ?? common).split("/");
  const top = join(common, name);
  const kept = name !== "" && name !== ".." && isPublicFolder(top);
  return ["--bind", temporaryFolder, common, ...(kept ? ["--bind", top, top] : [])];
}

/** Any other owner could swap it for a link to a hidden folder, before bwrap mounts it. */
function isPublicFolder(path: string): boolean {
  if (!existsSync(path)) return false;
  const status = lstatSync(path);
  return (
    status.isDirectory() && [0, process.getuid?.()].includes(status.uid) && (status.mode & constants.S_IXOTH) !== 0
  );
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
