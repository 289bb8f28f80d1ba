import type { Command } from "commander";
import { InputError } from "../../core/errors.js";
import { parseDuration } from "../../formats/units.js";
import { isReadOnce, type Topic, topics } from "../../platform/bus/bus.js";
import { aclArguments, withdrawnAclArguments } from "../../platform/bus/kafka/acls.js";
import { createTopics, type TopicReport } from "../../platform/bus/kafka/create-topics.js";
import { parseStoreUrl } from "../../platform/store/address.js";
import { openStore } from "../../platform/store/open.js";
import { addKafkaFlags, type KafkaFlags, kafkaOptionsFromFlags } from "../flags/kafka.js";
import { flag, wholeNumber } from "../flags/options.js";
import { parsed } from "../flags/values.js";
import { prepareKey } from "./cluster-key.js";

interface InitFlags extends KafkaFlags {
  readonly key?: string;
  readonly keyOverlap?: string;
  readonly store?: string;
  readonly partitions?: string;
  readonly replicas?: number;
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
    .addHelpText(
      "after",
      "\nExample:\n  heddle init --brokers localhost:9092 --store sqlite:heddle.db --key heddle.key",
    );
  addKafkaFlags(command).action(init);
}

/** Each step keeps what it finds, so a run that failed part of the way can be repeated. */
async function init(flags: InitFlags): Promise<void> {
  const options = await kafkaOptionsFromFlags(flags);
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
  printAcls(options.prefix);
  for (const warning of replicationWarnings(reports, flags.replicas)) console.error(`heddle: warning: ${warning}`);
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

function printTopics(reports: readonly TopicReport[]): void {
  const width = Math.max(...reports.map(({ name }) => name.length));
  const headings = ["PARTITIONS", "REPLICAS", "MIN-IN-SYNC"];
  console.log(["TOPIC".padEnd(width), ...headings, "STATE"].join("  "));
  for (const { name, partitions, replicas, minInSync, outcome } of reports) {
    const counts = [partitions, replicas, minInSync].map((count, at) => `${count}`.padEnd(headings[at]?.length ?? 0));
    console.log([name.padEnd(width), ...counts, outcome].join("  "));
  }
}

function printAcls(prefix: string): void {
  console.log(
    "\n# Where Kafka checks ACLs, give each role a user and grant it these. Set KAFKA_ACLS first, for example",
  );
  console.log('# to "kafka-acls.sh --bootstrap-server HOST:PORT --command-config admin.properties".');
  for (const [role, runs] of aclArguments(prefix)) {
    console.log(`\n# ${role}`);
    for (const args of runs) console.log(`$KAFKA_ACLS ${args.join(" ")}`);
  }
  console.log("\n# After an upgrade from 0.1.0, once no agent of that release is left");
  console.log(`$KAFKA_ACLS ${withdrawnAclArguments(prefix).join(" ")}`);
}

export function replicationWarnings(reports: readonly TopicReport[], askedReplicas?: number): string[] {
  const warnings: string[] = [];
  const warnOf = (affected: readonly TopicReport[], text: (names: string) => string): void => {
    if (affected.length > 0) warnings.push(text(affected.map(({ name }) => name).join(", ")));
  };
  warnOf(
    reports.filter(({ topic, replicas, minInSync }) => isReadOnce(topic) && Math.min(replicas, minInSync) < 2),
    (names) =>
      `losing one broker can lose accepted input (${names}). It takes 3 replicas, with 2 in sync, to prevent that.`,
  );
  warnOf(
    reports.filter(({ replicas, minInSync }) => replicas > 1 && minInSync >= replicas),
    (names) => `the cluster stops while any broker of these is down, as every replica must be in sync: ${names}`,
  );
  warnOf(
    reports.filter(({ replicas }) => askedReplicas !== undefined && replicas !== askedReplicas),
    (names) => `--replicas applies only to new topics. Use Kafka's partition reassignment for ${names}`,
  );
  return warnings;
}
