import { isReadOnce } from "../../platform/bus/bus.js";
import type { TopicReport } from "../../platform/bus/kafka/create-topics.js";

export function printTopics(reports: readonly TopicReport[]): void {
  const width = Math.max(...reports.map(({ name }) => name.length));
  const headings = ["PARTITIONS", "REPLICAS", "MIN-IN-SYNC"];
  console.log(["TOPIC".padEnd(width), ...headings, "STATE"].join("  "));
  for (const { name, partitions, replicas, minInSync, outcome } of reports) {
    const counts = [partitions, replicas, minInSync ?? "-"].map((count, at) =>
      `${count}`.padEnd(headings[at]?.length ?? 0),
    );
    console.log([name.padEnd(width), ...counts, outcome].join("  "));
  }
  const refused = [...new Set(reports.flatMap((report) => report.refused))];
  if (refused.length > 0) console.log(`\nThe brokers refused these settings, so their own hold: ${refused.join(", ")}`);
}

/** Takes the arguments of each run of kafka-acls.sh, by role. */
export function printAcls(byRole: ReadonlyMap<string, readonly string[][]>): void {
  console.log(
    "\n# Where Kafka checks ACLs, give each role a user and grant it these. Set KAFKA_ACLS first, for example",
  );
  console.log('# to "kafka-acls.sh --bootstrap-server HOST:PORT --command-config admin.properties".');
  for (const [role, runs] of byRole) {
    console.log(`\n# ${role}`);
    for (const args of runs) console.log(`$KAFKA_ACLS ${args.join(" ")}`);
  }
}

export function warnOfReplication(reports: readonly TopicReport[], askedReplicas?: number): void {
  for (const warning of replicationWarnings(reports, askedReplicas)) console.error(`heddle: warning: ${warning}`);
}

export function replicationWarnings(reports: readonly TopicReport[], askedReplicas?: number): string[] {
  const warnings: string[] = [];
  const warnOf = (affected: readonly TopicReport[], text: (names: string) => string): void => {
    if (affected.length > 0) warnings.push(text(affected.map(({ name }) => name).join(", ")));
  };
  warnOf(
    reports.filter(
      ({ topic, replicas, minInSync }) => isReadOnce(topic) && Math.min(replicas, minInSync ?? replicas) < 2,
    ),
    (names) =>
      `losing one broker can lose accepted input (${names}). It takes 3 replicas, with 2 in sync, to prevent that.`,
  );
  warnOf(
    reports.filter(({ replicas, minInSync }) => replicas > 1 && (minInSync ?? 0) >= replicas),
    (names) => `the cluster stops while any broker of these is down, as every replica must be in sync: ${names}`,
  );
  warnOf(
    reports.filter(({ replicas }) => askedReplicas !== undefined && replicas !== askedReplicas),
    (names) => `--replicas applies only to new topics. Use Kafka's partition reassignment for ${names}`,
  );
  return warnings;
}
