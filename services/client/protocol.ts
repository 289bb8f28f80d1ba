import type { LocalOutcome, NotGranted, PollResult } from "../api/types.js";
import type {
  Answer,
  CallBody,
  Closed,
  Finish,
  Granted,
  Notice,
  Refused,
  Register,
  Registered,
} from "../core/messages.generated.js";
import { isLocalContainer } from "../core/model/ids.js";
import { RegisteredPages } from "../master-protocol/registered-pages.js";
import { ClosedError, FencedError, HeddleError } from "./errors.js";
import { Holdings } from "./holdings.js";
import { firstResendMs, PendingCalls } from "./pending-calls.js";
import { type Changes, completeAllocate } from "./requests.js";

/** What the protocol asks of the loop around it. */
export interface ProtocolEffects {
  send(call: CallBody): void;
  registered(answer: Registered): void;
  /** In order and once each. Passing `number` to `handled` acknowledges it. */
  notice(notice: Notice, number: number): void;
  /** A call took effect, or a local scheduler has dealt with it. Only the first outcome of a call counts. */
  accepted(sequence: number, notGranted: readonly NotGranted[]): void;
  refused(sequence: number, error: HeddleError): void;
  /** The last effect. */
  ended(error: HeddleError): void;
}

const longestKeepAliveMs = 2_000;
const gapResendMs = 500;
const none: readonly never[] = [];

/** One attempt's side of the master protocol: replies and time go in, calls and notices come out. It does no I/O. */
export class MasterProtocol {
  readonly holdings = new Holdings();
  /** 0 until it is registered. */
  attempt = 0;
  /** The notices up to this number have been passed on. */
  position = 0;
  /** The notices up to this number have been handled. Never above `position`. */
  received = 0;

  readonly #register: Register;
  readonly #effects: ProtocolEffects;
  readonly #pages = new RegisteredPages();
  readonly #pending = new PendingCalls();
  #nextSequence = 0;
  /** The holdings came with the registration, and already reflect the notices up to this number. */
  #asOf = 0;
  #latest = 0;
  #passedOn = 0;
  #finish: Finish | null = null;
  /** When the Register or the Finish was last sent. */
  #sentAtMs = Number.NEGATIVE_INFINITY;
  #keepAliveAtMs = 0;
  /** When notices last came in order, or were last asked for again. */
  #progressAtMs = 0;
  #ended = false;

  constructor(register: Register, effects: ProtocolEffects) {
    this.#register = register;
    this.#effects = effects;
  }

  /** Returns the call's sequence number. It may be called before earlier calls are answered. */
  allocate(changes: Changes, nowMs: number): number {
    const call = completeAllocate(changes, this.attempt, this.#nextSequence, this.received);
    this.#nextSequence++;
    this.#pending.add(call, nowMs);
    this.#effects.send(call);
    return call.sequence;
  }

  /** Is sent once every earlier call is answered. */
  finish(succeeded: boolean, message: string, nowMs: number): void {
    this.#finish ??= { type: "Finish", attempt: this.attempt, succeeded, message };
    this.#sendFinish(nowMs);
  }

  handled(number: number): void {
    // Numbers whose notices were no news, and so were not passed on, count with the last one that was.
    this.received = Math.max(this.received, number >= this.#passedOn ? this.position : number);
  }

  /** The first tick registers. */
  tick(nowMs: number): void {
    if (this.#ended) return;
    if (this.attempt === 0) {
      if (nowMs - this.#sentAtMs < firstResendMs) return;
      this.#sentAtMs = nowMs;
      this.#effects.send(this.#register);
      return;
    }
    for (const call of this.#pending.due(nowMs)) this.#effects.send(call);
    this.#sendFinish(nowMs);
    const resend = this.#latest > this.position && nowMs - this.#progressAtMs >= gapResendMs;
    if (!resend && nowMs - this.#keepAliveAtMs < Math.min(longestKeepAliveMs, this.#register.timeoutMs / 4)) return;
    if (resend) this.#progressAtMs = nowMs;
    this.#keepAliveAtMs = nowMs;
    this.#effects.send({ type: "KeepAlive", attempt: this.attempt, received: this.received, resend });
  }

  receive(reply: PollResult, nowMs: number): void {
    let closed: Closed | null = null;
    for (const answer of reply.answers) {
      if (answer.type === "Closed") closed = answer;
      else if (!this.#ended) this.#answer(answer, nowMs);
    }
    if (this.attempt > 0) this.#notices(reply, nowMs);
    if (closed) this.end(new ClosedError(closed.outcome, closed.message));
    else if (this.#finish) this.#sendFinish(nowMs);
  }

  /** A proxy's part of the answer to a call. */
  local(sequence: number, { localGrants, notGranted }: LocalOutcome): void {
    const pending = this.#pending.calls.get(sequence);
    if (this.#ended || !pending || localGrants.length + notGranted.length === 0) return;
    if (!pending.locallyGranted) {
      pending.locallyGranted = localGrants.length > 0;
      for (const granted of localGrants) this.holdings.addLocal(granted, sequence);
      for (const granted of localGrants) this.#pass(granted);
    }
    this.#effects.accepted(sequence, notGranted);
  }

  /** The call cannot be put on the bus. An empty one takes its number, for which the later calls wait. */
  unsendable(call: CallBody, error: HeddleError): void {
    const pending = call.type === "Allocate" && this.#pending.calls.get(call.sequence);
    if (call.type !== "Allocate") this.end(error);
    if (!pending || pending.call !== call || this.#ended) return;
    pending.call = completeAllocate({}, this.attempt, call.sequence, this.received);
    this.#effects.refused(call.sequence, error);
    this.#effects.send(pending.call);
  }

  end(error: HeddleError): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#effects.ended(error);
  }

  #answer(answer: Exclude<Answer, Closed>, nowMs: number): void {
    if (this.attempt === 0) {
      if (answer.type === "Accepted" || answer.nonce !== this.#register.nonce) return;
      if (answer.type === "Refused") this.end(errorOf(answer));
      else this.#page(answer, nowMs);
    } else if (answer.type !== "Registered" && answer.attempt === this.attempt && answer.nonce === "") {
      if (answer.type === "Refused") this.#refused(answer, nowMs);
      else if (this.#pending.remove(answer.sequence, nowMs)) this.#effects.accepted(answer.sequence, none);
    }
  }

  #page(page: Registered, nowMs: number): void {
    const whole = this.#pages.add(page);
    if (!whole) return;
    this.attempt = whole.attempt;
    this.#nextSequence = whole.nextSequence;
    this.position = this.received = this.#passedOn = whole.acknowledged;
    this.#asOf = this.#latest = whole.asOf;
    this.#keepAliveAtMs = this.#progressAtMs = nowMs;
    this.#sentAtMs = Number.NEGATIVE_INFINITY;
    this.holdings.restore(whole.containers);
    this.#effects.registered(whole);
  }

  #refused(answer: Refused, nowMs: number): void {
    if (answer.reason === "OUT_OF_SEQUENCE") {
      for (const call of this.#pending.rewind(answer.expectedSequence ?? 0, nowMs)) this.#effects.send(call);
    } else if (answer.reason === "FENCED" || answer.reason === "UNKNOWN_APPLICATION") {
      this.end(errorOf(answer));
    } else if (answer.sequence === 0) {
      // FORBIDDEN is meant for another user who named this application: this master's user has registered.
      if (answer.reason !== "FORBIDDEN") this.end(errorOf(answer));
    } else if (this.#pending.remove(answer.sequence, nowMs)) {
      this.#effects.refused(answer.sequence, errorOf(answer));
      for (const ended of this.holdings.dropSurplus((sequence) => sequence === answer.sequence)) this.#pass(ended);
    }
  }

  #notices({ answers, after, notices }: PollResult, nowMs: number): void {
    this.#latest = Math.max(this.#latest, after + notices.length);
    if (after > this.position) return;
    if (answers.length + notices.length === 0 && this.#latest === this.position) {
      // A keep-alive's reply: every notice that earlier answers brought with them is here.
      for (const ended of this.holdings.dropSurplus((sequence) => !this.#pending.calls.has(sequence)))
        this.#pass(ended);
    }
    for (let index = this.position - after; index < notices.length && !this.#ended; index++) {
      const notice = notices[index] as Notice;
      this.#progressAtMs = nowMs;
      if (notice.type === "Granted") this.#noteLocal(notice);
      const news = ++this.position <= this.#asOf ? notice : this.holdings.apply(notice);
      if (news) this.#pass(news);
      else this.handled(this.received);
      if (notice.type === "Finished") this.end(new ClosedError(notice.outcome, notice.message));
    }
  }

  /** The log can overtake the proxy's answer, whose grants are then no news. */
  #noteLocal({ request, containers }: Granted): void {
    if (!isLocalContainer(containers[0]?.id ?? 0)) return;
    for (const pending of this.#pending.calls.values()) {
      if (pending.call.requests.some(({ id }) => id === request)) pending.locallyGranted = true;
    }
  }

  #pass(notice: Notice): void {
    if (this.#ended) return;
    this.#passedOn = this.position;
    this.#effects.notice(notice, this.position);
  }

  #sendFinish(nowMs: number): void {
    if (!this.#finish || this.#ended || this.#pending.calls.size > 0 || nowMs - this.#sentAtMs < firstResendMs) return;
    this.#sentAtMs = nowMs;
    this.#effects.send(this.#finish);
  }
}

function errorOf({ reason, message }: Refused): HeddleError {
  return reason === "FENCED" ? new FencedError(message) : new HeddleError(reason, message);
}
