import type { MasterProtocol } from "../../client/protocol.js";
import type { CallBody } from "../../core/messages.generated.js";
import type { Decision } from "../../node/proxy/local-scheduler.js";
import type { Outgoing } from "../../platform/bus/bus.js";
import { codecs } from "../../platform/codec/codecs.js";
import type { Caller } from "../../platform/relay/master-service.js";
import { sourceFor } from "./faulty-broker.js";
import type { Machine } from "./machine.js";
import type { Process } from "./process.js";
import type { Surroundings } from "./surroundings.js";
import { replyOf } from "./witness.js";

/** How one master reaches the committer: over the bus, or through a node's proxy as `withLocalScheduling` has it. */
export class MasterLine {
  readonly #around: Surroundings;
  readonly #process: Process;
  readonly #caller: Caller;
  readonly #proxy: Machine | null;
  readonly #protocol: () => MasterProtocol;
  readonly #carriedOut = new WeakSet<Decision>();
  /** The proxy's process that reads this application's replies. */
  #listening: Process | null = null;

  constructor(
    around: Surroundings,
    process: Process,
    caller: Caller,
    proxy: Machine | null,
    protocol: () => MasterProtocol,
  ) {
    this.#around = around;
    this.#process = process;
    this.#caller = caller;
    this.#proxy = proxy;
    this.#protocol = protocol;
    if (proxy !== null) return;
    around.broker.read(process, sourceFor("replies", caller.application), (messages) => {
      for (const reply of messages.map(replyOf)) {
        if (reply.application === caller.application) protocol().receive(reply, around.world.nowMs);
      }
    });
  }

  send(body: CallBody): void {
    const { broker } = this.#around;
    const proxy = this.#proxy;
    if (proxy === null) broker.send(this.#process, [this.#message(body)]);
    else proxy.process.after(1, () => this.#forward(proxy, body));
  }

  #forward(proxy: Machine, body: CallBody): void {
    const { broker, world } = this.#around;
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
          return { topic: "assignments", key: start.node, value };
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
    const { broker, world } = this.#around;
    const { application } = this.#caller;
    const close = broker.read(process, sourceFor("replies", application), (messages) => {
      if (!this.#process.alive) return close();
      for (const reply of messages.map(replyOf)) {
        if (reply.application !== application) continue;
        scheduler.hear(reply, world.nowMs);
        this.#process.after(1, () => this.#protocol().receive(reply, world.nowMs));
      }
    });
  }

  #message(body: CallBody): Outgoing {
    const value = codecs.Call.encode({ ...this.#caller, proxy: this.#proxy?.name ?? null, body });
    return { topic: "requests", key: this.#caller.application, value };
  }
}
