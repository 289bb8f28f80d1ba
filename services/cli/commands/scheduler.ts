import type { Command } from "commander";
import { dataFlag, defaultPort, example } from "../cluster-flags.js";
import { addKafkaFlags } from "../kafka-flags.js";
import { flag, parsePort, wholeNumber, withServiceFlags } from "../service-flags.js";

export function declare(program: Command): void {
  const dev = program
    .command("dev")
    .description("run a whole cluster in this process, on this machine")
    .addOption(dataFlag())
    .addOption(
      flag("--port <port>", "the gateway's port; 0 takes any that is free").argParser(parsePort).default(defaultPort),
    )
    .addOption(
      flag("--nodes <count>", "split this machine into so many nodes").argParser(wholeNumber(1, 256)).default(1),
    )
    .addOption(flag("--cpu <cores>", "what the nodes share (default: this machine's)"))
    .addOption(flag("--memory <size>", "what the nodes share (default: this machine's)"))
    .addOption(flag("--queues <file>", "apply this queue file at the start"));
  withServiceFlags(withAllocatorFlags(withCommitterFlags(dev)), "warn")
    .addHelpText("after", example("heddle dev --nodes 2"))
    .action(async (flags) => (await import("../dev.js")).runDev(flags));

  const committer = withStoreFlag(program.command("committer"))
    .description("decide and append to the log, or stand by for the committer that does")
    .addOption(flag("--name <name>", "what the log calls it (default: the host name and process id)"));
  withServiceFlags(addKafkaFlags(withCommitterFlags(committer)))
    .addHelpText("after", example("heddle committer --brokers kafka:9092 --store postgres://db/heddle"))
    .action(async (flags) => (await import("../committer.js")).runCommitter(flags));

  const allocator = withStoreFlag(program.command("allocator")).description(
    "propose placements; run as many as you need",
  );
  withServiceFlags(addKafkaFlags(withAllocatorFlags(allocator)))
    .addHelpText("after", example("heddle allocator --brokers kafka:9092 --store postgres://db/heddle"))
    .action(async (flags) => (await import("../allocator.js")).runAllocator(flags));

  addKafkaFlags(withStoreFlag(program.command("adopt-topics")))
    .description("let the committer go on after its input topics were replaced, or lost messages it had not read")
    .addHelpText("after", example("heddle adopt-topics --brokers kafka:9092 --store postgres://db/heddle"))
    .action(async (flags) => (await import("../adopt-topics.js")).adoptTopics(flags));
}

function withStoreFlag(command: Command): Command {
  return command.addOption(
    flag("--store <url>", "the cluster's store: sqlite:PATH, postgres://… or esdb://…").makeOptionMandatory(),
  );
}

function withCommitterFlags(command: Command): Command {
  return command
    .addOption(flag("--node-timeout <time>", "a node is lost after this much silence (default: 30s)"))
    .addOption(flag("--preemption-warning <time>", "how long a warned container may stay (default: 15s)"))
    .addOption(
      flag(
        "--local-grant-cap <count>",
        "the most opportunistic containers that proxies grant one application (default: 1000)",
      ).argParser(wholeNumber(0, 1_000_000)),
    )
    .addOption(
      flag("--policy-lifetime <time>", "how long proxies go on granting without the committer (default: 10m)"),
    );
}

function withAllocatorFlags(command: Command): Command {
  return command
    .addOption(flag("--locality-delay <time>", "how long a request waits at each step of `prefer` (default: 3s)"))
    .addOption(
      flag("--algorithm <file>", "load a placement algorithm from this module; can be repeated").argParser(
        (text, list: string[] = []) => [...list, text],
      ),
    );
}
