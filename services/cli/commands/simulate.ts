import type { Command } from "commander";
import { wholeNumber } from "../service-flags.js";
import type { SimulateFlags } from "../simulate.js";

export function declare(program: Command): void {
  program
    .command("simulate")
    .description("run a scenario file through the scheduler in virtual time")
    .argument("<scenario>", "a YAML or JSON scenario file, or - for standard input")
    .option("--json", "print every container, and what is pending or was rejected")
    .option("--allocators <n>", "in place of the file's number", wholeNumber(1, 64))
    .option("--seed <n>", "in place of the file's seed", wholeNumber(0, Number.MAX_SAFE_INTEGER))
    .option("--store <url>", "write the log to an empty store, such as sqlite:run.db, for the audit commands")
    .addHelpText(
      "after",
      "\nExamples:\n  heddle simulate scenario.yaml\n  heddle simulate scenario.yaml --store sqlite:run.db && heddle history --store sqlite:run.db",
    )
    .action(async (path: string, flags: SimulateFlags) => {
      await (await import("../simulate.js")).simulate(path, flags);
    });
}
