import type { Command } from "commander";
import { InputError } from "../../core/errors.js";
import { parseDuration } from "../../formats/units.js";
import { type Topic, topics } from "../../platform/bus/bus.js";
import { aclArguments, withdrawnAclArguments } from "../../platform/bus/kafka/acls.js";
import { createTopics } from "../../platform/bus/kafka/create-topics.js";
import { checkPrefix } from "../../platform/bus/kafka/options.js";
import { parseStoreUrl } from "../../platform/store/address.js";
import { openStore } from "../../platform/store/open.js";
import { addKafkaFlags, type KafkaFlags, kafkaOptionsFromFlags } from "../flags/kafka.js";
import { flag, wholeNumber } from "../flags/options.js";
import { addRegistryFlag, type RegistryFlags, registerSchemas, registryFromFlags } from "../flags/registry.js";
import { parsed } from "../flags/values.js";
import { prepareKey } from "./cluster-key.js";
import { printAcls, printTopics, warnOfReplication } from "./topic-report.js";

interface InitFlags extends KafkaFlags, RegistryFlags {
  readonly key?: string;
  readonly keyOverlap?: string;
  readonly store?: string;
  readonly partitions?: string;
  readonly replicas?: number;
  readonly printAcls?: boolean;
}

export function declare(command: Command): void {
  command
    .description("Set up a cluster's key, topics and store, and print its Kafka ACLs. What exists is kept.")
    .addOption(flag("--key <file>", "create the key that signs tokens here"))
    .option("--key-overlap <duration>", "make --key replace the cluster's key, whose tokens stay good for this long")
    .addOption(flag("--store <url>", "create the store: sqlite:PATH, postgres://… or esdb://…"))
    .addOption(flag("--partitions <counts>", "counts for new topics, such as assignments=64,replies=16"))
    .addOption(
      flag("--replicas <count>", "copies of each new topic (default: 3, or as many brokers as are up)").argParser(
        wholeNumber(1, 100),
      ),
    )
    .option("--print-acls", "only print the ACLs, which takes no broker")
    .addHelpText(
      "after",
      "\nExample:\n  heddle init --brokers localhost:9092 --store sqlite:heddle.db --key heddle.key",
    );
  addRegistryFlag(addKafkaFlags(command)).action(init);
}

/** Each step keeps what it finds, so a run that failed part of the way can be repeated. */
async function init(flags: InitFlags): Promise<void> {
  if (flags.printAcls) return printClusterAcls(flags.topicPrefix);
  const options = await kafkaOptionsFromFlags(flags);
  const registry = registryFromFlags(flags);
  const partitions = parsePartitions(flags.partitions ?? "");
  const storeName = flags.store ? parseStoreUrl(flags.store).name : null;
  const overlapMs = parsed("--key-overlap", flags.keyOverlap, parseDuration) ?? null;
  if (overlapMs !== null && !flags.key) throw new InputError("--key-overlap needs --key, the file of the new key");

  const reports = await createTopics(options, { partitions, replicas: flags.replicas });
  printTopics(reports);
  const isNewCluster = reports.some(({ topic, outcome }) => topic === "admin" && outcome === "created");
  const key = flags.key ? await prepareKey(flags.key, options, { overlapMs, isNewCluster }) : null;
  console.log(`\nKey:    ${key ?? "none made, as --key is not given"}`);
  console.log(
    `Store:  ${flags.store ? `${storeName} (${await prepareStore(flags.store)})` : "none made, as --store is not given"}`,
  );
  if (registry !== null) await registerSchemas(registry, options.prefix);
  printClusterAcls(options.prefix);
  warnOfReplication(reports, flags.replicas);
}

function printClusterAcls(prefix: string): void {
  checkPrefix(prefix);
  printAcls(aclArguments(prefix));
  console.log("\n# After an upgrade from 0.1.0, once no agent of that release is left");
  console.log(`$KAFKA_ACLS ${withdrawnAclArguments(prefix).join(" ")}`);
}

function parsePartitions(text: string): Partial<Record<Topic, number>> {
  const counts: Partial<Record<Topic, number>> = {};
  for (const item of text.split(",").filter((part) => part.trim() !== "")) {
    const [, name, count] = /^\s*([\w-]+)\s*=\s*(\d+)\s*$/.exec(item) ?? [];
    const topic = topics.find((known) => known === name?.toLowerCase());
    if (topic === undefined) {
      const expected = "TOPIC=COUNT, for requests, forwarded, heartbeats, replies, assignments or starts";
      throw new InputError(`--partitions: expected ${expected}, not ${JSON.stringify(item)}`);
    }
    if (topic in counts) throw new InputError(`--partitions names ${topic} twice`);
    counts[topic] = Number(count);
  }
  return counts;
}

async function prepareStore(url: string): Promise<string> {
  const store = await openStore(url);
  try {
    const head = await store.head();
    return head === null ? "empty" : `at revision ${head.revision}`;
  } finally {
    await store.close();
  }
}
