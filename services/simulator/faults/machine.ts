import { isLocalContainer } from "../../core/ids.js";
import type { NodeSpec, StartOrder } from "../../core/messages.generated.js";
import { Agent } from "../../node/agent.js";
import type { AgentEffect, AgentInput, Ending } from "../../node/agent-steps.js";
import type { Entry } from "../../node/ledger.js";
import { LocalScheduler } from "../../node/proxy/local-scheduler.js";
import { codecs } from "../../platform/codec/codecs.js";
import { Alarm } from "../agenda.js";
import { standInOf } from "../stand-in.js";
import { sourceFor } from "./faulty-bus.js";
import { Process, type Restartable } from "./process.js";
import type { Surroundings } from "./surroundings.js";
import { assignmentsOf } from "./witness.js";
import { check } from "./world.js";

const terminated: Ending = { reason: "KILLED", exitCode: 143, message: "" };
const vanished: Ending = { reason: "NODE_LOST", exitCode: null, message: "" };

/** The production agent and local scheduler, on a machine whose disk and processes outlive them. */
export class Machine implements Restartable {
  readonly name: string;
  /** What its next agent describes. */
  spec: NodeSpec;
  process: Process;
  agent: Agent;
  scheduler: LocalScheduler;
  readonly running = new Map<number, StartOrder>();
  readonly #around: Surroundings;
  #journal: Entry[] = [];
  /** Of every process that this disk has seen: null while it runs. */
  #endings = new Map<number, Ending | null>();
  /** A machine that has shrunk still starts what it was granted before. */
  #mostCpuMilli = 0;
  #problem: string | null = null;
  #feed: (inputs: AgentInput[]) => void = () => {};

  constructor(around: Surroundings, name: string, spec: NodeSpec) {
    this.#around = around;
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
    if (!wiped) return;
    this.#journal = [];
    this.#endings = new Map();
  }

  setHealth(problem: string | null): void {
    this.#problem = problem;
    this.#feed([{ type: "health", problem }]);
  }

  #boot(): [Process, Agent, LocalScheduler] {
    const { world, bus } = this.#around;
    const { name, spec } = this;
    const process = new Process(world, name);
    this.#mostCpuMilli = Math.max(this.#mostCpuMilli, spec.capacity.cpuMilli);
    const seed = world.dice.between(1, 2 ** 30);
    // As a file would give them back.
    const agent = new Agent({ name, spec, seed }, JSON.parse(JSON.stringify(this.#journal)), world.nowMs);
    const feed = (inputs: AgentInput[]): void =>
      process.run(() => {
        const effects = agent.step(inputs, world.nowMs);
        if (world.bug === "spawn before record") effects.push(...effects.splice(0, 1));
        alarm.set(agent.wakeAtMs);
        for (const effect of effects) {
          const act = (): void => this.#carryOut(effect, process, feed);
          // Idle heartbeats would draw most ambushes away from the steps that matter.
          if (effects.length === 1 && effect.type === "heartbeat") process.run(act);
          else process.step(act);
        }
        if (process.running && this.#journal.length > 40) this.#journal = [agent.snapshot()];
      });
    const alarm = new Alarm(world.agenda, () => feed([]));
    this.#feed = feed;
    bus.read(process, sourceFor("assignments", name), (messages) => {
      const inputs: AgentInput[] = [];
      for (const { nodes, localStarts } of messages.map(assignmentsOf)) {
        for (const orders of nodes) if (orders.node === name) inputs.push({ type: "orders", orders });
        for (const start of localStarts) if (start.node === name) inputs.push({ type: "localStart", start });
      }
      if (inputs.length > 0) feed(inputs);
    });
    process.after(0, () => feed([{ type: "health", problem: this.#problem }]));
    return [process, agent, new LocalScheduler(name, seed)];
  }

  #carryOut(effect: AgentEffect, process: Process, feed: (inputs: AgentInput[]) => void): void {
    const { world, bus } = this.#around;
    switch (effect.type) {
      case "record":
        this.#journal.push(...effect.entries);
        break;
      case "heartbeat":
        bus.send(process, [{ topic: "heartbeats", key: this.name, value: codecs.Heartbeat.encode(effect.heartbeat) }]);
        break;
      case "spawn":
        this.#spawn(effect.order);
        process.after(1, () => feed([{ type: "started", container: effect.order.container, ports: [] }]));
        break;
      case "stop": {
        const delayMs = world.dice.chance(0.2) ? effect.graceMs : Math.min(5, effect.graceMs);
        if (world.bug !== "stop order ignored") this.#endAfter(delayMs, effect.container, terminated);
        else process.after(1, () => feed([{ type: "ended", container: effect.container, ...terminated }]));
        break;
      }
      case "adopt": {
        const { container } = effect.order;
        const ending = this.#endings.get(container);
        const news: AgentInput[] = ending === undefined ? [] : [{ type: "started", container, ports: [] }];
        if (ending !== null) news.push({ type: "ended", container, ...(ending ?? vanished) });
        process.after(1, () => feed(news));
      }
    }
  }

  #spawn(order: StartOrder): void {
    const { world } = this.#around;
    const { container } = order;
    check(!this.#endings.has(container), "no process starts twice", () => `container ${container} on ${this.name}`);
    world.note(isLocalContainer(container) ? "local spawn" : "spawn", { node: this.name, container });
    this.#endings.set(container, null);
    this.running.set(container, order);
    const cpuMilli = [...this.running.values()].reduce((sum, { size }) => sum + size.cpuMilli, 0);
    check(
      cpuMilli <= this.#mostCpuMilli,
      "no machine runs more than it has room for",
      () => `${this.name}: ${[...this.running.keys()]}`,
    );
    const { durationMs, exitCode } = standInOf(order.launch.command);
    // A command that fails does so only at times, so that retries can succeed.
    const failed = exitCode !== 0 && world.dice.chance(0.6);
    const ending: Ending = { reason: failed ? "FAILED" : "COMPLETED", exitCode: failed ? exitCode : 0, message: "" };
    if (durationMs !== null) this.#endAfter(durationMs, container, ending);
  }

  #endAfter(delayMs: number, container: number, ending: Ending): void {
    const { world } = this.#around;
    const order = this.running.get(container);
    world.after(delayMs, () => {
      if (order === undefined || this.running.get(container) !== order) return;
      world.note("exit", { node: this.name, container });
      this.running.delete(container);
      this.#endings.set(container, ending);
      this.#feed([{ type: "ended", container, ...ending }]);
    });
  }
}
