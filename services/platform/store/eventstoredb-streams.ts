import {
  AccessDeniedError,
  type Credentials,
  DeadlineExceededError,
  END,
  type EventData,
  EventStoreDBClient,
  NO_STREAM,
  NotLeaderError,
  type ReadStreamOptions,
  type RecordedEvent,
  StreamNotFoundError,
  WrongExpectedVersionError,
} from "@eventstore/db-client";
import { InputError } from "../../core/errors.js";
import { errorText } from "../../lifecycle/error-text.js";

const defaultDeadlineMs = 15_000;

/** The server pages by count alone, so with the largest batches a page is 32 MiB. */
export const largePageEvents = 64;

/** A read's own deadline, which the client ignores, has passed. */
class SilenceError extends Error {}

/** The few calls that the store makes, each with a deadline and on the leader. */
export class Streams {
  #client: EventStoreDBClient;
  readonly #connectionString: string;
  readonly #prefix: string;
  readonly #name: string;
  readonly #call: { requiresLeader: true; deadline: number; credentials?: Credentials };

  constructor(url: string, name: string) {
    const [, scheme, username = "", password = "", hosts, query] =
      /^(.*?):\/\/(?:([^:]*):?(.*)@)?([^?]*)\??(.*)$/s.exec(url) ?? [];
    const options = new URLSearchParams(query);
    this.#name = name;
    this.#prefix = options.get("streamPrefix") ?? "heddle";
    if (!/^[A-Za-z0-9][\w.]{0,63}$/.test(this.#prefix)) {
      throw new InputError(`${name}: streamPrefix is up to 64 letters, digits, dots and underscores`);
    }
    options.delete("streamPrefix");
    // Last, so that it wins: without it a conflict would look like a success.
    options.append("throwOnAppendFailure", "true");
    try {
      // The client never sees the password in the address, which it prints when it meets an option it does not know.
      const settings = [...options].map(([key, value]) => `${key}=${encodeURIComponent(value)}`).join("&");
      this.#connectionString = `${scheme?.replace("kurrentdb", "esdb")}://${hosts?.replace(/\/$/, "")}?${settings}`;
      this.#client = this.#newClient();
      const credentials = { username: decodeURIComponent(username), password: decodeURIComponent(password) };
      this.#call = {
        requiresLeader: true,
        deadline: Number(options.get("defaultDeadline") ?? defaultDeadlineMs),
        // The server would refuse an empty user before it looked at a client certificate.
        ...(username === "" ? {} : { credentials }),
      };
    } catch (error) {
      throw new InputError(`${name} is not a valid EventStoreDB address: ${errorText(error)}`);
    }
  }

  /** False if the stream does not have exactly `position` events. The server takes a repeat of the same id for a success. */
  async append(stream: string, event: EventData, position: number | "any"): Promise<boolean> {
    const expectedRevision = position === "any" ? position : position === 0 ? NO_STREAM : BigInt(position - 1);
    try {
      await this.#onLeader((client) =>
        client.appendToStream(`${this.#prefix}-${stream}`, event, { ...this.#call, expectedRevision }),
      );
      return true;
    } catch (error) {
      if (error instanceof WrongExpectedVersionError) return false;
      throw error;
    }
  }

  /** Each page is read to its end before the consumer sees it, so no call is left open by one that stops early. */
  async *read(
    stream: string,
    position: number,
    pageEvents: number,
    firstPageEvents = pageEvents,
  ): AsyncIterable<RecordedEvent> {
    let fromRevision = BigInt(position);
    for (let maxCount = firstPageEvents; ; maxCount = pageEvents) {
      const page = await this.#page(stream, { fromRevision, maxCount });
      const last = page.at(-1);
      yield* page;
      if (last === undefined || page.length < maxCount) return;
      fromRevision = last.revision + 1n;
    }
  }

  async at(stream: string, position: number): Promise<RecordedEvent | undefined> {
    return (await this.#page(stream, { fromRevision: BigInt(position), maxCount: 1 }))[0];
  }

  async last(stream: string): Promise<RecordedEvent | undefined> {
    return (await this.#page(stream, { fromRevision: END, direction: "backwards", maxCount: 1 }))[0];
  }

  /** Hides the events before that position at once. The server's next scavenge takes them off its disk. */
  async truncate(stream: string, truncateBefore: number): Promise<void> {
    await this.#onLeader((client) =>
      client.setStreamMetadata(`${this.#prefix}-${stream}`, { truncateBefore }, this.#call),
    );
  }

  async delete(stream: string): Promise<void> {
    try {
      await this.#onLeader((client) => client.deleteStream(`${this.#prefix}-${stream}`, this.#call));
    } catch (error) {
      // The server's answer for a stream that was never written or is already deleted.
      if (!(error instanceof WrongExpectedVersionError || error instanceof StreamNotFoundError)) throw error;
    }
  }

  async close(): Promise<void> {
    await this.#client.dispose();
  }

  #newClient(): EventStoreDBClient {
    // That selects the plain append. The batched one has no deadline, and its failure also rejects the appends of other
    // clients in the process.
    const supports = async (): Promise<boolean> => false;
    return Object.defineProperty(EventStoreDBClient.connectionString(this.#connectionString), "supports", {
      value: supports,
    });
  }

  #page(stream: string, options: ReadStreamOptions): Promise<RecordedEvent[]> {
    return this.#onLeader(async (client) => {
      const reading = client.readStream(`${this.#prefix}-${stream}`, { ...options, ...this.#call });
      const timer = setTimeout(() => {
        reading.destroy(new SilenceError(`no answer within ${this.#call.deadline} ms`));
        reading.cancel().catch(() => {});
      }, this.#call.deadline);
      const events: RecordedEvent[] = [];
      try {
        for await (const { event } of reading) {
          timer.refresh();
          if (event !== undefined) events.push(event);
        }
      } catch (error) {
        if (!(error instanceof StreamNotFoundError)) throw error;
      } finally {
        clearTimeout(timer);
      }
      return events;
    });
  }

  /** On a NotLeaderError the client turns to the leader, but does not repeat the call. */
  async #onLeader<T>(call: (client: EventStoreDBClient) => Promise<T>, redirects = 2): Promise<T> {
    const client = this.#client;
    try {
      return await call(client);
    } catch (error) {
      // A client stays with a leader that hangs, whereas a new one asks who leads now. The old one is not disposed of,
      // because its other reads would then end as if their stream did.
      const isTimeout = error instanceof SilenceError || error instanceof DeadlineExceededError;
      if (isTimeout && client === this.#client) this.#client = this.#newClient();
      if (error instanceof AccessDeniedError) {
        throw new InputError(`${this.#name} refuses this user or password for the streams ${this.#prefix}-*`);
      }
      if (!(error instanceof NotLeaderError) || redirects === 0) throw error;
      // The client changes its channel only after it has thrown.
      await new Promise((resolve) => setImmediate(resolve));
      return this.#onLeader(call, redirects - 1);
    }
  }
}

export function bytesOf(event: RecordedEvent): Buffer {
  if (!(event.data instanceof Uint8Array)) throw new Error(`${event.streamId} holds an event that is not Heddle's`);
  return Buffer.from(event.data.buffer, event.data.byteOffset, event.data.byteLength);
}
