import type { Order } from "../core/messages.generated.js";
import type { Node } from "../core/model/nodes.js";
import type { State } from "../core/model/state.js";
import { ordersAfter, stillMatters } from "../core/orders/orders.js";
import type { Draft } from "./draft.js";
import { orderBytes } from "./message-size.js";
import type { OrdersDraft } from "./outputs.js";

/** An order goes out with the batch that gave it if it is at most this large, and the batch has room for it. */
const directOrderBytes = 16 * 1024;
const directBytesPerBatch = 2 * 1024 * 1024;
/** A node has one slice in flight at a time, and all nodes together at most a window. */
const sliceBytes = 1024 * 1024;
const windowBytes = 8 * 1024 * 1024;
/** An order that a node has not applied after this long counts as lost. */
export const orderTimeoutMs = 1_500;

/** Repairs take their turns under a name that no user can have. */
const repairs = "";

/** A node that has orders which are not yet sent. */
interface Lag {
  /** The last order number that was sent. */
  sent: number;
  /** Whose orders wait. */
  readonly users: Set<string>;
  /** The orders after `sent` and up to `listedThrough`, last first. They spare a walk of the node for each slice. */
  listed: Order[];
  listedThrough: number;
}

interface Slice {
  readonly through: number;
  readonly bytes: number;
  readonly timeoutAtMs: number;
}

/**
 * Flow control for orders. A start order repeats the whole launch, and a gang's host list, so a small batch can mean
 * gigabytes of orders. Most are small, and leave with their batch. For the rest only a number is kept for each node,
 * and the orders are derived from the state in slices, as fast as heartbeats show them applied. Every node reads a
 * whole partition, so the window also bounds how much any node has to read before it finds its own next order.
 *
 * Users take turns, so one user's orders delay another's only on a node where they are numbered first.
 */
export class OrderBacklog {
  readonly #state: State;
  readonly #draft: Draft;
  readonly #lags = new Map<Node, Lag>();
  /** By user, in the order of their turns. A node that has caught up or has a slice in flight is passed over. */
  readonly #turns = new Map<string, Set<Node>>();
  /** Oldest first. */
  readonly #inFlight = new Map<Node, Slice>();
  #inFlightBytes = 0;

  constructor(state: State, draft: Draft) {
    this.#state = state;
    this.#draft = draft;
  }

  /** When `sendSlices` has to run even if no node is heard, on the cluster's clock. */
  get nextMs(): number {
    return this.#lags.size === 0 ? Infinity : (this.#inFlight.values().next().value?.timeoutAtMs ?? Infinity);
  }

  /** The last order number that has been sent to the node. */
  sentThrough(node: Node): number {
    return this.#lags.get(node)?.sent ?? node.lastOrder;
  }

  /** The node's entry in the batch's output, for what is not an order. */
  tell(node: Node): OrdersDraft {
    return this.#draft.outputs.tell(node.name, node.incarnation, this.sentThrough(node), node.orderFormat);
  }

  /** Takes an order that an event has just given. */
  add(node: Node, order: Order): void {
    const { outputs } = this.#draft;
    const bytes = orderBytes(order);
    const direct = bytes <= directOrderBytes && outputs.directOrderBytes + bytes <= directBytesPerBatch;
    if (direct && !this.#lags.has(node)) {
      const entry = outputs.tell(node.name, node.incarnation, order.number - 1, node.orderFormat);
      entry.orders.push(order);
      entry.through = order.number;
      outputs.directOrderBytes += bytes;
    } else {
      const user = this.#state.containers.get(order.container)?.request.application.user ?? repairs;
      this.#defer(node, order.number - 1, user);
    }
  }

  /** Sends the node's orders after that number again. */
  resend(node: Node, applied: number): void {
    if (applied < this.sentThrough(node)) this.#defer(node, applied, repairs);
  }

  /** The node has applied its orders up to that number. */
  heard(node: Node, applied: number): void {
    const lag = this.#lags.get(node);
    if (lag !== undefined) this.#advance(node, lag, Math.max(lag.sent, applied));
    if (applied >= (this.#inFlight.get(node)?.through ?? Infinity)) this.#retireSlice(node);
  }

  /** The node is lost, and its orders with it. */
  forget(node: Node): void {
    this.#lags.delete(node);
    this.#retireSlice(node);
  }

  /** Fills the window. The slices join the batch being decided, since they show the state that it leads to. */
  sendSlices(): void {
    for (const [node, { timeoutAtMs }] of this.#inFlight) {
      if (timeoutAtMs > this.#draft.clockMs) break;
      this.#retireSlice(node);
    }
    // A user who is put back at the end comes up again in this loop.
    for (const [user, nodes] of this.#turns) {
      if (this.#inFlightBytes >= windowBytes) return;
      this.#turns.delete(user);
      for (const node of nodes) {
        nodes.delete(node);
        const lag = this.#lags.get(node);
        if (lag === undefined || this.#inFlight.has(node)) continue;
        this.#sendSlice(node, lag);
        break;
      }
      if (nodes.size > 0) this.#turns.set(user, nodes);
    }
  }

  #defer(node: Node, sent: number, user: string): void {
    let lag = this.#lags.get(node);
    if (lag === undefined || sent < lag.sent) {
      lag = { sent, users: lag?.users ?? new Set(), listed: [], listedThrough: sent };
      this.#lags.set(node, lag);
    }
    lag.users.add(user);
    this.#queue(node, user);
  }

  #queue(node: Node, user: string): void {
    this.#turns.set(user, (this.#turns.get(user) ?? new Set<Node>()).add(node));
  }

  #sendSlice(node: Node, lag: Lag): void {
    if (lag.listedThrough <= lag.sent) {
      lag.listed = ordersAfter(node, lag.sent).reverse();
      lag.listedThrough = node.lastOrder;
    }
    const entry = this.tell(node);
    let bytes = 0;
    while (bytes < sliceBytes && lag.listed.length > 0) {
      const order = lag.listed.pop() as Order;
      if (order.number <= lag.sent || !stillMatters(this.#state, order)) continue;
      entry.orders.push(order);
      entry.through = order.number;
      bytes += orderBytes(order);
    }
    if (lag.listed.length === 0) entry.through = lag.listedThrough;
    this.#inFlight.set(node, { through: entry.through, bytes, timeoutAtMs: this.#draft.clockMs + orderTimeoutMs });
    this.#inFlightBytes += bytes;
    this.#advance(node, lag, entry.through);
  }

  #advance(node: Node, lag: Lag, sent: number): void {
    lag.sent = sent;
    if (sent === node.lastOrder) this.#lags.delete(node);
  }

  #retireSlice(node: Node): void {
    this.#inFlightBytes -= this.#inFlight.get(node)?.bytes ?? 0;
    this.#inFlight.delete(node);
    for (const user of this.#lags.get(node)?.users ?? []) this.#queue(node, user);
  }
}
