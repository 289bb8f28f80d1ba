import { type Command, Option } from "commander";
import { dataFlag, example } from "../cluster-flags.js";
import type { PackFlags } from "../pack.js";
import type { ReplayFlags } from "../replay.js";
import { flag, wholeNumber } from "../service-flags.js";
import type { WhatIfFlags } from "../what-if.js";

const strategies = ["spread", "pack", "defragment"];
const nodeFiles = "a YAML list as in a scenario, an SLS node file, or Alibaba's CSV";

function strategyFlag(): Option {
  return new Option("--strategy <name>", "for every queue").choices(strategies);
}

export function declare(program: Command): void {
  program
    .command("replay")
    .description("run another scheduler's trace through this one in virtual time")
    .argument("<trace>", "YARN SLS or Rumen JSON, an SWF log, Alibaba's pod list, or - for standard input")
    .option("--nodes <file>", `${nodeFiles} (default: the machine that the trace states)`)
    .option("--queues <file>", "a queue file; a job goes to the leaf that it names, or else to default")
    .addOption(strategyFlag())
    .option("--json", "print JSON")
    .addHelpText("after", example("heddle replay jobs.swf", "heddle replay rumen.json --nodes nodes.json --json"))
    .action(async (path: string, flags: ReplayFlags) => (await import("../replay.js")).replayTrace(path, flags));

  program
    .command("pack")
    .description("fill a cluster with a trace's pods, and measure how much of its GPUs they get")
    .argument("<trace>", "Alibaba's pod list, or - for standard input")
    .requiredOption("--nodes <file>", nodeFiles)
    .option("--demand <percent>", "how much of the GPUs the pods ask for in all", "130%")
    .option("--seed <n>", "of the pods' order", wholeNumber(0, Number.MAX_SAFE_INTEGER), 1)
    .addOption(
      new Option("--strategy <name>", "how a node is chosen").choices([...strategies, "random"]).default("defragment"),
    )
    .option("--json", "print JSON")
    .addHelpText("after", example("heddle pack pods.csv --nodes nodes.csv --demand 130% --seed 1 --json"))
    .action(async (path: string, flags: PackFlags) => (await import("../pack.js")).packTrace(path, flags));

  program
    .command("what-if")
    .description("run a period of the log again with other queues, nodes or strategy, beside what happened")
    .option("--from <when>", "a revision, a timestamp or '10m ago' (default: the log's start)")
    .option("--to <when>", "likewise (default: the log's end)")
    .option("--queues <file>", "a queue file, in place of the recorded queues")
    .option("--nodes <file>", `in place of the recorded nodes: ${nodeFiles}`)
    .addOption(strategyFlag())
    .addOption(flag("--store <url>", "the log: sqlite:PATH, postgres://… or esdb://…"))
    .addOption(dataFlag())
    .option("--json", "print JSON")
    .addHelpText(
      "after",
      example(
        "heddle what-if --from '1h ago' --strategy pack",
        "heddle what-if --store sqlite:log.db --from yesterday --to today --queues new.yaml",
      ),
    )
    .action(async (flags: WhatIfFlags, command: Command) => {
      // What is typed beats what a variable says.
      const typed = (name: string): boolean => command.getOptionValueSource(name) === "cli";
      if (typed("data") && typed("store")) command.error("error: give --store or --data, but not both");
      await (await import("../what-if.js")).showWhatIf({ ...flags, store: typed("data") ? undefined : flags.store });
    });
}
