import type { Bus, Incoming, Outgoing, Subscription, TeamBus } from "../../services/platform/bus/bus.js";
import { createLifetime } from "../../services/platform/bus/lifetime.js";
import { partitionCount, teamPartition } from "./faulty-broker.js";
import type { Infrastructure } from "./infrastructure.js";
import type { Process } from "./process.js";

const bufferFull = new Error("too much is waiting to be sent");
const sendFailed = new Error("the broker has refused a send");

/** A double of one process's Kafka client. It keeps the promises of `Bus`, and fails in every way that they allow. */
export function connectBus({ world, broker, groups }: Infrastructure, process: Process, onFollowed?: () => void): Bus {
  let bufferedBytes = 0;

  const send = (messages: readonly Outgoing[], resolve: () => void, reject: (error: Error) => void): void => {
    const bytes = messages.reduce((sum, { value }) => sum + value.length, 0);
    const { fullBuffer } = process;
    if (world.nowMs < fullBuffer.untilMs && bufferedBytes + bytes > fullBuffer.roomBytes) {
      world.note("send to a full buffer", process.name);
      reject(bufferFull);
    } else if (world.nowMs < process.sendsFailUntilMs && world.random.chance(0.5)) {
      // Any of its messages may have arrived, and later sends go on.
      world.note("failed send", process.name);
      broker.send(process, world.random.some(0.3, messages));
      process.after(world.latencyMs(), () => reject(sendFailed));
    } else if (messages.length === 0) {
      resolve();
    } else {
      bufferedBytes += bytes;
      broker.send(process, messages, () => {
        bufferedBytes -= bytes;
        resolve();
      });
    }
  };

  /** Opens a subscription after a round trip to the broker. `open` returns a function that closes it. */
  const subscribe = (open: (fail: (error: unknown) => void) => () => void): Promise<Subscription> =>
    new Promise((resolve) =>
      broker.roundTrip(process, () => {
        const { done, finish, fail } = createLifetime();
        const close = open(fail);
        resolve({
          done,
          close: async () => {
            close();
            finish();
          },
        });
      }),
    );

  const bus: Bus = {
    identity: async () => "faulty",
    partitionCount,
    send: (messages) =>
      new Promise((resolve, reject) => {
        // Heartbeats and signs of life are so many that they would use up most failpoints, so only a tenth count.
        const routine = messages.every(({ topic, type }) => topic === "heartbeats" || type === "Announcement");
        const counts = messages.length > 1 || !routine || world.random.chance(0.1);
        if (counts) process.step(() => send(messages, resolve, reject));
        else process.run(() => send(messages, resolve, reject));
      }),
    read: (sources, handler) =>
      subscribe((fail) => {
        const follows = onFollowed !== undefined && sources[0]?.topic === "events";
        let fetched: Incoming[] = [];
        let handling = false;
        let open = true;
        const handle = async (): Promise<void> => {
          handling = true;
          while (open && fetched.length > 0) {
            const messages = fetched;
            fetched = [];
            await handler(messages);
            if (follows && open) world.guard(onFollowed);
          }
          handling = false;
        };
        const close = broker.read(process, sources, (messages) => {
          fetched.push(...messages);
          if (!handling) handle().catch(fail);
        });
        return () => {
          open = false;
          close();
        };
      }),
    offsetRange: () => Promise.reject(new Error("no simulated service asks for offsets")),
    openTeam: () => new Promise((resolve) => broker.roundTrip(process, () => resolve(teamBusOn(bus)))),
    share: (onChange) => subscribe(() => groups.joinAllocators(process, onChange)),
    close: async () => {},
  };
  return bus;
}

function teamBusOn(bus: Bus): TeamBus {
  const subscriptions: Promise<Subscription>[] = [];
  return {
    identity: bus.identity,
    send: (messages) => bus.send(messages.map((message) => ({ ...message, partition: teamPartition }))),
    read(sources, handler) {
      const subscription = bus.read(
        sources.map((source) => ({ ...source, partition: teamPartition })),
        (messages) => handler(messages.map((message) => ({ ...message, partition: 0 }))),
      );
      subscriptions.push(subscription);
      return subscription;
    },
    async close() {
      for (const subscription of subscriptions) await (await subscription).close();
    },
  };
}
