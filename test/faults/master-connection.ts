import type { MasterProtocol } from "../../services/client/protocol.js";
import type { CallBody } from "../../services/core/messages.generated.js";
import type { Caller } from "../../services/master-protocol/master-service.js";
import type { Decision } from "../../services/node/proxy/local-scheduler.js";
import type { Outgoing } from "../../services/platform/bus/bus.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import { sourceFor, teamPartition } from "./faulty-broker.js";
import type { Infrastructure } from "./infrastructure.js";
import type { Machine } from "./machine.js";
import { replyOf } from "./oracle.js";
import type { Process } from "./process.js";

/** How one master reaches the committer: over the cluster's topics or its team's, or through a node's proxy as `withLocalScheduling` does. */
export class MasterConnection {
  readonly #infrastructure: Infrastructure;
  readonly #process: Process;
  readonly #caller: Caller;
  readonly #proxy: Machine | null;
  /** Undefined for the one that the key gives. */
  readonly #partition: number | undefined;
  readonly #protocol: () => MasterProtocol;
  readonly #carriedOut = new WeakSet<Decision>();
  /** The proxy's process that reads this application's replies. */
  #listening: Process | null = null;

  constructor(
    infrastructure: Infrastructure,
    process: Process,
    caller: Caller,
    proxy: Machine | null,
    protocol: () => MasterProtocol,
  ) {
    this.#infrastructure = infrastructure;
    this.#process = process;
    this.#caller = caller;
    this.#proxy = proxy;
    this.#protocol = protocol;
    if (proxy !== null) return;
    const { oracle, world } = infrastructure;
    if (oracle.state.teams.size > 0 && world.random.chance(0.7)) this.#partition = teamPartition;
    infrastructure.broker.read(process, sourceFor("replies", caller.application, this.#partition), (messages) => {
      for (const reply of messages.map(replyOf)) {
        if (reply.application === caller.application) protocol().receive(reply, infrastructure.world.nowMs);
      }
    });
  }

  send(body: CallBody): void {
    const { broker } = this.#infrastructure;
    const proxy = this.#proxy;
    if (proxy === null) broker.send(this.#process, [this.#message(body)]);
    else proxy.process.after(1, () => this.#forward(proxy, body));
  }

  #forward(proxy: Machine, body: CallBody): void {
    const { broker, world } = this.#infrastructure;
    const { process, scheduler } = proxy;
    this.#listen(proxy);
    if (body.type !== "Allocate") {
      broker.send(process, [this.#message(body)]);
      return;
    }
    const decision = scheduler.decide(this.#caller, body, world.nowMs);
    const { localGrants, starts, granted, notGranted } = decision;
    broker.send(process, [this.#message({ ...body, localGrants })], () => {
      if (starts.length > 0 && !this.#carriedOut.has(decision)) {
        this.#carriedOut.add(decision);
        const orders = starts.map((start): Outgoing => {
          const value = codecs.Assignments.encode({ nodes: [], localStarts: [start] });
          return { topic: "starts", key: start.node, value };
        });
        process.step(() => broker.send(process, orders));
      }
      const answer = (): void => this.#protocol().local(body.sequence, { localGrants: granted, notGranted });
      process.step(() => this.#process.after(1, answer));
    });
  }

  #listen({ process, scheduler }: Machine): void {
    if (this.#listening === process) return;
    this.#listening = process;
    const { broker, world } = this.#infrastructure;
    const { application } = this.#caller;
    const close = broker.read(process, sourceFor("replies", application), (messages) => {
      if (!this.#process.alive) return close();
      for (const reply of messages.map(replyOf)) {
        if (reply.application !== application) continue;
        scheduler.onReply(reply, world.nowMs);
        this.#process.after(1, () => this.#protocol().receive(reply, world.nowMs));
      }
    });
  }

  #message(body: CallBody): Outgoing {
    const value = codecs.Call.encode({ ...this.#caller, proxy: this.#proxy?.name ?? null, body });
    return { topic: "requests", key: this.#caller.application, partition: this.#partition, value };
  }
}
