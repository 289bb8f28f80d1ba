import { isSignedBy, type MessageKey, macOf, signingPart } from "../../auth/key-pair.js";
import { isPermitOf } from "../../auth/permits.js";
import { isLifeRevoked } from "../../auth/trust.js";
import type { Denial, NodeOrders, Permit, Signed, TrustUpdate } from "../../core/messages.generated.js";
import { defaultQueueLimit, none } from "../../core/model/state.js";
import type { Incoming, Outgoing } from "../../platform/bus/bus.js";
import { codecs, DecodeError } from "../../platform/codec/codecs.js";
import type { UnreadableReporter } from "../../platform/codec/unreadable.js";
import type { BulletinBoard, Posted } from "./bulletin-board.js";

export interface SignedLinkOptions {
  readonly node: string;
  readonly key: MessageKey;
  readonly board: BulletinBoard;
  readonly joinToken: string | null;
  /** Whether the committer has acknowledged the agent. */
  joined(): boolean;
  wallMs(): number;
  onPosted(posted: Posted): void;
  onDenied(denial: Denial): void;
  readonly onUnreadable: UnreadableReporter;
}

/**
 * Stands between the bus and the rest of a node, without I/O. It signs what the node sends, takes the committer's trust
 * updates out of what arrives, and lets through only those local starts that a permit covers.
 */
export class SignedLink {
  readonly #options: SignedLinkOptions;
  /** By application, oldest first. */
  readonly #permits = new Map<string, Permit>();
  #session: { readonly term: string; readonly secret: Buffer } | null = null;
  #challenged = false;
  #lastHeartbeat: Buffer | null = null;

  constructor(options: SignedLinkOptions) {
    this.#options = options;
  }

  /** Leaves out local starts without a permit, which no node would take. The committer's orders start those. */
  seal(messages: readonly Outgoing[]): Outgoing[] {
    const { node, key } = this.#options;
    return messages.flatMap((message) => {
      const { topic, value: payload } = message;
      if (topic === "heartbeats") return { ...message, value: codecs.Signed.encode(this.#sealHeartbeat(payload)) };
      const permit = topic === "starts" ? this.#permits.get(message.key ?? "") : null;
      if (permit === undefined) return [];
      const envelope = { node, payload, proof: key.sign(payload), term: "", entries: 0, introduction: null, permit };
      return { ...message, value: codecs.Signed.encode(envelope) };
    });
  }

  /** Of messages from `assignments` and `starts`, those that the agent is to read. */
  screen(messages: readonly Incoming[]): Incoming[] {
    return messages.flatMap((message) => {
      try {
        if (message.topic === "starts") return this.#openStarts(message);
        if (!codecs.TrustUpdate.matches(message.value)) return message;
        const orders = this.#take(codecs.TrustUpdate.decode(message.value).body);
        return orders ? { ...message, value: codecs.Assignments.encode({ nodes: [orders], localStarts: none }) } : [];
      } catch (error) {
        if (!(error instanceof DecodeError)) throw error;
        this.#options.onUnreadable(message, error);
        return [];
      }
    });
  }

  #sealHeartbeat(payload: Buffer): Signed {
    const { node, key, board, joined, joinToken } = this.#options;
    const { term, entryCount: entries } = board;
    const introduces = this.#challenged || term === "" || !joined();
    this.#challenged = false;
    this.#lastHeartbeat = payload;
    if (introduces) {
      const introduction = { key: key.publicKey, joinToken };
      return { node, payload, proof: key.sign(payload), term, entries, introduction, permit: null };
    }
    if (this.#session?.term !== term) this.#session = { term, secret: key.agreeWith(board.leaderKey) };
    const proof = macOf(this.#session.secret, payload);
    return { node, payload, proof, term, entries, introduction: null, permit: null };
  }

  /** Returns what follows for the agent, if anything does. */
  #take(update: TrustUpdate["body"]): NodeOrders | null {
    const { node, key, board, onPosted, onDenied } = this.#options;
    if (update.type === "Bulletin") {
      const posted = board.read(update);
      if (posted !== null) onPosted(posted);
    } else if (update.type === "Challenge") {
      this.#challenged ||= update.node === node;
    } else if (update.nodeKey !== key.publicKey) {
      return null;
    } else if (update.type === "Permit") {
      this.#keep(update);
    } else {
      onDenied(update);
      if (update.reason === "NAME_TAKEN") return this.#nameTaken();
    }
    return null;
  }

  #keep(permit: Permit): void {
    for (const [application, { untilMs }] of this.#permits) {
      if (untilMs > this.#options.wallMs()) break;
      this.#permits.delete(application);
    }
    this.#permits.delete(permit.application);
    this.#permits.set(permit.application, permit);
  }

  /** The committer addresses no orders to an agent whose heartbeat it has not admitted, since anyone could name one. */
  #nameTaken(): NodeOrders | null {
    if (this.#lastHeartbeat === null) return null;
    const { node, incarnation, applied } = codecs.Heartbeat.decode(this.#lastHeartbeat);
    const nothing = { after: applied, through: applied, orders: none, acknowledged: 0, strays: none, images: none };
    return {
      node,
      incarnation,
      ...nothing,
      queueLimit: defaultQueueLimit,
      nodeTimeoutMs: null,
      instruction: "NAME_TAKEN",
    };
  }

  #openStarts(message: Incoming): Incoming | [] {
    const { node, board, wallMs } = this.#options;
    const { payload, proof, permit } = codecs.Signed.decode(message.value);
    const own = codecs.Assignments.decode(payload as Buffer).localStarts.filter((start) => start.node === node);
    const { known } = board;
    if (own.length === 0 || known === null) return [];
    const allowed =
      permit !== null &&
      own.every(({ order }) => order.application === permit.application && order.user === permit.user) &&
      permit.untilMs > wallMs() &&
      !known.revokedNodeKeys.has(permit.nodeKey) &&
      !isLifeRevoked(known, permit) &&
      isPermitOf(known.leaderKey, permit) &&
      isSignedBy(signingPart(permit.nodeKey), payload, proof);
    if (!allowed) throw new DecodeError("no valid permit covers these local starts");
    const { userNumber, openedAtMs } = permit;
    const localStarts = own.map((start) => ({ ...start, order: { ...start.order, userNumber, openedAtMs } }));
    return { ...message, value: codecs.Assignments.encode({ nodes: none, localStarts }) };
  }
}
