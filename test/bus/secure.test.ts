import { readFile } from "node:fs/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startKafka } from "../../infra/kafka/cluster.mjs";
import { collect, eventually, message, takeShare, textsOf } from "../../services/platform/bus/bus.fixture.js";
import { topics } from "../../services/platform/bus/bus.js";
import { ConnectionPool } from "../../services/platform/bus/kafka/connection-pool.js";
import { produce } from "../../services/platform/bus/kafka/protocol.js";
import { applyPrintedAcls } from "../support/acls.js";
import { openBus, runInit } from "./support.js";

/** What each role does on the bus, stated apart from the ACLs that have to allow it. */
const work = {
  master: { writes: "requests", reads: "replies" },
  node: { writes: "heartbeats forwarded starts", reads: "assignments starts replies" },
  allocator: { writes: "proposals", reads: "events" },
  gateway: { writes: "requests admin", reads: "events replies dead-letters" },
  committer: {
    writes: "requests forwarded heartbeats events replies assignments dead-letters",
    reads: "requests forwarded admin heartbeats proposals events",
  },
  auditor: { writes: "", reads: "events" },
  operator: { writes: "admin", reads: "replies events dead-letters" },
};

let kafka: Awaited<ReturnType<typeof startKafka>>;
let ca: string;

const userOf = (role: string) => (role === "admin" ? role : `heddle-${role}`);
const passwordOf = (role: string) => `${role}-secret`;

function optionsOf(role: string, password = passwordOf(role)) {
  const sasl = { mechanism: "scram-sha-512", username: userOf(role), password };
  return { brokers: kafka.brokers, prefix: "heddle.", tls: { ca }, sasl };
}

function initAs(role: string) {
  const args = ["--brokers", kafka.brokers.join(), "--kafka-ca", kafka.caFile, "--kafka-user", userOf(role)];
  return runInit(args, { HEDDLE_KAFKA_PASSWORD: passwordOf(role) });
}

beforeAll(async () => {
  const roles = ["admin", "stranger", ...Object.keys(work)];
  kafka = await startKafka({ users: Object.fromEntries(roles.map((role) => [userOf(role), passwordOf(role)])) });
  ca = await readFile(kafka.caFile, "utf8");
  // In an operator's order: the ACLs first, because `init` needs them.
  await applyPrintedAcls(optionsOf("admin"), (await runInit(["--print-acls"])).stdout);
  expect(await initAs("operator")).toMatchObject({ status: 0 });
});

afterAll(() => kafka?.stop());

test.each(Object.entries(work))(
  "the %s can do its work, and the broker refuses its other writes",
  async (role, { writes, reads }) => {
    const warnings = [];
    const bus = await openBus({ ...optionsOf(role), log: { warn: (details) => warnings.push(details.topic) } });
    expect(warnings.filter(Boolean)).toEqual([]);
    const admin = await openBus(optionsOf("admin"));
    for (const topic of reads.split(" ")) {
      const { received, subscription } = await collect(bus, topic);
      await admin.send([message(topic, role)]);
      await eventually(() => expect(textsOf(received)).toEqual([role]));
      await subscription.close();
    }
    for (const topic of writes.split(" ").filter(Boolean)) await bus.send([message(topic, role)]);

    const others = topics.filter((topic) => !writes.split(" ").includes(topic));
    for (const topic of others)
      await expect(bus.send([message(topic, role)])).rejects.toThrow("does not allow this user");
    // The bus refuses some of those itself, so ask the broker directly too.
    const pool = new ConnectionPool(optionsOf(role));
    const records = [{ key: null, keyBytes: -1, value: Buffer.of(1) }];
    const parts = others.map((topic) => ({ name: `heddle.${topic}`, partition: 0, records, bytes: 32 }));
    const { refused } = await pool.send(kafka.brokers[0], produce(parts, 5_000)).finally(() => pool.close());
    expect(refused.map(({ errorCode }) => errorCode)).toEqual(others.map(() => 29));
  },
);

test("an allocator can join its group, and a master cannot", async () => {
  const committer = await openBus(optionsOf("committer"));
  const sharer = await takeShare(await openBus(optionsOf("allocator")));
  await eventually(() => expect(sharer.held).toHaveLength(12));
  expect(await committer.identity()).toBe(await (await openBus(optionsOf("operator"))).identity());
  const master = await openBus(optionsOf("master"));
  await expect((await takeShare(master)).subscription.done).rejects.toThrow("join the group heddle.allocators");
  await expect((await collect(master, "requests")).subscription.done).rejects.toThrow("to read heddle.requests");
});

test("an operator can run init, and a master cannot", async () => {
  expect(await initAs("operator")).toMatchObject({ status: 0 });
  expect(await initAs("master")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("does not allow this user"),
  });
});

test("names a wrong password, mechanism or certificate, and a user without rights", async () => {
  const master = optionsOf("master");
  await expect(openBus(optionsOf("master", "wrong"))).rejects.toThrow("cannot sign in");
  await expect(openBus({ ...master, sasl: { ...master.sasl, mechanism: "plain" } })).rejects.toThrow("cannot sign in");
  await expect(openBus({ ...master, tls: {} })).rejects.toThrow("is not trusted");
  await expect(openBus({ ...master, tls: undefined, connectTimeoutMs: 500 })).rejects.toThrow("expect TLS or SASL");
  await expect(openBus({ ...master, sasl: undefined, connectTimeoutMs: 500 })).rejects.toThrow("expect TLS or SASL");
  await expect(openBus(optionsOf("stranger"))).rejects.toThrow("use any topic");
});
