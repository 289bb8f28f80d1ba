import { execFile } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { readIfThere } from "./processes.js";

export interface GpuDevice {
  /** For CUDA_VISIBLE_DEVICES. An index would change its meaning when other GPUs are closed to a process, or lost. */
  readonly uuid: string;
  /** The N of its /dev/nvidiaN. */
  readonly minor: number;
}

export interface FoundGpus {
  readonly gpus: readonly (GpuDevice & { readonly model: string })[];
  /** Why GPUs that may be there are not among them, or will not work. */
  readonly problems: readonly string[];
}

const run = promisify(execFile);
const query = ["--query-gpu=index,uuid,name,mig.mode.current", "--format=csv,noheader"];
const timeoutMs = 60_000;

/** The GPUs that this process may use. `root` is the folder that has /proc and /dev. */
export async function findGpus(env: NodeJS.ProcessEnv, root = "/"): Promise<FoundGpus> {
  const problems: string[] = [];
  // With one card lost it fails, and still lists the others.
  const { stdout = "" } = await run("nvidia-smi", query, { env, timeout: timeoutMs }).catch((error) => {
    if (error.code !== "ENOENT") problems.push(`nvidia-smi failed: ${error.stdout?.trim() || error.message}`);
    return error as { stdout?: string };
  });
  const rows = [...stdout.matchAll(/^(\d+), *([^,\n]+), *([^,\n]+)(?:, *(.*))?$/gm)].map(
    ([, index = "", uuid = "", name = "", mig]) => ({ index, uuid, name, split: mig === "Enabled" }),
  );

  const visible = new Set(env.CUDA_VISIBLE_DEVICES === undefined ? rows : []);
  for (const entry of env.CUDA_VISIBLE_DEVICES?.split(",").map((text) => text.trim()) ?? []) {
    const row = rows.find(({ index, uuid }) => entry === index || (entry.startsWith("GPU-") && uuid.startsWith(entry)));
    if (entry.startsWith("MIG-")) problems.push(`CUDA_VISIBLE_DEVICES names ${entry}, and MIG devices are not offered`);
    // CUDA too stops at the first entry that names no device.
    if (!row) break;
    visible.add(row);
  }

  const minors = deviceMinors(root);
  const gpus = [...visible].flatMap(({ index, uuid, name, split }) => {
    const fault = split ? "it is split by MIG" : !uuid.startsWith("GPU-") && "nvidia-smi cannot read it";
    if (fault) problems.push(`GPU ${index} is not offered, because ${fault}`);
    return fault ? [] : [{ uuid, minor: minors.get(uuid) ?? Number(index), model: modelOf(name) }];
  });
  if (gpus.length > 0 && !(await loadUnifiedMemory(env, root))) {
    problems.push("/dev/nvidia-uvm is missing, so CUDA may fail in containers. Run as root: nvidia-modprobe -u -c 0");
  }
  return { gpus, problems };
}

/** By UUID. nvidia-smi counts in the order of the bus, which need not be that of the device files. */
function deviceMinors(root: string): Map<string, number> {
  const folder = join(root, "proc/driver/nvidia/gpus");
  const minors = new Map<string, number>();
  for (const address of existsSync(folder) ? readdirSync(folder) : []) {
    const text = readIfThere(join(folder, address, "information"));
    const [uuid, minor] = [/^GPU UUID:\s*(\S+)/m.exec(text)?.[1], /^Device Minor:\s*(\d+)/m.exec(text)?.[1]];
    if (uuid && minor) minors.set(uuid, Number(minor));
  }
  return minors;
}

/** CUDA would load this module through a setuid program, which gives a container no privileges. */
async function loadUnifiedMemory(env: NodeJS.ProcessEnv, root: string): Promise<boolean> {
  const device = join(root, "dev/nvidia-uvm");
  if (!existsSync(device)) await run("nvidia-modprobe", ["-u", "-c", "0"], { env, timeout: timeoutMs }).catch(() => {});
  return existsSync(device);
}

/** The short name that people put in a `where`: "NVIDIA A100-SXM4-80GB" is A100, "GeForce RTX 4090" is RTX-4090. */
function modelOf(name: string): string {
  const bare = name.replace(/\b(NVIDIA|Tesla|GeForce)\b/g, "").trim();
  return /^[A-Z]{1,2}\d+[A-Za-z]?\b/.exec(bare)?.[0] ?? bare.replace(/[^\w.]+/g, "-");
}
