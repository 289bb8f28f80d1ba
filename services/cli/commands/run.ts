import { type Command, Option } from "commander";
import { limits } from "../../core/limits.js";
import { shownDefaults } from "../../platform/files/request-entry.js";
import { example, flagsOf, withClusterFlags } from "../cluster-flags.js";
import { wholeNumber } from "../service-flags.js";

const atLeastOne = wholeNumber(1, limits.count);
const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];
const retries = (text: string): number | "always" =>
  text.trim().toLowerCase() === "always" ? "always" : wholeNumber(0, limits.retries)(text);

export function declare(program: Command): void {
  // Whatever follows the command's first word is the command's own, even if `run` has a flag of that name.
  program.enablePositionalOptions();
  const run = program
    .command("run")
    .description("run a command on the cluster, show its output, and exit with its status; Ctrl-C kills it")
    .usage("[options] -- <command...>")
    .argument("<command...>", "the program and its arguments")
    .passThroughOptions()
    .optionsGroup("Size:")
    .option(
      "-n, --count <n>",
      `how many containers; each finds its number in HEDDLE_INDEX (default: ${shownDefaults.count})`,
      atLeastOne,
    )
    .option("--cpu <cores>", `for each container, such as 2, 0.5 or 500m (default: ${shownDefaults.cpu})`)
    .option("--memory <size>", `for each container, such as 2Gi (default: ${shownDefaults.memory})`)
    .option("--gpu <devices>", "whole devices, or a part of one such as 0.5")
    .option("--resource <name=amount>", "another countable resource, such as licences=1", repeated)
    .optionsGroup("Placement:")
    .option("--queue <queue>", "a full path, or a name that is unique (default: default)")
    .option("--priority <n>", "higher goes first inside the queue", wholeNumber(-limits.priority, limits.priority))
    .option("--where <expression>", "which nodes may take it, such as 'ssd && zone=a'")
    .option("--constraint <expression>", "what it must be with or apart from, such as NOTIN,NODE,all/storm")
    .option("--max-per-node <n>", "the most containers on one node", atLeastOne)
    .option("--max-per-rack <n>", "the most containers in one rack", atLeastOne)
    .option("--prefer-nodes <names>", "try these nodes first", repeated)
    .option("--prefer-racks <names>", "try these racks next", repeated)
    .addOption(
      new Option("--relax <step>", "how far to move from those (default: any)").choices(["any", "rack", "never"]),
    )
    .option("--algorithm <name>", "patient (the default), strict, soft, or a plug-in's name")
    .option("--gang", "grant all the containers together or none")
    .option("--opportunistic", "use only spare room, and give way to guaranteed work")
    .option("--role <role>", "the containers' role, which is also a tag (default: main)")
    .option("--tags <tags>", "the containers' tags, for constraints", repeated)
    .option("--app-tags <tags>", "the application's tags, for app-tag/ constraints", repeated)
    .optionsGroup("Process:")
    .option("--cwd <folder>", "run here, or fail (default: the current folder on nodes that have it)")
    .addOption(new Option("--work-folder", "run in a private, empty folder").conflicts("cwd"))
    .option("-e, --env <name=value>", "set a variable; it is kept in the log for ever", repeated)
    .option("--secret <variable=secret>", "fill a variable on the node from one of your secrets", repeated)
    .option("--artifact <sha256=url>", "fetch and unpack this into the work folder, and run there", repeated)
    .option("--ports <names>", "free ports: rpc is given as HEDDLE_PORT_RPC", repeated)
    .option("--retries <n>", "how often a failed container runs again, or always for a service", retries)
    .option("--max-running <n>", "the most containers at once", atLeastOne)
    .option("--time-limit <duration>", "end each container after this long, such as 10m")
    .option("--kill-grace <duration>", `the time between SIGTERM and SIGKILL (default: ${shownDefaults.killGrace})`)
    .optionsGroup("Options:")
    .option("--name <name>", "the application's name (default: --id, or the program's)")
    .option("--id <id>", "the application's id (default: a new one)")
    .option("--label", "start each line of output with its container's index")
    .option("-d, --detach", "print the application's id, and leave it running")
    .option("-q, --quiet", "say nothing of waiting and retries");
  withClusterFlags(run)
    .addHelpText(
      "after",
      example(
        "heddle run --count 4 -- sh -c 'echo $HEDDLE_INDEX'",
        "heddle run --count 2 --gang --gpu 1 --memory 16Gi --where 'gpu.model=A10' -- python train.py",
      ),
    )
    .action(async (words, _flags, command) => (await import("../run.js")).run(words, flagsOf(command)));
}
