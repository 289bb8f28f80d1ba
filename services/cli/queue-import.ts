import type { Command } from "commander";

/** Adds `import` to the `queues` command. */
export function declareImport(queues: Command): void {
  queues
    .command("import")
    .description("turn YARN's capacity-scheduler.xml into a queue file, and list what could not be carried over")
    .argument("<xml>", "the capacity-scheduler.xml, or - for standard input")
    .option("--json", "print each queue's share of the cluster, and the keys that were not carried over")
    .addHelpText(
      "after",
      "\nExample:\n  heddle queues import capacity-scheduler.xml > queues.yaml\n  heddle queues apply queues.yaml --dry-run",
    )
    .action(async (path: string, _flags: unknown, command: Command) => {
      const { printImport } = await import("./queue-import-output.js");
      // `queues` has a --json of its own, and commander gives the flag to the outer command.
      await printImport(path, command.optsWithGlobals().json === true);
    });
}
