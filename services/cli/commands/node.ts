import type { Command, Option } from "commander";
import { example } from "../cluster-flags.js";
import { addKafkaFlags } from "../kafka-flags.js";
import { flag, parsePort, withServiceFlags } from "../service-flags.js";

export function declare(program: Command): void {
  const command = program.command("node").description("run this machine's agent, which starts and watches containers");
  const group = (heading: string, ...options: Option[]): void => {
    for (const option of options) command.addOption(option.helpGroup(heading));
  };
  const repeatable = (option: Option): Option => option.argParser((text, list: string[] = []) => [...list, text]);

  group(
    "The node:",
    flag("--data <folder>", "its own folder, for its journal, logs and work folders").makeOptionMandatory(),
    flag("--key <file>", "the cluster's key (default: the file `key` in the data folder)"),
    flag("--name <name>", "unique in the cluster (default: the host name)"),
    flag("--rack <name>", "its rack").default("default"),
    flag("--cpu <cores>", "the cores that it offers (default: all that it may use)"),
    flag("--memory <amount>", "the memory that it offers (default: all that it may use)"),
    flag("--gpu <count>", "the GPUs that it offers (default: those that nvidia-smi lists)"),
    repeatable(flag("--resource <name=amount>", "another countable resource; repeat it, or join with commas")),
    repeatable(flag("--attribute <name[=value]>", "a fact for `where`; repeat it, or join with commas")),
    flag("--heartbeat <duration>", "the time between heartbeats").default("1s"),
    flag("--health-check <command>", "run by sh -c; while it fails, the node is drained"),
    flag("--health-interval <duration>", "the time between health checks").default("30s"),
    flag("--health-timeout <duration>", "a check that takes longer has failed").default("60s"),
  );
  group(
    "Containers:",
    flag("--run-as <account>", "an account, `submitter` or `self` (default: nobody for root, else self)"),
    flag("--secrets <folder>", "holds each secret as the file USER/NAME"),
    flag("--cgroups <use>", "without them, the agent watches memory itself")
      .choices(["auto", "required", "off"])
      .default("auto"),
    flag("--on-stop <action>", "whether they outlive a clean stop of the agent")
      .choices(["keep", "end"])
      .default("keep"),
    flag("--displacement-grace <duration>", "the most that a displaced container gets to stop").default("500ms"),
    flag("--gateway-url <url>", "given to containers as HEDDLE_URL"),
    flag("--log-size <amount>", "how much of the end of each output stream is kept").default("256Mi"),
    flag("--log-space <amount>", "the room for all logs").default("10Gi"),
    flag("--log-retention <duration>", "how long logs are kept").default("7d"),
    flag("--artifact-space <amount>", "the room for fetched artifacts").default("20Gi"),
  );
  group(
    "Logs and the master proxy are served at:",
    flag("--host <address>", "the address to listen on; 0.0.0.0 in a cluster of machines").default("127.0.0.1"),
    flag("--port <port>", "the port (default: last time's, or any that is free)").argParser(parsePort),
    flag("--advertise <host>", "how other machines reach this one (default: --host, or the host name)"),
    flag("--tls-cert <file>", "a PEM certificate for the advertised name"),
    flag("--tls-key <file>", "its PEM key"),
  );
  withServiceFlags(addKafkaFlags(command))
    .addHelpText(
      "after",
      example(
        "heddle node --brokers kafka:9092 --data /var/lib/heddle --host 0.0.0.0 --rack r1 --attribute ssd,zone=a",
      ),
    )
    .action(async (flags) => (await import("../node.js")).runNode(flags));
}
