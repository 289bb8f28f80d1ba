import { setMaxListeners } from "node:events";
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Execution, Port, StartOrder } from "../../core/messages.generated.js";
import type { AssignedContainer, Ending, Measured, ProcessUpdate } from "../agent/inputs-and-effects.js";
import type { DataFolder } from "../data-folder.js";
import type { Keeper } from "../files/keeper.js";
import type { LogStore } from "../logs/log-store.js";
import { isAlive, type ProcessIdentity, signal } from "../machine/processes.js";
import { withTerminal } from "../sessions/terminal.js";
import type { Shortages } from "../shortages/shortages.js";
import { enforcedSize } from "./confinement/confinement.js";
import type { ContainerSpec, Driver, PreparedSandbox, Sandbox } from "./driver.js";
import { Pacer } from "./pacer.js";
import type { Provisioner } from "./setup/provisioner.js";
import { ContainerInput, removeInput } from "./shim/input.js";
import type { ShimFiles } from "./shim/invocation.js";
import { discardRunFile, readRunFile, writeRunFile } from "./shim/run-file.js";
import type { AttachedProcess, Shim } from "./shim/shim.js";
import { ShimPool } from "./shim/shim-pool.js";
import { StartFailure } from "./start-failure.js";
import { Supervision } from "./supervision.js";

/** How often the run files of adopted containers are read, and memory that the kernel does not limit is measured. */
const pollMs = 200;
/** Every so many polls, the kernel is asked whom it has killed for memory. */
const pollsPerFullPoll = 5;

export interface RuntimeOptions {
  readonly folder: DataFolder;
  readonly provisioner: Provisioner;
  readonly driver: Driver;
  readonly logs: LogStore;
  readonly shortages: Pick<Shortages, "admit" | "judge">;
  readonly keeper: Pick<Keeper, "keep">;
  onUpdate(update: ProcessUpdate): void;
  /** The runtime no longer knows the state of its containers, so the agent must stop. */
  onError(error: unknown): void;
}

/** What a session needs of a container. */
export interface RunningContainer {
  readonly order: StartOrder;
  readonly ports: readonly Port[];
  readonly input: ContainerInput | null;
  readonly ended: AbortSignal;
  enter(command: readonly string[]): Promise<AttachedProcess>;
}

/** A container from `spawn` or `adopt` until `forget`. */
interface Run {
  readonly assigned: AssignedContainer;
  readonly files: ShimFiles;
  /** Aborted by the first stop. Before the process exists, that ends the preparation. */
  readonly preparation: AbortController;
  execution: Execution;
  paused: boolean;
  /** Null for an adopted container. */
  spec: ContainerSpec | null;
  prepared: PreparedSandbox | null;
  sandbox: Sandbox | null;
  /** Set from the start to the end. */
  supervision: Supervision | null;
  /** Set from the start to the end, but not for an adopted container, whose shim is not this agent's child. */
  shim: Shim | null;
  /** Made for its first session. */
  attached: { readonly input: ContainerInput | null; readonly end: AbortController } | null;
}

/**
 * Carries out the agent's effects on real containers. The provisioner gives a container what it needs, the driver
 * starts it under a shim, and a `Supervision` follows it to its end.
 */
export class Runtime {
  readonly #options: RuntimeOptions;
  readonly #runs = new Map<number, Run>();
  readonly #shims: ShimPool;
  readonly #preparations = new Pacer();
  readonly #launches = new Pacer();
  #pollTimer: NodeJS.Timeout | null = null;
  #polls = 0;
  #stoppingAll = false;
  #closed = false;

  /** Removes what earlier agents left of every container but those to keep, which the agent will adopt. */
  constructor(options: RuntimeOptions, keep: (container: number) => boolean) {
    this.#options = options;
    const { folder, provisioner, driver } = options;
    this.#shims = new ShimPool(folder.pipes);
    for (const name of readdirSync(folder.runs)) if (!keep(Number(name))) discardRunFile(join(folder.runs, name));
    for (const name of readdirSync(folder.inputs))
      if (!keep(Number.parseInt(name, 10))) removeInput(join(folder.inputs, name));
    provisioner.prune(keep);
    driver.prune(keep);
  }

  /** What the running containers have used so far. */
  measured(): ({ container: number } & Measured)[] {
    return [...this.#runs].flatMap(([container, { supervision }]) =>
      supervision ? [{ container, ...supervision.measured }] : [],
    );
  }

  spawn(assigned: AssignedContainer): void {
    const run = this.#add(assigned);
    if (this.#stoppingAll) run.preparation.abort();
    this.#start(run).catch((error: Error) => {
      run.shim?.kill();
      const { exitCode = null, retriable = true } = error instanceof StartFailure ? error : {};
      const message = `it could not be started: ${error.message}`;
      this.#end(run, { reason: "FAILED", exitCode, message, retriable }, error);
    });
  }

  adopt(assigned: AssignedContainer): void {
    const run = this.#add(assigned);
    const header = readRunFile(run.files.runFile)?.header;
    if (!header) {
      this.#end(run, { reason: "NODE_LOST", exitCode: null, message: "the agent stopped before starting it" });
      return;
    }
    this.#options.provisioner.adopt(assigned.order.container, header.ports);
    this.#supervise(run, this.#options.driver.adopt(assigned.order, header), header.shim).pollRunFile();
  }

  stop(container: number, graceMs: number): void {
    const run = this.#runs.get(container);
    run?.preparation.abort();
    run?.supervision?.stop(graceMs);
  }

  signal(container: number, name: NodeJS.Signals): void {
    this.#runs.get(container)?.supervision?.signalIfStarted(name);
  }

  /** Nothing starts after this. Returns how many containers have yet to be forgotten. */
  stopAll(graceMs: number): number {
    this.#stoppingAll = true;
    for (const container of this.#runs.keys()) this.stop(container, graceMs);
    return this.#runs.size;
  }

  setExecution(container: number, execution: Execution): void {
    const run = this.#runs.get(container);
    if (run) run.execution = execution;
    run?.sandbox?.setExecution(execution);
  }

  /** One that is still being prepared does not start while it is paused. */
  setPaused(container: number, paused: boolean): void {
    const run = this.#runs.get(container);
    if (run) run.paused = paused;
    run?.supervision?.setPaused(paused);
  }

  running(container: number): RunningContainer | null {
    const run = this.#runs.get(container);
    if (!run?.supervision?.running) return null;
    if (!run.attached) {
      run.attached = {
        input: run.files.input ? new ContainerInput(run.files.input) : null,
        end: new AbortController(),
      };
      setMaxListeners(0, run.attached.end.signal);
    }
    return {
      order: run.assigned.order,
      ports: this.#options.provisioner.portsOf(container),
      input: run.attached.input,
      ended: run.attached.end.signal,
      enter: (command) => this.enter(container, command),
    };
  }

  /** Runs a command in a running container, as `Sandbox.enter` describes. The caller decides who may. */
  async enter(container: number, command: readonly string[]): Promise<AttachedProcess> {
    const run = this.#runs.get(container);
    const spec = run?.supervision?.running && (run.spec ?? (await this.#options.provisioner.recoverSpec(run.assigned)));
    // Asked again, since it may have ended while its spec was recovered.
    if (!spec || !run.supervision?.running || !run.sandbox) {
      throw new Error(`container ${container} is not running on this node`);
    }
    return run.sandbox.enter(spec, command);
  }

  /** Removes what is left of a container, once the journal has its end. */
  forget(container: number): void {
    const run = this.#runs.get(container);
    if (!run) return;
    this.#runs.delete(container);
    (run.sandbox ?? run.prepared)?.remove();
    this.#options.provisioner.release(run.assigned.order);
    run.attached?.end.abort();
    run.attached?.input?.close();
    if (run.files.input) removeInput(run.files.input);
    rmSync(run.files.runFile, { force: true });
    this.#options.logs.close(run.files.log);
  }

  /** The containers run on, for the next agent to adopt. */
  close(): void {
    const { provisioner, driver } = this.#options;
    this.#closed = true;
    if (this.#pollTimer) clearInterval(this.#pollTimer);
    for (const run of this.#runs.values()) {
      run.preparation.abort();
      run.supervision?.close();
      run.shim?.detach();
      run.attached?.input?.close();
    }
    this.#shims.close();
    this.#options.logs.stop();
    provisioner.close();
    driver.prune((container) => this.#runs.has(container));
    driver.close();
  }

  #add(assigned: AssignedContainer): Run {
    const { folder, logs } = this.#options;
    const { container } = assigned.order;
    const run: Run = {
      assigned,
      files: {
        runFile: join(folder.runs, `${container}`),
        input: assigned.order.launch.stdin ? join(folder.inputs, `${container}`) : null,
        log: logs.open(assigned.order, () => !run.supervision?.exited),
      },
      preparation: new AbortController(),
      execution: assigned.execution,
      paused: false,
      spec: null,
      prepared: null,
      sandbox: null,
      supervision: null,
      shim: null,
      attached: null,
    };
    this.#runs.set(container, run);
    this.#pollTimer ??= setInterval(() => this.#guard(() => this.#poll()), pollMs);
    return run;
  }

  async #start(run: Run): Promise<void> {
    const { provisioner, driver, shortages } = this.#options;
    const { assigned, files } = run;
    const abort = run.preparation.signal;
    await shortages.admit(abort);
    await this.#preparations.turn();
    abort.throwIfAborted();
    mkdirSync(dirname(files.log), { recursive: true });
    run.spec = await provisioner.provision(assigned, abort);
    run.prepared = await driver.prepare({ ...run.spec, order: withTerminal(run.spec.order) }, abort);
    await this.#launches.turn();
    while (run.paused && !abort.aborted) await sleep(pollMs);
    abort.throwIfAborted();

    // Nothing below waits, so a stop finds the container either in preparation or supervised.
    const shim = this.#shims.acquire(run.spec.account);
    run.shim = shim;
    const { identity } = shim;
    const ports = provisioner.portsOf(assigned.order.container);
    // The run file comes first, so that no process exists that a later agent could not find.
    writeRunFile(files.runFile, { shim: identity, ports, sandbox: run.prepared.record });
    const sandbox = run.prepared.start({ identity, run: (invocation) => shim.run(invocation, files) }, run.execution);
    const supervision = this.#supervise(run, sandbox, identity);
    shim.listen({
      onStatus: (line) => this.#guard(() => supervision.onStatus(line)),
      onExit: () => this.#guard(() => supervision.pollRunFile()),
    });
  }

  #supervise(run: Run, sandbox: Sandbox, shim: ProcessIdentity): Supervision {
    const { provisioner, onUpdate, onError } = this.#options;
    const { container, size } = run.assigned.order;
    run.sandbox = sandbox;
    run.supervision = new Supervision({
      files: run.files,
      shim,
      sandbox,
      adopted: run.shim === null,
      memoryMiB: enforcedSize(size).memoryMiB,
      onStarted: () => onUpdate({ type: "started", container, ports: provisioner.portsOf(container) }),
      onEnded: (ending, drained) => {
        // A shim that has not drained is dead, or is stuck on a pipe that an escaped process holds open.
        if (run.shim && drained) this.#shims.release(run.shim);
        else if (run.shim) run.shim.kill();
        else if (!drained && isAlive(shim)) signal(-shim.pid, "SIGKILL");
        this.#keepFilesAndEnd(run, ending);
      },
      onError,
    });
    return run.supervision;
  }

  #keepFilesAndEnd(run: Run, ending: Ending): void {
    const { keeper, onError } = this.#options;
    run.shim = null;
    run.supervision = null;
    const kept = keeper.keep(run.assigned.order, run.files.log, ending, run.preparation.signal);
    if (kept instanceof Promise) kept.then((final) => this.#end(run, final)).catch(onError);
    else this.#end(run, kept);
  }

  #end(run: Run, ending: Ending, cause?: Error): void {
    const { shortages, onUpdate, onError } = this.#options;
    const { order } = run.assigned;
    run.shim = null;
    run.supervision = null;
    if (this.#closed) return;
    shortages
      .judge(order, ending, cause)
      .then((judged) => this.#closed || onUpdate({ type: "ended", container: order.container, ...judged }))
      .catch(onError);
  }

  #poll(): void {
    const full = ++this.#polls % pollsPerFullPoll === 0;
    for (const run of this.#runs.values()) {
      if (!run.shim) run.supervision?.pollRunFile();
      if (full || !run.sandbox?.kernelLimitsMemory) run.supervision?.checkLimits();
    }
    if (this.#runs.size > 0 || !this.#pollTimer) return;
    clearInterval(this.#pollTimer);
    this.#pollTimer = null;
  }

  #guard(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.#options.onError(error);
    }
  }
}
