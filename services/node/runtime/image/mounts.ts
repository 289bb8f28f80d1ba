import { realpath, stat } from "node:fs/promises";
import { isWithin } from "../../../core/images/support.js";
import type { Launch, Mount } from "../../../core/messages.generated.js";
import { mountsProblem, systemFolders } from "../../../core/validation/images.js";
import { StartFailure } from "../start-failure.js";
import { findInImage } from "./image-files.js";

export interface MountRules {
  /** What the operator allows. */
  readonly allowed: readonly string[];
  /** The agent's own files, which no mount may lead to or contain. */
  readonly hidden: readonly string[];
}

/**
 * The mounts with the real path of each source, if the node allows it. bundle.sh then checks that the user can reach it, and
 * that no link has taken its place. One message serves for all causes, since the agent sees more than the user may.
 */
export async function withRealSources(mounts: readonly Mount[], rules: MountRules): Promise<Mount[]> {
  if (mounts.length === 0) return [];
  const real = (paths: readonly string[]): Promise<string[]> =>
    Promise.all(paths.map((path) => realpath(path).catch(() => path)));
  const [allowed, hidden] = await Promise.all([real(rules.allowed), real(rules.hidden)]);
  const check = async (mount: Mount): Promise<Mount> => {
    const { source } = mount;
    const path = await realpath(source).catch(() => null);
    const isAllowed =
      path !== null &&
      allowed.some((folder) => isWithin(path, folder)) &&
      !hidden.some((own) => isWithin(path, own) || isWithin(own, path));
    if (isAllowed && (await stat(path)).isDirectory()) return { ...mount, source: path };
    throw new Error(`the mount ${source} is not a folder that this node allows and that its user can reach`);
  };
  return Promise.all(mounts.map(check));
}

/**
 * The mounts with the real path of each target. runc makes mount points and device files as root, so no link in the
 * image may lead it into a folder of the node.
 */
export function withRealTargets(launch: Launch, rootfs: string): Mount[] {
  const linked = systemFolders.find((folder) => findInImage(rootfs, folder).path !== folder);
  if (linked) throw new StartFailure(`${linked} is a link in its image`, { retriable: false });
  const mounts = launch.mounts.map((mount) => ({ ...mount, target: findInImage(rootfs, mount.target).path }));
  const problem = mountsProblem({ ...launch, mounts });
  if (problem) throw new StartFailure(`through the links in its image, ${problem.message}`, { retriable: false });
  return mounts;
}
