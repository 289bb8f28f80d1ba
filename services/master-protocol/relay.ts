import { randomUUID } from "node:crypto";
import type { PollResult } from "../api/types.js";
import type {
  Accepted,
  AdminCall,
  Allocate,
  Answer,
  CallBody,
  Closed,
  Finish,
  Refused,
  Register,
  Registered,
  Reply,
  Submit,
} from "../core/messages.generated.js";
import { HttpError, withinMessageLimit } from "../http/http-error.js";
import type { Telemetry } from "../lifecycle/service.js";
import type { Bus, Outgoing } from "../platform/bus/bus.js";
import { codecs } from "../platform/codec/codecs.js";
import { type Channel, Channels } from "./channels.js";
import { gapResendMs, keepAliveMs } from "./mailbox.js";
import type { AllocateResult, Caller, MasterService, Poll } from "./master-service.js";
import { RegisteredPages } from "./registered-pages.js";

export interface RelayOptions extends Telemetry {
  readonly bus: Pick<Bus, "send" | "read" | "partitionCount">;
  /** A proxy's node, so that replies carry a policy. A gateway has none, and reads all the partitions. */
  readonly proxy: string | null;
  /** Sees each reply to an application that was called for lately, before any caller does. */
  readonly onReply?: (reply: Reply) => void;
  /** Nothing has been called or polled for this application for a while, and its replies are no longer read. */
  readonly onForget?: (application: string) => void;
  /** How long a call waits for the bus, and for its answer. */
  readonly timeoutMs?: number;
}

/** An answer is lost if the committer dies between its append and its publish. */
const resendMs = 3_000;

/**
 * Puts calls on the bus and waits for their answers. It keeps nothing that matters: after any failure the caller
 * repeats its call, here or elsewhere. Replies name no user, so whoever serves it must let only an application's
 * owner through.
 */
export class Relay implements MasterService {
  readonly #options: RelayOptions;
  readonly #timeoutMs: number;
  readonly #channels: Channels;

  constructor(options: RelayOptions) {
    this.#options = options;
    this.#timeoutMs = options.timeoutMs ?? 10_000;
    this.#channels = new Channels(options);
  }

  /** Rejects if a reader of replies has died, and resolves after `close`. */
  get done(): Promise<void> {
    return this.#channels.done;
  }

  /** Starts to read an application's replies ahead of its first call. A gateway's relay then reads them all. */
  async prepare(application: string): Promise<void> {
    await this.#channels.use(application, (channel) => channel.reading);
  }

  async register(caller: Caller, call: Register): Promise<Registered | Refused | Closed> {
    const pages = new RegisteredPages();
    return this.#requireAnswer(caller.application, this.#message(caller, call), (answer, channel) => {
      if (answer.type === "Closed") return answer;
      if (answer.type === "Accepted" || answer.nonce !== call.nonce) return null;
      if (answer.type === "Refused") return answer;
      channel.mailbox.moveTo(answer.acknowledged);
      return pages.add(answer);
    });
  }

  async submit(caller: Caller, call: Submit): Promise<Accepted | Refused | Closed> {
    return this.#requireAnswer(caller.application, this.#message(caller, call), (answer) =>
      answer.type === "Closed" || (answer.type !== "Registered" && answer.nonce === call.nonce) ? answer : null,
    );
  }

  async allocate(caller: Caller, call: Allocate, waitMs: number): Promise<AllocateResult> {
    const { attempt, sequence } = call;
    const answer = await this.#exchange(caller.application, this.#message(caller, call), waitMs, (answer) => {
      if (answer.type === "Closed") return answer;
      return answer.type !== "Registered" && answer.attempt === attempt && answer.sequence === sequence ? answer : null;
    });
    if (answer && answer.type !== "Accepted") return answer;
    return { ...(answer ?? { type: "Forwarded", attempt, sequence }), localGrants: [], notGranted: [] };
  }

  async finish(caller: Caller, call: Finish): Promise<Refused | Closed> {
    return this.#requireAnswer(caller.application, this.#message(caller, call), (answer) => {
      if (answer.type !== "Refused") return answer.type === "Closed" ? answer : null;
      return answer.nonce === "" && answer.attempt === call.attempt && answer.sequence === 0 ? answer : null;
    });
  }

  async admin(author: string, body: AdminCall["body"]): Promise<Accepted | Refused | Closed> {
    const id = randomUUID();
    return this.#requireAnswer(id, adminMessage(id, author, body), (answer) =>
      answer.type === "Registered" ? null : answer,
    );
  }

  /** Resolves once the bus has the call, so it needs no committer. */
  async sendAdmin(author: string, body: AdminCall["body"]): Promise<void> {
    await this.#withTimeout(this.#options.bus.send([adminMessage(randomUUID(), author, body)]));
  }

  notices(caller: Caller, poll: Poll, signal: AbortSignal): Promise<PollResult> {
    const deadlineMs = performance.now() + poll.waitMs;
    return this.#channels.use(caller.application, async (channel) => {
      await this.#withTimeout(channel.reading);
      const { mailbox } = channel;
      mailbox.moveTo(poll.after);
      while (!signal.aborted) {
        const keepAlive = mailbox.keepAlive(poll, performance.now());
        if (keepAlive) this.#sendBestEffort(channel, this.#message(caller, keepAlive));
        const result = mailbox.take(poll);
        const leftMs = deadlineMs - performance.now();
        if (result.answers.length > 0 || result.notices.length > 0 || leftMs <= 0) return result;
        await channel.changed(Math.min(leftMs, mailbox.hasGap(poll.after) ? gapResendMs : keepAliveMs));
      }
      return { answers: [], after: poll.after, notices: [] };
    });
  }

  /** Calls and polls that wait fail at once as UNAVAILABLE. The bus stays open. */
  close(): Promise<void> {
    return this.#channels.close();
  }

  #message({ application, user, groups }: Caller, body: CallBody): Outgoing {
    const value = codecs.Call.encode({ application, user, groups, proxy: this.#options.proxy, body });
    return {
      topic: this.#options.proxy === null ? "requests" : "forwarded",
      key: application,
      value: withinMessageLimit(value),
    };
  }

  async #requireAnswer<T>(
    key: string,
    message: Outgoing,
    match: (answer: Answer, channel: Channel) => T | null,
  ): Promise<T> {
    const answer = await this.#exchange(key, message, this.#timeoutMs, match);
    if (answer) return answer;
    throw new HttpError("UNAVAILABLE", "no committer has answered. The call may still take effect: repeat it to see.");
  }

  /** Null if the bus has the message and no answer came in time. */
  #exchange<T>(
    key: string,
    message: Outgoing,
    waitMs: number,
    match: (answer: Answer, channel: Channel) => T | null,
  ): Promise<T | null> {
    return this.#channels.use(key, async (channel) => {
      await this.#withTimeout(channel.reading);
      let found: T | null = null;
      const takeAnswer = (answer: Answer): boolean => {
        if (found) return false;
        found = match(answer, channel);
        return found !== null;
      };
      channel.answerWaiters.add(takeAnswer);
      try {
        await this.#withTimeout(this.#options.bus.send([message]));
        const deadlineMs = performance.now() + waitMs;
        let resendAtMs = performance.now() + resendMs;
        while (!found && performance.now() < deadlineMs) {
          if (performance.now() >= resendAtMs) {
            this.#sendBestEffort(channel, message);
            resendAtMs += resendMs;
          }
          await channel.changed(Math.min(deadlineMs, resendAtMs) - performance.now());
        }
        return found;
      } finally {
        channel.answerWaiters.delete(takeAnswer);
      }
    });
  }

  /** Sends a repeat or a keep-alive, whose loss does no harm. One at a time, so that none pile up while the bus is down. */
  #sendBestEffort(channel: Channel, message: Outgoing): void {
    if (channel.sending) return;
    channel.sending = true;
    this.#options.bus
      .send([message])
      .catch((error: unknown) => this.#options.log.debug({ err: error }, "could not send a repeat or keep-alive"))
      .finally(() => {
        channel.sending = false;
      });
  }

  #withTimeout(work: Promise<unknown>): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const fail = (cause: string): void => reject(new HttpError("UNAVAILABLE", `the bus ${cause}. Repeat the call.`));
      const timer = setTimeout(() => fail("did not respond in time"), this.#timeoutMs);
      work.then(resolve, (error: Error) => fail(`failed: ${error.message}`)).finally(() => clearTimeout(timer));
    });
  }
}

function adminMessage(id: string, author: string, body: AdminCall["body"]): Outgoing {
  const value = withinMessageLimit(codecs.AdminCall.encode({ id, author, body, sentAtMs: Date.now() }));
  return { topic: "admin", key: null, value };
}
