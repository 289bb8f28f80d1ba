import { limits } from "../../core/limits.js";
import type { LocalStart, NodeOrders, Order, Report } from "../../core/messages.generated.js";
import { isLocalContainer } from "../../core/model/ids.js";
import { heddleVersion } from "../../lifecycle/version.js";
import { AgentState, type Entry, type NodeContainer, type StopReason, tombstoneLimit } from "./agent-state.js";
import { chooseVictims } from "./displacement.js";
import { FreeResources } from "./free-resources.js";
import { HeartbeatScheduler } from "./heartbeat-scheduler.js";
import {
  type AgentEffect,
  type AgentInput,
  type AgentSettings,
  agentDefaults,
  type Ending,
} from "./inputs-and-effects.js";
import { Lease } from "./lease.js";

/**
 * A node's agent as a step function: no I/O, clock or randomness. Call `step` with whatever has arrived, and with
 * nothing at `wakeAtMs`. To restart one, give the constructor every entry that it recorded.
 */
export class Agent {
  readonly #settings: Required<AgentSettings>;
  readonly #state: AgentState;
  readonly #heartbeats: HeartbeatScheduler;
  readonly #lease: Lease;
  #queueLimit: number = agentDefaults.queueLimit;
  /** The grace with which each stopping container was last told to stop. */
  readonly #stopGracesMs = new Map<number, number>();
  #entries: Entry[] = [];
  #effects: AgentEffect[] = [];
  #nowMs: number;

  constructor(settings: AgentSettings, recorded: Iterable<Entry>, nowMs: number) {
    this.#settings = {
      ...settings,
      heartbeatMs: settings.heartbeatMs ?? agentDefaults.heartbeatMs,
      coalesceMs: settings.coalesceMs ?? agentDefaults.coalesceMs,
      displacementGraceMs: settings.displacementGraceMs ?? agentDefaults.displacementGraceMs,
      mostContainers: settings.mostContainers ?? Number.POSITIVE_INFINITY,
      noticesCutOff: settings.noticesCutOff ?? false,
    };
    this.#nowMs = nowMs;
    this.#state = new AgentState(settings.spec.capacity);
    this.#heartbeats = new HeartbeatScheduler(settings.name, this.#state, this.#settings.heartbeatMs, nowMs);
    this.#lease = new Lease(this.#state, nowMs);
    for (const entry of recorded) this.#state.apply(entry);
    // The committer's limit comes with its next orders. Until then, shed nothing that the earlier agent admitted.
    this.#queueLimit = Math.max(this.#queueLimit, this.#state.opportunisticQueue.size);
    for (const held of this.#state.containers.values()) {
      if (held.phase === "waiting") continue;
      this.#effects.push({ type: "adopt", order: held.order, gpus: held.gpus, execution: held.execution });
      if (held.stopping) this.#stop(held, held.stopping, this.#state.leaving ? graceWhenLost(held) : undefined);
    }
    if (this.#state.containers.size > 0) this.#applyPause();
    if (this.#state.incarnation === 0) this.#join();
    else this.#describe();
  }

  /** When `step` is next due if no input comes. Infinity while the agent only waits for processes to end. */
  get wakeAtMs(): number {
    if (this.#effects.length > 0) return this.#nowMs;
    if (this.#state.leaving) return Number.POSITIVE_INFINITY;
    return this.#state.cutOff ? this.#heartbeats.dueAtMs : Math.min(this.#heartbeats.dueAtMs, this.#lease.untilMs);
  }

  /** Whether the next heartbeat would say only that the node lives. */
  get idle(): boolean {
    return this.#heartbeats.idle && this.#effects.length === 0;
  }

  /** Whether the committer has acknowledged this agent's description of the node. */
  get joined(): boolean {
    return this.#heartbeats.descriptionAcknowledged && !this.#state.leaving;
  }

  /** Whether it has joined, and Kafka takes its heartbeats. */
  get ready(): boolean {
    return this.joined && !this.#state.cutOff && !this.#lease.isSilent(this.#nowMs);
  }

  get containers(): ReadonlyMap<number, Readonly<NodeContainer>> {
    return this.#state.containers;
  }

  get waiting(): number {
    return this.#state.opportunisticQueue.size;
  }

  isPaused(container: number): boolean {
    return this.#state.cutOff && this.#state.containers.get(container)?.order.onCutOff === "PAUSE";
  }

  /** Between steps: one entry that can replace everything recorded so far. */
  snapshot(): Entry {
    return this.#state.snapshot();
  }

  step(inputs: readonly AgentInput[], nowMs: number): AgentEffect[] {
    this.#nowMs = nowMs;
    if (nowMs >= this.#lease.untilMs && !this.#state.leaving) this.#setCutOff(true);
    for (const input of inputs) this.#handle(input);
    if (this.#state.leaving && this.#state.containers.size === 0) this.#join();
    if (!this.#state.leaving) {
      this.#keepLease();
      if (!this.#state.cutOff && this.#state.guaranteedQueue.size > 0) this.#startGuaranteed();
      if (!this.#state.cutOff && this.#state.opportunisticQueue.size > 0) this.#startOpportunistic();
      if (this.#heartbeats.dueAtMs <= nowMs)
        this.#effects.push({ type: "heartbeat", heartbeat: this.#heartbeats.next(nowMs) });
    }
    const effects = this.#effects;
    const entries = this.#entries;
    this.#effects = [];
    if (entries.length === 0) return effects;
    this.#entries = [];
    return [{ type: "record", entries }, ...effects];
  }

  #handle(input: AgentInput): void {
    switch (input.type) {
      case "orders":
        if (this.#isAddressed(input.orders)) this.#applyOrders(input.orders);
        return;
      case "localStart":
        if (this.#isAddressed(input.start)) this.#applyLocalStart(input.start);
        return;
      case "started": {
        const held = this.#state.containers.get(input.container);
        if (held?.phase !== "spawned") return;
        this.#report({ type: "ProcessStarted", container: input.container, gpus: held.gpus, ports: input.ports });
        return;
      }
      case "ended": {
        const held = this.#state.containers.get(input.container);
        const reason = input.beforeStop ? null : held?.stopping;
        if (held) this.#end(input.container, reason ? { ...input, reason, message: "" } : input);
        return;
      }
      case "resolved": {
        const { container, digest } = input;
        if (!this.#state.containers.has(container)) return;
        this.#report({ type: "TagResolved", container, digest });
        this.#heartbeats.sendBy(this.#nowMs);
        return;
      }
      case "pulling": {
        const { container } = input;
        if (this.#state.containers.has(container)) this.#report({ type: "PullStarted", container });
        return;
      }
      case "checked": {
        const { container, problem } = input;
        if (this.#state.containers.has(container)) this.#report({ type: "ProcessChecked", container, problem });
        return;
      }
      case "heartbeatTaken":
        // After a lapse it may have come too late. The answer to a new description will tell.
        if (this.#nowMs >= this.#lease.untilMs && !this.#state.leaving) this.#describe();
        else this.#lease.onHeartbeatTaken(input.sentAtMs);
        return;
      case "vouched":
        this.#lease.onVouched(input.askedAtMs);
        return;
      case "health": {
        const problem = input.problem?.slice(0, limits.messageLength) ?? null;
        // Only a change between healthy and not is reported, since a failing check may print another text each time.
        if ((problem === null) !== (this.#state.problem === null)) this.#report({ type: "HealthChanged", problem });
      }
    }
  }

  #keepLease(): void {
    const { cutOff, containers, incarnation } = this.#state;
    const lease = this.#lease;
    if (cutOff && this.#nowMs < (this.joined ? lease.untilMs : lease.vouchedUntilMs)) this.#setCutOff(false);
    if (containers.size > 0 && lease.takeTurnToAsk(this.#nowMs))
      this.#effects.push({ type: "askGateway", incarnation });
  }

  /**
   * Whether the node may have been lost while no agent ran. Its queued containers may then be running elsewhere, except
   * local grants, which the committer never runs again by itself.
   */
  get #mayBeLost(): boolean {
    return this.#state.nodeTimeoutMs !== null && !this.joined && this.#nowMs >= this.#lease.vouchedUntilMs;
  }

  #setCutOff(cutOff: boolean): void {
    if (cutOff === this.#state.cutOff) return;
    this.#record({ type: "CutOffSet", cutOff });
    this.#applyPause();
  }

  #applyPause(): void {
    for (const [container, { phase, order }] of this.#state.containers) {
      if (phase === "waiting" || order.onCutOff !== "PAUSE") continue;
      this.#effects.push({ type: "setPaused", container, paused: this.#state.cutOff });
    }
  }

  #isAddressed({ node, incarnation }: NodeOrders | LocalStart): boolean {
    return node === this.#settings.name && incarnation === this.#state.incarnation && !this.#state.leaving;
  }

  #applyOrders(message: NodeOrders): void {
    const state = this.#state;
    const heartbeats = this.#heartbeats;
    if (message.instruction === "NAME_TAKEN") {
      this.#effects.push({ type: "nameTaken" });
      if (state.acknowledged > 0 || state.containers.size > 0) this.#leave();
      return;
    }
    // An acknowledgement of reports never made means that the data folder was put back to an earlier state.
    if (message.instruction === "REJOIN" || message.acknowledged > state.acknowledged + state.reports.length) {
      this.#leave();
      return;
    }
    if (message.acknowledged > state.acknowledged) {
      this.#record({ type: "Acknowledged", through: message.acknowledged });
      heartbeats.onAcknowledged(this.#nowMs);
    }
    if (this.#settings.noticesCutOff && message.nodeTimeoutMs !== state.nodeTimeoutMs) {
      this.#record({ type: "TimeoutSet", nodeTimeoutMs: message.nodeTimeoutMs });
      heartbeats.sendBy(this.#nowMs);
    }
    if (message.through >= state.applied) this.#queueLimit = message.queueLimit;
    if (message.after > state.applied) {
      heartbeats.onOrderGap(message.through, this.#nowMs);
    } else if (message.through > state.applied) {
      for (const order of message.orders) if (order.number > state.applied) this.#applyOrder(order);
      this.#record({ type: "Applied", through: message.through });
      heartbeats.sendBy(this.#nowMs + this.#settings.coalesceMs);
    }
    for (const id of message.strays) {
      const held = state.containers.get(id);
      if (held) this.#stop(held, "KILLED");
    }
    for (const image of message.images) this.#effects.push({ type: "pinned", ...image });
    if (message.instruction === "LIST_HELD") heartbeats.onListRequested(this.#nowMs);
  }

  #applyOrder(order: Order): void {
    const { container } = order;
    const held = this.#state.containers.get(container);
    switch (order.type) {
      case "StartOrder":
        if (held) this.#record({ type: "Numbered", container });
        else if (!this.#state.tombstones.has(container)) this.#record({ type: "Taken", order });
        return;
      case "StopOrder":
        if (held) this.#stop(held, "KILLED", order.force ? 0 : undefined);
        else this.#end(container, { reason: "KILLED", exitCode: null, message: "" });
        return;
      case "SignalOrder": {
        const signal = held?.order.launch.signal;
        if (signal) this.#effects.push({ type: "signal", container, name: signal.name });
        return;
      }
      case "ExecutionOrder": {
        const { execution, gpus } = order;
        if (!held || held.execution === execution) return;
        this.#record({ type: "ExecutionSet", container, execution, gpus });
        if (held.phase !== "waiting") this.#effects.push({ type: "setExecution", container, execution });
      }
    }
  }

  #applyLocalStart({ order, attempt, sequence }: LocalStart): void {
    const { container, application } = order;
    if (this.#state.containers.has(container) || this.#state.tombstones.has(container)) return;
    // Ignore local starts while this many reports are unacknowledged. That bounds the backlog of a long outage, and no
    // tombstone is dropped before the committer knows of that end. The committer's own order starts the container later.
    if (this.#state.reports.length >= tombstoneLimit) return;
    this.#record({ type: "Taken", order: { ...order, number: 0, execution: "OPPORTUNISTIC" } });
    this.#report({ type: "LocalStartTaken", container, application, attempt, sequence });
  }

  #startGuaranteed(): void {
    if (this.#mayBeLost) return;
    const { guaranteedQueue, free, containers } = this.#state;
    const isFull = (): boolean => this.#running() >= this.#settings.mostContainers;
    for (const held of guaranteedQueue) {
      if (isFull()) return;
      if (free.fits(held)) this.#spawn(held, held.gpus);
    }
    if (guaranteedQueue.size === 0) return;
    const victims = chooseVictims(this.#settings.spec.capacity, containers.values());
    for (const victim of victims) this.#stop(victim, "DISPLACED");
    // If displacing cannot help, the node has shrunk since the grant. A guaranteed container still starts.
    if (victims.length === 0) for (const held of guaranteedQueue) if (!isFull()) this.#spawn(held, held.gpus);
  }

  #startOpportunistic(): void {
    const { opportunisticQueue, free, guaranteedQueue } = this.#state;
    for (const held of guaranteedQueue.size === 0 ? opportunisticQueue : []) {
      if (this.#running() >= this.#settings.mostContainers / 2) break;
      if (this.#mayBeLost && !isLocalContainer(held.order.container)) continue;
      const gpus = free.chooseGpus(held.size);
      if (gpus) this.#spawn(held, gpus);
      else if (new FreeResources(this.#settings.spec.capacity).chooseGpus(held.size)) break;
      else this.#shed(held, "it is larger than the node");
    }
    if (opportunisticQueue.size <= this.#queueLimit) return;
    for (const held of [...opportunisticQueue].slice(this.#queueLimit).reverse()) {
      this.#shed(held, `the node's queue holds at most ${this.#queueLimit}`);
    }
  }

  #running(): number {
    const { containers, guaranteedQueue, opportunisticQueue } = this.#state;
    return containers.size - guaranteedQueue.size - opportunisticQueue.size;
  }

  #spawn({ order, execution }: NodeContainer, gpus: readonly number[]): void {
    this.#record({ type: "Spawned", container: order.container, gpus });
    this.#heartbeats.onSpawned(order, this.#nowMs);
    this.#effects.push({ type: "spawn", order, gpus, execution });
  }

  #shed(held: NodeContainer, message: string): void {
    this.#end(held.order.container, { reason: "SHED", exitCode: null, message });
  }

  #stop(held: NodeContainer, reason: StopReason, mostGraceMs = Number.POSITIVE_INFINITY): void {
    const { container, launch } = held.order;
    if (held.phase === "waiting") {
      this.#end(container, { reason, exitCode: null, message: "" });
      return;
    }
    if (!held.stopping) this.#record({ type: "Stopping", container, reason });
    const killGraceMs = Math.min(launch.killGraceMs, mostGraceMs);
    const graceMs = reason === "DISPLACED" ? Math.min(killGraceMs, this.#settings.displacementGraceMs) : killGraceMs;
    if (graceMs >= (this.#stopGracesMs.get(container) ?? Number.POSITIVE_INFINITY)) return;
    this.#stopGracesMs.set(container, graceMs);
    this.#effects.push({ type: "stop", container, graceMs });
  }

  #end(container: number, ending: Ending): void {
    const { reason, exitCode, message, note, retriable = true, cpuSeconds = null, peakMemoryMiB = null } = ending;
    this.#stopGracesMs.delete(container);
    this.#report({
      type: "ProcessEnded",
      container,
      reason,
      exitCode,
      message: [message, note].filter(Boolean).join("; ").slice(0, limits.messageLength),
      retriable,
      cpuSeconds,
      peakMemoryMiB,
    });
    this.#heartbeats.sendBy(this.#nowMs);
  }

  /** Ends this incarnation. `step` joins as a new one when all its containers have stopped. */
  #leave(): void {
    this.#record({ type: "Leaving" });
    this.#effects.push({ type: "rejoining" });
    for (const held of this.#state.containers.values()) this.#stop(held, "KILLED", graceWhenLost(held));
  }

  #join(): void {
    const lostEnds = this.#state.lostEnds();
    this.#record({ type: "Joined", incarnation: (this.#state.incarnation + this.#settings.seed) % 2 ** 48 || 1 });
    this.#describe();
    if (this.#state.problem !== null) this.#report({ type: "HealthChanged", problem: this.#state.problem });
    for (const report of lostEnds) this.#report(report);
  }

  #describe(): void {
    this.#report({ type: "Described", spec: this.#settings.spec, version: heddleVersion });
    this.#heartbeats.onDescribed(this.#nowMs);
    // If the committer acknowledges it, the node was heard no earlier than now.
    this.#lease.onHeartbeatTaken(this.#nowMs);
  }

  #report(report: Report): void {
    this.#record({ type: "Reported", report });
    if ("container" in report) this.#heartbeats.onHeardOf(report.container);
    this.#heartbeats.sendBy(this.#nowMs + this.#settings.coalesceMs);
  }

  /** Every change of the state goes through here, so that the journal has it. */
  #record(entry: Entry): void {
    this.#state.apply(entry);
    this.#entries.push(entry);
  }
}

/** A lost container's successor may be running, so one that must not overlap it does not run again even to shut down. */
function graceWhenLost({ order }: NodeContainer): number {
  return order.onCutOff === "PAUSE" ? 0 : order.launch.killGraceMs;
}
