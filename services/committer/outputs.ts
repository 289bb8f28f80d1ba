import type { Effects } from "../core/effects.js";
import { acknowledgedNotices } from "../core/evolve/notices.js";
import type { Answer, Instruction, Launch, NodeOrders, Notice, Order, Policy } from "../core/messages.generated.js";
import { ordersAfter } from "../core/orders.js";
import { type Application, type Node, none } from "../core/state.js";
import type { Outgoing, Topic } from "../platform/bus/bus.js";
import { partitionOf } from "../platform/bus/partition.js";
import { codecs } from "../platform/codec/codecs.js";

/** With the largest single item on top, a message stays under a stock broker's 1 MB. */
const messageBytes = 300_000;
/** A master that is further behind asks again. */
const mostNoticesResent = 50_000;

interface ReplyDraft {
  readonly application: string;
  readonly answers: Answer[];
  readonly after: number;
  readonly notices: Notice[];
  policy: Policy | null;
}

export interface OrdersDraft {
  readonly node: string;
  readonly incarnation: number;
  after: number;
  through: number;
  orders: Order[];
  acknowledged: number;
  strays: readonly number[];
  instruction: Instruction;
}

/** What leaves once one batch is durable, gathered into few messages: one per application, one per partition of nodes. */
export class Outputs implements Effects {
  readonly #replies: ReplyDraft[] = [];
  readonly #replyTo = new Map<string, ReplyDraft>();
  readonly #orders: OrdersDraft[] = [];
  readonly #ordersFor = new Map<string, OrdersDraft>();
  others: Outgoing[] = [];

  get empty(): boolean {
    return this.#replies.length + this.#orders.length + this.others.length === 0;
  }

  notice(application: Application, notice: Notice): void {
    this.reply(application.id, application.lastNotice - 1).notices.push(notice);
  }

  /** The reply whose next notice would follow `lastNotice`. */
  reply(application: string, lastNotice: number): ReplyDraft {
    const open = this.#replyTo.get(application);
    if (open !== undefined && open.after + open.notices.length === lastNotice) return open;
    return this.#startReply(application, lastNotice, []);
  }

  resendNotices(application: Application): void {
    const notices = application.outbox?.slice(0, mostNoticesResent) ?? [];
    if (notices.length > 0) this.#startReply(application.id, acknowledgedNotices(application), notices);
  }

  order(node: Node, order: Order): void {
    const draft = this.tell(node.name, node.incarnation, order.number - 1);
    draft.orders.push(order);
    draft.through = order.number;
  }

  tell(node: string, incarnation: number, lastOrder: number): OrdersDraft {
    const open = this.#ordersFor.get(node);
    if (open?.incarnation === incarnation && open.through === lastOrder) return open;
    const draft: OrdersDraft = {
      node,
      incarnation,
      after: lastOrder,
      through: lastOrder,
      orders: [],
      acknowledged: 0,
      strays: none,
      instruction: "NONE",
    };
    this.#orders.push(draft);
    this.#ordersFor.set(node, draft);
    return draft;
  }

  resendOrders(node: Node, applied: number): void {
    const draft = this.tell(node.name, node.incarnation, node.lastOrder);
    if (draft.after <= applied) return;
    draft.after = applied;
    draft.orders = ordersAfter(node, applied);
  }

  dropReplies(): void {
    this.#replies.length = 0;
    this.#replyTo.clear();
  }

  encode(partitionCount: (topic: Topic) => number, queueLimit: number): Outgoing[] {
    const messages: Outgoing[] = [];
    for (const draft of this.#replies) encodeReply(draft, messages);
    const byPartition = new Map<number, NodeOrders[]>();
    for (const draft of this.#orders) {
      const partition = partitionOf(draft.node, partitionCount("assignments"));
      const list = byPartition.get(partition) ?? [];
      byPartition.set(partition, list);
      list.push(...splitOrders(draft, queueLimit));
    }
    for (const [partition, list] of byPartition) {
      for (const nodes of inChunks(list, nodeOrdersBytes)) {
        const value = codecs.Assignments.encode({ nodes, localStarts: none });
        messages.push({ topic: "assignments", key: null, partition, value });
      }
    }
    return messages.concat(this.others);
  }

  #startReply(application: string, after: number, notices: Notice[]): ReplyDraft {
    const draft = { application, answers: [], after, notices, policy: null };
    this.#replies.push(draft);
    this.#replyTo.set(application, draft);
    return draft;
  }
}

/** Answers go first, so that a master is registered before its notices come. */
function encodeReply(draft: ReplyDraft, messages: Outgoing[]): void {
  const { application, policy } = draft;
  let { after } = draft;
  let answersLeft = draft.answers.length;
  for (const chunk of inChunks<Answer | Notice>([...draft.answers, ...draft.notices], replyItemBytes)) {
    const answers = chunk.slice(0, answersLeft) as Answer[];
    const notices = chunk.slice(answersLeft) as Notice[];
    const value = codecs.Reply.encode({ application, answers, after, notices, policy });
    messages.push({ topic: "replies", key: application, value });
    answersLeft -= answers.length;
    after += notices.length;
  }
}

function splitOrders(draft: OrdersDraft, queueLimit: number): NodeOrders[] {
  let { after } = draft;
  return inChunks(draft.orders, orderBytes).map((orders, i, chunks) => {
    const through = i === chunks.length - 1 ? draft.through : (orders.at(-1)?.number ?? after);
    const part = { ...draft, after, through, orders, queueLimit };
    after = through;
    return part;
  });
}

/** At least one chunk, even of nothing. */
export function inChunks<Item>(items: readonly Item[], bytesOf: (item: Item) => number): Item[][] {
  let chunk: Item[] = [];
  const chunks = [chunk];
  let bytes = 0;
  for (const item of items) {
    const size = bytesOf(item);
    if (bytes + size > messageBytes && chunk.length > 0) {
      chunk = [];
      chunks.push(chunk);
      bytes = 0;
    }
    chunk.push(item);
    bytes += size;
  }
  return chunks;
}

// The sizes below are upper bounds of the encoding.

function replyItemBytes(item: Answer | Notice): number {
  switch (item.type) {
    case "Registered":
      return messageBytes;
    case "Granted":
      return item.containers.reduce((sum, { node, gpus }) => sum + node.length + gpus.length + 20, 3_000);
    case "Started":
      return 300 + item.ports.length * 140;
    case "Warned":
    case "Spared":
      return 3_000 + item.containers.length * 8;
    default:
      return 300 + ("message" in item ? 3 * item.message.length : 0);
  }
}

function nodeOrdersBytes({ orders, strays }: NodeOrders): number {
  return orders.reduce((sum, order) => sum + orderBytes(order), 200 + strays.length * 8);
}

const launchBytes = new WeakMap<Launch, number>();

function orderBytes(order: Order): number {
  if (order.type !== "StartOrder") return 100;
  const bytes = launchBytes.get(order.launch) ?? Buffer.byteLength(JSON.stringify([order.launch, order.size]));
  launchBytes.set(order.launch, bytes);
  return 1_300 + bytes + (order.gang?.hosts.length ?? 0);
}
