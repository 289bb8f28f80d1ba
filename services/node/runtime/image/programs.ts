import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";

/** An agent that is not root runs images in a user namespace, in which its own uid is 0. */
export const rootless = process.getuid?.() !== 0;

/** Runs the rest of its arguments in a mount namespace of their own. The node's later mounts still reach it. */
export const unshareCommand = ["unshare", ...(rootless ? ["--map-root-user"] : []), "--mount", "--propagation=slave"];

const needed = ["runc", "skopeo", "umoci", "catatonit", "setpriv", "unshare", "nsenter", "mount"];

export function findProgram(name: string): string | undefined {
  const folders = [...(process.env.PATH?.split(delimiter) ?? []), "/usr/sbin"];
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

/** What this machine lacks to run images, or "". `folder` is an empty one that may be mounted over. */
export async function findLacks(folder: string): Promise<string> {
  if (process.platform !== "linux") return "Linux";
  const missing = needed.filter((name) => findProgram(name) === undefined);
  if (missing.length > 0) return missing.join(" and ");
  const [program = "", ...rest] = [...unshareCommand, "mount", "-n", "-t", "tmpfs", "none", folder];
  return promisify(execFile)(program, rest).then(
    () => "",
    () => (rootless ? "root or user namespaces" : "the right to mount"),
  );
}
