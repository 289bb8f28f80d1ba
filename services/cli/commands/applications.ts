import { type Command, Option } from "commander";
import { limits } from "../../core/limits.js";
import { example, flagsOf, withClusterFlags } from "../cluster-flags.js";
import { wholeNumber } from "../service-flags.js";
import { sourceFlagsOf, withSourceFlags } from "../store-flag.js";

const index = wholeNumber(0, Number.MAX_SAFE_INTEGER);

export function declare(program: Command): void {
  withClusterFlags(
    program
      .command("submit")
      .description("submit a job file, and print the application's id")
      .argument("<file>", "YAML or JSON, or - for standard input")
      .option("--wait", "wait until it ends, and exit with its status; Ctrl-C leaves it running")
      .option("--id <id>", "the application's id (default: a new one)")
      .option("--json", "print JSON"),
  )
    .addHelpText("after", example("heddle submit sweep.yaml --wait"))
    .action(async (file, _flags, command) => (await import("../submit.js")).submit(file, flagsOf(command)));

  withClusterFlags(
    program
      .command("status")
      .description("list the applications, newest first, or show one with its requests, failures and containers")
      .argument("[application]", "an application's id")
      .option("--user <name>", "list only this user's applications")
      .option("--queue <queue>", "list only those in this queue and below")
      .option("--search <text>", "list only those with this in their id, name, user or queue")
      .option("--live", "list only those that have not ended")
      .option("--limit <n>", "the most applications to list (default: 50)", wholeNumber(1, limits.liveApplications))
      .option("--failed", "of one application, show the containers that failed for good")
      .addOption(new Option("--all", "of one application, show every container, with earlier runs").conflicts("failed"))
      .option("--json", "print JSON"),
  )
    .addHelpText("after", example("heddle status", "heddle status sweep-k3x9q0fz1m --failed"))
    .action(async (id, _flags, command) => (await import("../status.js")).status(id, flagsOf(command)));

  withClusterFlags(
    program
      .command("logs")
      .description("print what an application's containers wrote, for the last run of each index")
      .argument("<application>", "an application's id")
      .option("--index <n>", "only the containers with this index", index)
      .option("--request <id>", "only this request's containers")
      .option("--container <id>", "only this container, which may be an earlier run", index)
      .option("--failed", "only the containers that failed for good")
      .option("--label", "start each line with its container's request and index")
      .option("-f, --follow", "go on until the application ends"),
  )
    .addHelpText(
      "after",
      example("heddle logs sweep-k3x9q0fz1m --index 17", "heddle logs web-8dk2m1xq0a --follow --label"),
    )
    .action(async (id, _flags, command) => (await import("../logs.js")).logs(id, flagsOf(command)));

  withClusterFlags(
    program
      .command("kill")
      .description("end applications and stop their containers")
      .argument("<applications...>", "their ids")
      .option("--wait", "wait until their containers are gone"),
  )
    .addHelpText("after", example("heddle kill sweep-k3x9q0fz1m"))
    .action(async (ids, _flags, command) => (await import("../kill.js")).kill(ids, flagsOf(command)));

  withSourceFlags(
    program
      .command("why")
      .description("say why an application waits, or waited")
      .argument("<application>", "an application's id")
      .option("--at <when>", "a revision, a timestamp, or such as '10m ago'")
      .option("--json", "print JSON"),
  )
    .addHelpText("after", example("heddle why sweep-k3x9q0fz1m", "heddle why sweep-k3x9q0fz1m --at '10m ago'"))
    .action(async (id, _flags, command) => (await import("../why.js")).why(id, sourceFlagsOf(command)));
}
