import { createHash, randomInt } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../core/errors.js";
import type { NodeSpec } from "../core/messages.generated.js";
import { describeProblem, nodeProblem } from "../core/validation/index.js";
import { bearerAuthentication, hangUpOnRevocation } from "../http/authenticate.js";
import { createHttpServer } from "../http/http-server.js";
import { systemClock } from "../lifecycle/clock.js";
import { DisposerStack } from "../lifecycle/disposer-stack.js";
import type { Service } from "../lifecycle/service.js";
import { createLifetime } from "../platform/bus/lifetime.js";
import { Agent } from "./agent/agent.js";
import { AgentLoop } from "./agent/agent-loop.js";
import { askGateway } from "./agent/ask-gateway.js";
import type { ProcessUpdate } from "./agent/inputs-and-effects.js";
import { Journal, readJournal } from "./agent/journal.js";
import { readOrders } from "./agent/read-orders.js";
import { type DataFolder, openDataFolder } from "./data-folder.js";
import { keepErasing } from "./files/erasure.js";
import { GatewayLink } from "./files/gateway-link.js";
import { Keeper } from "./files/keeper.js";
import { Outbox } from "./files/outbox.js";
import { addOutputRoute } from "./files/output-route.js";
import { Uploads } from "./files/uploads.js";
import { HealthMonitor } from "./health/health-monitor.js";
import { NodeIdentity } from "./identity/node-identity.js";
import { listen } from "./listen.js";
import { addLogRoutes } from "./logs/log-routes.js";
import { LogStore } from "./logs/log-store.js";
import { watchHealth } from "./machine/health-check.js";
import { bootId, hasProcFolder } from "./machine/processes.js";
import { addMeasuredRoute } from "./measured-route.js";
import { type NodeOptions, nodeDefaults } from "./node-options.js";
import { addMasterProxy } from "./proxy/proxy.js";
import { CgroupPool } from "./runtime/confinement/cgroup-pool.js";
import { type CgroupPath, openCgroups } from "./runtime/confinement/cgroups.js";
import { findImageSupport, openImages } from "./runtime/image/open-images.js";
import { Namespaces } from "./runtime/isolation/namespaces.js";
import { ProcessDriver } from "./runtime/process/process-driver.js";
import { Runtime } from "./runtime/runtime.js";
import { type AccountOf, isOwnAccount, openAccounts } from "./runtime/setup/accounts.js";
import { Artifacts } from "./runtime/setup/artifacts.js";
import { Provisioner } from "./runtime/setup/provisioner.js";
import { requireBash } from "./runtime/shim/shim.js";
import { addSessionRoutes } from "./sessions/session-routes.js";
import { diskBytes, keepReserve, releaseReserve } from "./shortages/disk.js";
import { Shortages } from "./shortages/shortages.js";

const logExpiryMs = 300_000;
const journalRestoreMs = 2_000;
const shutdownGraceMs = 2_000;

export interface NodeService extends Service {
  /** Where it serves logs and the master proxy. */
  readonly url: string;
}

/** Runs a node's agent. Several can share a process and a bus, each with its own data folder and metrics. */
export async function startNode(options: NodeOptions): Promise<NodeService> {
  const opened = new DisposerStack();
  const { done, finish, fail } = createLifetime();
  let stopping = false;
  const stop = (): Promise<void> => {
    stopping = true;
    return opened.disposeAsync().finally(finish);
  };
  try {
    const { url, ready } = await assemble(options, opened, fail);
    return { url, done, ready: () => ready() && !stopping, stop };
  } catch (error) {
    await opened.disposeAsync();
    throw error;
  }
}

export function requireValidNode(name: string, spec: NodeSpec): void {
  const problem = nodeProblem(name, spec);
  if (problem) throw new InputError(`the node ${JSON.stringify(name)}: ${describeProblem(problem)}`);
}

async function assemble(
  options: NodeOptions,
  opened: DisposerStack,
  die: (error: unknown) => void,
): Promise<{ url: string; ready(): boolean }> {
  const { name, log, metrics, capacity, heartbeatMs, displacementGraceMs } = options;
  await requireBash();
  const folder = openDataFolder(options.dataFolder);
  opened.defer(folder.release);
  const journalFile = join(folder.state, "journal");
  const { entries, problem } = readJournal(journalFile, { node: name, bootId });
  if (problem) log.warn(`the node's journal is not used, because ${problem}; the node joins anew`);
  const accountOf = await openAccounts(options.runAs, folder.work, options.uidRange);
  const namespaces = await chooseNamespaces(options, folder);
  const shortages: Shortages = new Shortages({
    folder,
    isHeld: (container) => started.containers.has(container),
    kill: (container) => runtime.stop(container, 0),
    onProblem: () => reportHealth(),
    onError: (error) => log.warn({ err: error }, "could not look at the disk"),
  });
  opened.defer(() => shortages.close());
  const logs = openLogs(options, folder, shortages);

  let agent: Agent | undefined;
  const identity = await NodeIdentity.open({ ...options, folder: folder.state, agent: () => agent, onRefused: die });
  const { bus, trust } = identity;
  const server = createHttpServer(log, options.tls);
  const authenticate = bearerAuthentication(trust);
  hangUpOnRevocation(server, trust);
  addLogRoutes(server, { logs, authenticate, orderOf: (container) => agent?.containers.get(container)?.order });
  const gateway = options.gatewayUrl ? new GatewayLink(options.gatewayUrl, (life) => identity.nodeToken(life)) : null;
  opened.defer(() => gateway?.close());
  const outbox = new Outbox({ folder: folder.outbox, gateway, logs, log });
  opened.defer(() => outbox.close());
  addOutputRoute(server, authenticate, outbox);
  let reachable: { runtime: Runtime; host: string } | null = null;
  addMeasuredRoute(server, authenticate, () => reachable?.runtime);
  addSessionRoutes(server, { node: name, trust, agent: () => reachable });
  const proxy = addMasterProxy(server, { node: name, bus, trust, authenticate, log, metrics });
  proxy.done.catch(die);
  opened.defer(() => server.close());
  opened.defer(() => proxy.close());
  const { host, url, localUrl } = await listen(server, options, folder.state);

  const rack = options.rack ?? nodeDefaults.rack;
  const pool = options.pool ?? nodeDefaults.pool;
  const spec: NodeSpec = {
    rack,
    pool,
    host,
    url,
    capacity,
    attributes: options.attributes ?? [],
    lacksGateway: gateway === null,
    images: await findImageSupport(options, folder),
  };
  requireValidNode(name, spec);
  const settings = {
    name,
    spec,
    seed: randomInt(1, 2 ** 48),
    heartbeatMs,
    displacementGraceMs,
    noticesCutOff: true,
    mostContainers: options.maxContainers ?? nodeDefaults.maxContainers,
  };
  const started = new Agent(settings, entries, performance.now());
  agent = started;

  let shuttingDown = false;
  const cgroups = chooseCgroups(options, folder);
  const provisioner = openProvisioner(options, folder, accountOf, namespaces, localUrl, identity, gateway);
  const keeper = new Keeper({ outbox, provisioner, sendsLogs: gateway !== null });
  opened.defer(() => keeper.close());
  const cgroupPool = cgroups && new CgroupPool(cgroups);
  const images = openImages(options, folder, {
    plain: new ProcessDriver(cgroupPool, namespaces),
    cgroups: cgroupPool,
    namespaces,
    spaceBytes: spaceIn(folder.images, options.imageSpaceMiB ?? nodeDefaults.imageSpaceMiB),
    report: (input) => loop.push(input),
  });
  const runtime = new Runtime(
    {
      folder,
      provisioner,
      keeper,
      driver: images.driver,
      logs,
      shortages,
      onUpdate(update) {
        health.follow(update);
        loop.push(shuttingDown ? asLost(update) : update);
      },
      onError: die,
    },
    (container) => started.containers.has(container),
  );
  const health: HealthMonitor = new HealthMonitor({
    host,
    clock: systemClock,
    checkOf: (container) => started.containers.get(container)?.order.launch.health,
    enter: (container, command) => runtime.enter(container, command),
    isPaused: (container) => started.isPaused(container),
    onVerdict: (container, problem) => loop.push({ type: "checked", container, problem }),
  });
  const journal = new Journal(
    journalFile,
    { node: name, bootId },
    () => started.snapshot(),
    (error) => {
      log.error(
        { err: error },
        "could not write the journal; until it can, a restart of the agent ends its containers",
      );
      releaseReserve(folder.state);
    },
  );
  let journalIsComplete = true;
  const onError = (error: unknown): void => {
    journalIsComplete = false;
    die(error);
  };
  const loop = new AgentLoop({
    name,
    agent: started,
    bus,
    clock: systemClock,
    journal,
    runtime,
    onPinned: (container, digest) => images.source.onPinned(container, digest),
    askGateway: async (incarnation) => (options.gatewayUrl ? askGateway(options.gatewayUrl, name, incarnation) : false),
    log,
    metrics,
    onError,
  });
  opened.defer(async () => {
    shuttingDown = identity.revoked || (options.endContainersOnStop ?? false);
    health.close();
    if (shuttingDown && journalIsComplete) await endContainers(runtime, loop);
    // The machine may be about to go, and with it whatever has not been sent.
    if (shuttingDown) await Promise.race([outbox.flush(), sleep(shutdownGraceMs, null, { ref: false })]);
    loop.close();
    runtime.close();
    journal.close(journalIsComplete);
  });

  // Undefined until the first health check has ended, so that a restart does not take a failing node back.
  let checked: string | null | undefined = options.healthCheck ? undefined : null;
  const reportHealth = (): void => {
    const problem = shortages.problem ?? checked;
    if (problem !== undefined) loop.push({ type: "health", problem });
  };
  const onHealth = (problem: string | null): void => {
    checked = problem;
    reportHealth();
  };

  const orders = await readOrders({ node: name, bus, clock: systemClock }, (messages) =>
    loop.receive(identity.link.screen(messages)),
  );
  orders.done.catch(die);
  opened.defer(() => orders.close());

  if (options.healthCheck) opened.defer(watchHealth(options.healthCheck, onHealth));
  shortages.watch();
  reportHealth();
  loop.step();
  reachable = { runtime, host };
  await keepReserve(folder.state);

  const restoring = setInterval(() => journal.restore(), journalRestoreMs);
  opened.defer(() => clearInterval(restoring));

  opened.defer(keepErasing({ redacted: () => identity.redacted, logs, outbox, log }));

  const expireLogs = (): Promise<void> => logs.expire(Date.now());
  const expiry = setInterval(expireLogs, logExpiryMs);
  opened.defer(() => clearInterval(expiry));
  void expireLogs();

  log.info({ node: name, url, capacity, cgroups: cgroups?.version ?? null }, "the node has started");
  return { url, ready: () => started.ready && identity.informed };
}

function openProvisioner(
  options: NodeOptions,
  folder: DataFolder,
  accountOf: AccountOf,
  namespaces: Namespaces | null,
  localUrl: string,
  identity: NodeIdentity,
  gateway: GatewayLink | null,
): Provisioner {
  const artifacts = new Artifacts(
    folder.artifacts,
    spaceIn(folder.artifacts, options.artifactSpaceMiB ?? nodeDefaults.artifactSpaceMiB),
  );
  return new Provisioner({
    node: options.name,
    devices: options.devices ?? [],
    workFolders: folder.work,
    secretsFolder: options.secretsFolder,
    accountOf,
    namespaces,
    artifacts,
    uploads: new Uploads(artifacts, gateway),
    masterVariables: async (order) => [
      ["HEDDLE_MASTER_URL", localUrl],
      ["HEDDLE_MASTER_TOKEN", await identity.containerToken(order)],
      ...(options.gatewayUrl && !order.launch.env.some(({ name }) => name === "HEDDLE_URL")
        ? [["HEDDLE_URL", options.gatewayUrl] as const]
        : []),
    ],
  });
}

/** No container is to blame for logs or caches, so they must not be able to fill a small disk. */
function spaceIn(folder: string, wantedMiB: number): number {
  return Math.min(wantedMiB * 2 ** 20, Math.floor(diskBytes(folder) / 3));
}

function openLogs(options: NodeOptions, folder: DataFolder, shortages: Shortages): LogStore {
  return new LogStore(
    folder.logs,
    {
      streamBytes: (options.logSizeMiB ?? nodeDefaults.logSizeMiB) * 2 ** 20,
      totalBytes: spaceIn(folder.logs, options.logSpaceMiB ?? nodeDefaults.logSpaceMiB),
      retentionMs: options.logRetentionMs ?? nodeDefaults.logRetentionMs,
    },
    {
      diskHasRoom: () => shortages.diskHasRoom,
      onError: (error) => options.log.warn({ err: error }, "could not look after the logs"),
    },
  );
}

/** An operator who names the containers' account has chosen how far they are kept apart, and may lack namespaces. */
async function chooseNamespaces(options: NodeOptions, folder: DataFolder): Promise<Namespaces | null> {
  const { runAs, privatePaths = [], secretsFolder, log } = options;
  if (isOwnAccount(runAs)) return null;
  try {
    return await Namespaces.open({ privatePaths: [folder.root, ...privatePaths].concat(secretsFolder ?? []) });
  } catch (error) {
    const cause = (error as Error).message;
    if (runAs === undefined) {
      const cure = "It needs bubblewrap 0.5 or later, and root or user namespaces. For one person, use --run-as self";
      throw new InputError(`the node cannot keep users apart (${cause}). ${cure}`);
    }
    log.warn({ cause }, "without namespaces, containers see one another's processes and can open every GPU");
    return null;
  }
}

function chooseCgroups({ cgroups = "auto", cgroupParent, log }: NodeOptions, folder: DataFolder): CgroupPath | null {
  if (cgroups === "off") return null;
  try {
    return openCgroups(`heddle-${createHash("sha256").update(folder.root).digest("hex").slice(0, 12)}`, {
      parent: cgroupParent,
    });
  } catch (error) {
    const cause = (error as Error).message;
    if (cgroups === "required") throw new InputError(`cannot use cgroups: ${cause}`);
    const outcome = hasProcFolder ? "the agent watches memory itself, and CPU is not limited" : "nothing is limited";
    log.info({ cause }, `without cgroups, ${outcome}`);
    return null;
  }
}

async function endContainers(runtime: Runtime, loop: AgentLoop): Promise<void> {
  const deadlineMs = performance.now() + 3 * shutdownGraceMs;
  while (runtime.stopAll(shutdownGraceMs) > 0 && performance.now() < deadlineMs) await sleep(5);
  loop.step();
}

/** A container that the agent ends as it shuts down is not at fault, so its job should retry it. */
function asLost(update: ProcessUpdate): ProcessUpdate {
  if (update.type !== "ended" || update.beforeStop) return update;
  return { ...update, reason: "NODE_LOST", message: "its node was shut down" };
}
