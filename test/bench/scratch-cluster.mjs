import { randomUUID } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { LocalCluster } from "../../infra/cluster/cluster.mjs";
import { startKafka } from "../../infra/kafka/cluster.mjs";

/** Runs `work` on a new cluster, on KAFKA_BROKERS or on a broker of its own. It fails unless the log then verifies. */
export async function withScratchCluster(options, work) {
  const given = process.env.KAFKA_BROKERS;
  const kafka = given ? { brokers: given.split(",") } : await startKafka({ jvm: "benchmark" });
  const folder = await mkdtemp(join(tmpdir(), "heddle-bench-"));
  const prefix = `bench-${randomUUID().slice(0, 8)}.`;
  const cluster = new LocalCluster({ folder, brokers: kafka.brokers, prefix, ...options });
  try {
    await cluster.start();
    const result = await work(cluster);
    await cluster.stop();
    if (cluster.deaths.length > 0) throw cluster.deaths[0];
    const { status, stdout, stderr } = await cluster.heddle(["verify", "--store", cluster.store]);
    if (status !== 0) throw new Error(`the log does not verify:\n${stdout}${stderr}`);
    return result;
  } finally {
    await cluster.stop();
    await kafka.stop?.();
    await rm(folder, { recursive: true, force: true });
  }
}
