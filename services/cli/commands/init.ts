import type { Command } from "commander";
import type { InitFlags } from "../init.js";
import { addKafkaFlags } from "../kafka-flags.js";
import { flag, wholeNumber } from "../service-flags.js";

export function declare(program: Command): void {
  const command = program
    .command("init")
    .summary("set up a cluster's key, topics and store")
    .description("Set up a cluster's key, topics and store, and print its Kafka ACLs. What exists is kept.")
    .addOption(flag("--key <file>", "create the key that signs tokens here"))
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
  addKafkaFlags(command).action(async (flags: InitFlags) => {
    const { init } = await import("../init.js");
    await init(flags);
  });
}
