import { chmod, mkdir, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Command } from "commander";
import { Registry } from "prom-client";
import { startAllocator } from "../../allocator/service.js";
import { createKey } from "../../auth/key-file.js";
import { issueToken } from "../../auth/tokens.js";
import { Client } from "../../client/client.js";
import { startCommitter } from "../../committer/committer.js";
import { InputError } from "../../core/errors.js";
import { readQueueFile } from "../../formats/queue-file.js";
import { readTextFile } from "../../formats/text-file.js";
import { parseCpu, parseMemory } from "../../formats/units.js";
import { startGateway } from "../../gateway/gateway.js";
import type { Service } from "../../lifecycle/service.js";
import { lockFolder } from "../../node/data-folder.js";
import { NodeRevokedError } from "../../node/identity/node-identity.js";
import { detectMachine, type Machine } from "../../node/machine/machine.js";
import { startNode } from "../../node/node.js";
import type { NodeOptions } from "../../node/node-options.js";
import { createInProcessBus } from "../../platform/bus/in-process.js";
import { startSnapshots } from "../../platform/log/snapshot-writer.js";
import { openStore } from "../../platform/store/open.js";
import { dataFlag, dataFolder, defaultPort } from "../flags/cluster.js";
import { example, flag, parsePort, repeated, wholeNumber } from "../flags/options.js";
import { type ServiceFlags, withServiceFlags } from "../flags/service.js";
import { parsed } from "../flags/values.js";
import { localUser } from "../store/local-user.js";
import { type AllocatorFlags, allocatorOptions, withAllocatorFlags } from "./allocator.js";
import { type CommitterFlags, committerSettings, withCommitterFlags } from "./committer.js";
import { type FileFlags, fileOptions, withFileFlags } from "./file-flags.js";
import {
  type ImageFlags,
  imageFlags,
  imageOptions,
  type OfferFlags,
  offeredAttributes,
  offeredGpus,
  secretsFolder,
} from "./offer-flags.js";
import { retentionOf, startRetention } from "./retention.js";
import { runService, type ServiceContext } from "./service-process.js";

interface DevFlags extends ServiceFlags, CommitterFlags, AllocatorFlags, FileFlags, OfferFlags, ImageFlags {
  readonly data?: string;
  readonly port: number;
  readonly nodes: number;
  readonly cpu?: string;
  readonly memory?: string;
  readonly queues?: string;
}

const tokenTtlMs = 365 * 86_400_000;

export function declare(command: Command): void {
  command
    .addOption(dataFlag())
    .addOption(
      flag("--port <port>", "the gateway's port; 0 takes any that is free").argParser(parsePort).default(defaultPort),
    )
    .addOption(
      flag("--nodes <count>", "split this machine into so many nodes").argParser(wholeNumber(1, 256)).default(1),
    )
    .addOption(flag("--cpu <cores>", "what the nodes share (default: this machine's)"))
    .addOption(flag("--memory <size>", "what the nodes share (default: this machine's)"))
    .addOption(flag("--gpu <count>", "the GPUs that the nodes share (default: those that nvidia-smi lists)"))
    .addOption(flag("--attribute <name[=value]>", "a fact about every node, for `where`").argParser(repeated))
    .addOption(flag("--secrets <folder>", "holds each secret as the file USER/NAME"))
    .addOption(flag("--queues <file>", "apply this queue file at the start"));
  for (const option of imageFlags("any")) command.addOption(option);
  withServiceFlags(withAllocatorFlags(withCommitterFlags(withFileFlags(command))), "warn")
    .addHelpText("after", example("heddle dev --nodes 2"))
    .action(runDev);
}

/** The same services as a cluster's, on the in-process bus and SQLite. */
function runDev(flags: DevFlags): Promise<never> {
  return runService("dev", flags, (context) => startDev(flags, context));
}

async function startDev(flags: DevFlags, { log, metrics, defer }: ServiceContext): Promise<Service> {
  const settings = committerSettings(flags);
  const retention = retentionOf(flags);
  const allocation = await allocatorOptions(flags);
  const queueFile = flags.queues === undefined ? null : await readTextFile(flags.queues);
  if (queueFile !== null) readQueueFile(queueFile, flags.queues ?? "");
  const machine = await detectMachine();
  if (flags.gpu !== "0") for (const problem of machine.gpuProblems) log.warn(problem);
  const slices = slice(machine, flags);
  const common = {
    ...imageOptions({ allowMount: ["/"], ...flags }),
    secretsFolder: secretsFolder(flags),
    runAs: "self",
    endContainersOnStop: true,
  };

  const folder = await makeFolder(resolve(dataFolder(flags)));
  // Two on one folder would take the log from each other. The lock ends with the process.
  lockFolder(folder, "heddle dev");
  const key = await createKey(join(folder, "key"));
  const storeUrl = `sqlite:${join(folder, "log.db")}`;
  const store = await openStore(storeUrl);
  defer(() => store.close());
  const bus = createInProcessBus();
  defer(() => bus.close());
  const services: Service[] = [];
  const keep = <Started extends Service>(service: Started): Started => {
    services.push(service);
    defer(() => service.stop());
    return service;
  };
  const until = async (condition: () => boolean): Promise<void> => {
    while (!condition()) await Promise.race([setTimeout(2), ...services.map(({ done }) => done)]);
  };

  // The in-process bus keeps nothing for a reader that is not there yet, so the committer comes first.
  const committer = keep(await startCommitter({ bus, store, name: "dev", settings, log, metrics }));
  await until(() => committer.leading());
  keep(startSnapshots({ store, storeUrl, log }));
  defer(startRetention(retention, { storeUrl, leading: () => committer.leading(), log, metrics }));
  const historyPath = join(folder, "history.db");
  const files = fileOptions(flags, folder);
  const { url } = keep(
    await startGateway({ bus, store, key, imposesKey: true, log, metrics, port: flags.port, historyPath, files }).catch(
      portInUse(flags.port),
    ),
  );
  const token = await issueToken(key, { user: localUser(), groups: [], role: "operator", ttlMs: tokenTtlMs });
  const client = new Client({ url, token });
  try {
    // The nodes of an earlier run with a higher --nodes would be given work until they timed out.
    for await (const { name } of client.nodes())
      if (!slices.some((kept) => kept.name === name)) await client.forgetNode(name);
    if (queueFile !== null) await client.applyQueues(queueFile);
  } finally {
    client.close();
  }
  for (const part of slices) {
    const own = { metrics: new Registry(), dataFolder: nodeFolder(folder, part.name), gatewayUrl: url };
    keep(untilRevoked(await startNode({ ...part, ...own, bus, key, log, ...common }), log));
  }
  keep(await startAllocator({ ...allocation, bus, store, log, metrics }));
  const ready = (): boolean => services.every((service) => service.ready());
  await until(ready);

  await writeFile(join(folder, "token"), `${token}\n`, { mode: 0o600 });
  await writeFile(join(folder, "url"), `${url}\n`, { mode: 0o600 });
  defer(() => rm(join(folder, "url"), { force: true }));
  console.log(`Heddle is ready at ${url}\n  Console: ${url}/#token=${token}\n  Data:    ${folder}`);
  return { done: Promise.race(services.map(({ done }) => done)), ready, stop: async () => {} };
}

/** A revoked node stops, and the rest goes on without it. */
function untilRevoked(node: Service, log: ServiceContext["log"]): Service {
  let revoked = false;
  const done = node.done.catch(async (error: unknown) => {
    if (!(error instanceof NodeRevokedError)) throw error;
    log.warn(error.message);
    revoked = true;
    await node.stop();
    await new Promise(() => {});
  });
  return { done, ready: () => revoked || node.ready(), stop: () => node.stop() };
}

/** A new folder is private. */
async function makeFolder(folder: string): Promise<string> {
  try {
    if ((await mkdir(folder, { recursive: true })) !== undefined) await chmod(folder, 0o700);
  } catch (error) {
    throw new InputError(`--data: cannot use ${folder} (${(error as NodeJS.ErrnoException).code})`);
  }
  return folder;
}

function nodeFolder(folder: string, name: string): string {
  return join(folder, "nodes", name);
}

function slice(machine: Machine, flags: DevFlags): Pick<NodeOptions, "name" | "capacity" | "attributes" | "devices">[] {
  const { nodes } = flags;
  const cpuMilli = Math.floor(
    (parsed("--cpu", flags.cpu, (text) => parseCpu(text, "down")) ?? machine.cpuMilli) / nodes,
  );
  const memoryMiB = Math.floor(
    (parsed("--memory", flags.memory, (text) => parseMemory(text, "down")) ?? machine.memoryMiB) / nodes,
  );
  if (cpuMilli < 1 || memoryMiB < 1)
    throw new InputError(`there is too little CPU or memory to split into ${nodes} nodes`);
  const offered = offeredGpus(flags, machine);
  // Without UUIDs, each keeps the number that it has on the machine.
  const all = Array.from({ length: offered.gpus }, (_, gpu) => offered.devices[gpu] ?? { uuid: `${gpu}`, minor: gpu });
  return Array.from({ length: nodes }, (_, i) => {
    const devices = all.filter((_device, gpu) => gpu % nodes === i);
    const attributes = offeredAttributes(flags, machine, devices.length);
    const capacity = { cpuMilli, memoryMiB, gpuMilli: devices.length * 1000, named: [] };
    return { name: `node${i + 1}`, capacity, attributes, devices };
  });
}

function portInUse(port: number): (error: NodeJS.ErrnoException) => never {
  return (error) => {
    throw error.code === "EADDRINUSE" ? new InputError(`port ${port} is in use; choose another with --port`) : error;
  };
}
