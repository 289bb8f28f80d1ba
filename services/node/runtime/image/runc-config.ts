// A container as the OCI runtime specification describes it. The network and the host name are the node's.

import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { isWithin } from "../../../core/images/support.js";
import type { Mount } from "../../../core/messages.generated.js";
import type { ContainerSpec } from "../driver.js";
import { StartFailure } from "../start-failure.js";
import type { ContainerEdits } from "./cdi.js";
import type { CachedImage } from "./image-cache.js";
import { findInImage } from "./image-files.js";
import { rootless } from "./programs.js";
import { seccompFilter } from "./seccomp.js";

/** Where the container finds what the node provides. */
export const inside = { init: "/.heddle/init", work: "/.heddle/work", hosts: "/.heddle/hosts", temporary: "/tmp" };

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const maskedInProc = ["acpi", "asound", "kcore", "keys", "latency_stats", "sched_debug", "scsi", "timer_list"];
const readOnlyInProc = ["bus", "fs", "irq", "sys", "sysrq-trigger"];

export interface RuncProcess {
  readonly args: readonly string[];
  readonly env: readonly string[];
  readonly cwd: string;
  readonly user: { readonly uid: number; readonly gid: number; readonly additionalGids: readonly number[] };
  readonly capabilities: object;
  readonly noNewPrivileges: true;
}

interface RuncMount {
  readonly destination: string;
  readonly source: string;
  readonly type?: string;
  readonly options: readonly string[];
}

/** All that decides how a process runs in the container. */
export interface Setting {
  readonly spec: ContainerSpec;
  readonly image: CachedImage;
  readonly gpuEdits: readonly ContainerEdits[];
  /** The account's further groups. */
  readonly groups: readonly number[];
  /** Variables of the driver's own. */
  readonly variables: Readonly<Record<string, string>>;
}

export function mainCommand({ spec, image: { config } }: Setting): readonly string[] {
  const { command } = spec.order.launch;
  const words = command.length > 0 ? command : [...(config.Entrypoint ?? []), ...(config.Cmd ?? [])];
  if (words.length > 0) return words;
  throw new StartFailure("it has no command, and its image has none either", { retriable: false });
}

export function runcProcess(setting: Setting, args: readonly string[]): RuncProcess {
  const { uid, gid } = rootless ? { uid: 0, gid: 0 } : setting.spec.account;
  const groups = [...setting.groups, ...setting.gpuEdits.flatMap(({ additionalGids }) => additionalGids)];
  return {
    args,
    env: Array.from(variablesOf(setting), ([name, value]) => `${name}=${value}`),
    cwd: folderOf(setting),
    user: { uid, gid, additionalGids: rootless ? [] : groups },
    capabilities: { bounding: [], effective: [], permitted: [], inheritable: [], ambient: [] },
    noNewPrivileges: true,
  };
}

function folderOf({ spec, image }: Setting): string {
  const { cwd, cwdOptional, artifacts, upload, outputs, command } = spec.order.launch;
  if (cwd !== null && !cwdOptional) return cwd;
  if (artifacts.length + upload.length + outputs.length > 0) return inside.work;
  if (image.config.WorkingDir) return join("/", image.config.WorkingDir);
  // The image's own command expects the root. Any other is better off where it may write.
  return command.length === 0 ? "/" : inside.work;
}

/** Of two with one name, the one set later wins. */
function variablesOf({ spec, image, gpuEdits, variables: own }: Setting): Map<string, string> {
  const { name } = spec.account;
  const variables = new Map(Object.entries({ PATH: defaultPath, HOME: inside.temporary, USER: name, LOGNAME: name }));
  for (const text of [...(image.config.Env ?? []), ...gpuEdits.flatMap(({ env }) => env)]) {
    const at = text.indexOf("=");
    if (at > 0) variables.set(text.slice(0, at), text.slice(at + 1));
  }
  const moved = new Map(ownMounts(spec).map(({ source, destination }) => [source, destination]));
  for (const [variable, value] of spec.variables) variables.set(variable, moved.get(value) ?? value);
  // The container has only its own GPUs, which CUDA counts from 0.
  const gpus = gpusOf(spec).map((gpu, position) => (/^\d+$/.test(gpu.name) ? position : gpu.name));
  return new Map([...variables.set("CUDA_VISIBLE_DEVICES", gpus.join(",")), ...Object.entries(own)]);
}

export function gpusOf({ variables, gpuMinors }: ContainerSpec): { name: string; minor: number }[] {
  const names = variables.get("CUDA_VISIBLE_DEVICES")?.split(",") ?? [];
  return gpuMinors.map((minor, position) => ({ name: names[position] ?? "", minor }));
}

export interface BundleParts {
  /** The container's folder on the node, which has its passwd and group, and the bundle. */
  readonly folder: string;
  readonly init: string;
  /** The launch's, with no links in their paths. */
  readonly mounts: readonly Mount[];
  /** It keeps the IPC namespace and the /dev/shm that runc is started in. */
  readonly sharesIpc: boolean;
}

export function runcConfig(setting: Setting, parts: BundleParts): object {
  const command = mainCommand(setting);
  const mounts = [...systemMounts(parts), ...givenMounts(setting, parts)];
  requireProgram(command[0] ?? "", setting, mounts);
  requireFolder(setting, parts);
  const hooks: Record<string, object[]> = {};
  for (const { hookName, path, args, env } of setting.gpuEdits.flatMap((edits) => edits.hooks)) {
    hooks[hookName] = [...(hooks[hookName] ?? []), { path, args, env }];
  }
  return {
    ociVersion: "1.0.2",
    root: { path: "rootfs" },
    process: runcProcess(setting, [inside.init, "--", ...command]),
    mounts,
    hooks,
    linux: {
      namespaces: ["pid", "mount", ...(parts.sharesIpc ? [] : ["ipc"])].map((type) => ({ type })),
      maskedPaths: [...maskedInProc.map((name) => `/proc/${name}`), "/sys/firmware", "/sys/devices/virtual/powercap"],
      readonlyPaths: readOnlyInProc.map((name) => `/proc/${name}`),
      seccomp: seccompFilter,
    },
  };
}

function systemMounts({ folder, init, sharesIpc }: BundleParts): RuncMount[] {
  const fresh = (type: string, destination: string, ...options: string[]): RuncMount => {
    return { destination, type, source: type, options: ["nosuid", ...options] };
  };
  return [
    fresh("proc", "/proc", "nodev", "noexec"),
    fresh("tmpfs", "/dev", "mode=755", "size=65536k"),
    fresh("devpts", "/dev/pts", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"),
    sharesIpc ? bind("/dev/shm", "/dev/shm") : fresh("tmpfs", "/dev/shm", "nodev", "mode=1777"),
    // Runtimes such as Java's read their limits from the cgroups. Only root may mount a sysfs for the node's network.
    ...(rootless
      ? [{ destination: "/sys", source: "/sys", options: ["rbind"] }]
      : [fresh("sysfs", "/sys", "nodev", "noexec", "ro"), bind("/sys/fs/cgroup", "/sys/fs/cgroup", true)]),
    bind(init, inside.init, true),
    ...["passwd", "group"].map((name) => bind(join(folder, name), `/etc/${name}`, true)),
    ...["/etc/hosts", "/etc/resolv.conf"].filter(existsSync).map((path) => bind(path, path, true)),
  ];
}

function givenMounts({ spec, gpuEdits }: Setting, parts: BundleParts): RuncMount[] {
  return [
    ...ownMounts(spec),
    ...gpuEdits.flatMap(({ deviceNodes, mounts }) => [
      ...deviceNodes.map(({ path, hostPath = path }) => bind(hostPath, path)),
      ...mounts.map(({ hostPath, containerPath, ...rest }) => ({
        source: hostPath,
        destination: containerPath,
        ...rest,
      })),
    ]),
    // Last, so that runc makes no mount point in a folder that the user can change.
    ...parts.mounts.map(({ target, readOnly }, number) =>
      bind(join(parts.folder, "bundle/mounts", `${number}`), target, readOnly),
    ),
  ];
}

function ownMounts({ workFolder, temporaryFolder, variables, order }: ContainerSpec): RuncMount[] {
  const hosts = order.gang && variables.get("HEDDLE_GANG_HOSTS_FILE");
  return [
    bind(workFolder, inside.work),
    bind(temporaryFolder, inside.temporary),
    ...(hosts ? [bind(hosts, inside.hosts, true)] : []),
  ];
}

/** Unlike `ro`, `rro` covers the mounts below, and keeps the flags that a user namespace may not clear. */
function bind(source: string, destination: string, readOnly = false): RuncMount {
  return { destination, source, options: readOnly ? ["rbind", "rro"] : ["rbind"] };
}

/** runc would make a missing one as root, even in a mount. That does no harm for an image's own, without mounts. */
function requireFolder(setting: Setting, { mounts }: BundleParts): void {
  const { spec, image } = setting;
  if (mounts.length === 0 && spec.order.launch.cwd === null) return;
  const own = ownMounts(spec).map(({ source, destination }) => ({ source, target: destination }));
  const folder = folderOf(setting);
  if (findInImage(image.rootfs, folder, [...own, ...mounts]).status?.isDirectory()) return;
  throw new StartFailure(`the folder ${folder} does not exist in its image or its mounts`, { exitCode: 127 });
}

/** The init would only exit with 1. A program that may lie in a mount is left for it to find. */
function requireProgram(program: string, setting: Setting, mounts: readonly RuncMount[]): void {
  const folders = program.includes("/") ? [""] : (variablesOf(setting).get("PATH") ?? "").split(":");
  const mayExist = (path: string): boolean =>
    mounts.some(({ destination }) => isWithin(path, destination)) ||
    findInImage(setting.image.rootfs, path).status !== null;
  if (folders.some((folder) => mayExist(resolve(folderOf(setting), folder, program)))) return;
  throw new StartFailure(`command not found in its image: ${program}`, { exitCode: 127 });
}
