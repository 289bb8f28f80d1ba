import { describe, expect, onTestFinished, test, vi } from "vitest";
import { collect, eventually, message, numbered, takeShare, textsOf } from "./bus.fixture.js";
import { type Bus, OffsetOutOfRangeError } from "./bus.js";
import { partitionOf } from "./partition.js";

/** What every bus promises. `connect` gives a bus whose groups are empty. Its topics may hold older messages. */
export function busContract(name: string, connect: () => Promise<Bus>): void {
  async function open() {
    const bus = await connect();
    onTestFinished(() => bus.close());
    return bus;
  }

  describe(`${name}: messages`, () => {
    test("delivers key, value and rising offsets on the key's partition", async () => {
      const bus = await open();
      const { received } = await collect(bus, "replies");
      const keys = ["a", "b", "c", "größe-任务", "", "a"];
      await bus.send(keys.map((key, at) => ({ topic: "replies", key, value: Buffer.of(at, 0, 255) })));
      await eventually(() => expect(received).toHaveLength(keys.length));
      const sorted = received.toSorted((a, b) => a.value[0] - b.value[0]);
      expect(sorted).toMatchObject(
        keys.map((key, at) => ({
          topic: "replies",
          partition: partitionOf(key, bus.partitionCount("replies")),
          key: Buffer.from(key),
          value: Buffer.of(at, 0, 255),
        })),
      );
      expect(sorted[5].offset).toBeGreaterThan(sorted[0].offset);
    });

    test("takes a chosen partition, no key, an empty value and an empty call", async () => {
      const bus = await open();
      const { received } = await collect(bus, "requests");
      const partition = bus.partitionCount("requests") - 1;
      await bus.send([]);
      await bus.send([{ topic: "requests", key: null, partition, value: Buffer.alloc(0) }]);
      await eventually(() => expect(received).toMatchObject([{ partition, key: null, value: Buffer.alloc(0) }]));
    });

    test("gives each reader its own topics, from where it began", async () => {
      const bus = await open();
      await bus.send([message("events", "before")]);
      const readers = [await collect(bus, "events"), await collect(bus, "events"), await collect(bus, "admin")];
      await bus.send([message("events", "event"), message("admin", "call")]);
      const seen = () => readers.map(({ received }) => textsOf(received));
      await eventually(() => expect(seen()).toEqual([["event"], ["event"], ["call"]]));
    });

    test("keeps the order of overlapping calls, however many or large", async () => {
      const bus = await open();
      const { received } = await collect(bus, "events");
      const texts = numbered(30_000).map((text, at) => (at % 2_000 === 0 ? text.padEnd(600_000, "x") : text));
      const sends = [];
      for (let at = 0; at < texts.length; at += 100) {
        sends.push(bus.send(texts.slice(at, at + 100).map((text) => message("events", text))));
        if (at % 1_000 === 0) await new Promise(setImmediate);
      }
      await Promise.all(sends);
      await eventually(() => expect(received.length).toBe(texts.length));
      expect(textsOf(received).findIndex((text, at) => text !== texts[at])).toBe(-1);
      expect(received.findIndex(({ offset }, at) => offset !== received[0].offset + at)).toBe(-1);
    });

    test("calls a handler neither during the send nor while it is busy", async () => {
      const bus = await open();
      let finish: () => void;
      const calls = [];
      await bus.read([{ topic: "events", partition: 0, from: "end" }], (messages) => {
        calls.push(textsOf(messages));
        return new Promise((resolve) => {
          finish = resolve;
        });
      });
      const sending = bus.send([message("events", "first")]);
      expect(calls).toEqual([]);
      await sending;
      await eventually(() => expect(calls).toEqual([["first"]]));
      const witness = await collect(bus, "events");
      await bus.send([message("events", "second")]);
      await eventually(() => expect(witness.received).toHaveLength(1));
      expect(calls).toEqual([["first"]]);
      finish();
      await eventually(() => expect(calls).toEqual([["first"], ["second"]]));
    });

    test("ends a subscription whose handler throws, and no other", async () => {
      const bus = await open();
      const failing = await bus.read([{ topic: "events", partition: 0, from: "end" }], () => {
        throw new TypeError("a bug");
      });
      const { received } = await collect(bus, "events");
      await bus.send([message("events", "one")]);
      await expect(failing.done).rejects.toThrow("a bug");
      await bus.send([message("events", "two")]);
      await eventually(() => expect(textsOf(received)).toEqual(["one", "two"]));
    });

    test("lets a handler close its subscription, and delivers nothing after", async () => {
      const bus = await open();
      const handler = vi.fn(() => subscription.close());
      const subscription = await bus.read([{ topic: "events", partition: 0, from: "end" }], handler);
      const witness = await collect(bus, "events");
      await bus.send([message("events", "one")]);
      await subscription.done;
      await bus.send([message("events", "two")]);
      await eventually(() => expect(witness.received).toHaveLength(2));
      expect(handler).toHaveBeenCalledTimes(1);
    });

    test("refuses an offset out of range, and all of a call that names a missing partition", async () => {
      const bus = await open();
      await expect(bus.read([{ topic: "admin", partition: 0, from: 1e9 }], () => {})).rejects.toThrow(
        OffsetOutOfRangeError,
      );
      await expect(bus.read([{ topic: "admin", partition: 1, from: "end" }], () => {})).rejects.toThrow(
        "no partition 1",
      );
      const { received } = await collect(bus, "admin");
      const call = [message("admin", "lost"), { ...message("admin", "wrong"), partition: 1 }];
      await expect(bus.send(call)).rejects.toThrow("no partition 1");
      await bus.send([message("admin", "next")]);
      await eventually(() => expect(textsOf(received)).toEqual(["next"]));
    });

    test("on close, finishes what was sent, ends its subscriptions and refuses more", async () => {
      const bus = await open();
      const subscriptions = [(await collect(bus, "events")).subscription, await bus.share(() => {})];
      const sending = bus.send([message("admin", "last")]);
      await bus.close();
      await Promise.all([sending, ...subscriptions.map(({ done }) => done)]);
      await expect(bus.send([message("admin", "late")])).rejects.toThrow("closed");
      await expect(collect(bus, "events")).rejects.toThrow("closed");
      await expect(bus.share(() => {})).rejects.toThrow("closed");
    });
  });

  describe(`${name}: groups`, () => {
    test("every partition of requests has one holder as allocators join and leave", async () => {
      const bus = await open();
      const all = Array.from({ length: bus.partitionCount("requests") }, (_, partition) => partition);
      const members = [await takeShare(bus), await takeShare(bus), await takeShare(bus)];
      while (members.length > 0) {
        await eventually(() => {
          expect(members.flatMap(({ held }) => held).sort((a, b) => a - b)).toEqual(all);
          const sizes = members.map(({ held }) => held.length);
          expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1);
        });
        await members.shift().subscription.close();
      }
    });

    test("a member whose callback throws dies, and gives up its partitions", async () => {
      const bus = await open();
      const failing = await bus.share(() => {
        throw new TypeError("a bug");
      });
      await expect(failing.done).rejects.toThrow("a bug");
      const next = await takeShare(bus);
      await eventually(() => expect(next.held).toHaveLength(bus.partitionCount("requests")));
    });
  });
}
