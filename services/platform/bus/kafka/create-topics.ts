import { InputError, present } from "../../../core/errors.js";
import type { Topic } from "../bus.js";
import { type Cluster, openCluster } from "./cluster.js";
import { requestTimeoutMs } from "./connection-pool.js";
import { codeOf, deniedError, errorCodes, isRetriable, partitionError, RetriableError } from "./errors.js";
import { requests, type SettingEntry } from "./kafkajs.js";
import { Layout } from "./layout.js";
import { withOffsetRanges } from "./offsets.js";
import { defaultConnectTimeoutMs, type KafkaOptions } from "./options.js";
import { alterSettings, metadata } from "./protocol.js";
import {
  checkPartitionCount,
  hasOnePartition,
  lackingSettings,
  preferredSettings,
  readSettings,
  topicPlans,
} from "./topic-settings.js";

const maxPartitions = 1_024;
const creationTimeoutMs = 30_000;

export interface TopicChoices {
  readonly partitions?: Partial<Record<Topic, number>>;
  /** By default 3, or as many brokers as there are. */
  readonly replicas?: number;
}

export interface TopicReport {
  readonly topic: Topic;
  readonly name: string;
  readonly outcome: "created" | "corrected" | "kept";
  readonly partitions: number;
  readonly replicas: number;
  /** Null if the brokers do not tell. */
  readonly minInSync: number | null;
  /** The names of the settings that the brokers refused for a new topic. */
  readonly refused: readonly string[];
}

/** Creates the topics that are missing and corrects the settings that Heddle needs. It resolves once all serve. */
export async function createTopics(options: KafkaOptions, choices: TopicChoices = {}): Promise<TopicReport[]> {
  const cluster = await openCluster(options);
  const deadline = setTimeout(
    () => cluster.close(),
    creationTimeoutMs + (options.connectTimeoutMs ?? defaultConnectTimeoutMs),
  );
  try {
    checkChoices(cluster, choices);
    const missing = cluster.topics.filter((topic) => cluster.describe(topic).errorCode !== 0);
    const refused = missing.length > 0 ? await cluster.retryForever(() => create(cluster, missing, choices)) : null;
    await awaitLeaders(cluster);
    const reports: TopicReport[] = [];
    for (const topic of cluster.topics) {
      const report = await correctSettings(cluster, topic, missing.includes(topic));
      reports.push({ ...report, refused: refused?.get(topic)?.map(({ name }) => name) ?? [] });
    }
    return reports;
  } catch (error) {
    throw cluster.closed ? new Error(`Kafka did not get the topics ready in time (${cluster.lastFailure})`) : error;
  } finally {
    clearTimeout(deadline);
    cluster.close();
  }
}

/** Before anything is changed. */
function checkChoices(cluster: Cluster, { partitions = {}, replicas = 1 }: TopicChoices): void {
  const brokers = cluster.metadata.brokers.size;
  if (replicas > brokers)
    throw new InputError(`${replicas} replicas need as many brokers, but Kafka has ${brokers} up`);
  for (const topic of cluster.topics) {
    const [name, wanted, found] = [cluster.nameOf(topic), partitions[topic], cluster.describe(topic)];
    if (found.errorCode === errorCodes.topicDenied) throw deniedError(`set up ${name}`);
    if (found.errorCode === 0) checkPartitionCount(cluster, topic);
    if (wanted === undefined) continue;
    if (wanted !== 1 && hasOnePartition(cluster, topic)) throw new InputError(`${topic} always has 1 partition`);
    if (!Number.isInteger(wanted) || wanted < 1 || wanted > maxPartitions) {
      throw new InputError(`${topic} can have from 1 to ${maxPartitions} partitions, not ${wanted}`);
    }
    if (found.errorCode === 0 && found.partitions.length !== wanted) {
      const count = found.partitions.length;
      throw new InputError(`${name} has ${count} partitions, not ${wanted}. The count is fixed when a topic is made.`);
    }
  }
}

/** Returns the settings that the brokers refused, by topic. Managed services fix some, and the topics do without them. */
async function create(
  cluster: Cluster,
  missing: readonly Topic[],
  choices: TopicChoices,
): Promise<Map<Topic, SettingEntry[]>> {
  const { brokers } = await cluster.refresh();
  const replicas = choices.replicas ?? Math.min(brokers.size, 3);
  const plans = missing.map((topic) => ({
    topic: cluster.nameOf(topic),
    numPartitions: hasOnePartition(cluster, topic) ? 1 : (choices.partitions?.[topic] ?? topicPlans[topic].partitions),
    replicationFactor: replicas,
    configEntries: preferredSettings(topic, replicas),
  }));
  const refused = new Map<Topic, SettingEntry[]>();
  if ((await askController(cluster, plans, false)) === null) return refused;
  for (const [at, plan] of plans.entries()) {
    if ((await askController(cluster, [plan], true)) === null) continue;
    // A refusal names its setting only in prose, so each is tried in turn.
    const preferred = plan.configEntries;
    plan.configEntries = [];
    for (const setting of preferred) {
      const configEntries = [...plan.configEntries, setting];
      if ((await askController(cluster, [{ ...plan, configEntries }], true)) === null) plan.configEntries.push(setting);
    }
    const left = preferred.filter((setting) => !plan.configEntries.includes(setting));
    refused.set(present(missing[at], "a missing topic"), left);
  }
  const refusal = await askController(cluster, plans, false);
  if (refusal !== null) throw refusal;
  return refused;
}

/** Returns a refusal that other settings might avoid, and throws any other. */
async function askController(
  cluster: Cluster,
  topics: Parameters<typeof requests.createTopics>[0]["topics"],
  validateOnly: boolean,
): Promise<Error | null> {
  const { brokers, controller } = cluster.metadata;
  const address = brokers.get(controller);
  if (address === undefined) throw new RetriableError("Kafka has no controller");
  const { request, response } = requests.createTopics({ timeout: creationTimeoutMs, validateOnly, topics });
  // kafkajs's own reading of the answer drops the broker's explanation.
  const exchange: ReturnType<typeof requests.createTopics> = {
    request,
    response: { ...response, parse: (all) => all },
  };
  const { topicErrors } = await cluster.pool.send(address, exchange, creationTimeoutMs + requestTimeoutMs);
  for (const { errorCode, errorMessage } of topicErrors) {
    if (errorCode === 0 || errorCode === errorCodes.topicExists) continue;
    const error = explained(errorCode, errorMessage, "create the topics");
    if (errorCode === errorCodes.invalidConfig || errorCode === errorCodes.policyViolation) return error;
    throw error;
  }
  return null;
}

function explained(errorCode: number, errorMessage: string | null, action: string): Error {
  const error = partitionError(errorCode, action);
  return isRetriable(error) || !errorMessage ? error : new Error(`${error.message} (${errorMessage})`);
}

/** Until every broker knows the topics and every partition answers, so that a service started next finds them. */
async function awaitLeaders(cluster: Cluster): Promise<void> {
  const names = cluster.topics.map((topic) => cluster.nameOf(topic));
  await cluster.retryForever(async () => {
    const first = await cluster.refresh();
    const others = [...first.brokers.values()].map((address) => cluster.pool.send(address, metadata(names)));
    for (const view of [first, ...(await Promise.all(others))]) {
      for (const [name, { errorCode }] of view.topics) {
        if (errorCode !== 0) throw new RetriableError(`a broker has not heard of ${name}`);
      }
    }
  });
  const topicPartitions = cluster.topics.flatMap((topic) =>
    cluster.describe(topic).partitions.map((_, partition) => ({ topic, partition })),
  );
  await withOffsetRanges(cluster, new Layout(cluster), topicPartitions);
}

async function correctSettings(
  cluster: Cluster,
  topic: Topic,
  created: boolean,
): Promise<Omit<TopicReport, "refused">> {
  const name = cluster.nameOf(topic);
  const settings = await readSettings(cluster, topic).catch(explainDenial(`read the settings of ${name}`));
  const lacking = lackingSettings(settings);
  if (lacking.length > 0) {
    await cluster.retryForever(async () => {
      const { errorCode, errorMessage } = await cluster.sendToAny(alterSettings(name, lacking));
      const wanted = lacking.map((setting) => `${setting.name}=${setting.value}`).join(" and ");
      if (errorCode !== 0) throw explained(errorCode, errorMessage, `give ${name} ${wanted}, which Heddle needs`);
    });
    await cluster.retryForever(async () => {
      const still = lackingSettings(await readSettings(cluster, topic));
      if (still.length > 0) throw new RetriableError(`${name} has not taken its new settings`);
    });
  }
  const { partitions } = cluster.describe(topic);
  const changed = lacking.length > 0 ? "corrected" : "kept";
  return {
    topic,
    name,
    outcome: created ? "created" : changed,
    partitions: partitions.length,
    replicas: Math.min(...partitions.map((partition) => partition.replicas)),
    minInSync: Number(settings.get("min.insync.replicas")) || null,
  };
}

function explainDenial(action: string): (error: unknown) => never {
  return (error) => {
    throw codeOf(error) === errorCodes.topicDenied ? deniedError(action) : error;
  };
}
