// What restore and adopt-topics make of a real broker's topics. test/package/operation.test.ts restores a live cluster.
import { spawn } from "node:child_process";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { until } from "../../infra/cluster/service.mjs";
import { applicationOpened, launch, requestSpec } from "../../services/core/snapshot/random-events.fixture.js";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { connectKafka } from "../../services/platform/bus/kafka/connect.js";
import { createTopics } from "../../services/platform/bus/kafka/create-topics.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import { confluentFormat, encodeReply, jsonFormat } from "../../services/platform/codec/framings.js";
import { batchAfter, history } from "../../services/platform/log/log.fixture.js";
import { replayState } from "../../services/platform/log/snapshots.js";
import { findUnloggedOutput } from "../../services/platform/log/unlogged-output.js";
import { openStore } from "../../services/platform/store/open.js";
import { foreignClient } from "../bus/support.js";
import { examples, hasTools, installPython } from "../languages/toolchains.mjs";
import { filesWith } from "../retention/retention.fixture.js";
import { freshKafka } from "../support/kafka.js";
import { heddle, logAt, newCluster, newUrl, open, refused, said } from "./commands.fixture.js";

async function newBus() {
  const kafka = await freshKafka({ requests: 1, forwarded: 1, replies: 1, assignments: 2, starts: 1 });
  const bus = await connectKafka(kafka);
  onTestFinished(() => bus.close());
  const send = (topic, values, more = {}) => bus.send(values.map((value) => ({ topic, key: null, value, ...more })));
  return { kafka, bus, send };
}

/** A backup of three batches, and four more that only the cluster's own store has. */
async function afterBackup() {
  const [cluster, { kafka, send }, backup, to] = [await newCluster(), await newBus(), newUrl(), newUrl()];
  await heddle("backup", "--store", cluster.url, "--to", backup);
  await cluster.writer.appendRandom(4);
  const restore = (...flags) => heddle("restore", "--from", backup, "--store", to, ...kafka.flags, ...flags);
  return { restore, send, to, log: await logAt(cluster.url) };
}

const bytesOf = (batches) => batches.map(({ bytes }) => bytes);

test("a restore rolls forward from events, also after it was cut off, and starts no generation", async () => {
  const { restore, send, to, log } = await afterBackup();
  await send("events", bytesOf(log));
  const preview = await restore();
  expect(preview).toEqual(refused("--yes"));
  expect(preview.stdout).toMatch(/Kafka adds 4 batches, up to revision 7.*Nothing is lost/s);
  expect(await restore("--complete")).toEqual(refused("the backup is not complete"));

  const target = await open(to);
  for (const batch of log.slice(0, 5)) await target.append(batch);
  expect(await restore("--yes")).toEqual(said("Restored up to revision 7"));
  expect(bytesOf(await logAt(to))).toEqual(bytesOf(log));
});

test("a restore rolls forward up to a gap, and starts a generation above every epoch", async () => {
  const { restore, send, to, log } = await afterBackup();
  const idle = codecs.Announcement.encode({ revision: 9, epoch: 7, clockMs: 0, sessionMs: 1, probe: null });
  await send("events", [...bytesOf([log[3], log[4], log[6]]), idle]);
  expect(await restore("--yes")).toEqual(
    said("lacks revision 6. The cluster had come to revision 9: 4 batches are lost"),
  );
  expect(await restore("--yes")).toEqual(said("already restored"));
  const restored = await logAt(to);
  expect(bytesOf(restored.slice(0, -1))).toEqual(bytesOf(log.slice(0, 5)));
  expect(codecs.Batch.decode(restored[5].bytes)).toMatchObject({ epoch: 8, events: [{ type: "GenerationStarted" }] });
});

test("a pruned backup rolls forward over a redaction, and the restored store has no trace of what that erased", async () => {
  const [{ url, store, writer }, { kafka, send }, archive] = [await newCluster(), await newBus(), temporaryFolder()];
  const [backup, to, inPlace] = [newUrl(), newUrl(), newUrl()];
  const message = "hunter2";
  const requests = [requestSpec("r", { launch: { ...launch, command: ["mysql", message] } })];
  await writer.append(applicationOpened("leak"), { type: "RequestsAdded", application: "leak", requests });
  await writer.append();
  await writer.append();
  const original = await logAt(url);
  expect(await heddle("prune", "--before", "5", "--archive", archive, "--store", url, "--yes")).toEqual(
    said("revision 4"),
  );
  await heddle("backup", "--store", url, "--to", backup);
  await writer.append({ type: "ApplicationFinished", application: "leak", outcome: "FAILED", exitCode: 1, message });
  original.push(await store.head());
  expect(await heddle("redact", "leak", "--store", url, "--yes")).toMatchObject({ status: 0 });
  original.push(await store.head());
  await send("events", bytesOf(original));

  // As a restore leaves it that has rolled the backup itself forward, and was then cut off.
  await heddle("backup", "--store", backup, "--to", inPlace);
  const unfinished = await openStore(inPlace);
  for (const batch of original.slice(6)) await unfinished.append(batch);
  await unfinished.close();

  const verdictOf = async (store) => JSON.parse((await heddle("verify", "--store", store, "--json")).stdout);
  const verdict = await verdictOf(url);
  expect(verdict).toMatchObject({ ok: true, checkpoint: 4, head: { revision: 8 } });
  for (const [from, target] of [
    [backup, to],
    [inPlace, inPlace],
  ]) {
    expect(await heddle("restore", "--from", from, "--store", target, ...kafka.flags, "--yes")).toEqual(
      said("Nothing is lost"),
    );
    expect(await verdictOf(target)).toEqual(verdict);
    expect(filesWith(dirname(target.slice("sqlite:".length)), message)).toEqual([]);
  }
  expect(filesWith(dirname(backup.slice("sqlite:".length)), message)).not.toEqual([]);
});

test.runIf(hasTools(["python3", "-c", "import ensurepip"]))(
  "a stock consumer goes on in the new generation",
  async () => {
    const [{ kafka, send }, [python], lost] = [await newBus(), await installPython(), history(3)];
    const restored = batchAfter(lost[0], [{ type: "GenerationStarted", author: "ann", nextContainer: 2 ** 40 }]);
    const [next, last] = history(2, "second", restored);
    await send("events", bytesOf([...lost, restored, next, restored, next, last]), { type: "Batch" });
    const child = spawn(python, [join(examples, "python/read_events.py"), kafka.brokers.join(), kafka.prefix]);
    onTestFinished(() => void child.kill("SIGKILL"));
    const seen = [];
    for await (const line of createInterface(child.stdout)) {
      const { revision, leader, type } = JSON.parse(line);
      if (seen.push(`${revision} ${leader ?? type}`) === 6) break;
    }
    expect(seen).toEqual(["1 first", "2 first", "3 first", "2 GenerationStarted", "3 second", "4 second"]);
  },
);

test("a restore refuses while a committer writes to events", async () => {
  const { restore, send } = await afterBackup();
  const announcing = setInterval(send, 200, "events", [
    codecs.Announcement.encode({ revision: 3, epoch: 1, clockMs: 0, sessionMs: 1, probe: null }),
  ]);
  const result = await restore("--yes").finally(() => clearInterval(announcing));
  expect(result).toEqual(refused("a committer is still running"));
});

test("an order or a notice that is ahead of the log shows that its batch is lost", async () => {
  const [{ writer }, { bus, send }] = [await newCluster(), await newBus()];
  const state = { ...writer.state, timeMs: Date.now() };
  const { lastOrder } = state.nodes.get("n1");
  const order = (through) => {
    const told = { node: "n1", incarnation: 1, after: through, through, orders: [], acknowledged: 0, strays: [] };
    const nodes = [{ ...told, images: [], instruction: "NONE", queueLimit: 1, nodeTimeoutMs: 1 }];
    return send("assignments", [codecs.Assignments.encode({ nodes, localStarts: [] })], { partition: 1 });
  };
  await order(lastOrder + 1);
  expect(await findUnloggedOutput(bus, state)).toBe("node n1");
  expect(await findUnloggedOutput(bus, { ...state, timeMs: Date.now() + 3_600_000 })).toBe(null);
  await order(lastOrder);
  expect(await findUnloggedOutput(bus, state)).toBe(null);

  const spark = state.applications.get("spark");
  for (const format of [codecs.Reply.fingerprint, jsonFormat, confluentFormat(codecs.Reply.fingerprint, 7)]) {
    spark.replyFormat = format;
    for (const [ahead, found] of [
      [1, "application spark"],
      [0, null],
    ]) {
      const reply = { application: "spark", answers: [], after: spark.lastNotice + ahead, notices: [], policy: null };
      await send("replies", [encodeReply(format, reply)], { key: "spark" });
      expect(await findUnloggedOutput(bus, state), format).toBe(found);
    }
  }
});

test("adopt-topics previews, counts only what the log does not cover, and keeps its place in the other topics", async () => {
  const [{ kafka, bus, send }, url] = [await newBus(), newUrl()];
  const [store, admin] = [await open(url), await foreignClient("admin", kafka)];
  const adopt = (...flags) => heddle("adopt-topics", "--store", url, ...kafka.flags, ...flags);
  const calls = Array.from({ length: 10 }, () => Buffer.from("{}"));
  await Promise.all(["requests", "forwarded", "admin"].map((topic) => send(topic, calls)));
  const offsets = ["requests", "forwarded", "admin"].map((topic) => ({ topic, partition: 0, next: 6, team: null }));
  const started = { type: "EpochStarted", leader: "first", bus: await bus.identity() };
  await store.append(batchAfter({ revision: 0, hash: Buffer.alloc(32) }, [started], { offsets }));
  expect(await adopt()).toEqual(said("already matches"));

  await admin.fetchTopicOffsets(`${kafka.prefix}forwarded`);
  await admin.deleteTopicRecords({ topic: `${kafka.prefix}forwarded`, partitions: [{ partition: 0, offset: "8" }] });
  await admin.deleteTopics({ topics: [`${kafka.prefix}admin`] });
  await until("the topic to go", async () => !(await admin.listTopics()).includes(`${kafka.prefix}admin`));
  await createTopics(kafka);
  const preview = await adopt();
  expect(preview).toEqual(refused("--yes"));
  expect(preview.stdout.trim().split("\n")).toEqual([
    expect.stringMatching(/^admin has been replaced.*The new one is empty/),
    expect.stringMatching(/^forwarded\/0: 2 messages expired/),
    expect.stringMatching(/^All other messages/),
  ]);
  expect((await store.head()).revision).toBe(1);

  expect(await adopt("--yes")).toEqual(said("Adopted"));
  const { offsets: adopted } = await replayState(store);
  expect(Object.fromEntries(adopted)).toEqual({ "requests/0": 6, "forwarded/0": 8, "admin/0": 0 });
  expect(await adopt()).toEqual(said("already matches"));
});
