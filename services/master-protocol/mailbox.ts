import type { PollResult } from "../api/types.js";
import type { Answer, KeepAlive, Notice, Reply } from "../core/messages.generated.js";
import type { Poll } from "./master-service.js";

export const mailboxLimits = {
  /** What does not fit is asked for again when the master gets that far. */
  notices: 10_000,
  /** An answer that does not fit is had by repeating the call. */
  answers: 1_000,
  noticesPerPoll: 2_000,
} as const;

export const keepAliveMs = 1_000;
/** While the committer does not answer, keep-alives only pile up in front of it. */
const unansweredKeepAliveMs = 5_000;
export const gapResendMs = 250;

/** What has come for one application's master between its polls. It is only a cache: the committer keeps the notices. */
export class Mailbox {
  /** Holds only numbers above `#after`, by at most `mailboxLimits.notices`. */
  readonly #notices = new Map<number, Notice>();
  #answers: Answer[] = [];
  /** Where the master stands. Null until one has shown itself, so that nothing is kept for a job. */
  #after: number | null = null;
  #latest: number | null = null;
  #keepAliveAtMs = Number.NEGATIVE_INFINITY;
  #unanswered = false;

  /** The master has the notices up to this number. It can fall, with a new attempt. */
  moveTo(after: number): void {
    if (after === this.#after) return;
    for (const number of this.#notices.keys()) {
      if (number <= after || number > after + mailboxLimits.notices) this.#notices.delete(number);
    }
    this.#after = after;
  }

  addNotices(reply: Reply): void {
    this.#unanswered = false;
    const last = reply.after + reply.notices.length;
    if (reply.notices.length > 0 || reply.answers.length === 0) this.#latest = Math.max(this.#latest ?? 0, last);
    const after = this.#after;
    if (after === null) return;
    for (const [index, notice] of reply.notices.entries()) {
      const number = reply.after + index + 1;
      if (number > after && number <= after + mailboxLimits.notices) this.#notices.set(number, notice);
    }
  }

  /** Keeps an answer for which no call was waiting. */
  addAnswer(answer: Answer): void {
    if (answer.type === "Registered" || (answer.type !== "Closed" && answer.nonce !== "")) return;
    if (this.#answers.push(answer) > mailboxLimits.answers) this.#answers.shift();
  }

  /** Whether notices exist that the master needs next and that are not here. */
  hasGap(after: number): boolean {
    return (this.#latest ?? 0) > after && !this.#notices.has(after + 1);
  }

  take(poll: Poll): PollResult {
    const isOwn = (answer: Answer): boolean => answer.type === "Closed" || answer.attempt === poll.attempt;
    const answers = this.#answers.filter(isOwn);
    if (answers.length > 0) this.#answers = this.#answers.filter((answer) => !isOwn(answer));
    const notices: Notice[] = [];
    while (notices.length < mailboxLimits.noticesPerPoll) {
      const notice = this.#notices.get(poll.after + notices.length + 1);
      if (!notice) break;
      notices.push(notice);
    }
    return { answers, after: notices.length > 0 ? poll.after : Math.max(poll.after, this.#latest ?? 0), notices };
  }

  /** The KeepAlive to send for this poll now, if one is due. */
  keepAlive(poll: Poll, nowMs: number): KeepAlive | null {
    const gap = this.hasGap(poll.after);
    const pauseMs = this.#unanswered ? unansweredKeepAliveMs : gap ? gapResendMs : keepAliveMs;
    if (nowMs - this.#keepAliveAtMs < pauseMs) return null;
    this.#keepAliveAtMs = nowMs;
    this.#unanswered = true;
    return { type: "KeepAlive", attempt: poll.attempt, received: poll.received, resend: gap || this.#latest === null };
  }
}
