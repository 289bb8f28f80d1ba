import type { Heartbeat, NodeOrders, Order, Resources, StartOrder } from "../../core/messages.generated.js";
import { nodeOrders, sized, specOf, startOrder } from "../orders.fixture.js";
import { Agent } from "./agent.js";
import type { Entry } from "./agent-state.js";
import type { AgentEffect, AgentInput, AgentSettings } from "./inputs-and-effects.js";

export const guaranteed = (id: number, cpu = 1, more: Partial<StartOrder> = {}) =>
  startOrder(id, { size: sized(cpu), ...more });
export const opportunistic = (id: number, cpu = 1, more: Partial<StartOrder> = {}) =>
  guaranteed(id, cpu, { execution: "OPPORTUNISTIC", ...more });
export const stop = (container: number): Order => ({ type: "StopOrder", number: 0, container, force: false });

/** Drives an agent that has joined, and keeps what it records and does. */
export class AgentHarness {
  nowMs = 0;
  recorded: Entry[] = [];
  effects: AgentEffect[] = [];
  /** The number of the last order given. */
  ordered = 0;
  agent: Agent;
  readonly incarnation = 77;
  readonly #capacity: Resources;
  readonly #settings: Partial<AgentSettings>;

  constructor(capacity = sized(4, { memoryMiB: 8192 }), settings: Partial<AgentSettings> = {}) {
    this.#settings = settings;
    this.#capacity = capacity;
    this.agent = this.restart();
    this.order([], { acknowledged: 1 });
  }

  restart(capacity = this.#capacity) {
    const entries = JSON.parse(JSON.stringify(this.recorded));
    this.agent = new Agent({ name: "n1", spec: specOf(capacity), seed: 77, ...this.#settings }, entries, this.nowMs);
    this.step();
    return this.agent;
  }

  step(...inputs: AgentInput[]) {
    const effects = this.agent.step(inputs, this.nowMs);
    for (const effect of effects) if (effect.type === "record") this.recorded.push(...effect.entries);
    this.effects.push(...effects);
    return effects;
  }

  order(orders: Order[], more: Partial<NodeOrders> = {}) {
    this.ordered += orders.length;
    return this.deliver(this.ordered - orders.length, orders, more);
  }

  deliver(after: number, orders: Order[], more: Partial<NodeOrders> = {}) {
    return this.step({ type: "orders", orders: nodeOrders(this.incarnation, after, orders, more) });
  }

  local(order: StartOrder, incarnation = this.incarnation) {
    return this.step({ type: "localStart", start: { node: "n1", incarnation, attempt: 1, sequence: 3, order } });
  }

  end(container: number, exitCode = 0) {
    return this.step({ type: "ended", container, reason: exitCode ? "FAILED" : "COMPLETED", exitCode, message: "" });
  }

  /** Lets time pass until the next heartbeat. */
  heartbeat() {
    this.nowMs = Math.max(this.nowMs, this.agent.wakeAtMs);
    return heartbeatIn(this.step()) as Heartbeat;
  }

  get spawned() {
    return this.effects.flatMap((effect) => (effect.type === "spawn" ? [effect.order.container] : []));
  }

  get stopped() {
    return this.effects.flatMap((effect) => (effect.type === "stop" ? [effect.container] : []));
  }

  get ends() {
    const reports = this.recorded.flatMap((entry) => (entry.type === "Reported" ? [entry.report] : []));
    return reports.flatMap((report) =>
      report.type === "ProcessEnded" ? [`${report.container} ${report.reason}`] : [],
    );
  }
}

export function heartbeatIn(effects: AgentEffect[]) {
  return effects.find((effect) => effect.type === "heartbeat")?.heartbeat;
}
