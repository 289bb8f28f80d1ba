// Heddle's defaults on a broker with Kafka's own group settings, with transactions, a killed allocator and an outage.
import { spawn } from "node:child_process";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startKafka } from "../../infra/kafka/cluster.mjs";
import { collect, eventually, message, numbered, takeShare, textsOf } from "../../services/platform/bus/bus.fixture.js";
import { createTopics } from "../../services/platform/bus/kafka/create-topics.js";
import { foreignClient, openBus } from "./support.js";

let kafka: Awaited<ReturnType<typeof startKafka>>;
let options: { brokers: string[]; prefix: string };

beforeAll(async () => {
  // A killed broker is let back in only when its own session has ended, which is 9 s unless it is shortened.
  const settings = { "broker.session.timeout.ms": 4_000, "broker.heartbeat.interval.ms": 500 };
  kafka = await startKafka({ groups: "stock", settings });
  options = { brokers: kafka.brokers, prefix: "heddle." };
  await createTopics(options);
});

afterAll(() => kafka?.stop());

/** A member of the group in a process of its own, which can be killed. */
function spawnSharer() {
  const code = `
    const { connectKafka } = await import(${JSON.stringify(new URL("../../dist/platform/bus/kafka/connect.js", import.meta.url))});
    await (await connectKafka(${JSON.stringify(options)})).share((partitions) => process.send(partitions.length));`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", code], {
    stdio: ["ignore", "inherit", "inherit", "ipc"],
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  const changes = [];
  child.on("message", (count) => changes.push(count));
  return { child, changes };
}

test("says what to do when the broker does not allow the session", async () => {
  const { subscription } = await takeShare(await openBus({ ...options, sessionTimeoutMs: 1_000 }));
  await expect(subscription.done).rejects.toThrow("--session-timeout-ms");
});

test("reads only what transactions committed, in order, from any offset", async () => {
  const bus = await openBus(options);
  const { received } = await collect(bus, "admin");
  const transactional = (transactionalId) =>
    foreignClient("producer", options, {
      transactionalId,
      idempotent: true,
      retry: { retries: 20 },
    });
  const [ann, bob] = [await transactional("ann"), await transactional("bob")];
  const write = (transaction, value) => transaction.send({ topic: `${options.prefix}admin`, messages: [{ value }] });

  const [aborted, committed] = [await ann.transaction(), await bob.transaction()];
  await write(aborted, "aborted 1");
  await write(committed, "committed");
  await bus.send([message("admin", "plain")]);
  await write(aborted, "aborted 2");
  await committed.commit();
  await aborted.abort();
  const again = await ann.transaction();
  await write(again, "committed later");
  await again.commit();

  await eventually(() => expect(textsOf(received)).toEqual(["committed", "plain", "committed later"]));
  const fromWithin = await collect(bus, "admin", 3);
  await eventually(() => expect(textsOf(fromWithin.received)).toEqual(["committed later"]));
});

test("a killed allocator is replaced, and everything resumes after the broker is killed", async () => {
  const bus = await openBus(options);
  const [{ received }, doomed] = [await collect(bus, "events"), spawnSharer()];
  await eventually(() => expect(doomed.changes).toEqual([12]));
  const sharer = await takeShare(bus);
  doomed.child.kill("SIGKILL");
  await eventually(() => expect(sharer.held).toHaveLength(12));

  const texts = numbered(300);
  const sendAll = (some: string[]) => Promise.all(some.map((text) => bus.send([message("events", text)])));
  await sendAll(texts.slice(0, 100));
  // A stopped broker takes these into its socket and never answers.
  process.kill(kafka.pid(), "SIGSTOP");
  const unanswered = sendAll(texts.slice(100, 200));
  await kafka.kill();
  const duringOutage = sendAll(texts.slice(200));
  const impatient = openBus({ ...options, connectTimeoutMs: 200 });
  await expect(impatient).rejects.toThrow("cannot reach Kafka");
  expect(sharer.held).toHaveLength(12);

  await kafka.restart();
  await Promise.all([unanswered, duringOutage]);
  await eventually(() => expect([...new Set(textsOf(received))]).toEqual(texts));
  expect(received.map(({ offset }) => offset)).toEqual(received.map((_, at) => at));
  const newcomer = await takeShare(bus);
  await eventually(() => expect([sharer.held.length, newcomer.held.length]).toEqual([6, 6]));
});
