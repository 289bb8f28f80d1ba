import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { LocalCluster } from "../../infra/cluster/cluster.mjs";
import { Client } from "../../services/client/index.js";
import { openStore } from "../../services/platform/store/open.js";
import { assertVerified } from "../../services/verify/verify.js";
import { freshPrefix, kafkaBrokers } from "./kafka.js";

export { until } from "../../infra/cluster/service.mjs";

/** The same on every machine. Containers in tests mostly sleep, so a node may offer more than is there. */
const nodeFlags = ["--cpu", "4", "--memory", "4Gi", "--gpu", "0"];

export class TestCluster extends LocalCluster {
  /** An operator's, at the first gateway. */
  client: Client;

  /** An application's containers, live and ended. */
  async containers(application: string, query = {}) {
    const containers = [];
    for await (const container of this.client.containers({ application, ...query })) containers.push(container);
    return containers;
  }

  /** Runs the check of `heddle verify`, and throws with the first bad revision. */
  async verify() {
    const store = await openStore(this.store, { create: false });
    return assertVerified(store).finally(() => store.close());
  }

  /**
   * Stops everything, and throws if the log does not verify or a service died by itself (empty `deaths` of those that
   * a test expects). The folder, with the services' logs, is kept then, and whenever KEEP_CLUSTER is set.
   */
  async close() {
    this.client.close();
    await this.stop();
    if (this.deaths.length > 0) throw this.deaths[0];
    await this.verify();
    if (process.env.KEEP_CLUSTER) console.log(`kept ${this.folder}`);
    else await rm(this.folder, { recursive: true, force: true });
  }
}

/**
 * Starts the built services as processes on the run's broker, with new topics. It takes the options of `LocalCluster`.
 * A killed node's containers run on, so start it again before `close`.
 */
export async function startCluster(options = {}): Promise<TestCluster> {
  const cluster = new TestCluster({
    prefix: freshPrefix(),
    ...options,
    brokers: options.brokers ?? (await kafkaBrokers()),
    folder: await mkdtemp(join(tmpdir(), "heddle-cluster-")),
    flags: { ...options.flags, node: [...nodeFlags, ...(options.flags?.node ?? [])] },
  });
  try {
    await cluster.start();
  } catch (error) {
    await cluster.stop();
    throw error;
  }
  cluster.client = new Client({ url: cluster.url, token: cluster.token });
  return cluster;
}
