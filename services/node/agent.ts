import { limits } from "../core/limits.js";
import type { LocalStart, NodeOrders, Order, Report } from "../core/messages.generated.js";
import { heddleVersion } from "../platform/version.js";
import { type AgentEffect, type AgentInput, type AgentSettings, agentDefaults, type Ending } from "./agent-steps.js";
import { inTheWay } from "./displacement.js";
import { type Entry, type Held, Ledger, type StopReason, tombstoneLimit } from "./ledger.js";
import { Pulse } from "./pulse.js";
import { Room } from "./room.js";

/**
 * A node's agent as a step function: no I/O, clock or randomness. Call `step` with whatever has arrived, and with
 * nothing at `wakeAtMs`. To restart one, give the constructor every entry that it recorded.
 */
export class Agent {
  private readonly settings: Required<AgentSettings>;
  private readonly ledger: Ledger;
  private readonly pulse: Pulse;
  private queueLimit: number = agentDefaults.queueLimit;
  /** The grace with which each stopping container was last told to stop. */
  private readonly graces = new Map<number, number>();
  private entries: Entry[] = [];
  private effects: AgentEffect[] = [];
  private nowMs: number;

  constructor(settings: AgentSettings, recorded: Iterable<Entry>, nowMs: number) {
    this.settings = {
      ...settings,
      heartbeatMs: settings.heartbeatMs ?? agentDefaults.heartbeatMs,
      coalesceMs: settings.coalesceMs ?? agentDefaults.coalesceMs,
      displacementGraceMs: settings.displacementGraceMs ?? agentDefaults.displacementGraceMs,
    };
    this.nowMs = nowMs;
    this.ledger = new Ledger(settings.spec.capacity);
    this.pulse = new Pulse(settings.name, this.ledger, this.settings.heartbeatMs, nowMs);
    for (const entry of recorded) this.ledger.apply(entry);
    // What was waiting had been let in under a limit that this agent has yet to hear.
    this.queueLimit = Math.max(this.queueLimit, this.ledger.queue.size);
    for (const held of this.ledger.containers.values()) {
      if (held.phase === "waiting") continue;
      this.effects.push({ type: "adopt", order: held.order, gpus: held.gpus, execution: held.execution });
      if (held.stopping) this.stop(held, held.stopping);
    }
    if (this.ledger.incarnation === 0) this.join();
    else this.describe();
  }

  /** Infinity while it only waits for processes to end. */
  get wakeAtMs(): number {
    if (this.effects.length > 0) return this.nowMs;
    return this.ledger.leaving ? Number.POSITIVE_INFINITY : this.pulse.dueAtMs;
  }

  /** Whether the next heartbeat would say only that the node lives. */
  get idle(): boolean {
    return this.pulse.idle && this.effects.length === 0;
  }

  /** Whether the committer has heard this agent. */
  get joined(): boolean {
    return this.pulse.greeted && !this.ledger.leaving;
  }

  get containers(): ReadonlyMap<number, Readonly<Held>> {
    return this.ledger.containers;
  }

  get waiting(): number {
    return this.ledger.queue.size;
  }

  /** Between steps: one entry that can replace everything recorded so far. */
  snapshot(): Entry {
    return this.ledger.snapshot();
  }

  step(inputs: readonly AgentInput[], nowMs: number): AgentEffect[] {
    this.nowMs = nowMs;
    for (const input of inputs) this.take(input);
    if (this.ledger.leaving && this.ledger.containers.size === 0) this.join();
    if (!this.ledger.leaving) {
      if (this.ledger.blocked.size > 0) this.startGuaranteed();
      if (this.ledger.queue.size > 0) this.startOpportunistic();
      if (this.pulse.dueAtMs <= nowMs) this.effects.push({ type: "heartbeat", heartbeat: this.pulse.beat(nowMs) });
    }
    const { effects, entries } = this;
    this.effects = [];
    if (entries.length === 0) return effects;
    this.entries = [];
    return [{ type: "record", entries }, ...effects];
  }

  private take(input: AgentInput): void {
    switch (input.type) {
      case "orders":
        if (this.isAddressed(input.orders)) this.takeOrders(input.orders);
        return;
      case "localStart":
        if (this.isAddressed(input.start)) this.takeLocalStart(input.start);
        return;
      case "started": {
        const held = this.ledger.containers.get(input.container);
        if (held?.phase !== "spawned") return;
        this.report({ type: "ProcessStarted", container: input.container, gpus: held.gpus, ports: input.ports });
        return;
      }
      case "ended": {
        const held = this.ledger.containers.get(input.container);
        const reason = input.beforeStop ? null : held?.stopping;
        if (held) this.end(input.container, reason ? { ...input, reason, message: "" } : input);
        return;
      }
      case "health": {
        const problem = input.problem?.slice(0, limits.messageLength) ?? null;
        // A failing check may word its failure anew each time, and that is no change.
        if ((problem === null) !== (this.ledger.problem === null)) this.report({ type: "HealthChanged", problem });
      }
    }
  }

  private isAddressed({ node, incarnation }: NodeOrders | LocalStart): boolean {
    return node === this.settings.name && incarnation === this.ledger.incarnation && !this.ledger.leaving;
  }

  private takeOrders(message: NodeOrders): void {
    const { ledger, pulse } = this;
    if (message.instruction === "NAME_TAKEN") {
      this.effects.push({ type: "nameTaken" });
      if (ledger.acknowledged > 0 || ledger.containers.size > 0) this.leave();
      return;
    }
    // An acknowledgement of reports never made means that the data folder was put back to an earlier state.
    if (message.instruction === "REJOIN" || message.acknowledged > ledger.acknowledged + ledger.reports.length) {
      this.leave();
      return;
    }
    if (message.acknowledged > ledger.acknowledged) {
      this.write({ type: "Acknowledged", through: message.acknowledged });
      pulse.acknowledged(this.nowMs);
    }
    if (message.through >= ledger.applied) this.queueLimit = message.queueLimit;
    if (message.after > ledger.applied) {
      pulse.gap(message.through, this.nowMs);
    } else if (message.through > ledger.applied) {
      for (const order of message.orders) if (order.number > ledger.applied) this.takeOrder(order);
      this.write({ type: "Applied", through: message.through });
      pulse.change(this.nowMs + this.settings.coalesceMs);
    }
    for (const id of message.strays) {
      const held = ledger.containers.get(id);
      if (held) this.stop(held, "KILLED");
    }
    if (message.instruction === "LIST_HELD") pulse.askedForHeld(this.nowMs);
  }

  private takeOrder(order: Order): void {
    const { container } = order;
    const held = this.ledger.containers.get(container);
    switch (order.type) {
      case "StartOrder":
        if (held) this.write({ type: "Numbered", container });
        else if (!this.ledger.tombstones.has(container)) this.write({ type: "Taken", order });
        return;
      case "StopOrder":
        if (held) this.stop(held, "KILLED");
        else this.end(container, { reason: "KILLED", exitCode: null, message: "" });
        return;
      case "ExecutionOrder": {
        const { execution, gpus } = order;
        if (!held || held.execution === execution) return;
        this.write({ type: "ExecutionSet", container, execution, gpus });
        if (held.phase !== "waiting") this.effects.push({ type: "setExecution", container, execution });
      }
    }
  }

  private takeLocalStart({ order, attempt, sequence }: LocalStart): void {
    const { container, application } = order;
    if (this.ledger.containers.has(container) || this.ledger.tombstones.has(container)) return;
    // Bounds the backlog of a long outage, and keeps every tombstone that a numbered order may still meet.
    // Nothing is lost: the committer's own order for this container starts it later.
    if (this.ledger.reports.length >= tombstoneLimit) return;
    this.write({ type: "Taken", order: { ...order, number: 0, execution: "OPPORTUNISTIC" } });
    this.report({ type: "LocalStartTaken", container, application, attempt, sequence });
  }

  private startGuaranteed(): void {
    const { blocked, room, containers } = this.ledger;
    for (const held of blocked) if (room.fits(held)) this.spawn(held, held.gpus);
    if (blocked.size === 0) return;
    const victims = inTheWay(this.settings.spec.capacity, containers.values());
    for (const victim of victims) this.stop(victim, "DISPLACED");
    // With nobody to wait for, the node has shrunk since the grant. A guaranteed container still starts.
    if (victims.length === 0) for (const held of blocked) this.spawn(held, held.gpus);
  }

  private startOpportunistic(): void {
    const { queue, room, blocked } = this.ledger;
    for (const held of blocked.size === 0 ? queue : []) {
      const gpus = room.place(held.size);
      if (gpus) this.spawn(held, gpus);
      else if (new Room(this.settings.spec.capacity).place(held.size)) break;
      else this.shed(held, "it is larger than the node");
    }
    if (queue.size <= this.queueLimit) return;
    for (const held of [...queue].slice(this.queueLimit).reverse()) {
      this.shed(held, `the node's queue holds at most ${this.queueLimit}`);
    }
  }

  private spawn({ order, execution }: Held, gpus: readonly number[]): void {
    this.write({ type: "Spawned", container: order.container, gpus });
    this.effects.push({ type: "spawn", order, gpus, execution });
  }

  private shed(held: Held, message: string): void {
    this.end(held.order.container, { reason: "SHED", exitCode: null, message });
  }

  private stop(held: Held, reason: StopReason): void {
    const { container, launch } = held.order;
    if (held.phase === "waiting") {
      this.end(container, { reason, exitCode: null, message: "" });
      return;
    }
    if (!held.stopping) this.write({ type: "Stopping", container, reason });
    const { killGraceMs } = launch;
    const graceMs = reason === "DISPLACED" ? Math.min(killGraceMs, this.settings.displacementGraceMs) : killGraceMs;
    if (graceMs >= (this.graces.get(container) ?? Number.POSITIVE_INFINITY)) return;
    this.graces.set(container, graceMs);
    this.effects.push({ type: "stop", container, graceMs });
  }

  private end(container: number, { reason, exitCode, message }: Ending): void {
    this.graces.delete(container);
    this.report({ type: "ProcessEnded", container, reason, exitCode, message: message.slice(0, limits.messageLength) });
    this.pulse.change(this.nowMs);
  }

  private leave(): void {
    this.write({ type: "Leaving" });
    this.effects.push({ type: "rejoining" });
    for (const held of this.ledger.containers.values()) this.stop(held, "KILLED");
  }

  private join(): void {
    this.write({ type: "Joined", incarnation: (this.ledger.incarnation + this.settings.seed) % 2 ** 48 || 1 });
    this.describe();
    if (this.ledger.problem !== null) this.report({ type: "HealthChanged", problem: this.ledger.problem });
  }

  private describe(): void {
    this.report({ type: "Described", spec: this.settings.spec, version: heddleVersion });
    this.pulse.greet(this.nowMs);
  }

  private report(report: Report): void {
    this.write({ type: "Reported", report });
    this.pulse.change(this.nowMs + this.settings.coalesceMs);
  }

  private write(entry: Entry): void {
    this.ledger.apply(entry);
    this.entries.push(entry);
  }
}
