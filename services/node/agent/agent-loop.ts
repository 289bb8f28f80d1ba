import { Counter, Gauge } from "prom-client";
import type { Heartbeat } from "../../core/messages.generated.js";
import type { Clock, Timer } from "../../lifecycle/clock.js";
import type { Telemetry } from "../../lifecycle/service.js";
import type { Bus, Incoming } from "../../platform/bus/bus.js";
import { codecs, DecodeError } from "../../platform/codec/codecs.js";
import { type UnreadableReporter, unreadableReporter } from "../../platform/codec/unreadable.js";
import type { Runtime } from "../runtime/runtime.js";
import type { Agent } from "./agent.js";
import type { AgentEffect, AgentInput } from "./inputs-and-effects.js";
import type { Journal } from "./journal.js";

/** With this many sends pending, only the latest heartbeat is kept: each repeats all that is unacknowledged. */
const heartbeatsInFlightLimit = 4;
/** Well past the time in which a dead agent of the same name is declared lost. */
const nameTakenLimitMs = 300_000;

export interface AgentLoopOptions extends Telemetry {
  readonly name: string;
  readonly agent: Agent;
  readonly bus: Pick<Bus, "send">;
  readonly clock: Clock;
  readonly journal: Pick<Journal, "record">;
  readonly runtime: Pick<Runtime, "spawn" | "adopt" | "stop" | "signal" | "setExecution" | "setPaused" | "forget">;
  /** Whether a gateway vouches for this incarnation. */
  askGateway(incarnation: number): Promise<boolean>;
  /** Only a runtime that reports `resolved` needs it. */
  onPinned?(container: number, digest: string): void;
  onError(error: unknown): void;
}

/** Feeds the agent, and carries out its effects. */
export class AgentLoop {
  readonly #options: AgentLoopOptions;
  readonly #ended: Counter<"reason">;
  readonly #reportUnreadable: UnreadableReporter;
  #inputs: AgentInput[] = [];
  #immediate: Timer | null = null;
  #timer: Timer | null = null;
  #heartbeatsInFlight = 0;
  #nextHeartbeat: Heartbeat | null = null;
  #nameTakenAtMs: number | null = null;
  #closed = false;

  constructor(options: AgentLoopOptions) {
    this.#options = options;
    this.#reportUnreadable = unreadableReporter(options);
    const { agent } = options;
    const registers = [options.metrics];
    const help = "Containers that ended on this node.";
    this.#ended = new Counter({ name: "heddle_node_containers_ended_total", help, labelNames: ["reason"], registers });
    new Gauge({
      name: "heddle_node_containers",
      help: "Containers on this node.",
      labelNames: ["state"],
      registers,
      collect() {
        this.set({ state: "queued" }, agent.waiting);
        this.set({ state: "running" }, agent.containers.size - agent.waiting);
      },
    });
  }

  /** What comes in one turn of the event loop shares a step. */
  push(input: AgentInput): void {
    this.#inputs.push(input);
    this.#immediate ??= this.#options.clock.after(0, () => this.step());
  }

  receive(messages: readonly Incoming[]): void {
    const { name } = this.#options;
    for (const message of messages) {
      try {
        const { nodes, localStarts } = codecs.Assignments.decode(message.value);
        for (const orders of nodes) if (orders.node === name) this.#inputs.push({ type: "orders", orders });
        for (const start of message.topic === "starts" ? localStarts : [])
          if (start.node === name) this.#inputs.push({ type: "localStart", start });
      } catch (error) {
        if (!(error instanceof DecodeError)) throw error;
        this.#reportUnreadable(message, error);
      }
    }
    if (this.#inputs.length > 0) this.step();
  }

  step(): void {
    this.#immediate?.cancel();
    this.#immediate = null;
    this.#timer?.cancel();
    if (this.#closed) return;
    const { agent, clock, log } = this.#options;
    const inputs = this.#inputs;
    this.#inputs = [];
    try {
      for (const effect of agent.step(inputs, clock.elapsedMs())) this.#carryOut(effect);
      // After the heartbeat has had its turn to go out.
      const ended = inputs.filter((input) => input.type === "ended");
      if (ended.length > 0) clock.after(0, () => this.#forget(ended.map(({ container }) => container)));
    } catch (error) {
      // The agent may now be ahead of its journal, so it must do nothing more.
      this.close();
      this.#options.onError(error);
      return;
    }
    if (agent.joined && this.#nameTakenAtMs !== null) {
      this.#nameTakenAtMs = null;
      log.info("the name is free again, and the node has joined");
    }
    this.#timer = clock.after(agent.wakeAtMs - clock.elapsedMs(), () => this.step());
  }

  close(): void {
    this.#closed = true;
    this.#timer?.cancel();
  }

  #forget(containers: readonly number[]): void {
    try {
      for (const container of containers) this.#options.runtime.forget(container);
    } catch (error) {
      this.#options.log.warn({ err: error }, "could not clear up after a container");
    }
  }

  #carryOut(effect: AgentEffect): void {
    const { journal, runtime, clock, log, name } = this.#options;
    switch (effect.type) {
      case "record":
        journal.record(effect.entries);
        for (const entry of effect.entries) {
          if (entry.type === "CutOffSet") {
            if (entry.cutOff) log.warn("the node is cut off, and pauses its jobs' containers");
            else log.info("the node was not declared lost, and resumes its containers");
          }
          if (entry.type !== "Reported" || entry.report.type !== "ProcessEnded") continue;
          this.#ended.inc({ reason: entry.report.reason });
          log.debug(entry.report, "a container ended");
        }
        return;
      case "spawn":
        runtime.spawn(effect);
        return;
      case "adopt":
        runtime.adopt(effect);
        return;
      case "pinned":
        this.#options.onPinned?.(effect.container, effect.digest);
        return;
      case "stop":
        runtime.stop(effect.container, effect.graceMs);
        return;
      case "signal":
        runtime.signal(effect.container, `SIG${effect.name}`);
        return;
      case "setExecution":
        runtime.setExecution(effect.container, effect.execution);
        return;
      case "setPaused":
        runtime.setPaused(effect.container, effect.paused);
        return;
      case "askGateway": {
        const askedAtMs = clock.elapsedMs();
        this.#options.askGateway(effect.incarnation).then(
          (vouched) => vouched && this.push({ type: "vouched", askedAtMs }),
          (error: unknown) => log.warn({ err: error }, "could not ask a gateway whether Kafka is away for everyone"),
        );
        return;
      }
      case "heartbeat":
        this.#nextHeartbeat = effect.heartbeat;
        this.#sendHeartbeat();
        return;
      case "rejoining":
        log.warn("the cluster has given this node up; it stops its containers and joins anew");
        return;
      case "nameTaken": {
        const problem = `another live agent has the name ${name}`;
        if (this.#nameTakenAtMs === null) log.error(`${problem}; waiting in case that one is declared lost`);
        this.#nameTakenAtMs ??= clock.elapsedMs();
        if (clock.elapsedMs() - this.#nameTakenAtMs > nameTakenLimitMs) throw new Error(`${problem}. Set --name.`);
      }
    }
  }

  #sendHeartbeat(): void {
    const { bus, name, log, clock } = this.#options;
    if (!this.#nextHeartbeat || this.#closed || this.#heartbeatsInFlight >= heartbeatsInFlightLimit) return;
    const value = codecs.Heartbeat.encode(this.#nextHeartbeat);
    this.#nextHeartbeat = null;
    this.#heartbeatsInFlight++;
    const sentAtMs = clock.elapsedMs();
    bus
      .send([{ topic: "heartbeats", key: name, value }])
      .then(() => this.push({ type: "heartbeatTaken", sentAtMs }))
      .catch((error: unknown) => this.#closed || log.warn({ err: error }, "could not send a heartbeat"))
      .then(() => {
        this.#heartbeatsInFlight--;
        this.#sendHeartbeat();
      })
      .catch(this.#options.onError);
  }
}
