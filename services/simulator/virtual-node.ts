import type { Heartbeat, NodeSpec, StartOrder } from "../core/messages.generated.js";
import { Agent } from "../node/agent/agent.js";
import type { Entry } from "../node/agent/agent-state.js";
import type { AgentEffect, AgentInput, AgentSettings, Ending } from "../node/agent/inputs-and-effects.js";
import { type StandIn, standInVerdict } from "./stand-in.js";
import { ResettableTimer, type VirtualTimerQueue } from "./virtual-timer-queue.js";

export interface NamedNode {
  readonly name: string;
  readonly spec: NodeSpec;
}

/** What the nodes of one cluster have in common. */
export interface VirtualNodeOptions {
  readonly timers: VirtualTimerQueue;
  standIn(order: StartOrder): StandIn;
  /** Whether heartbeats that say nothing new are sent too. */
  everyHeartbeat(): boolean;
  send(heartbeat: Heartbeat): void;
}

const terminated: Ending = { reason: "KILLED", exitCode: 143, message: "" };
const neverSpawned: Ending = { reason: "NODE_LOST", exitCode: null, message: "" };
const onBrokenNode: StandIn = { durationMs: 100, exitCode: 1 };
const firstPort = 20_000;

/** The production agent, with timers in place of processes. */
export class VirtualNode {
  readonly #settings: AgentSettings;
  readonly #options: VirtualNodeOptions;
  readonly #timer: ResettableTimer;
  /** Null while it is down. */
  #agent: Agent | null;
  #recorded: Entry[] = [];
  #inbox: AgentInput[] = [];
  /** By container: null while the process runs, then its end until an agent has been told. */
  readonly #processes = new Map<number, Ending | null>();
  #spawned = 0;
  #connected = true;
  /** As in its last heartbeat. */
  incarnation = 0;
  /** Whether each process that starts here soon fails, whatever it would do elsewhere. */
  broken = false;

  constructor(node: NamedNode, seed: number, options: VirtualNodeOptions) {
    this.#settings = { ...node, seed, coalesceMs: 0 };
    this.#options = options;
    this.#timer = new ResettableTimer(options.timers, () => this.#step());
    this.#agent = new Agent(this.#settings, [], options.timers.nowMs);
    this.wake();
  }

  get name(): string {
    return this.#settings.name;
  }

  /** Whether its heartbeats reach the bus. */
  get reachable(): boolean {
    return this.#connected && this.#agent !== null;
  }

  /** The containers whose stand-in process runs now, whatever the log says. */
  get running(): number[] {
    return [...this.#processes].flatMap(([container, ending]) => (ending === null ? container : []));
  }

  receive(input: AgentInput): void {
    if (!this.reachable) return;
    this.#inbox.push(input);
    this.wake();
  }

  /** A disconnected node neither sends nor receives. Its processes run on. */
  setConnected(connected: boolean): void {
    this.#connected = connected;
    this.wake();
  }

  /** As by `kill -9` between two steps. Its processes run on. */
  crashAgent(): void {
    if (this.#agent) this.#recorded = [this.#agent.snapshot()];
    this.#agent = null;
    this.#inbox = [];
  }

  startAgent(): void {
    this.#agent ??= new Agent(this.#settings, this.#recorded, this.#options.timers.nowMs);
    this.wake();
  }

  wake(): void {
    this.#timer.set(this.#options.timers.nowMs);
  }

  #step(): void {
    const agent = this.#agent;
    if (!agent) return;
    let unsent: Heartbeat | null = null;
    do {
      const inputs = this.#inbox;
      this.#inbox = [];
      for (const input of inputs) if (input.type === "ended") this.#processes.delete(input.container);
      for (const effect of agent.step(inputs, this.#options.timers.nowMs)) {
        if (effect.type !== "heartbeat") this.#carryOut(effect);
        else {
          // Of two heartbeats in one instant the later says all that the earlier does, except for a list of ids.
          if (unsent?.held && this.#connected) this.#options.send(unsent);
          unsent = effect.heartbeat;
        }
      }
    } while (this.#inbox.length > 0);
    if (!this.#connected) return;
    if (unsent) {
      this.incarnation = unsent.incarnation;
      this.#options.send(unsent);
    }
    this.#timer.set(agent.idle && !this.#options.everyHeartbeat() ? Number.POSITIVE_INFINITY : agent.wakeAtMs);
  }

  #carryOut(effect: AgentEffect): void {
    if (effect.type === "spawn") this.#spawn(effect.order);
    else if (effect.type === "stop") this.#end(effect.container, terminated);
    else if (effect.type === "adopt") {
      const { container } = effect.order;
      const ending = this.#processes.get(container);
      if (ending !== undefined) this.#inbox.push({ type: "started", container, ports: [] });
      if (ending === null) this.#check(effect.order);
      if (ending !== null) this.#inbox.push({ type: "ended", container, ...(ending ?? neverSpawned) });
    }
  }

  #spawn(order: StartOrder): void {
    const { container } = order;
    const ports = order.launch.ports.map((name) => ({ name, port: firstPort + (this.#spawned++ % firstPort) }));
    this.#processes.set(container, null);
    this.#inbox.push({ type: "started", container, ports });
    this.#check(order);
    const { durationMs, exitCode } = this.broken ? onBrokenNode : this.#options.standIn(order);
    if (durationMs === null) return;
    const exit = (): void => {
      this.#end(container, { reason: exitCode === 0 ? "COMPLETED" : "FAILED", exitCode, message: "" });
      this.wake();
    };
    const { timers } = this.#options;
    timers.at(timers.nowMs + durationMs, exit, () => this.#processes.get(container) !== null);
  }

  #check({ container, launch }: StartOrder): void {
    if (launch.health === null) return;
    const { afterMs, problem } = standInVerdict(launch.health);
    const report = (): void => {
      if (this.#agent) this.#inbox.push({ type: "checked", container, problem });
      this.wake();
    };
    const { timers } = this.#options;
    timers.at(timers.nowMs + afterMs, report, () => this.#processes.get(container) !== null);
  }

  #end(container: number, ending: Ending): void {
    if (this.#processes.get(container) !== null) return;
    this.#processes.set(container, ending);
    if (this.#agent) this.#inbox.push({ type: "ended", container, ...ending });
  }
}
