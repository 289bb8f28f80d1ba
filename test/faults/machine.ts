import type { NodeSpec, StartOrder } from "../../services/core/messages.generated.js";
import { isLocalContainer } from "../../services/core/model/ids.js";
import { Agent } from "../../services/node/agent/agent.js";
import { AgentLoop } from "../../services/node/agent/agent-loop.js";
import type { Entry } from "../../services/node/agent/agent-state.js";
import type { AgentInput, Ending } from "../../services/node/agent/inputs-and-effects.js";
import { readOrders } from "../../services/node/agent/read-orders.js";
import { LocalScheduler } from "../../services/node/proxy/local-scheduler.js";
import { standInOf, standInVerdict } from "../../services/simulator/stand-in.js";
import { connect, type Infrastructure } from "./infrastructure.js";
import type { MachinePorts } from "./planted-bugs.js";
import { Process, type Restartable } from "./process.js";
import { check } from "./world.js";

const terminated: Ending = { reason: "KILLED", exitCode: 143, message: "" };
const vanished: Ending = { reason: "NODE_LOST", exitCode: null, message: "" };

/** The production agent, its loop and the local scheduler, on a machine whose disk and processes outlive them. */
export class Machine implements Restartable {
  readonly name: string;
  /** What its next agent registers with. */
  spec: NodeSpec;
  process: Process;
  agent: Agent;
  scheduler: LocalScheduler;
  readonly running = new Map<number, StartOrder>();
  /** The running containers that are paused, each with the end that came due meanwhile. */
  readonly paused = new Map<number, Ending | null>();
  /** The agent under which each running container started. */
  readonly #startedBy = new Map<number, Process>();
  /** Called when a container's process begins to run, or runs on. */
  onRuns: (order: StartOrder) => void = () => {};
  readonly #infrastructure: Infrastructure;
  #journal: Entry[] = [];
  /** By container, how each process that this disk has seen ended. Null while it runs. */
  #endings = new Map<number, Ending | null>();
  /** A machine that has shrunk still starts what it was granted before. */
  #mostCpuMilli = 0;
  #problem: string | null = null;
  #report: (input: AgentInput) => void = () => {};

  constructor(infrastructure: Infrastructure, name: string, spec: NodeSpec) {
    this.#infrastructure = infrastructure;
    this.name = name;
    this.spec = spec;
    [this.process, this.agent, this.scheduler] = this.#boot();
  }

  start(): void {
    if (!this.process.alive) [this.process, this.agent, this.scheduler] = this.#boot();
  }

  /** Its processes die with it. */
  powerOff({ wiped }: { wiped: boolean }): void {
    this.process.alive = false;
    for (const container of this.running.keys()) this.#endings.set(container, vanished);
    this.running.clear();
    this.paused.clear();
    if (!wiped) return;
    this.#journal = [];
    this.#endings = new Map();
  }

  /** Whether the container's agent has never been dead or suspended, and so could always have paused it. */
  hasWatched(container: number): boolean {
    const process = this.#startedBy.get(container);
    return process?.alive === true && !process.wasPaused;
  }

  setHealth(problem: string | null): void {
    this.#problem = problem;
    this.#report({ type: "health", problem });
  }

  #boot(): [Process, Agent, LocalScheduler] {
    const { world } = this.#infrastructure;
    const { name, spec } = this;
    const process = new Process(world, name);
    const { bus, clock, log, metrics } = connect(this.#infrastructure, process);
    this.#mostCpuMilli = Math.max(this.#mostCpuMilli, spec.capacity.cpuMilli);
    const seed = world.random.between(1, 2 ** 30);
    // Through JSON, as the real journal is read.
    const agent = new Agent(
      { name, spec, seed, noticesCutOff: true },
      JSON.parse(JSON.stringify(this.#journal)),
      clock.elapsedMs(),
    );
    let started = false;
    const report = (input: AgentInput): void => process.run(() => loop.push(input));
    const sound = this.#ports(process, agent, report);
    const ports = { ...sound, ...world.bug?.machine?.(sound, process, report) };
    const onError = (error: unknown): void => world.fail(error);
    const askGateway = (incarnation: number): Promise<boolean> => this.#askGateway(process, incarnation);
    const loop = new AgentLoop({ ...ports, askGateway, name, agent, bus, clock, log, metrics, onError });
    // The runtime watches no process until the agent has adopted it, which is in its first step.
    this.#report = (input) => started && report(input);
    void readOrders({ node: name, bus, clock }, (messages) => loop.receive(messages)).then((orders) => {
      orders.done.catch(onError);
      started = true;
      loop.push({ type: "health", problem: this.#problem });
      loop.step();
    });
    return [process, agent, new LocalScheduler(name, seed)];
  }

  /** A double of a gateway, which answers from the store. Half of the questions reach it even through a partition. */
  #askGateway(process: Process, incarnation: number): Promise<boolean> {
    const { world, store, oracle } = this.#infrastructure;
    const reached = store.downUntilMs <= world.nowMs && (process.reachable || world.random.chance(0.5));
    const node = oracle.state.nodes.get(this.name);
    const heard = reached && node?.incarnation === incarnation && node.lostSinceMs === null && !node.silent;
    if (heard) world.note("vouched", this.name);
    return new Promise((resolve) => process.after(world.latencyMs(), () => resolve(heard)));
  }

  /** Doubles of the journal and the runtime. A crash can come before any of their calls. */
  #ports(process: Process, agent: Agent, report: (news: AgentInput) => void): MachinePorts {
    const { random } = this.#infrastructure.world;
    const record = (entries: readonly Entry[]): void => {
      const compacted = this.#journal.length > 40 ? [agent.snapshot()] : null;
      process.step(() => {
        this.#journal = compacted ?? this.#journal.concat(entries);
      });
    };
    const checkHealth = ({ container, launch }: StartOrder): void => {
      if (launch.health === null) return;
      const { afterMs, problem } = standInVerdict(launch.health);
      process.after(afterMs + random.between(2, 500), () => report({ type: "checked", container, problem }));
    };
    /** Those that wait for the digest of their image. The tag has moved each time that the registry is asked. */
    const resolving = new Map<number, StartOrder>();
    const prepare = (order: StartOrder): void => {
      const { launch, imageDigest } = order;
      if (launch.image === null) spawn(order);
      else if (imageDigest !== null) spawnImage(order, imageDigest);
      else resolve(order);
    };
    const resolve = (order: StartOrder): void => {
      const { container } = order;
      resolving.set(container, order);
      const digest = `sha256:${`${random.between(1, 1e9)}`.padStart(64, "0")}`;
      process.after(random.between(1, 50), () => report({ type: "resolved", container, digest }));
    };
    const onPinned = (container: number, digest: string): void => {
      const order = resolving.get(container);
      if (order === undefined) return;
      // The runtime starts nothing while its node is cut off.
      if (agent.isPaused(container)) return void process.after(200, () => onPinned(container, digest));
      resolving.delete(container);
      spawnImage(order, digest);
    };
    const spawnImage = (order: StartOrder, digest: string): void => {
      const application = this.#infrastructure.oracle.state.applications.get(order.application);
      const pinned = application?.openedAtMs === order.openedAtMs ? application.images[0]?.digest : digest;
      check(pinned === digest, "an application runs one digest of an image", () => `container ${order.container}`);
      report({ type: "pulling", container: order.container });
      spawn(order);
    };
    const spawn = (order: StartOrder): void => {
      this.#startedBy.set(order.container, process);
      this.#spawn(order);
      process.after(1, () => report({ type: "started", container: order.container, ports: [] }));
      checkHealth(order);
    };
    const adopt = (order: StartOrder): void => {
      const { container } = order;
      const ending = this.#endings.get(container);
      if (ending !== undefined) report({ type: "started", container, ports: [] });
      if (ending === null) checkHealth(order);
      if (ending !== null) report({ type: "ended", container, ...(ending ?? vanished) });
    };
    const stop = (container: number, graceMs: number): void => {
      const delayMs = random.chance(0.2) || this.paused.has(container) ? graceMs : Math.min(5, graceMs);
      if (resolving.delete(container)) report({ type: "ended", container, ...terminated });
      else this.#endAfter(delayMs, container, terminated);
    };
    return {
      onPinned: (container, digest) => process.step(() => onPinned(container, digest)),
      journal: { record },
      runtime: {
        spawn: ({ order }) => process.step(() => prepare(order)),
        adopt: ({ order }) => process.step(() => adopt(order)),
        stop: (container, graceMs) => process.step(() => stop(container, graceMs)),
        signal: () => {},
        setExecution: () => {},
        setPaused: (container, paused) => process.step(() => this.#setPaused(container, paused)),
        forget: () => {},
      },
    };
  }

  #setPaused(container: number, paused: boolean): void {
    const order = this.running.get(container);
    if (order === undefined || paused === this.paused.has(container)) return;
    this.#infrastructure.world.note(paused ? "paused" : "resumed", { node: this.name, container });
    if (paused) return void this.paused.set(container, null);
    const due = this.paused.get(container);
    this.paused.delete(container);
    if (due) this.#endAfter(1, container, due);
    this.onRuns(order);
  }

  #spawn(order: StartOrder): void {
    const { world } = this.#infrastructure;
    const { container } = order;
    check(!this.#endings.has(container), "no process starts twice", () => `container ${container} on ${this.name}`);
    world.note(isLocalContainer(container) ? "local spawn" : "spawn", { node: this.name, container });
    this.#endings.set(container, null);
    this.running.set(container, order);
    this.onRuns(order);
    const cpuMilli = [...this.running.values()].reduce((sum, { size }) => sum + size.cpuMilli, 0);
    check(
      cpuMilli <= this.#mostCpuMilli,
      "no machine runs more than it has room for",
      () => `${this.name}: ${[...this.running.keys()]}`,
    );
    const { durationMs, exitCode } = standInOf(order.launch.command);
    // A command that fails does so only at times, so that retries can succeed.
    const failed = exitCode !== 0 && world.random.chance(0.6);
    const ending: Ending = { reason: failed ? "FAILED" : "COMPLETED", exitCode: failed ? exitCode : 0, message: "" };
    if (durationMs !== null) this.#endAfter(durationMs, container, ending);
  }

  #endAfter(delayMs: number, container: number, ending: Ending): void {
    const { world } = this.#infrastructure;
    const order = this.running.get(container);
    world.after(delayMs, () => {
      if (order === undefined || this.running.get(container) !== order) return;
      if (this.paused.has(container) && ending !== terminated) return void this.paused.set(container, ending);
      this.paused.delete(container);
      world.note("exit", { node: this.name, container });
      this.running.delete(container);
      this.#endings.set(container, ending);
      this.#report({ type: "ended", container, ...ending });
    });
  }
}
