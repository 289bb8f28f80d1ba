import type { Command } from "commander";
import type { DeadLettersView } from "../../api/types.js";
import { limits } from "../../core/limits.js";
import { localTime } from "../audit/source.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { addKafkaFlags, connectFromFlags, type KafkaFlags } from "../flags/kafka.js";
import { example, wholeNumber } from "../flags/options.js";
import { printJson, say, table } from "../terminal/output.js";
import { withCluster } from "./connection.js";

interface DeadLetterFlags extends ClusterFlags, KafkaFlags {
  readonly limit: number;
  readonly json?: boolean;
}

export function declare(command: Command): void {
  command
    .option("--limit <n>", "how many of the latest to list", wholeNumber(1, limits.deadLettersListed), 50)
    .option("--json", "print JSON");
  addKafkaFlags(withClusterFlags(command))
    .addHelpText("after", "\nIt asks a gateway, as an operator. With --brokers it reads Kafka itself.")
    .addHelpText("after", example("heddle dead-letters", "heddle dead-letters --brokers kafka:9092 --limit 500"))
    .action(() => {
      // What is typed beats what a variable says.
      const namesGateway = ["url", "data"].some((name) => command.getOptionValueSource(name) === "cli");
      return list({ ...flagsOf<DeadLetterFlags>(command), ...(namesGateway && { brokers: undefined }) });
    });
}

async function list(flags: DeadLetterFlags): Promise<void> {
  const found = await (flags.brokers
    ? fromKafka(flags)
    : withCluster(flags, ({ client }) => client.deadLetters(flags.limit)));
  if (flags.json) return printJson(found);
  const rows = found.deadLetters.map(({ timeMs, key, topic, partition, offset, cause }) => [
    localTime(timeMs),
    key,
    topic,
    partition,
    offset,
    cause,
  ]);
  console.log(table(["TIME", "KEY", "TOPIC", "PARTITION", "OFFSET", "CAUSE"], rows));
  if (found.more) say(`these are the latest ${rows.length}; --limit shows more`);
}

async function fromKafka(flags: DeadLetterFlags): Promise<DeadLettersView> {
  const { readDeadLetters } = await import("../../platform/log/dead-letters.js");
  const bus = await connectFromFlags(flags);
  return readDeadLetters(bus, flags.limit).finally(() => bus.close());
}
