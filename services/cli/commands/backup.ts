import type { Command } from "commander";
import { addKafkaFlags } from "../kafka-flags.js";
import { flag } from "../service-flags.js";

const backupHelp = `
It can run while the cluster does. Run again, it copies only what is new.

Example:
  heddle backup --store postgres://heddle@db/heddle --to sqlite:/backups/heddle.db`;

const restoreHelp = `
Stop the committers, allocators and gateways first. Without --yes or --complete it only says what would be lost.

Examples:
  heddle restore --from sqlite:/backups/heddle.db --store postgres://heddle@db/heddle --brokers kafka:9092
  heddle restore --from sqlite:heddle.db --store esdb://db:2113 --complete`;

export function declare(program: Command): void {
  program
    .command("backup")
    .description("Copy the log to another store")
    .addOption(
      flag("--store <url>", "the cluster's store: sqlite:PATH, postgres://… or esdb://…").makeOptionMandatory(),
    )
    .addOption(flag("--to <url>", "the store for the copy: a new one, or an earlier copy").makeOptionMandatory())
    .addHelpText("after", backupHelp)
    .action(async (flags) => (await import("../backup.js")).backup(flags));

  const restore = program
    .command("restore")
    .description("Copy a backup into the store that the cluster is to use")
    .addOption(flag("--from <url>", "the backup: sqlite:PATH, postgres://… or esdb://…").makeOptionMandatory())
    .addOption(
      flag("--store <url>", "the cluster's store: a new one, or one with less of the log").makeOptionMandatory(),
    )
    .option("--yes", "accept the losses, and start a new generation")
    .option("--complete", "the backup lacks no batch, so this is a move and running work goes on")
    .addHelpText("after", restoreHelp)
    .action(async (flags) => (await import("../restore.js")).restore(flags));
  addKafkaFlags(restore);
}
