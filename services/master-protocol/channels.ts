import type { Answer, Reply } from "../core/messages.generated.js";
import { HttpError } from "../http/http-error.js";
import { unreadableReporter } from "../platform/codec/unreadable.js";
import { Mailbox } from "./mailbox.js";
import type { RelayOptions } from "./relay.js";
import { ReplyFeed } from "./reply-feed.js";

const idleMs = 60_000;
const mostChannels = 200_000;
const mostCallsPerChannel = 1_000;

/** The calls and polls that wait for replies under one key. */
export class Channel {
  readonly mailbox = new Mailbox();
  /** One for each call that waits. It is shown every answer, and returns whether that was its own. */
  readonly answerWaiters = new Set<(answer: Answer) => boolean>();
  reading: Promise<unknown> = Promise.resolve();
  sending = false;
  activeCalls = 0;
  usedAtMs = 0;
  readonly #wakeUps = new Set<() => void>();
  #closed = false;

  receive(reply: Reply): void {
    for (const answer of reply.answers) {
      let taken = false;
      for (const takeAnswer of this.answerWaiters) taken = takeAnswer(answer) || taken;
      if (!taken) this.mailbox.addAnswer(answer);
    }
    this.mailbox.addNotices(reply);
    this.#wake();
  }

  /** Waits for the next reply, or for the time to pass. */
  async changed(timeoutMs: number): Promise<void> {
    if (this.#closed) throw stopping();
    await new Promise<void>((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#wakeUps.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.ceil(timeoutMs));
      this.#wakeUps.add(wake);
    });
  }

  close(): void {
    this.#closed = true;
    this.#wake();
  }

  #wake(): void {
    for (const wake of this.#wakeUps) wake();
  }
}

/** Opens a channel when a key is first used, and forgets it once it has been idle. */
export class Channels {
  readonly done: Promise<void>;
  readonly #options: RelayOptions;
  readonly #feed: ReplyFeed;
  readonly #open = new Map<string, { readonly channel: Channel; readonly stopListening: () => void }>();
  readonly #sweeper: NodeJS.Timeout;
  #finish: () => void = () => {};
  #closed = false;

  constructor(options: RelayOptions) {
    let die: (error: unknown) => void;
    this.done = new Promise((resolve, reject) => {
      this.#finish = resolve;
      die = reject;
    });
    this.#options = options;
    this.#feed = new ReplyFeed(options.bus, {
      allPartitions: options.proxy === null,
      onUndecodable: unreadableReporter(options),
      onDeath: (error) => die(error),
    });
    this.#sweeper = setInterval(() => this.#sweep(), idleMs / 2).unref();
  }

  async use<T>(key: string, work: (channel: Channel) => Promise<T>): Promise<T> {
    if (this.#closed) throw stopping();
    const channel = this.#open.get(key)?.channel ?? this.#add(key);
    if (channel.activeCalls >= mostCallsPerChannel) {
      throw new HttpError("UNAVAILABLE", `${mostCallsPerChannel} calls for ${key} are already waiting here`);
    }
    channel.reading = this.#feed.reading(key);
    channel.activeCalls++;
    try {
      return await work(channel);
    } finally {
      channel.activeCalls--;
      channel.usedAtMs = performance.now();
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#sweeper);
    for (const { channel } of this.#open.values()) channel.close();
    await this.#feed.close();
    this.#finish();
  }

  #add(key: string): Channel {
    if (this.#open.size >= mostChannels) {
      throw new HttpError("UNAVAILABLE", `${mostChannels} applications were called for here in the last minute`);
    }
    const channel = new Channel();
    const stopListening = this.#feed.listen(key, (reply) => {
      this.#options.onReply?.(reply);
      channel.receive(reply);
    });
    this.#open.set(key, { channel, stopListening });
    return channel;
  }

  #sweep(): void {
    for (const [key, { channel, stopListening }] of this.#open) {
      if (channel.activeCalls > 0 || performance.now() - channel.usedAtMs < idleMs) continue;
      stopListening();
      this.#open.delete(key);
      this.#options.onForget?.(key);
    }
    void this.#feed.closeIdle();
  }
}

function stopping(): HttpError {
  return new HttpError("UNAVAILABLE", "this server is stopping. Repeat the call.");
}
