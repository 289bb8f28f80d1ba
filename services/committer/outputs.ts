import type {
  Answer,
  ContainerImage,
  Instruction,
  NodeOrders,
  Notice,
  Order,
  Policy,
} from "../core/messages.generated.js";
import type { Application } from "../core/model/applications.js";
import { none } from "../core/model/state.js";
import type { Outgoing } from "../platform/bus/bus.js";
import { partitionOf } from "../platform/bus/partition.js";
import { codecs, type Format } from "../platform/codec/codecs.js";
import { fullMessageBytes, inChunks, nodeOrdersBytes, orderBytes } from "./message-size.js";
import type { OutputMessage } from "./teams/messages.js";

/** The format of a reply, and the team whose topic it goes to. */
export type ReplyRoute = Pick<Application, "replyFormat" | "team">;

/** What one application is told. It may take many messages. */
export interface ReplyDraft {
  readonly application: string;
  readonly format: Format;
  readonly team: string | null;
  readonly answers: Answer[];
  /** The number of the notice before the first of `notices`. */
  readonly after: number;
  readonly notices: Notice[];
  policy: Policy | null;
}

/** What one node is told. But for the format that it reads, the fields are those of `NodeOrders`. */
export interface OrdersDraft {
  readonly format: Format;
  readonly node: string;
  readonly incarnation: number;
  readonly after: number;
  through: number;
  readonly orders: Order[];
  acknowledged: number;
  strays: readonly number[];
  images: readonly ContainerImage[];
  instruction: Instruction;
}

/** What every node is told along with its orders. */
type CommonFields = Pick<NodeOrders, "queueLimit" | "nodeTimeoutMs">;

/** What leaves once one batch is durable, gathered into few messages: one per application, one per partition and format of nodes. */
export class Outputs {
  readonly replies: ReplyDraft[] = [];
  readonly others: OutputMessage[] = [];
  readonly #replyTo = new Map<string, ReplyDraft>();
  readonly #orders: OrdersDraft[] = [];
  readonly #ordersFor = new Map<string, OrdersDraft>();
  /** The size of the orders that go out with the batch that gave them. `OrderBacklog` keeps the count. */
  directOrderBytes = 0;

  get empty(): boolean {
    return this.replies.length + this.#orders.length + this.others.length === 0;
  }

  notice(application: Application, notice: Notice): void {
    this.reply(application.id, application.lastNotice - 1, application).notices.push(notice);
  }

  /** The reply whose next notice would follow `lastNotice`. */
  reply(application: string, lastNotice: number, route: ReplyRoute): ReplyDraft {
    const open = this.#replyTo.get(application);
    const sameRoute = open?.format === route.replyFormat && open.team === route.team;
    if (sameRoute && open.after + open.notices.length === lastNotice) return open;
    return this.startReply(application, lastNotice, route, []);
  }

  startReply(application: string, after: number, { replyFormat, team }: ReplyRoute, notices: Notice[]): ReplyDraft {
    const draft = { application, format: replyFormat, team, answers: [], after, notices, policy: null };
    this.replies.push(draft);
    this.#replyTo.set(application, draft);
    return draft;
  }

  /** The entry for a node whose next order would follow `lastOrder`. */
  tell(node: string, incarnation: number, lastOrder: number, format: Format): OrdersDraft {
    const open = this.#ordersFor.get(node);
    if (open?.incarnation === incarnation && open.through === lastOrder && open.format === format) return open;
    const draft: OrdersDraft = {
      format,
      node,
      incarnation,
      after: lastOrder,
      through: lastOrder,
      orders: [],
      acknowledged: 0,
      strays: none,
      images: none,
      instruction: "NONE",
    };
    this.#orders.push(draft);
    this.#ordersFor.set(node, draft);
    return draft;
  }

  /** The messages for the `assignments` topic. */
  encodeOrders(partitions: number, common: CommonFields): Outgoing[] {
    const byPartition = new Map<number, Map<Format, NodeOrders[]>>();
    for (const draft of this.#orders) {
      const partition = partitionOf(draft.node, partitions);
      const byFormat = byPartition.get(partition) ?? new Map<Format, NodeOrders[]>();
      const list = byFormat.get(draft.format) ?? [];
      byPartition.set(partition, byFormat.set(draft.format, list));
      list.push(...splitOrders(draft, common));
    }
    const messages: Outgoing[] = [];
    for (const [partition, byFormat] of byPartition) {
      for (const [format, list] of byFormat) {
        for (const nodes of inChunks(list, nodeOrdersBytes)) {
          const value = codecs.Assignments.encodeAs(format, { nodes, localStarts: none });
          messages.push({ topic: "assignments", key: null, partition, value });
        }
      }
    }
    return messages;
  }
}

/** If the orders take several messages, the acknowledgement and all that comes with it follow in one more. */
function splitOrders(draft: OrdersDraft, common: CommonFields): NodeOrders[] {
  const whole = { ...draft, ...common };
  if (nodeOrdersBytes(whole) <= fullMessageBytes) return [whole];
  let { after } = draft;
  const parts = inChunks(draft.orders, orderBytes).map((orders): NodeOrders => {
    const through = orders.at(-1)?.number ?? after;
    const part = {
      ...whole,
      after,
      through,
      orders,
      acknowledged: 0,
      strays: none,
      images: none,
      instruction: "NONE" as const,
    };
    after = through;
    return part;
  });
  return [...parts, { ...whole, after, orders: none }];
}
