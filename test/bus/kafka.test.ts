import { once } from "node:events";
import { createServer, Socket } from "node:net";
import kafkajs from "kafkajs";
import { expect, onTestFinished, test, vi } from "vitest";
import { collect, eventually, message, numbered, textsOf } from "../../services/platform/bus/bus.fixture.js";
import { OffsetOutOfRangeError } from "../../services/platform/bus/bus.js";
import { createTopics } from "../../services/platform/bus/kafka/create-topics.js";
import { maxMessageBytes, maxWaitingBytes } from "../../services/platform/bus/kafka/sender.js";
import { freshKafka } from "../support/kafka.js";
import { foreignClient, openBus } from "./support.js";

test("a message comes with the time of its append by the broker's clock, whatever its sender's says", async () => {
  const kafka = await freshKafka();
  const bus = await openBus(kafka);
  const producer = await foreignClient("producer", kafka);
  const messages = [{ value: "late", timestamp: `${Date.now() - 86_400_000}` }];
  const [{ logAppendTime }] = await producer.send({ topic: `${kafka.prefix}admin`, messages });
  const { received } = await collect(bus, "admin", 0);
  await eventually(() => expect(received).toMatchObject([{ appendedAtMs: Number(logAppendTime) }]));
});

test("reads from a chosen offset inside a batch, and refuses one that has been deleted", async () => {
  const kafka = await freshKafka();
  const bus = await openBus(kafka);
  await bus.send(numbered(5).map((text) => message("admin", text)));
  const { received } = await collect(bus, "admin", 3);
  await eventually(() => expect(textsOf(received)).toEqual(["3", "4"]));

  const admin = await foreignClient("admin", kafka);
  await admin.fetchTopicOffsets(`${kafka.prefix}admin`);
  await admin.deleteTopicRecords({ topic: `${kafka.prefix}admin`, partitions: [{ partition: 0, offset: "2" }] });
  await expect(collect(bus, "admin", 1)).rejects.toThrow(OffsetOutOfRangeError);
  await expect(collect(bus, "admin", 6)).rejects.toThrow("out of its range, 2 to 5");
  expect(await bus.offsetRange({ topic: "admin", partition: 0 })).toEqual({ start: 2, end: 5 });
  const offsets = await bus.inputOffsets();
  expect(offsets).toHaveLength(bus.partitionCount("requests") + bus.partitionCount("forwarded") + 1);
  expect(offsets).toContainEqual({ topic: "admin", partition: 0, start: 2, end: 5 });
});

test("reads what another client compressed, and a message without a value", async () => {
  const kafka = await freshKafka();
  const { received } = await collect(await openBus(kafka), "admin");
  const producer = await foreignClient("producer", kafka);
  const messages = [{ value: "a", headers: { trace: "1" } }, { value: null }, { value: "c" }];
  await producer.send({ topic: `${kafka.prefix}admin`, compression: kafkajs.CompressionTypes.GZIP, messages });
  await eventually(() => expect(textsOf(received)).toEqual(["a", null, "c"]));
});

test("fetches a batch again that was damaged on the way", async () => {
  const kafka = await freshKafka();
  const bus = await openBus(kafka);
  await bus.send([message("admin", "the only copy")]);
  // The broker names its own address to clients, so the damage is done where sockets hand over their data.
  const { push } = Socket.prototype;
  let damaged = 0;
  const spy = vi.spyOn(Socket.prototype, "push").mockImplementation(function (chunk) {
    const at = damaged < 2 ? (chunk?.indexOf("the only copy") ?? -1) : -1;
    if (at >= 0) chunk[at + damaged++] ^= 1;
    return push.call(this, chunk);
  });
  onTestFinished(() => spy.mockRestore());
  const { received } = await collect(bus, "admin", 0);
  await eventually(() => expect(textsOf(received)).toEqual(["the only copy"]));
  expect(damaged).toBe(2);
});

test("a recreated input topic ends its readers and changes the identity", async () => {
  const kafka = await freshKafka();
  const bus = await openBus(kafka);
  const { subscription } = await collect(bus, "admin");
  const admin = await foreignClient("admin", kafka);
  await admin.deleteTopics({ topics: [`${kafka.prefix}admin`] });
  await eventually(async () => expect(await admin.listTopics()).not.toContain(`${kafka.prefix}admin`));
  await createTopics(kafka);
  await expect(subscription.done).rejects.toThrow(OffsetOutOfRangeError);
  expect(await (await openBus(kafka)).identity()).not.toBe(await bus.identity());
});

test("carries the largest message, and refuses a larger one or too many at once", async () => {
  const bus = await openBus(await freshKafka());
  const { received } = await collect(bus, "events");
  const largest = { topic: "events", key: null, value: Buffer.alloc(maxMessageBytes, 7) };
  await expect(bus.send([{ ...largest, key: "k" }])).rejects.toThrow("passes the limit");
  const tooMany = Array(Math.ceil(maxWaitingBytes / maxMessageBytes)).fill(largest);
  await expect(bus.send(tooMany)).rejects.toThrow("too much is waiting");
  await bus.send([largest, largest]);
  await eventually(() => expect(received.map(({ value }) => value.equals(largest.value))).toEqual([true, true]));
});

test("passes over a listed broker that hangs up", async () => {
  const kafka = await freshKafka();
  const server = createServer((socket) => socket.destroy());
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const bus = await openBus({ ...kafka, brokers: [`127.0.0.1:${server.address().port}`, ...kafka.brokers] });
  await expect(bus.send([message("admin", "call")])).resolves.toBeUndefined();
});
