import {
  type Bus,
  type Incoming,
  OffsetOutOfRangeError,
  type Outgoing,
  type Source,
  type Subscription,
  type Topic,
} from "./bus.js";
import { createLifetime } from "./lifetime.js";

/** What may wait for one reader before senders are refused. */
const maxWaitingBytes = 256 * 1024 * 1024;

type Handler = (messages: Incoming[]) => void | Promise<void>;

/**
 * A delivery queue for services in one process. Each topic has one partition, and a message reaches only those who
 * are reading when it is sent: "start" and "end" are the same place.
 */
export function createInProcessBus(): Bus {
  return new InProcessBus();
}

class InProcessBus implements Bus {
  readonly #nextOffsets = new Map<Topic, number>();
  readonly #readers = new Set<Reader>();
  readonly #sharers = new Group();
  #closed = false;

  async identity(): Promise<null> {
    return null;
  }

  partitionCount(): number {
    return 1;
  }

  async offsetRange({ topic }: Pick<Source, "topic">): Promise<{ start: number; end: number }> {
    const next = this.#nextOffsets.get(topic) ?? 0;
    return { start: next, end: next };
  }

  async send(messages: readonly Outgoing[]): Promise<void> {
    this.#checkOpen();
    for (const { topic, partition } of messages) checkPartition(topic, partition ?? 0);
    for (const reader of this.#readers) {
      if (reader.waitingBytes > maxWaitingBytes && messages.some(({ topic }) => reader.topics.has(topic))) {
        throw new Error("too much is waiting to be sent: a reader is not keeping up");
      }
    }
    for (const { topic, key, value } of messages) {
      const offset = this.#nextOffsets.get(topic) ?? 0;
      this.#nextOffsets.set(topic, offset + 1);
      const message = { topic, partition: 0, offset, key: key === null ? null : Buffer.from(key), value };
      for (const reader of this.#readers) if (reader.topics.has(topic)) reader.add(message);
    }
  }

  async read(sources: readonly Source[], handler: Handler): Promise<Subscription> {
    this.#checkOpen();
    for (const { topic, partition, from } of sources) {
      checkPartition(topic, partition);
      const next = this.#nextOffsets.get(topic) ?? 0;
      if (typeof from === "number" && from !== next) {
        throw new OffsetOutOfRangeError(`offset ${from} of ${topic} is out of range: only ${next} can be read`);
      }
    }
    const reader = new Reader(new Set(sources.map(({ topic }) => topic)), handler, this.#readers);
    this.#readers.add(reader);
    return reader;
  }

  async openTeam(): Promise<never> {
    throw new Error("teams have topics of their own only on Kafka");
  }

  async share(onChange: (partitions: readonly number[]) => void): Promise<Subscription> {
    this.#checkOpen();
    return this.#sharers.join(() => onChange([0]));
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#sharers.close();
    for (const reader of this.#readers) await reader.close();
  }

  #checkOpen(): void {
    if (this.#closed) throw new Error("the bus is closed");
  }
}

function checkPartition(topic: Topic, partition: number): void {
  if (partition !== 0) throw new Error(`${topic} has no partition ${partition}`);
}

/** One reader's undelivered messages. */
class Reader implements Subscription {
  readonly topics: ReadonlySet<Topic>;
  waitingBytes = 0;
  readonly #lifetime = createLifetime();
  readonly done = this.#lifetime.done;
  readonly #handler: Handler;
  readonly #open: Set<Reader>;
  #waiting: Incoming[] = [];
  #delivering = false;

  constructor(topics: ReadonlySet<Topic>, handler: Handler, open: Set<Reader>) {
    this.topics = topics;
    this.#handler = handler;
    this.#open = open;
  }

  add(message: Incoming): void {
    this.#waiting.push(message);
    this.waitingBytes += message.value?.length ?? 0;
    this.#schedule();
  }

  async close(): Promise<void> {
    this.#open.delete(this);
    this.#lifetime.finish();
  }

  /** On the event loop's next turn, not as a microtask: services that answer each other must not starve I/O. */
  #schedule(): void {
    if (this.#delivering || this.#waiting.length === 0) return;
    this.#delivering = true;
    setImmediate(() => this.#deliver());
  }

  async #deliver(): Promise<void> {
    if (!this.#open.has(this)) return;
    const messages = this.#waiting;
    this.#waiting = [];
    this.waitingBytes = 0;
    try {
      await this.#handler(messages);
    } catch (error) {
      this.#open.delete(this);
      this.#lifetime.fail(error);
      return;
    }
    this.#delivering = false;
    this.#schedule();
  }
}

/** Members in the order they joined. The first holds the role until it leaves. */
class Group {
  readonly #members = new Map<Subscription, () => void>();
  #holder: Subscription | null = null;

  join(onHolding: () => void): Subscription {
    const { done, finish, fail } = createLifetime();
    const member = {
      done,
      close: async (): Promise<void> => {
        this.#members.delete(member);
        finish();
        setImmediate(() => this.#appoint());
      },
    };
    this.#members.set(member, () => {
      try {
        onHolding();
      } catch (error) {
        fail(error);
        void member.close();
      }
    });
    setImmediate(() => this.#appoint());
    return member;
  }

  close(): void {
    for (const member of this.#members.keys()) void member.close();
  }

  #appoint(): void {
    const [first] = this.#members;
    if (first === undefined || first[0] === this.#holder) return;
    this.#holder = first[0];
    first[1]();
  }
}
