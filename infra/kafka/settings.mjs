import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { runTool } from "./jars.mjs";

export const jvmFlags = {
  // Starts sooner and uses less CPU in a short run, but never reaches full speed.
  test: ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"],
  benchmark: ["-Xms1g", "-Xmx1g", "-XX:+UseParallelGC"],
};

export const groupSettings = {
  stock: {},
  quick: { "group.initial.rebalance.delay.ms": 0, "group.min.session.timeout.ms": 500 },
};

/** The settings of one process that is both broker and controller. `all` holds the ports of every such process. */
export function serverSettings(index, all, dataFolder) {
  const { client, internal, controller } = all[index];
  const advertised = `CLIENT://127.0.0.1:${client},INTERNAL://127.0.0.1:${internal}`;
  return {
    "process.roles": "broker,controller",
    "node.id": index + 1,
    "controller.quorum.voters": all.map((ports, at) => `${at + 1}@127.0.0.1:${ports.controller}`).join(","),
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "INTERNAL",
    listeners: `${advertised},CONTROLLER://127.0.0.1:${controller}`,
    "advertised.listeners": advertised,
    "listener.security.protocol.map": "CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
    "log.dirs": dataFolder,
    "log.cleaner.dedupe.buffer.size": 8 * 1024 * 1024,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": Math.min(all.length, 3),
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": Math.min(all.length, 3),
    "transaction.state.log.min.isr": 1,
  };
}

/** Makes a self-signed certificate, and the settings for TLS, SCRAM and ACLs. The user `admin` may do anything. */
export async function secureSettings(folder) {
  const [keyFile, caFile, storeFile] = ["key.pem", "ca.pem", "keystore.pem"].map((name) => join(folder, name));
  const request = "req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=kafka -addext subjectAltName=IP:127.0.0.1";
  await runTool("openssl", [...request.split(" "), "-keyout", keyFile, "-out", caFile]);
  await writeFile(storeFile, `${await readFile(keyFile)}${await readFile(caFile)}`, { mode: 0o600 });
  const settings = {
    "listener.security.protocol.map": "CLIENT:SASL_SSL,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
    "ssl.keystore.type": "PEM",
    "ssl.keystore.location": storeFile,
    "sasl.enabled.mechanisms": "SCRAM-SHA-512",
    "listener.name.client.scram-sha-512.sasl.jaas.config":
      "org.apache.kafka.common.security.scram.ScramLoginModule required;",
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    // The brokers reach one another without signing in, so this cluster is for tests only.
    "super.users": "User:admin;User:ANONYMOUS",
  };
  return { caFile, settings };
}
