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
      // `queues` has a --json of its own, and commander gives the flag to the outer command.
      await printImport(path, command.optsWithGlobals().json === true);
    });
}

async function printImport(path: string, json: boolean): Promise<void> {
  // Loaded here, so that a plain `heddle queues` starts without the XML and YAML libraries.
  const { formatQueueFile } = await import("../../formats/queue-writer.js");
  const { readTextFile } = await import("../../formats/text-file.js");
  const { importCapacityScheduler } = await import("../../formats/yarn/capacity-scheduler.js");
  const { queues, shares, notCarried, notes } = importCapacityScheduler(await readTextFile(path), path);
  if (json) {
    console.log(JSON.stringify({ queues: shares, notCarried: notCarried.map(({ key }) => key), notes }, null, 2));
    return;
  }
  const remarks = [...notes];
  if (notCarried.length > 0) remarks.push("Not carried over:");
  for (const [reason, settings] of groupByReason(notCarried)) {
    remarks.push(`  ${reason}:`, ...settings.map(({ key, value }) => `    ${key} = ${value.trim()}`));
  }
  // A line break in a value would end the comment, and the rest would be read as YAML.
  const comments = remarks.map((remark) => `# ${remark.replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, " ").trimEnd()}\n`);
  process.stdout.write([formatQueueFile(queues), comments.join("")].filter(Boolean).join("\n"));
  if (notCarried.length > 0) {
    const count = notCarried.length === 1 ? "1 setting was" : `${notCarried.length} settings were`;
    console.error(`${count} not carried over; see the comments at the end of the queue file.`);
  }
}

function groupByReason<T extends { reason: string }>(settings: readonly T[]): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const setting of settings) {
    const group = groups.get(setting.reason) ?? [];
    group.push(setting);
    groups.set(setting.reason, group);
  }
  return groups;
}
