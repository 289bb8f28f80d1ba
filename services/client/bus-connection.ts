import { limits } from "../core/limits.js";
import type { Call } from "../core/messages.generated.js";
import { ReplyFeed } from "../master-protocol/reply-feed.js";
import type { Bus, Outgoing } from "../platform/bus/bus.js";
import { codecs } from "../platform/codec/codecs.js";
import type { Connection, Inbox } from "./connection.js";
import { HeddleError } from "./errors.js";

export interface BusConnectionOptions {
  /** Whoever may write to the bus is trusted to name the user. */
  readonly user: string;
  readonly groups?: readonly string[];
  /** Reads all replies through one consumer, which suits many masters. By default only the partitions in use. */
  readonly allPartitions?: boolean;
}

/** Masters on a bus that stays the caller's to close. All the calls of one turn of the event loop go in one send. */
export function connectBus(bus: Bus, options: BusConnectionOptions): Connection {
  const { user, groups = [], allPartitions = false } = options;
  const inboxes = new Set<Inbox>();
  const trouble = (error: unknown): void => {
    for (const inbox of inboxes) inbox.trouble(error as Error);
  };
  const fail = (error: HeddleError): void => {
    for (const inbox of inboxes) inbox.fail(error);
  };
  const feed = new ReplyFeed(bus, {
    allPartitions,
    onUndecodable: (_message, error) => trouble(error),
    onDeath: (error) => fail(new HeddleError("UNREACHABLE", `cannot read replies: ${(error as Error).message}`)),
  });

  let outbox: Outgoing[] = [];
  const flush = (): void => {
    // What is not sent is not answered, and so is sent again.
    bus.send(outbox).catch(trouble);
    outbox = [];
  };
  const enqueue = (call: Call, inbox: Inbox): void => {
    const value = encode(call);
    if (value instanceof HeddleError) queueMicrotask(() => inbox.unsendable(call.body, value));
    else if (outbox.push({ topic: "requests", key: call.application, value }) === 1) setImmediate(flush);
  };

  return {
    link(application, inbox) {
      inboxes.add(inbox);
      const stopListening = feed.listen(application, (reply) => inbox.receive(reply));
      return {
        send(body) {
          const call = { application, user, groups, proxy: null, body };
          if (body.type !== "Register") return enqueue(call, inbox);
          feed.reading(application).then(() => inboxes.has(inbox) && enqueue(call, inbox), inbox.trouble);
        },
        close() {
          stopListening();
          inboxes.delete(inbox);
        },
      };
    },
    async close() {
      fail(new HeddleError("DETACHED", "the connection was closed"));
      await feed.close();
    },
  };
}

function encode(call: Call): Buffer | HeddleError {
  try {
    const bytes = codecs.Call.encode(call);
    if (bytes.length <= limits.messageBytes) return bytes;
    return new HeddleError(
      "TOO_LARGE",
      `the call takes ${bytes.length} bytes, and the limit is ${limits.messageBytes}`,
    );
  } catch (error) {
    return new HeddleError("INVALID", (error as Error).message);
  }
}
