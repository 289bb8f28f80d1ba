import { availableParallelism, totalmem } from "node:os";
import { join } from "node:path";
import type { Attribute } from "../../core/messages.generated.js";
import { findGpus, type GpuDevice } from "./gpus.js";
import { ownCgroup, withAncestors } from "./own-cgroup.js";
import { readIfThere } from "./processes.js";

export interface Machine {
  readonly cpuMilli: number;
  readonly memoryMiB: number;
  readonly devices: readonly GpuDevice[];
  readonly attributes: readonly Attribute[];
  /** Why GPUs that may be there are not among the devices, or will not work. */
  readonly gpuProblems: readonly string[];
}

/** What this process may use of the machine. `self` is its folder in /proc. */
export async function detectMachine(environment = process.env, self?: string): Promise<Machine> {
  const { gpus, problems } = await findGpus(environment);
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
    devices: gpus.map(({ uuid, minor }) => ({ uuid, minor })),
    attributes: attributes.map(([name, value]) => ({ name, value })),
    gpuProblems: problems,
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
