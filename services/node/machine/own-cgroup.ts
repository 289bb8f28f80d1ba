import { existsSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { readIfThere } from "./processes.js";

/** The folder of this process's cgroup in one hierarchy. */
export interface OwnCgroup {
  readonly version: 1 | 2;
  readonly folder: string;
  readonly mount: string;
}

export type Controller = "cpu" | "cpuacct" | "memory" | "freezer" | "pids";

/** Finds the cgroup that governs this process for a controller. `self` is its folder in /proc. */
export function ownCgroup(controller: Controller, self = "/proc/self"): OwnCgroup | null {
  const memberships = readIfThere(join(self, "cgroup"))
    .split("\n")
    .flatMap((line) => {
      const [, controllers, path] = /^\d+:([^:]*):(.*)$/.exec(line) ?? [];
      return controllers === undefined || path === undefined ? [] : [{ controllers: controllers.split(","), path }];
    });
  const legacy = memberships.find(({ controllers }) => controllers.includes(controller));
  const membership = legacy ?? memberships.find(({ controllers }) => controllers[0] === "");
  if (!membership) return null;

  for (const line of readIfThere(join(self, "mountinfo")).split("\n")) {
    const [, , , root, mount] = line.split(" ");
    const [type, , options = ""] = line.split(" - ")[1]?.split(" ") ?? [];
    const serves = legacy ? type === "cgroup" && options.split(",").includes(controller) : type === "cgroup2";
    if (!serves || root === undefined || mount === undefined) continue;
    const inside = relative(root, membership.path);
    const folder = join(mount, inside);
    if (!inside.startsWith("..") && existsSync(folder)) return { version: legacy ? 1 : 2, folder, mount };
  }
  return null;
}

/** The cgroup and those above it, whose limits all apply. */
export function withAncestors({ folder, mount }: OwnCgroup): string[] {
  const folders = [folder];
  for (let above = folder; above.length > mount.length; above = dirname(above)) folders.push(dirname(above));
  return folders;
}
