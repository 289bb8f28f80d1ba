import { type Command, Option } from "commander";
import { limits } from "../../core/limits.js";
import { example } from "../cluster-flags.js";
import { wholeNumber } from "../service-flags.js";
import { sourceFlagsOf, withSourceFlags } from "../store-flag.js";

const moments = `\nWHEN is a revision, a time such as "2030-01-31 14:30" (local, unless it has a zone), or "10m ago".`;

function withPeriod(command: Command): Command {
  return command
    .option("--from <when>", "the start (default: that of the log)")
    .option("--to <when>", "the end (default: now)")
    .addHelpText("after", moments);
}

export function declare(program: Command): void {
  withSourceFlags(
    withPeriod(program.command("history"))
      .description("list what happened, who did it and why")
      .argument("[application]", "the same as --application")
      .option("--application <id>", "only events that touched this application")
      .option("--user <name>", "only what this user did, and what touched this user's applications")
      .option("--node <name>", "only events that touched this node")
      .option("--queue <name>", "only events that touched applications in or below this queue")
      .option("--type <types>", "only these event types, joined by commas; all includes the bookkeeping")
      .option("--last <count>", "only the latest events", wholeNumber(1, 10_000))
      .addOption(new Option("-f, --follow", "go on as events come").conflicts("to"))
      .option("--json", "print JSON; with --follow, one event a line"),
  )
    .addHelpText(
      "after",
      example(
        "heddle history sweep-k3x9q0fz1m",
        "heddle history --node n7 --from '1h ago'",
        "heddle history --last 20 -f",
      ),
    )
    .action(async (id, _flags, command) => (await import("../audit/history.js")).history(id, sourceFlagsOf(command)));

  withSourceFlags(
    program
      .command("state")
      .description("show what runs where, now or at a past moment")
      .option("--at <when>", "the moment (default: now)")
      .option("--node <name>", "only this node and its containers")
      .option("--application <id>", "only this application and its containers")
      .option("--json", "print JSON, with every row"),
  )
    .addHelpText("after", moments)
    .addHelpText("after", example("heddle state --at '10m ago'", "heddle state --at 1200 --node n7"))
    .action(async (_flags, command) => (await import("../audit/state.js")).state(sourceFlagsOf(command)));

  withSourceFlags(
    withPeriod(program.command("usage"))
      .description("add up CPU, memory and GPU hours")
      .option("--by <keys>", "any of user, queue and execution, joined by commas", "user,queue")
      .option(
        "--depth <levels>",
        "add up queues this far below root: 1 is its children",
        wholeNumber(1, limits.queueDepth),
      )
      .addOption(new Option("--csv", "print CSV for a spreadsheet").conflicts("json"))
      .option("--json", "print JSON"),
  )
    .addHelpText(
      "after",
      example("heddle usage --from '7d ago' --by queue", "heddle usage --from 2030-01-01 --to 2030-02-01 --csv"),
    )
    .action(async (_flags, command) => (await import("../audit/usage.js")).usage(sourceFlagsOf(command)));

  withSourceFlags(
    program
      .command("verify")
      .description("check the log's hash chain, and every grant against the rules")
      .option("--expect <revision:hash>", "also check a head that was recorded elsewhere")
      .option("--json", "print JSON"),
  )
    .addHelpText("after", example("heddle verify --store sqlite:heddle.db", 'heddle verify --expect "$(cat head.txt)"'))
    .action(async (_flags, command) => (await import("../audit/verify.js")).verify(sourceFlagsOf(command)));

  withSourceFlags(
    withPeriod(program.command("export"))
      .description("write the log's batches as an Avro container file or as JSON Lines")
      .argument("[file]", "where to write (default: standard output)")
      .addOption(
        new Option("--format <format>", "(default: avro for a .avro file, else jsonl)").choices(["avro", "jsonl"]),
      )
      .option("--force", "replace the file if it exists"),
  )
    .addHelpText("after", example("heddle export log.avro", "heddle export --from '1h ago' | jq -c '.events[]'"))
    .action(async (file, _flags, command) =>
      (await import("../audit/export.js")).exportTo(file, sourceFlagsOf(command)),
    );
}
