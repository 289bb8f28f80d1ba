import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fetchJars } from "../../infra/kafka/jars.mjs";
import { limits } from "../../services/core/limits.js";
import { collect, eventually, textsOf } from "../../services/platform/bus/bus.fixture.js";
import { hasTools, run } from "../languages/toolchains.mjs";
import { freshKafka } from "../support/kafka.js";
import { foreignClient, openBus } from "./support.js";

const codecs = ["gzip", "snappy", "lz4", "zstd"];
/** Several blocks of each codec, with runs that overlap their own source. */
const lines = Array.from({ length: 2_000 }, (_, at) => `${at} ${"ab".repeat(at % 150)} ${Math.sin(at)}`);

/** A topic that keeps batches as their producer packed them, and a file of these lines. */
async function setUp(texts: string[]) {
  const kafka = await freshKafka();
  const topic = `${kafka.prefix}admin`;
  const admin = await foreignClient("admin", kafka);
  const configEntries = [{ name: "compression.type", value: "producer" }];
  await admin.alterConfigs({ resources: [{ type: 2, name: topic, configEntries }] });
  await eventually(async () => {
    const asked = { type: 2, name: topic, configNames: ["compression.type"] };
    expect((await admin.describeConfigs({ resources: [asked] })).resources[0].configEntries[0].configValue).toBe(
      "producer",
    );
  });
  const folder = await mkdtemp(join(tmpdir(), "heddle-codecs-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  const file = join(folder, "lines");
  await writeFile(file, `${texts.join("\n")}\n`);
  return { brokers: kafka.brokers.join(), topic, file, ...(await collect(await openBus(kafka), "admin")) };
}

const hasKcat = hasTools(["kcat", "-V"]);

test.runIf(hasKcat)("reads what librdkafka packed in each codec", async () => {
  const { brokers, topic, file, received } = await setUp(lines);
  for (const codec of codecs) await run("kcat", ["-P", "-b", brokers, "-t", topic, "-z", codec, "-l", file]);
  await eventually(() => expect(received).toHaveLength(codecs.length * lines.length));
  expect(textsOf(received)).toEqual(codecs.flatMap(() => lines));
});

test.runIf(hasKcat)("in each codec, a batch that unpacks past the limit is one unreadable message", async () => {
  const { brokers, topic, file, received } = await setUp(["x".repeat(limits.unpackedBatchBytes)]);
  const large = ["-X", "message.max.bytes=20000000"];
  for (const codec of codecs) await run("kcat", ["-P", "-b", brokers, "-t", topic, "-z", codec, ...large, file]);
  const unreadable = { value: null, unreadable: expect.stringContaining("unpacks to more than") };
  await eventually(() => expect(received).toMatchObject(codecs.map(() => unreadable)));
});

test.runIf(hasTools(["javac", "-version"]))("reads what Java's client packed in each codec", async () => {
  const { brokers, topic, file, received } = await setUp(lines);
  const program = join(import.meta.dirname, "java/SendCompressed.java");
  await run("java", ["-XX:TieredStopAtLevel=1", "-cp", join(await fetchJars(), "*"), program, brokers, topic, file]);
  await eventually(() => expect(received).toHaveLength(codecs.length * lines.length));
  expect(textsOf(received)).toEqual(codecs.flatMap(() => lines));
});
