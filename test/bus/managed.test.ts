// A real Apache Kafka, set up as managed services are: fixed topic settings, OAUTHBEARER alone, and quotas.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, stat, truncate, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Provider from "oidc-provider";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { startKafka } from "../../infra/kafka/cluster.mjs";
import { fetchJars, runTool } from "../../infra/kafka/jars.mjs";
import { kafkaOptionsFromFlags } from "../../services/cli/flags/kafka.js";
import { collect, eventually, message, numbered, textsOf } from "../../services/platform/bus/bus.fixture.js";
import { ByteWriter } from "../../services/platform/bus/kafka/bytes.js";
import { ConnectionPool } from "../../services/platform/bus/kafka/connection-pool.js";
import { ownExchange } from "../../services/platform/bus/kafka/kafkajs.js";
import { clientCredentialsTokens } from "../../services/platform/bus/kafka/oauth.js";
import { produce } from "../../services/platform/bus/kafka/protocol.js";
import { openBus, runInit } from "./support.js";

const secret = "a secret/with+signs";
const provider = { server: null, tokenUrl: "", failuresLeft: 0, issued: 0 };
let folder: string;
let kafka: Awaited<ReturnType<typeof startKafka>>;
let firstInit: Awaited<ReturnType<typeof runInit>>;

async function startProvider() {
  provider.server = createServer((request, response) => {
    if (provider.failuresLeft-- > 0) response.writeHead(503).end();
    else handle(request, response);
  });
  await once(provider.server.listen(0, "127.0.0.1"), "listening");
  const issuer = `http://127.0.0.1:${provider.server.address().port}`;
  const grants = { grant_types: ["client_credentials"], redirect_uris: [], response_types: [] };
  const oidc = new Provider(issuer, {
    clients: [{ client_id: "heddle", client_secret: secret, ...grants }],
    jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
    ttl: { ClientCredentials: 600 },
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      resourceIndicators: {
        defaultResource: () => "urn:kafka",
        getResourceServerInfo: () => ({ scope: "kafka", accessTokenFormat: "jwt" }),
      },
    },
  });
  oidc.on("client_credentials.issued", () => provider.issued++);
  const handle = oidc.callback();
  provider.tokenUrl = `${issuer}/token`;
  return issuer;
}

function init(args = [], password = secret) {
  const signIn = `--kafka-mechanism oauthbearer --kafka-user heddle --kafka-scope kafka --kafka-token-url ${provider.tokenUrl}`;
  return runInit(["--brokers", kafka.brokers.join(), ...signIn.split(" "), ...args], {
    HEDDLE_KAFKA_PASSWORD: password,
  });
}

function optionsOf(more = {}) {
  const client = { tokenUrl: new URL(provider.tokenUrl), clientId: "heddle", clientSecret: secret, scope: "kafka" };
  const sasl = { mechanism: "oauthbearer", token: clientCredentialsTokens(client) };
  return { brokers: kafka.brokers, prefix: "heddle.", sasl, ...more };
}

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), "heddle-managed-"));
  const issuer = await startProvider();
  const policy = join(import.meta.dirname, "java/FixedSettingsPolicy.java");
  await runTool("javac", ["-proc:none", "-cp", join(await fetchJars(), "*"), "-d", join(folder, "classes"), policy]);
  const oauth = "org.apache.kafka.common.security.oauthbearer";
  kafka = await startKafka({
    folder,
    plugIns: join(folder, "classes"),
    javaFlags: [`-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=${issuer}/jwks`],
    settings: {
      "create.topic.policy.class.name": "FixedSettingsPolicy",
      "listener.security.protocol.map": "CLIENT:SASL_PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
      "sasl.enabled.mechanisms": "OAUTHBEARER",
      "sasl.oauthbearer.jwks.endpoint.url": `${issuer}/jwks`,
      "sasl.oauthbearer.expected.audience": "urn:kafka",
      "sasl.oauthbearer.expected.issuer": issuer,
      "listener.name.client.oauthbearer.sasl.jaas.config": `${oauth}.OAuthBearerLoginModule required;`,
      "listener.name.client.oauthbearer.sasl.server.callback.handler.class": `${oauth}.OAuthBearerValidatorCallbackHandler`,
      // A client signs in again 10 s before its session ends.
      "connections.max.reauth.ms": 12_000,
    },
  });
  firstInit = await init();
}, 240_000);

afterAll(async () => {
  await kafka?.stop();
  provider.server?.close();
  await rm(folder, { recursive: true });
});

test("init does without the settings that are refused, and reports any other refusal", async () => {
  expect(firstInit.stdout, firstInit.stderr).toContain(
    "so their own hold: compression.type, min.insync.replicas, unclean.leader.election.enable, segment.ms\n",
  );
  expect(await init(["--topic-prefix", "large.", "--partitions", "replies=101"])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("Too many partitions"),
  });
});

test("signs in with one token, through an outage of the provider and past the end of a session", async () => {
  const [options, issued] = [optionsOf(), provider.issued];
  provider.failuresLeft = 3;
  const token = vi.spyOn(options.sasl, "token");
  const bus = await openBus(options);
  const { received } = await collect(bus, "proposals");
  await bus.send([message("proposals", "first")]);
  await eventually(() => expect(received).toHaveLength(1));
  const signIns = token.mock.calls.length;
  await eventually(() => expect(token.mock.calls.length).toBeGreaterThan(signIns));
  await bus.send([message("proposals", "second")]);
  await eventually(() => expect(textsOf(received)).toEqual(["first", "second"]));
  expect(provider.issued - issued).toBe(1);
});

test("reads a token file at each sign-in, and names a wrong token or secret", async () => {
  const file = join(folder, "token");
  const flags = { brokers: kafka.brokers.join(), topicPrefix: "heddle.", kafkaMechanism: "oauthbearer" };
  const options = await kafkaOptionsFromFlags({
    ...flags,
    kafkaTokenFile: file,
    kafkaExtensions: "logicalCluster=c-1",
  });
  await writeFile(file, "not.a.token\n");
  await expect(openBus(options)).rejects.toThrow(/cannot sign in .* refuses the token/);
  await writeFile(file, `\ufeff${await optionsOf().sasl.token()}\r\n`);
  await openBus(options);
  expect(await init([], "wrong")).toMatchObject({ status: 2, stderr: expect.stringContaining("cannot get a token") });
});

test("a quota on one role is logged, and its delay does not count against a request's deadline", async () => {
  const warnings = [];
  const pool = new ConnectionPool(optionsOf({ role: "node", log: { warn: (details) => warnings.push(details) } }));
  onTestFinished(() => pool.close());
  await pool.send(kafka.brokers[0], setProduceQuota("heddle-node", 20_000));
  const send = (bytes, timeoutMs) => {
    const records = [{ key: null, keyBytes: -1, value: Buffer.alloc(bytes) }];
    const part = { name: "heddle.heartbeats", partition: 0, records, bytes: bytes + 16 };
    return pool.send(kafka.brokers[0], produce([part], 5_000), timeoutMs);
  };
  // The broker learns of the quota a moment after it has answered.
  await eventually(async () => {
    await send(320_000, 10_000);
    expect(warnings).toMatchObject([{ request: "Produce" }]);
  });
  expect(await send(1, warnings[0].throttledMs / 2)).toMatchObject({ refused: [] });
});

test("reads the messages that take the place of those that the broker has lost", async () => {
  const warnings = [];
  const bus = await openBus(optionsOf({ log: { warn: (details) => warnings.push(details) } }));
  const segment = join(folder, "broker-0/data/heddle.admin-0/00000000000000000000.log");
  await bus.send(numbered(5).map((text) => message("admin", `kept${text}`)));
  const { size } = await stat(segment);
  await bus.send(numbered(5).map((text) => message("admin", `lost${text}`)));
  const received = [];
  let resume: () => void;
  const paused = new Promise((resolve) => (resume = resolve));
  await bus.read([{ topic: "admin", partition: 0, from: 0 }], (messages) => received.push(...messages) && paused);
  await eventually(() => expect(received).toHaveLength(10));

  await kafka.kill();
  await truncate(segment, size);
  await kafka.restart();
  const later = numbered(8).map((text) => `new${text}`);
  await bus.send(later.map((text) => message("admin", text)));
  resume();
  await eventually(() => expect(textsOf(received.slice(10))).toEqual(later));
  expect(warnings).toContainEqual({ topic: "heddle.admin", partition: 0, from: 5, to: 9 });
}, 240_000);

/** Kafka's AlterClientQuotas, which kafkajs lacks. */
function setProduceQuota(clientId: string, bytesPerSecond: number) {
  const writer = new ByteWriter(200);
  const text = (value) => writer.int16(value.length).text(value, value.length);
  const rate = Buffer.alloc(8);
  rate.writeDoubleBE(bytesPerSecond);
  writer.int32(1).int32(1);
  text("client-id");
  text(clientId).int32(1);
  text("producer_byte_rate").bytes(rate).int8(0).int8(0);
  return ownExchange({ apiName: "AlterClientQuotas", apiKey: 49, apiVersion: 0 }, writer.finish(), () => ({}));
}
