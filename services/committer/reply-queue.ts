import type { Answer, Notice } from "../core/messages.generated.js";
import { codecs } from "../platform/codec/codecs.js";
import { encodeReply, jsonFormat } from "../platform/codec/framings.js";
import { fullMessageBytes, jsonBytes, largestReplyBytes, replyItemBytes } from "./message-size.js";
import type { ReplyDraft } from "./outputs.js";
import type { OutputMessage } from "./teams/messages.js";

/** The replies of one batch that leave with it take at most this much, and so does one slice of those that wait. */
const sliceBytes = 2 * 1024 * 1024;
/** With more answers and notices waiting than this, the queue is overfull, and they go before any new input. */
const mostItemsWaiting = 2_000_000;
/** A policy takes up to 110 KB, and is left out of a message that has no room for it. The next reply brings one. */
const roomForPolicyBytes = 800_000;

interface PendingReply {
  readonly draft: ReplyDraft;
  /** The last revision that can count as published while this reply waits. */
  readonly earlierRevision: number;
  /** How many of its answers, and then of its notices, are sent. */
  sentItems: number;
}

/**
 * Replies that are durable and not yet sent. One event can give millions of notices, as when a large application is
 * killed. They are encoded a slice at a time, with the applications taking turns, so that the replies of others pass
 * them. Each application's own stay in order.
 */
export class ReplyQueue {
  /** By application, in the order of their turns, and each one's replies oldest first. */
  readonly #turns = new Map<string, Set<PendingReply>>();
  /** Oldest first. */
  readonly #pending = new Set<PendingReply>();
  /** By application, a long reply that it asked for, from the decision until it is sent. */
  readonly #recaps = new Map<string, ReplyDraft>();
  #itemsWaiting = 0;

  get overfull(): boolean {
    return this.#itemsWaiting > mostItemsWaiting;
  }

  /** The last revision whose replies have all been taken, or Infinity if none wait. */
  get takenThrough(): number {
    return this.#pending.values().next().value?.earlierRevision ?? Infinity;
  }

  /**
   * A recap is a long reply that a short call asks for: an application's containers, or its notices again. Each
   * application has at most one on the way, or repeated calls would pile up copies.
   */
  hasRecap(application: string): boolean {
    return this.#recaps.has(application);
  }

  noteRecap(draft: ReplyDraft): void {
    this.#recaps.set(draft.application, draft);
  }

  /** Takes the replies of a durable batch, and adds the messages that leave at once to `messages`. */
  add(drafts: readonly ReplyDraft[], earlierRevision: number, messages: OutputMessage[]): void {
    let bytes = 0;
    for (const draft of drafts) {
      const reply = { draft, earlierRevision, sentItems: 0 };
      const ahead = this.#turns.get(draft.application);
      if (ahead === undefined && bytes < sliceBytes) {
        bytes += this.#encodeNext(reply, messages);
        if (reply.sentItems === itemCount(draft)) continue;
      }
      this.#turns.set(draft.application, (ahead ?? new Set<PendingReply>()).add(reply));
      this.#pending.add(reply);
      this.#itemsWaiting += itemCount(draft) + 1;
    }
  }

  /** Adds the next slice of what waits to `messages`. */
  takeSlice(messages: OutputMessage[]): void {
    let bytes = 0;
    // An application that is put back at the end comes up again in this loop.
    for (const [application, replies] of this.#turns) {
      if (bytes >= sliceBytes) return;
      const turnEndBytes = bytes + fullMessageBytes;
      for (const reply of replies) {
        bytes += this.#encodeNext(reply, messages);
        if (reply.sentItems < itemCount(reply.draft)) break;
        replies.delete(reply);
        this.#pending.delete(reply);
        this.#itemsWaiting -= itemCount(reply.draft) + 1;
        if (bytes >= turnEndBytes) break;
      }
      this.#turns.delete(application);
      if (replies.size > 0) this.#turns.set(application, replies);
    }
  }

  /** Adds the reply's next message, and returns its size. Answers go first: a master is registered before its notices. */
  #encodeNext(reply: PendingReply, messages: OutputMessage[]): number {
    const { draft, sentItems: from } = reply;
    const { application } = draft;
    const answerCount = draft.answers.length;
    const bytesOf = draft.format === jsonFormat ? jsonBytes : replyItemBytes;
    let [to, bytes] = [from, 0];
    for (; to < itemCount(draft); to++) {
      const size = bytesOf((to < answerCount ? draft.answers[to] : draft.notices[to - answerCount]) as Item);
      if (to > from && bytes + size > fullMessageBytes) break;
      bytes += size;
    }
    const firstNotice = Math.max(0, from - answerCount);
    const content = {
      application,
      answers: draft.answers.slice(from, to),
      after: draft.after + firstNotice,
      notices: draft.notices.slice(firstNotice, Math.max(0, to - answerCount)),
      policy: bytes <= roomForPolicyBytes ? draft.policy : null,
    };
    // One notice cannot be split. The limits make each fit in Avro, but not the very largest in JSON.
    const isTooLarge = draft.format === jsonFormat && bytes > largestReplyBytes;
    const value = isTooLarge ? codecs.Reply.encode(content) : encodeReply(draft.format, content);
    messages.push({ topic: "replies", key: application, value, team: draft.team ?? undefined });
    reply.sentItems = to;
    if (to === itemCount(draft) && this.#recaps.get(application) === draft) this.#recaps.delete(application);
    return value.length;
  }
}

type Item = Answer | Notice;

function itemCount({ answers, notices }: ReplyDraft): number {
  return answers.length + notices.length;
}
