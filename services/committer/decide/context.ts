import type { Answer, Event, TeamSpec } from "../../core/messages.generated.js";
import type { Application } from "../../core/model/applications.js";
import type { Node } from "../../core/model/nodes.js";
import type { State, Team } from "../../core/model/state.js";
import type { Refusal } from "../../master-protocol/admission.js";
import type { Topic } from "../../platform/bus/bus.js";
import type { CallSchemas } from "../../platform/codec/call-schemas.js";
import { codecs, type Format } from "../../platform/codec/codecs.js";
import { olderFormat } from "../../platform/codec/releases.js";
import type { Draft } from "../draft.js";
import type { FailingNodes } from "../failing-nodes.js";
import type { Liveness } from "../liveness.js";
import type { LocalGrantPolicy } from "../local-grant-policy.js";
import type { OrderBacklog } from "../order-backlog.js";
import type { ReplyDraft, ReplyRoute } from "../outputs.js";
import type { ReplyQueue } from "../reply-queue.js";
import type { NodeGate } from "../senders/node-gate.js";
import type { CommitterSettings } from "../settings.js";

/** What a decision may read and do. Besides `state`, all of it is a leader's own and starts afresh with the next. */
export interface Context {
  readonly state: State;
  readonly settings: CommitterSettings;
  readonly draft: Draft;
  readonly orders: OrderBacklog;
  readonly replies: ReplyQueue;
  readonly nodeGate: NodeGate;
  /** Null without a schema registry. */
  readonly callSchemas: Pick<CallSchemas, "get" | "ask"> | null;
  readonly nodeLiveness: Liveness<Node>;
  /** Of the masters on the cluster's own topics. */
  readonly masterLiveness: Liveness<Application>;
  /** A team can hold up its topic with an open transaction, so its masters' silence is proved there, and apart. */
  readonly teamLiveness: WeakMap<Team, Liveness<Application>>;
  readonly localGrantPolicy: LocalGrantPolicy;
  readonly failingNodes: FailingNodes;
  readonly watches: WeakMap<Node, NodeWatch>;
  /** The nodes with a report that waits for its call, and since when on the clock of `masterLiveness`. */
  readonly awaitingCall: Map<Node, number>;
  /** By allocator, the number of its last proposal. */
  readonly lastProposals: Map<string, number>;
  /** The format in which the sender of the call or heartbeat that is being decided reads replies or orders. */
  senderFormat: Format;
  /** The team on whose topic the input that is being decided came. */
  senderTeam: TeamSpec | null;
  partitionCount(topic: Topic): number;
  /** Logs the event and applies it to the state. */
  emit(event: Event): void;
}

export interface NodeWatch {
  readonly incarnation: number;
  /** The last report acted on. */
  reported: number;
  /** An order that the node had not applied when it was last heard, and when that was. */
  behind: { readonly order: number; readonly sinceMs: number } | null;
}

/** What the bus knows of the message that brought a call. */
export interface Delivery {
  readonly bytes: number;
  /** By the broker's clock. Undefined on a bus where no message can wait for a committer. */
  readonly appendedAtMs: number | undefined;
}

export type { Refusal };

export function answer(context: Context, application: string, ...answers: Answer[]): void {
  replyToCaller(context, application).answers.push(...answers);
}

export function replyToCaller(context: Context, application: string): ReplyDraft {
  const live = context.state.applications.get(application);
  return context.draft.outputs.reply(application, live?.lastNotice ?? 0, callerRoute(context, live));
}

/** A master of an earlier release reads every reply under its key, so any other caller is answered in its format. */
export function callerRoute({ senderFormat, senderTeam }: Context, application: Application | undefined): ReplyRoute {
  const own = application?.replyFormat ?? senderFormat;
  const isToday = own === codecs.Reply.fingerprint;
  const replyFormat = isToday ? senderFormat : olderFormat("Reply", senderFormat, own);
  return { replyFormat, team: senderTeam?.name ?? null };
}

/** Text from a message that failed its checks can be of any length. */
export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}
