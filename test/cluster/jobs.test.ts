import { Kafka, logLevel, Partitioners, type Producer } from "kafkajs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { completeRequest, completeSettings } from "../../services/client/requests.js";
import { collect } from "../../services/platform/bus/bus.fixture.js";
import type { Incoming } from "../../services/platform/bus/bus.js";
import { connectKafka, type KafkaBus } from "../../services/platform/bus/kafka/connect.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import { startCluster, type TestCluster, until } from "../support/cluster.js";

let cluster: TestCluster;
beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster?.close());

describe("heddle run", () => {
  test("prints the output of each index", async () => {
    const { status, stdout } = await cluster.heddle(["run", "--count", "4", "--", "sh", "-c", "echo $HEDDLE_INDEX"]);
    expect(stdout.trim().split("\n").sort()).toEqual(["0", "1", "2", "3"]);
    expect(status).toBe(0);
  });

  test("exits with the status of the container that failed", async () => {
    const command = ["sh", "-c", "test $HEDDLE_INDEX != 1 || { echo broken >&2; exit 7; }"];
    const { status, stderr } = await cluster.heddle(["run", "--count", "3", "--", ...command]);
    expect(stderr).toContain("broken");
    expect(status).toBe(7);
  });

  test("reports a container that passes its memory", async () => {
    const hog = [process.execPath, "-e", "globalThis.kept = Buffer.alloc(200e6, 1); setInterval(() => {}, 1000)"];
    const { status, stderr } = await cluster.heddle(["run", "--id", "hog", "--memory", "64Mi", "--", ...hog]);
    expect(await cluster.containers("hog")).toMatchObject([{ endReason: "OUT_OF_MEMORY" }]);
    expect(stderr).toMatch(/memory/i);
    expect(status).toBe(137);
  });
});

describe("bad input on the requests topic", () => {
  let bus: KafkaBus;
  let producer: Producer;
  let letters: Incoming[];
  let replies: Incoming[];
  beforeAll(async () => {
    bus = await connectKafka({ brokers: cluster.brokers, prefix: cluster.prefix });
    const kafka = new Kafka({ brokers: cluster.brokers, logLevel: logLevel.ERROR });
    producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
    await producer.connect();
    letters = (await collect(bus, "dead-letters")).received;
    replies = (await collect(bus, "replies")).received;
  });
  afterAll(() => Promise.all([bus?.close(), producer?.disconnect()]));

  const job = (application, request = {}) =>
    codecs.Call.encode({
      application,
      user: "alice",
      groups: [],
      proxy: null,
      body: {
        type: "Submit",
        nonce: "n",
        sentAtMs: Date.now(),
        settings: completeSettings({}),
        upstream: [],
        requests: [completeRequest({ id: "main", launch: { command: ["true"] }, ...request })],
      },
    });
  const answerTo = async (application) => {
    const { value } = await until("a reply", () => replies.find(({ key }) => key.toString() === application));
    return codecs.Reply.decode(value).answers[0];
  };
  const hex = (text) => Buffer.from(text.replaceAll(" ", ""), "hex");
  const header = `c301 ${codecs.Call.fingerprint}`;

  test.each([
    ["garbage", Buffer.from("not a call"), /C3 01/],
    ["json-that-is-no-call", Buffer.from('{"application": "json"}'), /not a Call: user: is required/],
    ["an-unknown-fingerprint", hex("c301 0123456789abcdef 0261"), /0123456789abcdef/],
    // The application "a", the user "b", and then 2^31 groups.
    ["a-huge-array-count", hex(`${header} 0261 0262 8080808010`), /cannot decode/],
    ["a-cut-message", job("cut").subarray(0, 40), /cannot decode/],
    ["a-null-value", null, /no value/],
  ])("%s goes to dead-letters, and the next message is served", async (key, value, cause) => {
    const before = letters.length;
    const messages = [value, job(key)].map((value) => ({ partition: 5, key, value }));
    const [{ baseOffset }] = await producer.send({ topic: `${cluster.prefix}requests`, messages });

    expect(await answerTo(key)).toMatchObject({ type: "Accepted" });
    expect(await cluster.client.wait(key)).toMatchObject({ outcome: "SUCCEEDED" });
    const letter = codecs.DeadLetter.decode((await until("a dead letter", () => letters[before])).value);
    expect(letter).toMatchObject({
      topic: "requests",
      partition: 5,
      offset: Number(baseOffset),
      cause: expect.stringMatching(cause),
    });
    expect(letters).toHaveLength(before + 1);
  });

  test.each([
    ["negative-cpu", { size: { cpuMilli: -1 } }, "cpuMilli"],
    ["negative-count", { count: -5 }, "count"],
    ["absurd-memory", { size: { memoryMiB: 2 ** 31 - 1 } }, "memoryMiB"],
    ["absurd-count", { count: 2 ** 31 - 1 }, "count"],
  ])("%s is refused with a reply that names the field", async (key, request, field) => {
    await bus.send([{ topic: "requests", key, value: job(key, request) }]);
    expect(await answerTo(key)).toMatchObject({
      type: "Refused",
      reason: "INVALID",
      message: expect.stringContaining(field),
    });
  });
});
