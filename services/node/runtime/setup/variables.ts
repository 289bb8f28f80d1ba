import { limits } from "../../../core/limits.js";
import type { Port } from "../../../core/messages.generated.js";
import type { AssignedContainer } from "../../agent/inputs-and-effects.js";
import type { GpuDevice } from "../../machine/gpus.js";
import { enforcedSize } from "../confinement/confinement.js";

export type Variable = readonly [name: string, value: string];

/** What the node knows of a container beyond its order. */
export interface NodeFacts {
  readonly node: string;
  readonly devices: readonly GpuDevice[];
  readonly workFolder: string | null;
  readonly temporaryFolder: string;
  /** Null unless it is a gang's member. */
  readonly gangHostsFile: string | null;
  readonly ports: readonly Port[];
  /** Its secrets, and the address and token of the master proxy. */
  readonly credentials: Iterable<Variable>;
}

/** The variables that a container gets under any driver. Of two with one name, the one set later wins. */
export function containerVariables({ order, gpus }: AssignedContainer, facts: NodeFacts): Map<string, string> {
  const { node, devices, workFolder, gangHostsFile, ports, credentials } = facts;
  const { cpuMilli, memoryMiB } = enforcedSize(order.size);
  const variables = new Map([
    // nvidia-smi numbers devices by bus, and CUDA does so only when told.
    ["CUDA_DEVICE_ORDER", "PCI_BUS_ID"],
    // Numerical libraries would start a thread for each core of the machine.
    ["OMP_NUM_THREADS", `${Math.max(1, Math.floor(cpuMilli / 1000))}`],
    ["TMPDIR", facts.temporaryFolder],
  ]);
  for (const { name, value } of order.launch.env) variables.set(name, value);
  for (const [name, value] of credentials) variables.set(name, value);
  const own = {
    HEDDLE_APPLICATION: order.application,
    HEDDLE_REQUEST: order.request,
    HEDDLE_ROLE: order.role,
    HEDDLE_CONTAINER: order.container,
    HEDDLE_NODE: node,
    HEDDLE_INDEX: order.index,
    HEDDLE_COUNT: order.count,
    HEDDLE_ATTEMPT: order.run,
    HEDDLE_CPU: cpuMilli / 1000,
    HEDDLE_MEMORY_MIB: memoryMiB,
    HEDDLE_WORK_FOLDER: workFolder,
    HEDDLE_GANG_SIZE: order.gang?.hosts.split(",").length,
    HEDDLE_GANG_RANK: order.gang?.rank,
    // Linux would refuse to start a process with the host list of a very large gang, which then has only the file.
    HEDDLE_GANG_HOSTS: order.gang && fitsInVariable("HEDDLE_GANG_HOSTS", order.gang.hosts) ? order.gang.hosts : null,
    HEDDLE_GANG_HOSTS_FILE: gangHostsFile,
    HEDDLE_GANG_PORT: order.gang?.port,
    CUDA_VISIBLE_DEVICES: gpus.map((device) => devices[device]?.uuid ?? device).join(","),
  };
  for (const [name, value] of Object.entries(own)) if (value != null) variables.set(name, `${value}`);
  for (const { name, port } of ports) variables.set(`HEDDLE_PORT_${name.toUpperCase().replace(/\W/g, "_")}`, `${port}`);
  return variables;
}

function fitsInVariable(name: string, value: string): boolean {
  return Buffer.byteLength(`${name}=${value}`) <= limits.argumentBytes;
}
