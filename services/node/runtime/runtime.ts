import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Execution, Port, StartOrder } from "../../core/messages.generated.js";
import type { Ending, Placed, ProcessNews } from "../agent-steps.js";
import type { DataFolder } from "../data-folder.js";
import type { Account, AccountOf } from "./accounts.js";
import type { Artifacts } from "./artifacts.js";
import { Cgroup, type CgroupPlace, childPlace, pruneCgroups, removeCgroup } from "./cgroups.js";
import type { Confinement } from "./confinement.js";
import { containerEnvironment } from "./environment.js";
import { jobScript } from "./keeper-script.js";
import { type Keeper, Keepers } from "./keepers.js";
import type { Logs } from "./logs.js";
import { choosePorts } from "./ports.js";
import { markVariable, ProcessWatch } from "./process-watch.js";
import { isAlive, signal } from "./processes.js";
import { discardRunFile, type RunHeader, readRunFile, writeRunFile } from "./run-file.js";
import { readSecret } from "./secrets.js";
import { Supervision } from "./supervision.js";
import { makeWorkFolder, removeWorkFolder } from "./work-folders.js";

/** How often adopted containers, and memory that no cgroup limits, are looked at. The rest can wait a few rounds. */
const patrolMs = 200;
const roundsPerFullPatrol = 5;

export interface RuntimeOptions {
  readonly node: string;
  readonly folder: DataFolder;
  readonly devices: readonly string[];
  /** The parent of the containers' cgroups, or null to watch memory through /proc. */
  readonly cgroups: CgroupPlace | null;
  readonly secretsFolder: string | undefined;
  readonly accountOf: AccountOf;
  readonly artifacts: Artifacts;
  readonly logs: Logs;
  /** Variables for a master that may run in the container. */
  masterVariables(order: StartOrder): Promise<(readonly [string, string])[]>;
  onNews(news: ProcessNews): void;
  /** The runtime can no longer answer for its containers. */
  onError(error: unknown): void;
}

interface Run {
  readonly placed: Placed;
  readonly log: string;
  /** Aborted by a stop that comes before the process does. */
  readonly preparation: AbortController;
  execution: Execution;
  ports: readonly Port[];
  confinement: Confinement | null;
  supervision: Supervision | null;
  /** Null for an adopted container, whose keeper is not this agent's child. */
  keeper: Keeper | null;
}

/** Carries out the agent's effects on real processes. */
export class Runtime {
  private readonly options: RuntimeOptions;
  private readonly runs = new Map<number, Run>();
  private readonly keepers: Keepers;
  private readonly watch = new ProcessWatch();
  private readonly takenPorts = new Set<number>();
  private patrolTimer: NodeJS.Timeout | null = null;
  private rounds = 0;
  private stoppingAll = false;
  private closed = false;

  /** What earlier agents left of containers that are not `held` is cleared away. */
  constructor(options: RuntimeOptions, held: (container: number) => boolean) {
    this.options = options;
    const { folder, cgroups } = options;
    this.keepers = new Keepers(folder.pipes);
    const unheld = (parent: string): string[] => readdirSync(parent).filter((name) => !held(Number(name)));
    for (const name of unheld(folder.runs)) discardRunFile(join(folder.runs, name));
    for (const name of unheld(folder.work)) removeWorkFolder(join(folder.work, name));
    // A keeper with a container has its pipes open, and one without has gone with its agent.
    for (const name of readdirSync(folder.pipes)) rmSync(join(folder.pipes, name));
    if (cgroups) pruneCgroups(cgroups, (name) => held(Number(name)));
  }

  logsInUse(): Set<string> {
    return new Set(Array.from(this.runs.values(), (run) => run.log));
  }

  spawn(placed: Placed): void {
    const run = this.open(placed);
    if (this.stoppingAll) run.preparation.abort();
    this.start(run).catch((error: Error) => {
      run.keeper?.kill();
      this.end(run, { reason: "FAILED", exitCode: null, message: `it could not be started: ${error.message}` });
    });
  }

  adopt(placed: Placed): void {
    const run = this.open(placed);
    const header = readRunFile(this.runFile(run))?.header;
    if (!header) {
      this.end(run, { reason: "NODE_LOST", exitCode: null, message: "the agent stopped before starting it" });
      return;
    }
    run.ports = header.ports;
    for (const { port } of run.ports) this.takenPorts.add(port);
    run.confinement = this.confinementOf(header, placed.order);
    this.supervise(run, header, run.confinement, null).catchUp();
  }

  stop(container: number, graceMs: number): void {
    const run = this.runs.get(container);
    if (run?.supervision) run.supervision.stop(graceMs);
    else run?.preparation.abort();
  }

  /** Nothing starts after this. Returns how many containers have yet to be forgotten. */
  stopAll(graceMs: number): number {
    this.stoppingAll = true;
    for (const container of this.runs.keys()) this.stop(container, graceMs);
    return this.runs.size;
  }

  setExecution(container: number, execution: Execution): void {
    const run = this.runs.get(container);
    if (run) run.execution = execution;
    run?.confinement?.setExecution(execution);
  }

  /** Clears away what is left of a container, once its end has been recorded. */
  forget(container: number): void {
    const run = this.runs.get(container);
    if (!run) return;
    this.runs.delete(container);
    for (const { port } of run.ports) this.takenPorts.delete(port);
    run.confinement?.remove();
    removeWorkFolder(this.workFolder(run));
    rmSync(this.runFile(run), { force: true });
    this.options.logs.trim(run.log);
  }

  /** The containers run on, for the next agent to adopt. */
  close(): void {
    this.closed = true;
    if (this.patrolTimer) clearInterval(this.patrolTimer);
    for (const run of this.runs.values()) {
      run.preparation.abort();
      run.supervision?.abandon();
      run.keeper?.detach();
    }
    this.keepers.close();
    this.options.artifacts.close();
    if (!this.options.cgroups) return;
    pruneCgroups(this.options.cgroups, (name) => this.runs.has(Number(name)));
    removeCgroup(this.options.cgroups);
  }

  private open(placed: Placed): Run {
    const { application, user, container } = placed.order;
    const run: Run = {
      placed,
      log: join(this.options.logs.ownerFolder(application, user), `${container}`),
      preparation: new AbortController(),
      execution: placed.execution,
      ports: [],
      confinement: null,
      supervision: null,
      keeper: null,
    };
    this.runs.set(container, run);
    this.patrolTimer ??= setInterval(() => this.patrol(), patrolMs);
    return run;
  }

  private async start(run: Run): Promise<void> {
    const { node, devices, cgroups, secretsFolder, artifacts } = this.options;
    const { order } = run.placed;
    const { launch } = order;
    const account = await this.options.accountOf(order.user);
    const mark = randomUUID();
    const more: (readonly [string, string])[] = [];
    for (const { name, secret } of launch.secrets)
      more.push([name, await readSecret(secretsFolder, order.user, secret)]);
    more.push(...(await this.options.masterVariables(order)), [markVariable, mark]);

    mkdirSync(dirname(run.log), { recursive: true });
    const workFolder = this.workFolder(run);
    run.preparation.signal.throwIfAborted();
    const workFolderExists =
      launch.cwd === null || launch.artifacts.length > 0 || (launch.cwdOptional && account.become.length > 0);
    if (workFolderExists) makeWorkFolder(workFolder, account);
    for (const artifact of launch.artifacts)
      await artifacts.install(artifact, workFolder, account, run.preparation.signal);
    run.ports = await choosePorts(launch.ports, this.takenPorts);
    run.preparation.signal.throwIfAborted();

    const keeper = this.keepers.take(account.uid);
    run.keeper = keeper;
    if (!keeper.identity) throw new Error("the node cannot run bash");
    const cgroup = cgroups && childPlace(cgroups, `${order.container}`);
    const header: RunHeader = { version: 1, keeper: keeper.identity, cgroup, mark, ports: run.ports };
    const confinement = this.confinementOf(header, order);
    run.confinement = confinement;
    if (confinement instanceof Cgroup) confinement.create(run.execution);
    const surroundings = { node, devices, account, ports: run.ports, more };
    const environment = containerEnvironment(run.placed, {
      ...surroundings,
      workFolder: workFolderExists ? workFolder : null,
    });
    const [runFile, { joinFiles }] = [this.runFile(run), confinement];
    const script = jobScript({
      runFile,
      log: run.log,
      joinFiles,
      account,
      workFolder,
      workFolderExists,
      environment,
      launch,
    });
    writeRunFile(runFile, header);
    const supervision = this.supervise(run, header, confinement, account);
    keeper.listener = (line) => this.guard(() => (line === null ? supervision.catchUp() : supervision.hear(line)));
    keeper.run(script);
  }

  private confinementOf({ cgroup, mark, keeper }: RunHeader, { size }: StartOrder): Confinement {
    if (cgroup) return new Cgroup(cgroup, size);
    return this.watch.confine(mark, keeper, size.memoryMiB);
  }

  private supervise(run: Run, header: RunHeader, confinement: Confinement, account: Account | null): Supervision {
    const { container, size } = run.placed.order;
    run.supervision = new Supervision({
      runFile: this.runFile(run),
      log: run.log,
      keeper: header.keeper,
      adopted: account === null,
      confinement,
      memoryMiB: size.memoryMiB,
      onStarted: () => this.options.onNews({ type: "started", container, ports: run.ports }),
      onEnded: (ending, drained) => {
        if (run.keeper && account && drained) this.keepers.giveBack(account.uid, run.keeper);
        else if (run.keeper) run.keeper.kill();
        else if (!drained && isAlive(header.keeper)) signal(-header.keeper.pid, "SIGKILL");
        this.end(run, ending);
      },
      onError: this.options.onError,
    });
    return run.supervision;
  }

  private end(run: Run, ending: Ending): void {
    run.keeper = null;
    run.supervision = null;
    if (!this.closed) this.options.onNews({ type: "ended", container: run.placed.order.container, ...ending });
  }

  private patrol(): void {
    this.guard(() => {
      const full = ++this.rounds % roundsPerFullPatrol === 0;
      if (!this.options.cgroups) this.watch.look();
      for (const run of this.runs.values()) {
        if (!run.keeper) run.supervision?.catchUp();
        if (full || !this.options.cgroups) run.supervision?.checkMemory();
        if (full) this.options.logs.trim(run.log);
      }
    });
    if (this.runs.size > 0 || !this.patrolTimer) return;
    clearInterval(this.patrolTimer);
    this.patrolTimer = null;
  }

  private guard(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.options.onError(error);
    }
  }

  private runFile(run: Run): string {
    return join(this.options.folder.runs, `${run.placed.order.container}`);
  }

  private workFolder(run: Run): string {
    return join(this.options.folder.work, `${run.placed.order.container}`);
  }
}
