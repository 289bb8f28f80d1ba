import { startKafka } from "../../infra/kafka/cluster.mjs";
import { startCluster } from "../support/cluster.js";
import { startOwnPostgres } from "../support/postgres.js";
import { Load } from "./load.js";

/**
 * Runs the action against a cluster under load, with default settings, on stock brokers and a PostgreSQL that are its
 * own to kill. Afterwards all the work must have happened once, no service may have died, and the log must verify.
 */
export async function underLoad(brokerCount: 1 | 3, action) {
  const cleanUps = [];
  try {
    const kafka = await startKafka({ size: brokerCount, groups: "stock" });
    cleanUps.push(() => kafka.stop());
    const postgres = await startOwnPostgres();
    cleanUps.push(() => postgres.dispose());
    const store = await postgres.createDatabase();
    const cluster = await startCluster({ brokers: kafka.brokers, store, committers: 2, gateways: 2 });
    cleanUps.push(() => cluster.stop());
    console.log(`${brokerCount} of Kafka's brokers and ${postgres.description}. Logs: ${cluster.folder}/logs`);
    const load = new Load(cluster);
    cleanUps.push(() => load.close());
    await load.start();

    await action({ kafka, postgres, cluster, load });

    const { jobs, processes, leases } = await load.settle();
    console.log(`${jobs} jobs, ${processes} processes and ${leases} leases: each once, and no bystander ended`);
    const verified = await cluster.heddle(["verify", "--store", store]);
    console.log(verified.stdout.trim());
    if (verified.status !== 0) throw new Error(`heddle verify failed: ${verified.stderr}`);
    await load.close();
    await cluster.close();
  } finally {
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
  }
}

/** How many seconds the action takes. */
export async function seconds(action): Promise<string> {
  const startMs = performance.now();
  await action();
  return ((performance.now() - startMs) / 1000).toFixed(2);
}
