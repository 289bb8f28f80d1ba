import { execFile } from "node:child_process";
import { availableParallelism, totalmem } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Attribute } from "../../core/messages.generated.js";
import { ownCgroup, withAncestors } from "./own-cgroup.js";
import { readIfThere } from "./processes.js";

export interface Machine {
  readonly cpuMilli: number;
  readonly memoryMiB: number;
  /** What CUDA_VISIBLE_DEVICES calls each GPU. */
  readonly devices: readonly string[];
  readonly attributes: readonly Attribute[];
  /** Why GPUs that may be there were not found. */
  readonly gpuProblem: string | null;
}

/** What this process may use of the machine. `self` is its folder in /proc. */
export async function detectMachine(environment = process.env, self?: string): Promise<Machine> {
  const { gpus, gpuProblem } = await findGpus(environment);
  const models = new Set(gpus.map(({ model }) => model));
  const attributes = Object.entries({
    os: process.platform,
    arch: process.arch,
    // A node with several models has none that a request could rely on.
    ...(models.size === 1 && { "gpu.model": [...models].join() }),
  });
  return {
    cpuMilli: Math.floor(1000 * Math.min(availableParallelism(), ...cpuLimits(self))),
    memoryMiB: Math.floor(Math.min(totalmem(), ...memoryLimits(self)) / 2 ** 20),
    devices: gpus.map(({ device }) => device),
    attributes: attributes.map(([name, value]) => ({ name, value })),
    gpuProblem,
  };
}

function cpuLimits(self: string | undefined): number[] {
  const own = ownCgroup("cpu", self);
  const files = own?.version === 1 ? ["cpu.cfs_quota_us", "cpu.cfs_period_us"] : ["cpu.max"];
  const cores = (own ? withAncestors(own) : []).map((folder) => {
    const [quota, period] = files.flatMap((file) => readIfThere(join(folder, file)).trim().split(" "));
    return Number(quota) / Number(period);
  });
  return cores.filter((limit) => limit > 0);
}

function memoryLimits(self: string | undefined): number[] {
  const own = ownCgroup("memory", self);
  const file = own?.version === 1 ? "memory.limit_in_bytes" : "memory.max";
  return (own ? withAncestors(own) : [])
    .map((folder) => Number(readIfThere(join(folder, file))))
    .filter((bytes) => bytes > 0);
}

interface Gpu {
  readonly device: string;
  readonly model: string;
}

async function findGpus(env: NodeJS.ProcessEnv): Promise<{ gpus: Gpu[]; gpuProblem: string | null }> {
  const query = ["--query-gpu=index,uuid,name", "--format=csv,noheader"];
  try {
    const { stdout } = await promisify(execFile)("nvidia-smi", query, { env, timeout: 60_000 });
    const found = [...stdout.matchAll(/^(\d+), *(\S+), *(.+)$/gm)].map(([, device = "", uuid = "", name = ""]) => {
      return { device, uuid, model: modelOf(name) };
    });
    const visible = env.CUDA_VISIBLE_DEVICES?.split(",").map((name) => name.trim());
    const isNamed = (name: string, gpu: (typeof found)[number]): boolean =>
      name === gpu.device || (name.startsWith("GPU-") && gpu.uuid.startsWith(name));
    return { gpus: found.filter((gpu) => visible?.some((name) => isNamed(name, gpu)) ?? true), gpuProblem: null };
  } catch (error) {
    const { code, stdout, message } = error as NodeJS.ErrnoException & { stdout?: string };
    return { gpus: [], gpuProblem: code === "ENOENT" ? null : `nvidia-smi failed: ${stdout?.trim() || message}` };
  }
}

/** The short name that people put in a `where`: "NVIDIA A100-SXM4-80GB" is A100, "GeForce RTX 4090" is RTX-4090. */
function modelOf(name: string): string {
  const bare = name.replace(/\b(NVIDIA|Tesla|GeForce)\b/g, "").trim();
  return /^[A-Z]{1,2}\d+[A-Za-z]?\b/.exec(bare)?.[0] ?? bare.replace(/[^\w.]+/g, "-");
}
