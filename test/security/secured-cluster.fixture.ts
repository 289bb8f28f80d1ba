import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import kafkajs from "kafkajs";
import { afterAll, beforeAll } from "vitest";
import { LocalCluster } from "../../infra/cluster/cluster.mjs";
import { builtMain } from "../../infra/cluster/service.mjs";
import { startKafka } from "../../infra/kafka/cluster.mjs";
import { buildRelease } from "../releases/build.mjs";
import { applyPrintedAcls } from "../support/acls.js";
import { startCluster } from "../support/cluster.js";

/** The commit to run in place of this checkout, to see which tests it fails. */
export const release = process.env.RELEASE;

const roles = ["admin", "operator", "committer", "allocator", "gateway", "node", "team-ml", "team-web"];
const userOf = (role: string) => (role === "admin" ? role : `heddle-${role}`);
const passwordOf = (role: string) => `${role}-secret`;
const queueFile = "queues: [{name: default}, {name: research}, {name: finance, submit: [frank]}]";

/** One node and one of each service, each with its own Kafka user, on a broker with TLS, SCRAM and the printed ACLs. */
export class SecuredCluster {
  kafka: Awaited<ReturnType<typeof startKafka>>;
  cluster: Awaited<ReturnType<typeof startCluster>>;
  folder: string;
  main: string;
  #ca: string;

  constructor() {
    beforeAll(() => this.#start(), release ? 900_000 : 300_000);
    afterAll(async () => {
      try {
        await (release ? this.cluster?.stop() : this.cluster?.close());
      } finally {
        await this.kafka?.stop();
        await rm(this.folder, { recursive: true, force: true });
      }
    });
  }

  optionsOf(role: string) {
    const sasl = { mechanism: "scram-sha-512", username: userOf(role), password: passwordOf(role) };
    return { brokers: this.kafka.brokers, prefix: "heddle.", tls: { ca: this.#ca }, sasl };
  }

  /** Runs a command with a role's Kafka user. */
  onKafka(role: string, args: string[]) {
    return this.cluster.heddle([...args, ...this.cluster.kafkaFlags, ...this.#flagsOf(role)]);
  }

  /** Writes with a producer that is not Heddle's. Resolves with "written", or with the broker's error. */
  async produce(role: string, topic: string, key: string, value: Buffer): Promise<string> {
    const producer = this.#clientOf(role).producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
    await producer.connect();
    try {
      await producer.send({ topic: `heddle.${topic}`, messages: [{ key, value }] });
      return "written";
    } catch (error) {
      return (error.cause ?? error).type ?? error.message;
    } finally {
      await producer.disconnect();
    }
  }

  async deleteTopics(...topics: string[]) {
    const admin = this.#clientOf("admin").admin();
    await admin.connect();
    await admin.deleteTopics({ topics: topics.map((topic) => `heddle.${topic}`) }).finally(() => admin.disconnect());
  }

  #clientOf(role: string) {
    const { brokers, tls, sasl } = this.optionsOf(role);
    return new kafkajs.Kafka({ brokers, ssl: tls, sasl, logLevel: 0, connectionTimeout: 30_000 });
  }

  #flagsOf(role: string) {
    const password = join(this.folder, role);
    return ["--kafka-ca", this.kafka.caFile, "--kafka-user", userOf(role), "--kafka-password-file", password];
  }

  async #start() {
    this.folder = await mkdtemp(join(tmpdir(), "heddle-secured-"));
    this.main = release ? join(await buildRelease(release), "dist/cli/main.js") : builtMain;
    for (const role of roles) await writeFile(join(this.folder, role), passwordOf(role), { mode: 0o600 });
    this.kafka = await startKafka({ users: Object.fromEntries(roles.map((role) => [userOf(role), passwordOf(role)])) });
    this.#ca = await readFile(this.kafka.caFile, "utf8");

    const place = { main: this.main, brokers: this.kafka.brokers, prefix: "heddle." };
    const bare = new LocalCluster({ ...place, folder: this.folder });
    const init = await bare.heddle(["init", ...bare.kafkaFlags, ...this.#flagsOf("admin")]);
    if (init.status !== 0) throw new Error(init.stderr);
    await applyPrintedAcls(this.optionsOf("admin"), init.stdout);

    const services = ["committer", "allocator", "gateway", "node"].map((role) => [role, this.#flagsOf(role)]);
    this.cluster = await startCluster({
      ...place,
      allocators: 1,
      nodes: 0,
      flags: { init: this.#flagsOf("operator"), ...Object.fromEntries(services) },
      env: { NODE_OPTIONS: `--import ${new URL("skip-hours.mjs", import.meta.url)}` },
    });
    // Release 0.1.0 has no join tokens, so there the node keeps the cluster's key.
    const joining = await this.cluster.heddle(["token", "issue", "--role", "node"]);
    const joinFlags = ["--key", join(this.folder, "no-key"), "--join-token", joining.stdout.trim()];
    await this.cluster.add("node", joining.status === 0 ? joinFlags : []);
    await writeFile(join(this.folder, "queues.yaml"), queueFile);
    const applied = await this.cluster.heddle(["queues", "apply", join(this.folder, "queues.yaml")]);
    if (applied.status !== 0) throw new Error(applied.stderr);
  }
}
