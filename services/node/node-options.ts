import type { TokenKey } from "../auth/key-file.js";
import type { Attribute, Resources } from "../core/messages.generated.js";
import type { Tls } from "../http/http-server.js";
import type { Telemetry } from "../lifecycle/service.js";
import type { Bus } from "../platform/bus/bus.js";
import type { GpuDevice } from "./machine/gpus.js";
import type { HealthCheck } from "./machine/health-check.js";
import type { UidRange } from "./runtime/setup/accounts.js";

export interface NodeOptions extends Telemetry {
  readonly bus: Bus;
  /** Either lets a node join that the cluster does not know yet. With the cluster's key, it issues its own join token. */
  readonly joinToken?: string;
  readonly key?: TokenKey;
  readonly name: string;
  readonly dataFolder: string;
  readonly capacity: Resources;
  readonly rack?: string;
  readonly pool?: string;
  readonly attributes?: readonly Attribute[];
  /** The node's GPUs. Without these they are called 0, 1 and so on. */
  readonly devices?: readonly GpuDevice[];
  /** Where the logs and the master proxy are served. Without a port: last time's if it is free, else any. */
  readonly host?: string;
  readonly port?: number;
  readonly tls?: Tls | null;
  /** The name or address at which other machines reach this one. */
  readonly advertise?: string;
  /** For files, and to ask whether Kafka is away for everyone. Containers get it as HEDDLE_URL. */
  readonly gatewayUrl?: string;
  /** `self`, `submitter` or an account's name. Without it, users are kept apart. */
  readonly runAs?: string;
  readonly uidRange?: UidRange;
  /** Files and folders that containers must not see, besides the data folder and the secrets. */
  readonly privatePaths?: readonly string[];
  readonly secretsFolder?: string;
  /** With `auto`, an agent that may not use cgroups watches memory itself. */
  readonly cgroups?: "auto" | "required" | "off";
  /** A path in the cgroup hierarchy, as in /proc/self/cgroup. By default the agent's own. */
  readonly cgroupParent?: string;
  readonly healthCheck?: HealthCheck;
  readonly heartbeatMs?: number;
  readonly displacementGraceMs?: number;
  /** The most that run at once. Further ones wait on the node. */
  readonly maxContainers?: number;
  readonly logSizeMiB?: number;
  readonly logSpaceMiB?: number;
  readonly logRetentionMs?: number;
  readonly artifactSpaceMiB?: number;
  readonly imageSpaceMiB?: number;
  /** Containers with an image may mount these absolute paths, and what is below them. */
  readonly mountFolders?: readonly string[];
  /** Each is a HOST:PORT that is reached over plain HTTP. */
  readonly insecureRegistries?: readonly string[];
  readonly cdiFolders?: readonly string[];
  /** Makes `stop` end the containers, as lost with their node. Otherwise they run on, and are adopted again. */
  readonly endContainersOnStop?: boolean;
}

export const nodeDefaults = {
  rack: "default",
  pool: "default",
  host: "127.0.0.1",
  maxContainers: 1_000,
  logSizeMiB: 256,
  logSpaceMiB: 10 * 1024,
  logRetentionMs: 7 * 86_400_000,
  artifactSpaceMiB: 20 * 1024,
  imageSpaceMiB: 100 * 1024,
} as const;
