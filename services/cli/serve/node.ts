import { existsSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import type { Command, Option } from "commander";
import { loadKey, type TokenKey } from "../../auth/key-file.js";
import { InputError } from "../../core/errors.js";
import { anyImage } from "../../core/images/support.js";
import type { Quantity } from "../../core/messages.generated.js";
import { parseCpu, parseDuration, parseMemory } from "../../formats/units.js";
import { keyFileIn } from "../../node/identity/node-identity.js";
import { detectMachine, type Machine } from "../../node/machine/machine.js";
import { requireValidNode, startNode } from "../../node/node.js";
import { type NodeOptions, nodeDefaults } from "../../node/node-options.js";
import { defaultUidRange, parseUidRange } from "../../node/runtime/setup/accounts.js";
import { addKafkaFlags, connectFromFlags, type KafkaFlags } from "../flags/kafka.js";
import { example, flag, parsePort, repeated, wholeNumber } from "../flags/options.js";
import { type ServiceFlags, withServiceFlags } from "../flags/service.js";
import { parsed } from "../flags/values.js";
import {
  type ImageFlags,
  imageFlags,
  imageOptions,
  type OfferFlags,
  offeredAttributes,
  offeredGpus,
  pairs,
  secretsFolder,
} from "./offer-flags.js";
import { runService } from "./service-process.js";
import { readTls } from "./tls-files.js";

interface NodeFlags extends ServiceFlags, KafkaFlags, OfferFlags, ImageFlags {
  readonly data: string;
  readonly joinToken?: string;
  readonly key?: string;
  readonly name?: string;
  readonly rack: string;
  readonly pool: string;
  readonly cpu?: string;
  readonly memory?: string;
  readonly resource?: string[];
  readonly heartbeat: string;
  readonly healthCheck?: string;
  readonly healthInterval: string;
  readonly healthTimeout: string;
  readonly runAs?: string;
  readonly uidRange: string;
  readonly cgroupParent?: string;
  readonly cgroups: NodeOptions["cgroups"];
  readonly onStop: "keep" | "end";
  readonly maxContainers: number;
  readonly displacementGrace: string;
  readonly gatewayUrl?: string;
  readonly logSize: string;
  readonly logSpace: string;
  readonly logRetention: string;
  readonly artifactSpace: string;
  readonly host: string;
  readonly port?: number;
  readonly advertise?: string;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
}

export function declare(command: Command): void {
  const group = (heading: string, ...options: Option[]): void => {
    for (const option of options) command.addOption(option.helpGroup(heading));
  };
  const repeatable = (option: Option): Option => option.argParser(repeated);

  group(
    "The node:",
    flag("--data <folder>", "its own folder, for its journal, logs and work folders").makeOptionMandatory(),
    flag("--join-token <token>", "needed at its first start; `heddle token issue --role node` makes one"),
    flag("--key <file>", "join with the cluster's key instead (default: any file `key` in the data folder)"),
    flag("--name <name>", "unique in the cluster (default: the host name)"),
    flag("--rack <name>", "its rack").default("default"),
    flag("--pool <name>", "it takes only the requests of this pool").default("default"),
    flag("--cpu <cores>", "the cores that it offers (default: all that it may use)"),
    flag("--memory <amount>", "the memory that it offers (default: all but a part for the system)"),
    flag("--gpu <count>", "the GPUs that it offers (default: those that nvidia-smi lists)"),
    repeatable(flag("--resource <name=amount>", "another countable resource; repeat it, or join with commas")),
    repeatable(flag("--attribute <name[=value]>", "a fact for `where`; repeat it, or join with commas")),
    flag("--heartbeat <duration>", "the time between heartbeats").default("1s"),
    flag("--health-check <command>", "run by sh -c; while it fails, the node is drained"),
    flag("--health-interval <duration>", "the time between health checks").default("30s"),
    flag("--health-timeout <duration>", "a check that takes longer has failed").default("60s"),
  );
  group(
    "Containers:",
    flag("--run-as <account>", "an account, `submitter` or `self` (default: users are kept apart)"),
    flag("--uid-range <first-last>", "root gives each user one of these uids; the same on every node").default(
      `${defaultUidRange.first}-${defaultUidRange.last}`,
    ),
    flag("--secrets <folder>", "holds each secret as the file USER/NAME"),
    flag("--cgroups <use>", "without them, the agent watches memory itself")
      .choices(["auto", "required", "off"])
      .default("auto"),
    flag("--cgroup-parent <path>", "a delegated cgroup to make theirs in (default: the agent's own)"),
    flag("--on-stop <action>", "whether they outlive a clean stop of the agent")
      .choices(["keep", "end"])
      .default("keep"),
    flag("--max-containers <n>", "the most that run at once; further ones wait")
      .argParser(wholeNumber(1, 1_000_000))
      .default(nodeDefaults.maxContainers),
    flag("--displacement-grace <duration>", "the most that a displaced container gets to stop").default("500ms"),
    flag(
      "--gateway-url <url>",
      "for uploads, outputs and copies of logs, and to keep containers running while Kafka is away",
    ),
    flag("--log-size <amount>", "how much of the end of each output stream is kept").default("256Mi"),
    flag("--log-space <amount>", "the room for all logs").default("10Gi"),
    flag("--log-retention <duration>", "how long logs are kept").default("7d"),
    flag("--artifact-space <amount>", "the room for fetched artifacts and uploads").default("20Gi"),
  );
  group("Images:", ...imageFlags("none"));
  group(
    "Logs and the master proxy are served at:",
    flag("--host <address>", "the address to listen on").default("0.0.0.0"),
    flag("--port <port>", "the port (default: last time's, or any that is free)").argParser(parsePort),
    flag("--advertise <host>", "how other machines reach this one (default: --host, or the host name)"),
    flag("--tls-cert <file>", "a PEM certificate for the advertised name"),
    flag("--tls-key <file>", "its PEM key"),
  );
  withServiceFlags(addKafkaFlags(command))
    .addHelpText(
      "after",
      example("heddle node --brokers kafka:9092 --data /var/lib/heddle --rack r1 --attribute ssd,zone=a"),
    )
    .action(runNode);
}

function runNode(flags: NodeFlags): Promise<never> {
  return runService("node", flags, async ({ log, metrics, defer }) => {
    const machine = await detectMachine();
    const { rack, pool, host, port, advertise, cgroups, gatewayUrl } = flags;
    if (flags.gpu !== "0") for (const problem of machine.gpuProblems) log.warn(problem);
    const name = flags.name ?? hostname();
    const { capacity, attributes, devices } = offered(flags, machine);
    // Before the wait for Kafka, so that a wrong flag is named at once.
    requireValidNode(name, {
      rack,
      pool,
      host: advertise ?? host,
      url: null,
      capacity,
      attributes: attributes ?? [],
      images: anyImage,
      lacksGateway: false,
    });
    const settings = {
      ...{ name, rack, pool, host, port, advertise, cgroups, gatewayUrl, capacity, attributes, devices },
      ...timesAndSizes(flags),
      ...imageOptions(flags),
      dataFolder: flags.data,
      maxContainers: flags.maxContainers,
      endContainersOnStop: flags.onStop === "end",
      runAs: flags.runAs || undefined,
      uidRange: parsed("--uid-range", flags.uidRange, parseUidRange),
      cgroupParent: flags.cgroupParent || undefined,
      privatePaths: [flags.key, flags.tlsKey, flags.kafkaKey, flags.kafkaPasswordFile].flatMap((path) => path || []),
      secretsFolder: secretsFolder(flags),
      tls: await readTls(flags),
      joinToken: flags.joinToken?.trim() || undefined,
      key: await clusterKey(flags),
    };
    if (settings.key)
      log.warn("root on this node can issue any token: delete the cluster's key here once it has joined");
    const bus = await connectFromFlags(flags, { log, role: "node" });
    defer(() => bus.close());
    return startNode({ ...settings, bus, log, metrics });
  });
}

/** The file is meant to be deleted after the first start, so the flag may outlive it. */
async function clusterKey({ key, data, joinToken }: NodeFlags): Promise<TokenKey | undefined> {
  const path = key ?? join(data, "key");
  if (existsSync(path)) return loadKey(path);
  if (joinToken || existsSync(keyFileIn(join(data, "state")))) return undefined;
  if (key !== undefined) return loadKey(path);
  throw new InputError('this node has not joined yet: give it --join-token, from "heddle token issue --role node"');
}

function offered(flags: NodeFlags, machine: Machine): Pick<NodeOptions, "capacity" | "attributes" | "devices"> {
  const { gpus, devices } = offeredGpus(flags, machine);
  const named = pairs(flags.resource).map(({ name, value }): Quantity => {
    if (/^\d+$/.test(value)) return { name, amount: Number(value) };
    throw new InputError(`--resource: ${name} needs a whole amount, as in ${name}=2`);
  });
  return {
    capacity: {
      cpuMilli: parsed("--cpu", flags.cpu, (text) => parseCpu(text, "down")) ?? machine.cpuMilli,
      memoryMiB:
        parsed("--memory", flags.memory, (text) => parseMemory(text, "down")) ??
        machine.memoryMiB - systemMemoryMiB(machine),
      gpuMilli: gpus * 1000,
      named,
    },
    attributes: offeredAttributes(flags, machine, gpus),
    devices,
  };
}

/** For the kernel, the agent and the shims: 256 MiB and 3% of all, but at most a quarter. */
function systemMemoryMiB({ memoryMiB }: Machine): number {
  return Math.ceil(Math.min(256 + 0.03 * memoryMiB, memoryMiB / 4));
}

function timesAndSizes(flags: NodeFlags): Partial<NodeOptions> {
  const interval = (text: string): number => {
    const durationMs = parseDuration(text);
    if (durationMs >= 10 && durationMs <= 86_400_000) return durationMs;
    throw new InputError("it must be from 10ms to 1d");
  };
  const size = (text: string): number => {
    const sizeMiB = parseMemory(text);
    if (sizeMiB > 0) return sizeMiB;
    throw new InputError("it must be at least 1Mi");
  };
  const intervalMs = parsed("--health-interval", flags.healthInterval, interval);
  const timeoutMs = parsed("--health-timeout", flags.healthTimeout, interval);
  return {
    heartbeatMs: parsed("--heartbeat", flags.heartbeat, interval),
    healthCheck: flags.healthCheck ? { command: flags.healthCheck, intervalMs, timeoutMs } : undefined,
    displacementGraceMs: parsed("--displacement-grace", flags.displacementGrace, parseDuration),
    logSizeMiB: parsed("--log-size", flags.logSize, size),
    logSpaceMiB: parsed("--log-space", flags.logSpace, size),
    logRetentionMs: parsed("--log-retention", flags.logRetention, parseDuration),
    artifactSpaceMiB: parsed("--artifact-space", flags.artifactSpace, size),
  };
}
