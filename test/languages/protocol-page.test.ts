import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { limits } from "../../services/core/limits.js";
import { collect } from "../../services/platform/bus/bus.fixture.js";
import { connectKafka } from "../../services/platform/bus/kafka/connect.js";
import { maxMessageBytes } from "../../services/platform/bus/kafka/sender.js";
import { partitionOf } from "../../services/platform/bus/partition.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import { startCluster, until } from "../support/cluster.js";

// The page's bytes and hashes were written by fastavro and librdkafka, so they check our codec as much as it checks them.
const page = readFileSync(new URL("../../docs/protocol.md", import.meta.url), "utf8");
const formats = { Call: "cb0b143b5b91a61a", Reply: "649446ea0ff5609d" };
const messages = [...page.matchAll(/```text\n(Call|Reply) ([^`]*?)\n(c3 01 [^`]*)```/g)].map(([, kind, json, hex]) => ({
  kind,
  value: codecs[kind].fromJson(JSON.parse(json)),
  hex: hex.replace(/\s/g, ""),
}));

test("each example's bytes are the encoding of its record", () => {
  expect(messages).toHaveLength(page.match(/```text/g).length);
  for (const { kind, value, hex } of messages)
    expect(codecs[kind].encodeAs(formats[kind], value).toString("hex")).toBe(hex);
});

test("the hashes and limits are those in use", () => {
  const hashes = [...page.matchAll(/^\| `(.+)` \| (\d+) \| (\d+) \| (\d+) \|$/gm)];
  expect(hashes).toHaveLength(3);
  for (const [, key, ...numbers] of hashes) {
    expect([2 ** 31, 4, 12].map((count) => partitionOf(key, count))).toEqual(numbers.map(Number));
  }

  const stated = /## Limits[^#]*/.exec(page)[0].match(/[\d,]+(?= \|$)/gm);
  const { messageBytes, requestsPerCall, changesPerCall, count, unacknowledgedNotices } = limits;
  const real = [messageBytes, requestsPerCall, changesPerCall, count, unacknowledgedNotices, maxMessageBytes];
  expect(stated).toEqual(real.map((limit) => limit.toLocaleString("en-US")));
});

test("a cluster answers the page's calls with the page's replies, on the partition that the page names", async () => {
  const cluster = await startCluster({ allocators: 1, nodes: 1, gateways: 0 });
  onTestFinished(() => cluster.close());
  const bus = await connectKafka({ brokers: cluster.brokers, prefix: cluster.prefix });
  onTestFinished(() => bus.close());
  const { received } = await collect(bus, "replies");

  for (const { kind, value, hex } of messages) {
    const key = value.application;
    if (kind === "Call") {
      const body = "sentAtMs" in value.body ? { ...value.body, sentAtMs: Date.now() } : value.body;
      await bus.send([{ topic: "requests", key, value: codecs.Call.encodeAs(formats.Call, { ...value, body }) }]);
      continue;
    }
    const reply = await until("a reply", () => received.shift());
    expect(codecs.Reply.decode(reply.value)).toEqual(value);
    expect([reply.key.toString(), reply.partition, reply.value.toString("hex")]).toEqual([
      key,
      partitionOf(key, 4),
      hex,
    ]);
  }
});
