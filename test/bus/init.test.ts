import { mkdtemp, readFile, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { freePorts } from "../../infra/kafka/cluster.mjs";
import { collect, eventually, message, textsOf } from "../../services/platform/bus/bus.fixture.js";
import { topics } from "../../services/platform/bus/bus.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import { freshKafka, freshPrefix, kafkaBrokers } from "../support/kafka.js";
import { foreignClient, openBus, runInit } from "./support.js";

test("makes the key, the topics and the store, and a second run keeps them", async () => {
  const folder = await mkdtemp(join(tmpdir(), "heddle-init-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  const kafka = { brokers: await kafkaBrokers(), prefix: freshPrefix() };
  await expect(openBus(kafka)).rejects.toThrow(/no topic .*requests. Run "heddle init"/);

  const [key, store] = [join(folder, "heddle.key"), join(folder, "heddle.db")];
  const env = { HEDDLE_BROKERS: kafka.brokers.join(), HEDDLE_TOPIC_PREFIX: kafka.prefix, HEDDLE_KEY: key };
  const first = await runInit(["--store", `sqlite:${store}`, "--partitions", "replies=3", "--replicas", "1"], env);
  expect(first).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("losing one broker can lose accepted input"),
  });
  expect(first.stdout).toMatch(/replies +3 +1 +1 +created/);
  expect((await stat(key)).mode & 0o777).toBe(0o600);
  expect((await stat(store)).isFile()).toBe(true);
  const [secret, bus] = [await readFile(key, "utf8"), await openBus(kafka)];
  await bus.send([message("admin", "kept")]);

  const second = await runInit(["--store", `sqlite:${store}`], env);
  expect(second.stdout.match(/ kept$/gm)).toHaveLength(topics.length);
  expect(await readFile(key, "utf8")).toBe(secret);
  const later = await openBus(kafka);
  expect(await later.identity()).toBe(await bus.identity());
  const { received } = await collect(later, "admin", "start");
  await eventually(() => expect(textsOf(received.slice(1))).toEqual(["kept"]));
  expect(codecs.AdminCall.decode(received[0].value).body).toMatchObject({ key: JSON.parse(secret).x });
});

test("a service refuses a topic's wrong settings, and init corrects those alone", async () => {
  const kafka = await freshKafka();
  const admin = await foreignClient("admin", kafka);
  const topic = { type: 2, name: `${kafka.prefix}requests` };
  const configEntries = [
    { name: "cleanup.policy", value: "compact" },
    { name: "retention.ms", value: "123456789" },
  ];
  await admin.alterConfigs({ resources: [{ ...topic, configEntries }] });
  await eventually(() => expect(openBus(kafka)).rejects.toThrow(/cleanup.policy=compact.*"heddle init"/));
  expect((await runInit(kafka.flags)).stdout).toMatch(/requests .* corrected/);
  await openBus(kafka);
  const { resources } = await admin.describeConfigs({ resources: [{ ...topic, configNames: ["retention.ms"] }] });
  expect(resources[0].configEntries[0].configValue).toBe("123456789");
});

test("names a wrong choice, with status 2", async () => {
  const { flags } = await freshKafka();
  for (const [args, cause] of [
    ["--partitions replies=5", "has 4 partitions, not 5"],
    ["--partitions events=2", "always has 1 partition"],
    ["--partitions replys=2", "expected TOPIC=COUNT"],
    ["--replicas 99", "need as many brokers"],
  ]) {
    expect(await runInit([...flags, ...args.split(" ")])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(cause),
    });
  }
});

test("says so when no broker answers", async () => {
  const [port] = await freePorts(1);
  const { status, stderr } = await runInit(["--brokers", `127.0.0.1:${port}`, "--connect-timeout-ms", "1000"]);
  expect(status).toBe(1);
  expect(stderr).toContain(`cannot reach Kafka at 127.0.0.1:${port}`);
});
