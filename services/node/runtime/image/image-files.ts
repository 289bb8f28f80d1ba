import { lstatSync, readFileSync, readlinkSync, type Stats } from "node:fs";
import { dirname, join, relative } from "node:path";
import { isWithin } from "../../../core/images/support.js";
import type { Mount } from "../../../core/messages.generated.js";

const mostLinks = 40;
const mostTextBytes = 2 ** 20;

export interface FoundPath {
  /** In the container, with no link in it. */
  readonly path: string;
  readonly onNode: string;
  /** Null if nothing is there. */
  readonly status: Stats | null;
}

/** Follows a path as a container with these mounts would, so that no link in the image leads to the node's files. */
export function findInImage(rootfs: string, path: string, mounts: readonly Omit<Mount, "readOnly">[] = []): FoundPath {
  const look = (reached: string): FoundPath => {
    const mount = mounts.findLast(({ target }) => isWithin(reached, target));
    const onNode = mount ? join(mount.source, relative(mount.target, reached)) : join(rootfs, reached);
    return { path: reached, onNode, status: statusOf(onNode) };
  };
  const remaining = path.split("/");
  let found = look("/");
  for (let links = 0, name = remaining.shift(); name !== undefined; name = remaining.shift()) {
    found = look(join(found.path, name));
    if (!found.status?.isSymbolicLink()) continue;
    if (++links > mostLinks) throw new Error(`${path} leads through too many links in its image`);
    const target = readlinkSync(found.onNode);
    remaining.unshift(...target.split("/"));
    found = look(target.startsWith("/") ? "/" : dirname(found.path));
  }
  return found;
}

/** "" unless it is a regular file of a modest size. */
export function readImageText(rootfs: string, path: string): string {
  const { onNode, status } = findInImage(rootfs, path);
  return status?.isFile() && status.size <= mostTextBytes ? readFileSync(onNode, "utf8") : "";
}

function statusOf(path: string): Stats | null {
  try {
    return lstatSync(path);
  } catch {
    return null;
  }
}
