import type { Port } from "../../core/messages.generated.js";
import type { Placed } from "../agent-steps.js";
import type { Account } from "./accounts.js";

/** All that a container inherits from the agent. Anything else might be a secret. */
const inherited = ["PATH", "LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH"];

export interface Surroundings {
  readonly node: string;
  /** What CUDA calls each of the node's devices. */
  readonly devices: readonly string[];
  readonly account: Account;
  readonly workFolder: string | null;
  readonly ports: readonly Port[];
  /** Secrets, and whatever else the node adds. */
  readonly more: Iterable<readonly [string, string]>;
}

export function containerEnvironment({ order, gpus }: Placed, surroundings: Surroundings): Map<string, string> {
  const { node, devices, account, workFolder, ports, more } = surroundings;
  const environment = new Map([["PATH", "/usr/local/bin:/usr/bin:/bin"]]);
  const set = (values: Record<string, string | number | null | undefined>): void => {
    for (const [name, value] of Object.entries(values)) if (value != null) environment.set(name, `${value}`);
  };
  set(Object.fromEntries(inherited.map((name) => [name, process.env[name]])));
  // nvidia-smi numbers devices by bus, and CUDA does so only when told.
  set({ HOME: account.home, USER: account.name, LOGNAME: account.name, CUDA_DEVICE_ORDER: "PCI_BUS_ID" });
  for (const { name, value } of order.launch.env) environment.set(name, value);
  for (const [name, value] of more) environment.set(name, value);
  set({
    HEDDLE_APPLICATION: order.application,
    HEDDLE_REQUEST: order.request,
    HEDDLE_ROLE: order.role,
    HEDDLE_CONTAINER: order.container,
    HEDDLE_NODE: node,
    HEDDLE_INDEX: order.index,
    HEDDLE_COUNT: order.count,
    HEDDLE_ATTEMPT: order.run,
    HEDDLE_WORK_FOLDER: workFolder,
    HEDDLE_GANG_RANK: order.gang?.rank,
    HEDDLE_GANG_HOSTS: order.gang?.hosts,
    HEDDLE_GANG_PORT: order.gang?.port,
    CUDA_VISIBLE_DEVICES: gpus.map((device) => devices[device] ?? device).join(","),
  });
  for (const { name, port } of ports) {
    environment.set(`HEDDLE_PORT_${name.toUpperCase().replace(/\W/g, "_")}`, `${port}`);
  }
  return environment;
}
