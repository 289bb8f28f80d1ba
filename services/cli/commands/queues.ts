import type { Command } from "commander";
import { example, flagsOf, withClusterFlags } from "../cluster-flags.js";
import { declareImport } from "../queue-import.js";

export function declare(program: Command): void {
  const queues = withClusterFlags(
    program
      .command("queues")
      .description("show the queue tree with each queue's guarantee, use and waiting demand")
      .option("--json", "print JSON")
      .option("--yaml", "print the queue file that is in force"),
  )
    .addHelpText("after", example("heddle queues", "heddle queues --yaml > queues.yaml"))
    .action(async (_flags, command) => (await import("../queues.js")).listQueues(flagsOf(command)));

  withClusterFlags(
    queues
      .command("apply")
      .description("replace the queue tree, and show what changes; a removed queue that has work drains")
      .argument("<file>", "a queue file, or - for standard input")
      .option("--dry-run", "only show what would change")
      .option("--json", "print JSON"),
  )
    .addHelpText("after", example("heddle queues apply queues.yaml --dry-run"))
    .action(async (file, _flags, command) => (await import("../queues.js")).applyQueues(file, flagsOf(command)));

  declareImport(queues);
}
