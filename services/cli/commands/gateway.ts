import type { Command } from "commander";
import { defaultPort, example } from "../cluster-flags.js";
import { addKafkaFlags } from "../kafka-flags.js";
import { flag, parsePort, withServiceFlags } from "../service-flags.js";

export function declare(program: Command): void {
  const command = program
    .command("gateway")
    .description("serve the HTTP API and the console")
    .addOption(
      flag("--store <url>", "the cluster's store: sqlite:PATH, postgres://… or esdb://…").makeOptionMandatory(),
    )
    .addOption(flag("--key <file>", "the cluster's key (default: the file `key` in the data folder)"))
    .addOption(flag("--data <folder>", "keeps its index of the history; without one, each start reads the whole log"))
    .addOption(flag("--host <address>", "the address to listen on").default("127.0.0.1"))
    .addOption(flag("--port <port>", "the port; 0 takes any that is free").argParser(parsePort).default(defaultPort))
    .addOption(flag("--tls-cert <file>", "serve https with this PEM certificate"))
    .addOption(flag("--tls-key <file>", "its PEM key"))
    .addOption(flag("--node-ca <file>", "the PEM certificates to trust when it fetches logs from nodes"));
  withServiceFlags(addKafkaFlags(command))
    .addHelpText(
      "after",
      example(
        "heddle gateway --brokers kafka:9092 --store postgres://db/heddle --key cluster.key --data /var/lib/heddle",
      ),
    )
    .action(async (flags) => (await import("../gateway.js")).runGateway(flags));
}
