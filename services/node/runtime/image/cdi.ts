// The Container Device Interface: files in which a GPU's vendor says what a container needs to use each device.
// `nvidia-ctk cdi generate` writes one.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import * as z from "zod";

export const defaultCdiFolders = ["/etc/cdi", "/var/run/cdi"];

const list = <Item extends z.ZodType>(item: Item) => z.array(item).default([]);
const edits = z.object({
  env: list(z.string()),
  deviceNodes: list(z.object({ path: z.string(), hostPath: z.string().optional() })),
  mounts: list(
    z.object({
      hostPath: z.string(),
      containerPath: z.string(),
      type: z.string().optional(),
      options: list(z.string()),
    }),
  ),
  hooks: list(z.object({ hookName: z.string(), path: z.string(), args: list(z.string()), env: list(z.string()) })),
  additionalGids: list(z.number()),
});
export type ContainerEdits = z.infer<typeof edits>;

const gpuFile = z.object({
  kind: z.string().endsWith("/gpu"),
  devices: z.array(z.object({ name: z.coerce.string(), containerEdits: edits })),
  containerEdits: edits.optional(),
});
type GpuFile = z.infer<typeof gpuFile>;

/** Those of later folders first, since they take precedence. Files of other kinds, or that cannot be read, are left out. */
export function readGpuFiles(folders: readonly string[]): GpuFile[] {
  const paths = folders.filter(existsSync).flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));
  return paths.reverse().flatMap((path) => {
    try {
      return /\.(json|ya?ml)$/.test(path) ? [gpuFile.parse(parse(readFileSync(path, "utf8")))] : [];
    } catch {
      return [];
    }
  });
}

/** `name` is a UUID, or an index on a node that knows no UUIDs. */
export function editsFor(
  files: readonly GpuFile[],
  gpus: readonly { name: string; minor: number }[],
): ContainerEdits[] {
  const devices = files.flatMap((file) => file.devices.map((device) => ({ ...device, common: file.containerEdits })));
  const all = gpus.flatMap(({ name, minor }) => {
    // A file may name its devices in another way. The one called `all` has every GPU's device file.
    const isOnlyGpu = ({ deviceNodes }: ContainerEdits): boolean =>
      `${deviceNodes.flatMap(({ path }) => /^\/dev\/nvidia(\d+)$/.exec(path)?.[1] ?? [])}` === `${minor}`;
    const device = devices.find((each) => each.name === name) ?? devices.find((each) => isOnlyGpu(each.containerEdits));
    if (!device) throw new Error(`this node's CDI files do not describe its GPU ${name}`);
    return device.common ? [device.common, device.containerEdits] : [device.containerEdits];
  });
  return [...new Set(all)];
}
