// Vitest's global set-up. It gives a run one broker, and starts it only when a test first asks for it.
import { once } from "node:events";
import { createServer } from "node:http";
import { freePorts, startKafka } from "../../infra/kafka/cluster.mjs";
import { dockerAnswers } from "./docker.js";

const image = "apache/kafka:4.1.0";

export default async function setUp(project) {
  let starting = null;
  const server = createServer((_request, response) => {
    starting ??= start();
    starting.then(
      ({ brokers }) => response.end(brokers.join(",")),
      (error) => response.writeHead(500).end(error.message),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  project.provide("kafkaStarter", `http://127.0.0.1:${server.address().port}`);
  return async () => {
    server.close();
    server.closeAllConnections();
    const kafka = await starting?.catch(() => null);
    await kafka?.stop();
  };
}

async function start() {
  const named = process.env.KAFKA_BROKERS?.trim();
  if (named) return { brokers: named.split(/[\s,]+/), stop() {} };
  const hasDocker = dockerAnswers();
  console.log(`Starting Kafka ${hasDocker ? `from the image ${image}` : "from its jars"}`);
  return hasDocker ? startContainer() : startKafka();
}

async function startContainer() {
  const { GenericContainer, Wait } = await import("testcontainers");
  // The broker tells clients its address, so the port has to be known before it starts.
  const [port] = await freePorts(1);
  const container = await new GenericContainer(image)
    .withExposedPorts({ container: 9092, host: port })
    .withEnvironment({
      KAFKA_NODE_ID: "1",
      KAFKA_PROCESS_ROLES: "broker,controller",
      KAFKA_CONTROLLER_QUORUM_VOTERS: "1@localhost:9093",
      KAFKA_CONTROLLER_LISTENER_NAMES: "CONTROLLER",
      KAFKA_INTER_BROKER_LISTENER_NAME: "INTERNAL",
      KAFKA_LISTENERS: "CLIENT://:9092,CONTROLLER://:9093,INTERNAL://:9094",
      KAFKA_ADVERTISED_LISTENERS: `CLIENT://127.0.0.1:${port},INTERNAL://localhost:9094`,
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: "CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT,INTERNAL:PLAINTEXT",
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1",
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "1",
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0",
      KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS: "500",
    })
    .withWaitStrategy(Wait.forLogMessage("Kafka Server started"))
    .withStartupTimeout(120_000)
    .start();
  return { brokers: [`127.0.0.1:${port}`], stop: () => container.stop() };
}
